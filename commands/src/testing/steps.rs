//! The everyday steps that tests are told in. Every seller has one product, a kettle at 40.

use std::fmt::Debug;
use std::str::FromStr;

use tillroll_events::{
    Bits, BuyerId, Currency, Event, ExceptionEvent, ExceptionKind, ExceptionStatus, Money, Order, OrderId,
    PaymentAttempt, Provider, RequestKey, Stock,
};

use super::{Market, finished};
use crate::catalogue::{GetProduct, PutProduct};
use crate::core::receipts::md5;
use crate::offers::pricing::{Cart, CartLine};
use crate::orders::payments::{PayCallback, StartPayment};
use crate::orders::{self, CancelOrder, Checkout, GetOrder};
use crate::{Found, Refusal};

pub(crate) const SELLER: &str = "acme";
pub(crate) const OTHER_SELLER: &str = "bolt";
pub(crate) const KETTLE: &str = "kettle";
pub(crate) const BUYER: &str = "ann";
pub(crate) const OTHER_BUYER: &str = "bo";

pub(crate) fn id<T: FromStr<Err: Debug>>(text: &str) -> T {
    text.parse().unwrap()
}

pub(crate) fn yuan(major: i64) -> Money {
    Money(major * 100)
}

/// An idempotency key, sent with a request that `body` stands for.
pub(crate) fn key(key: &str, body: &str) -> RequestKey {
    RequestKey { key: md5(&[key.as_bytes()]), request: md5(&[body.as_bytes()]) }
}

#[track_caller]
pub(crate) fn refusal<T: Debug>(outcome: Result<T, Refusal>) -> &'static str {
    outcome.expect_err("it should be refused").code()
}

pub(crate) fn kettle(seller: &str, price: Money, initial_stock: u64) -> PutProduct {
    PutProduct { initial_stock, ..PutProduct::priced(id(seller), id(KETTLE), "Kettle".into(), price) }
}

/// Kettles, by seller and quantity.
pub(crate) fn cart(buyer: &str, lines: &[(&str, u64)]) -> Checkout {
    let line = |&(seller, quantity): &(&str, u64)| CartLine {
        seller_id: id(seller),
        product_id: id(KETTLE),
        quantity,
    };
    let cart = Cart { buyer_id: Some(id(buyer)), lines: lines.iter().map(line).collect(), ..Cart::default() };
    Checkout { cart, expected_total: None, reuse_open_order: true, reference: None }
}

/// The notice that the order has been paid in full.
pub(crate) fn notice(order: &Order, transaction_id: &str) -> PayCallback {
    PayCallback {
        provider: Provider::Sandbox,
        order_id: order.id.to_string(),
        openid: order.buyer_id.to_string(),
        transaction_id: transaction_id.into(),
        amount: order.terms.price.amount_due,
        currency: Currency::CNY,
        succeeded: true,
    }
}

pub(crate) fn given_stock(units: u64) -> Market {
    let market = Market::empty();
    for seller in [SELLER, OTHER_SELLER] {
        market.send(kettle(seller, yuan(40), units)).unwrap();
    }
    market
}

impl Market {
    pub(crate) fn stock(&self) -> Stock {
        self.stock_of(SELLER)
    }

    pub(crate) fn stock_of(&self, seller: &str) -> Stock {
        self.query(GetProduct { seller_id: id(seller), product_id: id(KETTLE) }).unwrap().stock
    }

    /// An id of [`BUYER`]'s that has no order.
    pub(crate) fn unused_order_id(&self) -> OrderId {
        Bits::new(self.now(), id::<BuyerId>(BUYER).route(), 1).into()
    }

    pub(crate) fn check_out(&self, checkout: Checkout) -> Result<Found<Order>, Refusal> {
        finished(orders::checkout(&mut self.saga(None), checkout))
    }

    pub(crate) fn check_out_under(
        &self,
        key: RequestKey,
        checkout: Checkout,
    ) -> Result<Found<Order>, Refusal> {
        finished(orders::checkout(&mut self.saga(Some(key)), checkout))
    }

    /// An unpaid order of [`BUYER`]'s from [`SELLER`].
    pub(crate) fn order(&self, quantity: u64) -> Order {
        self.check_out(cart(BUYER, &[(SELLER, quantity)])).unwrap().into_inner()
    }

    pub(crate) fn reread(&self, order: &Order) -> Order {
        self.query(GetOrder { order_id: order.id }).unwrap()
    }

    pub(crate) fn cancel(&self, order: &Order) -> Result<Order, Refusal> {
        self.send(CancelOrder { order_id: order.id })
    }

    pub(crate) fn start_payment(&self, order: &Order, payer_id: Option<&str>) -> Result<Order, Refusal> {
        let attempt = PaymentAttempt::new(Provider::Sandbox, payer_id.map(String::from));
        self.send(StartPayment { order_id: order.id, attempt })
    }

    pub(crate) fn pay(&self, order: &Order) {
        self.send(notice(order, "trade-1")).unwrap();
    }

    /// Each raising and each resolving of an exception.
    pub(crate) fn exceptions(&self) -> Vec<(ExceptionKind, ExceptionStatus)> {
        let change = |event| match event {
            Event::Exception(ExceptionEvent::Raised(exception) | ExceptionEvent::Resolved(exception)) => {
                Some((exception.kind, exception.status))
            }
            _ => None,
        };
        self.events().into_iter().filter_map(change).collect()
    }
}

/// Stock with none in flash sales.
pub(crate) fn available_reserved_sold(available: u64, reserved: u64, sold: u64) -> Stock {
    Stock { available, reserved, in_flash_sales: 0, sold }
}
