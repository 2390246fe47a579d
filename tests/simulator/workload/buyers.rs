//! What buyers own, and their flags.

use tillroll_commands::buyers::{ClearFlag, GetBuyer};
use tillroll_events::{BuyerChange, BuyerEvent, Event};

use super::{Attempt, Counters, Outcome, Reader};

operations! {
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

pub fn count_event(counters: &Counters, event: &Event) {
    let Event::Buyer(BuyerEvent { change, .. }) = event else { return };
    counters.count("buyer: granted a product", matches!(change, BuyerChange::Granted(_)));
    counters.count("buyer: lost a product", matches!(change, BuyerChange::TakenBack(_)));
    counters.count("buyer: flagged", matches!(change, BuyerChange::Flagged { .. }));
    counters.count("buyer: cleared", *change == BuyerChange::FlagCleared);
}
