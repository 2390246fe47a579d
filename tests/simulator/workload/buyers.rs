//! What buyers own, and their flags.

use tillroll_commands::buyers::{ClearFlag, GetBuyer};
use tillroll_events::{BuyerChange, BuyerEvent, Event};

use super::{Attempt, Outcome, Reader, Tally};

acts! {
    4 => clear_flag,
}

async fn clear_flag(attempt: &Attempt) -> Outcome {
    attempt.send(ClearFlag { buyer_id: attempt.buyer() }).await
}

pub async fn read_back(reader: &mut Reader<'_>, event: &Event) {
    if let Event::Buyer(BuyerEvent { buyer_id, .. }) = event {
        reader.query(GetBuyer { buyer_id: buyer_id.clone() }).await;
    }
}

pub fn note(tally: &Tally, event: &Event) {
    let Event::Buyer(BuyerEvent { change, .. }) = event else { return };
    tally.note("buyer: granted a product", matches!(change, BuyerChange::Granted(_)));
    tally.note("buyer: lost a product", matches!(change, BuyerChange::TakenBack(_)));
    tally.note("buyer: flagged", matches!(change, BuyerChange::Flagged { .. }));
    tally.note("buyer: cleared", *change == BuyerChange::FlagCleared);
}
