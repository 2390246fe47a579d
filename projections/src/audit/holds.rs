//! Checks that a hold is confirmed or released once and in full, and that no more units are returned than it sold.

use std::collections::BTreeMap;

use tillroll_events::{
    BuyerId, FlashItemId, HoldId, HoldState, MovedUnits, Movement, ProductId, SellerId, StockEvent,
};

use super::{Faults, require};

#[derive(Default)]
pub(super) struct HoldChecker {
    pub holds: BTreeMap<(HoldId, SellerId), Hold>,
}

pub(super) struct Hold {
    /// Also `Released` for a tombstone, where the release came first and nothing was ever held.
    pub state: HoldState,
    pub units: Quantities,
    pub returned: Quantities,
    pub flash: Option<(FlashItemId, BuyerId)>,
}

/// Units of each product, in the order of their ids. Smaller than a map for the usual single line.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct Quantities(Vec<(ProductId, i128)>);

impl Quantities {
    pub fn add(&mut self, product_id: &ProductId, units: u64) {
        match self.0.binary_search_by(|(known, _)| known.cmp(product_id)) {
            Ok(index) => self.0[index].1 += i128::from(units),
            Err(_) if units == 0 => {}
            Err(index) => self.0.insert(index, (product_id.clone(), units.into())),
        }
    }

    fn of(lines: &[MovedUnits]) -> Self {
        let mut quantities = Self(Vec::with_capacity(lines.len()));
        lines.iter().for_each(|line| quantities.add(&line.product_id, line.quantity));
        quantities
    }

    fn covers(&self, other: &Self) -> bool {
        other.0.iter().all(|(id, units)| self.0.iter().any(|(known, most)| known == id && units <= most))
    }
}

impl HoldChecker {
    pub fn record(&mut self, event: &StockEvent, faults: &mut Faults) {
        match event {
            StockEvent::Reserved { movement, .. } => {
                let hold =
                    Hold::new(HoldState::Reserved, Quantities::of(&movement.lines), flash_of(movement));
                let known = self.holds.insert(key_of(movement), hold);
                require!(faults, known.is_none(), "{} is held again", movement.hold_id);
            }
            StockEvent::Confirmed(movement) => self.close_hold(movement, HoldState::Confirmed, faults),
            StockEvent::Released(movement) => self.close_hold(movement, HoldState::Released, faults),
            StockEvent::Returned(movement) => self.revoke_grants(movement, faults),
            StockEvent::Tombstoned { hold_id, seller_id } => {
                let tombstone = || Hold::new(HoldState::Released, Quantities::default(), None);
                let hold = self.holds.entry((*hold_id, seller_id.clone())).or_insert_with(tombstone);
                require!(faults, hold.state == HoldState::Released, "{hold_id} has units and a tombstone");
            }
            StockEvent::ProductAdded(_)
            | StockEvent::ProductChanged(_)
            | StockEvent::StockAdjusted { .. } => {}
        }
    }

    fn close_hold(&mut self, movement: &Movement, state: HoldState, faults: &mut Faults) {
        let id = movement.hold_id;
        match self.holds.get_mut(&key_of(movement)).filter(|hold| hold.state == HoldState::Reserved) {
            Some(hold) => {
                let is_whole =
                    hold.units == Quantities::of(&movement.lines) && hold.flash == flash_of(movement);
                require!(faults, is_whole, "{id} settles other units than it holds");
                hold.state = state;
            }
            None => faults.note(format!("{id} is settled while it is not held")),
        }
    }

    fn revoke_grants(&mut self, movement: &Movement, faults: &mut Faults) {
        let sale = self.holds.get_mut(&key_of(movement)).filter(|hold| hold.state == HoldState::Confirmed);
        let was_sold = sale.is_some_and(|hold| {
            movement.lines.iter().for_each(|line| hold.returned.add(&line.product_id, line.quantity));
            hold.units.covers(&hold.returned)
        });
        require!(faults, was_sold, "{} returns more than it bought", movement.hold_id);
    }
}

impl Hold {
    fn new(state: HoldState, units: Quantities, flash: Option<(FlashItemId, BuyerId)>) -> Self {
        Self { state, units, returned: Quantities::default(), flash }
    }
}

fn key_of(movement: &Movement) -> (HoldId, SellerId) {
    (movement.hold_id, movement.seller_id.clone())
}

fn flash_of(movement: &Movement) -> Option<(FlashItemId, BuyerId)> {
    movement.flash.as_ref().map(|flash| (flash.item_id, flash.buyer_id.clone()))
}
