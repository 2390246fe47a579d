"""Puts kettles in a flash sale and buys one, through a client generated from the OpenAPI document."""

import os
import sys
from datetime import UTC, datetime, timedelta
from typing import TypeVar
from uuid import uuid4

from tillroll_client import AuthenticatedClient
from tillroll_client.api.flash_items import get_flash_item, purchase_flash_item
from tillroll_client.api.flash_sales import add_flash_item, create_flash_sale
from tillroll_client.api.orders import start_payment
from tillroll_client.api.sellers import put_product
from tillroll_client.models import (
    NewFlashItem,
    NewFlashSale,
    NewPayment,
    NewPurchase,
    Problem,
    ProductFields,
    Provider,
)

Reply = TypeVar("Reply")


def accepted(reply: Reply | Problem | None) -> Reply:
    if reply is None or isinstance(reply, Problem):
        sys.exit(f"Refused: {reply}")
    return reply


def open_sale(client: AuthenticatedClient) -> str:
    """Returns the id of the sale's one item."""
    kettle = ProductFields(name="Kettle", price=19900, initial_stock=50)
    accepted(put_product.sync("tea-house", "kettle", client=client, body=kettle))

    now = datetime.now(UTC)
    ends = now + timedelta(hours=1)
    new_sale = NewFlashSale(name="Kettles", starts_at=now.isoformat(), ends_at=ends.isoformat())
    sale = accepted(create_flash_sale.sync(client=client, body=new_sale))
    offer = NewFlashItem("tea-house", "kettle", price=9900, quantity=10, limit_per_buyer=1)
    return str(accepted(add_flash_item.sync(sale.id, client=client, body=offer)).id)


def buy(client: AuthenticatedClient, item_id: str, buyer_id: str) -> None:
    item = accepted(get_flash_item.sync(item_id, client=client))
    purchase = NewPurchase(buyer_id=buyer_id, code=str(item.code), quantity=1)
    # Sent again under the same key, a purchase gives the same order and never a second one.
    reply = purchase_flash_item.sync(item_id, client=client, body=purchase, idempotency_key=str(uuid4()))
    if isinstance(reply, Problem):
        print(f"{buyer_id} was refused: {reply.code}")
        return

    order = accepted(reply)
    payment = accepted(start_payment.sync(order.id, client=client, body=NewPayment(Provider.SANDBOX)))
    print(f"{buyer_id} has an order that is {order.status}: {payment.amount} is due at {payment.provider}")


with AuthenticatedClient(base_url=sys.argv[1], token=os.environ["KEY"]) as admin:
    kettles = open_sale(admin)
    buy(admin, kettles, "ann")
    buy(admin, kettles, "ann")
