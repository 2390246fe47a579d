//! Holding units of stock, and closing a hold by confirming or releasing it.

use serde::{Deserialize, Serialize};
use tillroll_events::{
    BuyerId, Event, FlashItemId, HoldId, HoldState, MovedUnits, Movement, OrderId, Route, SellerId,
    StockEvent, Timestamp, Units,
};

use super::{Bucket, stock_after_move, take_available};
use crate::{Command, Context, Decision, PartitionState, Refusal};

/// Adds up the lines of each product, keeping the order in which the products first appear.
pub(crate) fn merged(lines: impl IntoIterator<Item = Units>) -> Vec<Units> {
    let mut merged: Vec<Units> = Vec::new();
    for line in lines {
        match merged.iter_mut().find(|earlier| earlier.product_id == line.product_id) {
            Some(earlier) => earlier.quantity += line.quantity,
            None => merged.push(line),
        }
    }
    merged
}

/// Holds all of the lines or none. The caller has checked that the products exist, and has merged their lines.
pub(super) fn reserve(
    state: &PartitionState,
    hold_id: HoldId,
    seller_id: SellerId,
    lines: Vec<Units>,
    deadline: Timestamp,
) -> Result<Event, Refusal> {
    let take = |Units { product_id, quantity }| {
        let stock =
            take_available(state.inventory.existing(&seller_id, &product_id), quantity, Bucket::Reserved)?;
        Ok(MovedUnits { product_id, quantity, stock })
    };
    let lines = lines.into_iter().map(take).collect::<Result<_, Refusal>>()?;
    let movement = Movement { hold_id, seller_id, lines, flash: None };
    Ok(StockEvent::Reserved { movement, deadline, request: None }.into())
}

/// Holds one seller's part of a cart until its order is paid, cancelled, expired or aborted.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct HoldStock {
    pub(crate) order_id: OrderId,
    pub(crate) seller_id: SellerId,
    pub(crate) lines: Vec<Units>,
}

impl Command for HoldStock {
    const NAME: &str = "HoldStock";

    type Reply = ();

    fn route(&self) -> Route {
        self.seller_id.route()
    }

    fn decide(self, state: &PartitionState, context: &mut Context) -> Result<Decision<()>, Refusal> {
        let Self { order_id, seller_id, lines } = self;
        let hold_id = HoldId::from(order_id);
        if state.inventory.tombstones.contains(&(hold_id, seller_id.clone())) {
            return Err(Refusal::AttemptAbandoned);
        }
        match state.inventory.hold(hold_id, &seller_id).map(|hold| hold.state) {
            Some(HoldState::Reserved | HoldState::Confirmed) => Ok(Decision::answer(())),
            Some(HoldState::Released) => Err(Refusal::AttemptAbandoned),
            None if state.archive.is_behind_horizon(order_id.created_at()) => Err(Refusal::AttemptAbandoned),
            None => {
                let deadline = context.now + context.settings.rules.order_ttl;
                let reserved = reserve(state, hold_id, seller_id, merged(lines), deadline)?;
                Ok(Decision::record(vec![reserved], ()).with_record_key(order_id.to_string()))
            }
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum HoldOutcome {
    Confirm,
    Release,
}

/// Confirms or releases a hold, unless it is closed already. Releasing a hold that has not arrived yet leaves a
/// tombstone, which refuses that hold when it does arrive.
pub(crate) fn close_hold(
    state: &PartitionState,
    hold_id: HoldId,
    seller_id: SellerId,
    outcome: HoldOutcome,
) -> Option<Event> {
    let Some(hold) = state.inventory.hold(hold_id, &seller_id) else {
        assert_eq!(outcome, HoldOutcome::Release, "{hold_id} was paid, so seller {seller_id} held its units");
        let is_refused_already = state.archive.is_behind_horizon(hold_id.created_at())
            || state.inventory.tombstones.contains(&(hold_id, seller_id.clone()));
        return (!is_refused_already).then(|| StockEvent::Tombstoned { hold_id, seller_id }.into());
    };
    if hold.state != HoldState::Reserved {
        return None;
    }
    let flash =
        hold.flash.as_ref().map(|(item_id, buyer_id)| (state.flash.existing_item(*item_id), buyer_id));
    let destination = match outcome {
        HoldOutcome::Confirm => Bucket::Sold,
        HoldOutcome::Release if flash.is_some_and(|(item, _)| !item.is_closed()) => Bucket::InFlashSales,
        HoldOutcome::Release => Bucket::Available,
    };
    let lines = move_lines(state, &seller_id, &hold.lines, Bucket::Reserved, destination);
    let flash =
        flash.map(|(item, buyer_id)| item.after_closing_hold(buyer_id, lines[0].quantity, destination));
    let movement = Movement { hold_id, seller_id, lines, flash };
    Some(match outcome {
        HoldOutcome::Confirm => StockEvent::Confirmed(movement).into(),
        HoldOutcome::Release => StockEvent::Released(movement).into(),
    })
}

/// Handles an order's message that refunded units go back to stock. The hold was confirmed by an earlier message.
pub(crate) fn restock(
    state: &PartitionState,
    order_id: OrderId,
    seller_id: SellerId,
    lines: &[Units],
    flash: Option<(FlashItemId, BuyerId)>,
) -> Event {
    let lines = move_lines(state, &seller_id, lines, Bucket::Sold, Bucket::Available);
    let flash =
        flash.map(|(item_id, buyer_id)| state.flash.existing_item(item_id).after_restocking(buyer_id));
    StockEvent::Returned(Movement { hold_id: order_id.into(), seller_id, lines, flash }).into()
}

fn move_lines(
    state: &PartitionState,
    seller_id: &SellerId,
    lines: &[Units],
    from: Bucket,
    to: Bucket,
) -> Vec<MovedUnits> {
    let move_line = |Units { product_id, quantity }: &Units| {
        let stock =
            stock_after_move(state.inventory.existing(seller_id, product_id).stock, *quantity, from, to);
        MovedUnits { product_id: product_id.clone(), quantity: *quantity, stock }
    };
    lines.iter().map(move_line).collect()
}
