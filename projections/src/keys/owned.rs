//! The virtual products that each buyer owns.

use tillroll_events::{BuyerChange, BuyerEvent};

use super::{KeyFamily, KeyType, Keys};

pub(super) const OWNED: KeyFamily = KeyFamily { pattern: "owned:*", shape: KeyType::Set };

pub(super) fn project(keys: &mut Keys, event: &BuyerEvent) {
    let (owned, value) = match &event.change {
        BuyerChange::Granted(owned) => (owned, Some(String::new())),
        BuyerChange::TakenBack(owned) => (owned, None),
        BuyerChange::Flagged { .. }
        | BuyerChange::FlagCleared
        | BuyerChange::Struck { .. }
        | BuyerChange::FlagCopied { .. } => return,
    };
    keys.set(OWNED.key(&event.buyer_id).member(&owned.member), value);
}
