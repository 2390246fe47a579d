//! Holds all the stock and offers that an order needs from other partitions, or none of them.

use tillroll_events::{BuyerId, Holder, OrderId, Price, ProductKind, SellerId, Units};

use super::AbortOrders;
use crate::catalogue::HoldStock;
use crate::offers::pricing::Quote;
use crate::offers::usage::HoldOffer;
use crate::{Refusal, Saga, World};

/// If any holder refuses, the order's id is aborted, which releases the holds that were made.
pub(super) async fn hold_everything(
    saga: &mut Saga<'_, impl World>,
    order_id: OrderId,
    buyer_id: &BuyerId,
    quote: &Quote,
) -> Result<(), Refusal> {
    // Stock is held first, so that a cart that cannot be filled never keeps the last coupon from one that can.
    let mut answers = hold_stock(saga, order_id, &quote.price).await;
    if answers.iter().all(|(_, answer)| answer.is_ok()) {
        answers.extend(hold_offers(saga, order_id, buyer_id, quote).await);
    }
    let Some(refusal) = answers.iter().find_map(|(_, answer)| answer.clone().err()) else { return Ok(()) };

    let may_hold = answers.into_iter().filter(|(_, answer)| !Refusal::is_definite_refusal(answer));
    let holds: Vec<_> = may_hold.map(|(holder, _)| (order_id, holder)).collect();
    if !holds.is_empty() {
        // If this command is lost, the holders time out and send the same abort.
        let _ = saga.send(AbortOrders { holds }).await;
    }
    Err(if lacks_a_gift(&refusal, &quote.price) {
        Refusal::AttemptAbandoned
    } else {
        refusal.before_commit()
    })
}

type Answers = Vec<(Holder, Result<(), Refusal>)>;

async fn hold_stock(saga: &mut Saga<'_, impl World>, order_id: OrderId, price: &Price) -> Answers {
    let sellers = price.sellers_of_stock();
    let part_of = |seller_id: &&SellerId| {
        let own = price
            .lines
            .iter()
            .filter(|line| line.seller_id == **seller_id && line.kind == ProductKind::Physical);
        let lines =
            own.map(|line| Units { product_id: line.product_id.clone(), quantity: line.quantity }).collect();
        HoldStock { order_id, seller_id: (*seller_id).clone(), lines }
    };
    let answers = saga.send_all(sellers.iter().map(part_of).collect()).await;
    sellers.into_iter().cloned().map(Holder::Seller).zip(answers).collect()
}

async fn hold_offers(
    saga: &mut Saga<'_, impl World>,
    order_id: OrderId,
    buyer_id: &BuyerId,
    quote: &Quote,
) -> Answers {
    let counted = || quote.price.applied.iter().filter(|offer| offer.counted);
    let holds = counted().map(|offer| HoldOffer {
        order_id,
        offer_id: offer.id,
        buyer_id: buyer_id.clone(),
        amount: offer.amount,
        presented: quote
            .presented
            .iter()
            .find(|presented| offer.id == presented.target.coupon_id.into())
            .cloned(),
    });
    let answers = saga.send_all(holds.collect()).await;
    counted().map(|offer| Holder::Offer(offer.id)).zip(answers).collect()
}

/// Whether the refusal is for a gift that has just run out. The next attempt leaves that gift out.
fn lacks_a_gift(refusal: &Refusal, price: &Price) -> bool {
    let Refusal::OutOfStock { seller_id, product_id, .. } = refusal else { return false };
    price.lines.iter().any(|line| line.gift && line.is_of(seller_id, product_id))
}
