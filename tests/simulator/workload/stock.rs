//! Products, their stock, and reservations.

use std::sync::Arc;

use tillroll_commands::stock::{
    AdjustStock, Adjustment, GetProduct, GetReservation, PutProduct, Reservation, ReserveStock,
    SettleReservation, Settlement,
};
use tillroll_commands::{Caller, Saga};
use tillroll_events::{Event, HoldId, Money, Movement, Product, ProductId, SellerId, StockEvent, Units};

use super::{Attempt, Dice, Outcome, PRODUCTS, Reader, SELLERS, Tally};
use crate::simulator::network::Link;
use crate::simulator::world::Sim;

acts! {
    4 => put_product,
    8 => adjust_stock,
    3 => reserve_stock,
    3 => settle_reservation,
}

pub async fn open_shop(sim: &Arc<Sim>) {
    let link = Link::new(sim);
    for seller in SELLERS {
        for name in PRODUCTS {
            let put = product(&sim.dice, seller.parse().unwrap(), name.parse().unwrap());
            Saga::new(&link, Caller::SYSTEM, None).ask(put).await.expect("the storm has not begun");
        }
    }
}

fn product(dice: &Dice, seller_id: SellerId, product_id: ProductId) -> PutProduct {
    let (name, price) = (product_id.to_string(), Money(dice.pick(&[0, 333, 999, 1_000, 4_990])));
    let (listed, initial_stock) = (Some(!dice.one_in(10)), dice.within(2..=12));
    let floor_price = dice.one_in(4).then_some(Money(price.0 * 9 / 10));
    PutProduct {
        seller_id,
        product_id,
        name,
        price,
        floor_price,
        coins_granted: None,
        period: None,
        supplier_id: None,
        kind: None,
        listed,
        initial_stock,
    }
}

async fn put_product(attempt: &Attempt) -> Outcome {
    attempt.decide(product(&attempt.dice, attempt.seller(), attempt.product())).await
}

async fn adjust_stock(attempt: &Attempt) -> Outcome {
    let units = attempt.quantity();
    let (more, fewer) = (Adjustment::Add(3 * units as i64), Adjustment::Add(-(units as i64)));
    let adjustment = attempt.dice.pick(&[more, more, more, fewer, Adjustment::SetAvailable(units)]);
    attempt
        .decide(AdjustStock { seller_id: attempt.seller(), product_id: attempt.product(), adjustment })
        .await
}

async fn reserve_stock(attempt: &Attempt) -> Outcome {
    let line = |_| Units { product_id: attempt.product(), quantity: attempt.quantity() };
    let lines = (0..attempt.dice.within(1..=2)).map(line).collect();
    let reserve = ReserveStock { seller_id: attempt.seller(), lines, ttl: None };
    Ok(attempt.publish(attempt.saga().decide(reserve).await?))
}

async fn settle_reservation(attempt: &Attempt) -> Outcome {
    let settlement = attempt.dice.pick(&[Settlement::Confirm, Settlement::Release]);
    attempt.decide(SettleReservation { id: attempt.recall::<Reservation>()?.id, settlement }).await
}

pub async fn read_back(reader: &mut Reader<'_>, event: &Event) {
    match event {
        Event::Stock(StockEvent::ProductAdded(Product { seller_id, product_id, .. })) => {
            reader.ask(GetProduct { seller_id: seller_id.clone(), product_id: product_id.clone() }).await;
        }
        Event::Stock(StockEvent::Reserved {
            movement: Movement { hold_id: HoldId::Reservation(id), .. },
            ..
        }) => reader.ask(GetReservation { id: *id }).await,
        _ => {}
    }
}

pub fn note(tally: &Tally, event: &Event) {
    let Event::Stock(event) = event else { return };
    tally.note("stock: confirmed", matches!(event, StockEvent::Confirmed(_)));
    tally.note("stock: released", matches!(event, StockEvent::Released(_)));
    tally.note("stock: returned", matches!(event, StockEvent::Returned(_)));
    tally.note("stock: tombstoned", matches!(event, StockEvent::Tombstoned { .. }));
}
