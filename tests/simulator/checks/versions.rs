//! No write is lost to another, `If-Match` is obeyed, and an edit does not change what a retry is answered.

use std::collections::{BTreeMap, BTreeSet};

use tillroll_commands::Refusal;
use tillroll_events::{
    CouponChange, CouponEvent, Discount, DiscountChange, DiscountEvent, Event, FlashCounts, FlashEvent,
    FlashItem, PriceListEvent, Product, Stock, StockEvent, VenueEvent,
};

use super::{Authors, Entries};
use crate::simulator::client::OperationRecord;
use crate::simulator::counters::Counters;
use crate::simulator::revision::{Revision, Versioned};

/// The record that the event carries, and the text of those of its fields that its version vouches for.
fn record_in(event: &Event) -> Option<(Revision, String)> {
    fn described(record: &(impl Versioned + serde::Serialize)) -> Option<(Revision, String)> {
        Some((record.revision(), serde_json::to_string(record).unwrap()))
    }
    match event {
        Event::Stock(StockEvent::ProductAdded(product) | StockEvent::ProductChanged(product)) => {
            described(&Product { stock: Stock::default(), ..product.clone() })
        }
        Event::Discount(DiscountEvent::Changed { discount, .. }) => {
            described(&Discount { started: false, ..Discount::clone(discount) })
        }
        Event::Coupon(CouponEvent::Changed { coupon, .. }) => described(&**coupon),
        Event::PriceList(PriceListEvent { list, .. }) => described(&**list),
        Event::Venue(VenueEvent::Changed { venue, .. }) => described(venue),
        Event::Flash(FlashEvent::Sale { sale, .. }) => described(sale),
        Event::Flash(FlashEvent::Item { item, .. }) => described(&FlashItem {
            counts: FlashCounts::default(),
            listed: false,
            listing_name: None,
            sale_paused: false,
            ..FlashItem::clone(item)
        }),
        _ => None,
    }
}

/// Each version follows from the one before, and a write with `If-Match` makes the version after the one that it names.
/// So of two writes with the same `If-Match`, at most one takes effect.
pub fn each_write_builds_on_the_version_before(entries: &Entries, authors: &Authors, counters: &Counters) {
    let (mut latest, mut has_written, mut winners) = (BTreeMap::new(), BTreeSet::new(), BTreeSet::new());
    for (_, entry) in entries {
        for (Revision { record, version }, fields) in entry.events.iter().filter_map(record_in) {
            let Some((before, old_fields)) = latest.insert(record.clone(), (version, fields.clone())) else {
                continue;
            };
            if fields == old_fields {
                continue;
            }
            assert_eq!(
                version,
                before.next(),
                "{record} skips or reuses a version: {old_fields} became {fields}"
            );
            let Some(author) = authors.of(entry) else { continue };
            counters.count(
                "edit: took effect without its client knowing",
                author.attempts.iter().all(|(_, outcome)| outcome.is_err()),
            );
            // A coupon that loses the race for its new code is written twice, and the second write has no condition.
            if let Some(named) = author.notes.if_match.as_ref().filter(|named| named.record == record)
                && has_written.insert(author.actor.to_string())
            {
                assert_eq!(
                    named.version, before,
                    "{} wrote {record} despite a stale If-Match",
                    author.operation
                );
                winners.insert(named);
            }
        }
    }
    for author in authors.0.values() {
        let is_refused = author
            .attempts
            .iter()
            .any(|(_, outcome)| matches!(outcome, Err(Refusal::VersionMismatch { .. })));
        let has_rival = author.notes.if_match.as_ref().is_some_and(|named| winners.contains(named));
        counters.count("if-match: lost to a write with the same one", is_refused && has_rival);
    }
}

pub fn retries_get_the_first_answer(entries: &Entries, history: &[OperationRecord], counters: &Counters) {
    let mut edits = Vec::new();
    for (partition, entry) in entries {
        edits.extend(entry.events.iter().filter_map(|event| {
            let revision = match event {
                Event::Discount(DiscountEvent::Changed { change: DiscountChange::Edited, discount }) => {
                    discount.revision()
                }
                Event::Coupon(CouponEvent::Changed { change: CouponChange::Edited, coupon }) => {
                    coupon.revision()
                }
                _ => return None,
            };
            Some((revision, usize::from(*partition), entry.seq))
        }));
    }
    for OperationRecord { operation, actor, notes, .. } in history {
        let Some((first, retries)) = notes.answers.split_first() else { continue };
        for retry in retries {
            assert_eq!(retry.json, first.json, "a retry of {operation} by {actor} got another answer");
            // A discount's or a coupon's receipt holds only a part of it, and the rest is read from the state.
            let Some(shown) = &first.shows else { continue };
            let is_between = |(edit, partition, seq): &(Revision, usize, u64)| {
                edit.record == shown.record
                    && edit.version > shown.version
                    && *seq <= retry.asked_after[*partition]
            };
            for (kind, prefix) in [
                ("retry: answered after its discount was edited", "disc_"),
                ("retry: answered after its coupon was edited", "cpn_"),
            ] {
                counters.count(kind, shown.record.starts_with(prefix) && edits.iter().any(is_between));
            }
        }
        assert_eq!(notes.later_refusals, [], "a retry of {operation} by {actor} was refused");
    }
}
