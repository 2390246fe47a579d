//! Every acknowledged command is in the log exactly once, and no refused one is.

use std::collections::HashMap;

use tillroll_events::{Event, Receipt};

use super::Entries;
use crate::simulator::client::Intent;
use crate::simulator::tally::Tally;

/// The entry that carries out a keyed command also holds its receipt, so receipts count the successes.
pub fn the_log_holds_what_clients_were_told(entries: &Entries, intents: &[Intent], tally: &Tally) {
    let mut receipts = HashMap::<_, Vec<&Receipt>>::new();
    for (_, entry) in entries {
        for event in &entry.events {
            if let Event::Receipt(receipt) = event {
                receipts.entry(entry.actor.to_string()).or_default().push(receipt);
            }
        }
    }
    for Intent { act, actor, tries, is_in_doubt } in intents {
        let logged = receipts.remove(&actor.to_string()).unwrap_or_default();
        assert!(logged.len() <= 1, "{act} by {actor} was carried out more than once: {tries:#?}");
        let logged = logged.first().map(|receipt| (&receipt.request, &receipt.reply));

        let successes: Vec<_> =
            tries.iter().filter_map(|(body, outcome)| Some((body, outcome.as_ref().ok()?))).collect();
        for success in &successes {
            assert_eq!(Some(*success), logged, "{act} by {actor} is otherwise in the log: {tries:#?}");
        }
        tally.note("client: got one success twice", successes.len() > 1);
        tally.note("client: succeeded unawares", successes.is_empty() && logged.is_some());
        if tally.note("client: refused for certain", successes.is_empty() && !is_in_doubt) {
            assert_eq!(logged, None, "{act} by {actor} was refused, but is in the log: {tries:#?}");
        }
    }
}
