mod coins;
mod offers;
mod refunds;

use std::time::Duration;

use tillroll_events::OrderId;

use super::*;
use crate::fixtures::{PARTITIONS, Step, edit, entries, id, story, until};

/// Reviews one subject at a time, so that a fact filed under the wrong one shows.
fn audit(entries: &[(Position, Entry)]) -> AuditReport {
    let (mut audit, mut subjects) = (Audit::new(PARTITIONS), BTreeMap::<_, Vec<_>>::new());
    entries.iter().for_each(|(position, entry)| audit.record(position.partition, entry));
    for (subject, fact) in audit.take_facts() {
        subjects.entry(subject).or_default().push(fact);
    }
    subjects.into_values().for_each(|facts| audit.review(facts));
    audit.finish()
}

#[track_caller]
fn finds(fault: &str, steps: Vec<Step>) {
    let report = audit(&entries(&steps));
    assert!(report.faults.iter().any(|found| found.contains(fault)), "no {fault:?} in:\n{report}");
}

fn spoilt(step: &str, old: &str, new: &str) -> Vec<Step> {
    edit(story(), step, old, new)
}

fn without(name: &str) -> Vec<Step> {
    story().into_iter().filter(|step| step.name != name).collect()
}

/// The story up to a step that has lost one of its events.
fn lacking(name: &str, event: usize) -> Vec<Step> {
    let mut steps = until(name);
    steps.last_mut().unwrap().events.remove(event);
    steps
}

fn repeating(name: &str) -> Vec<Step> {
    story().into_iter().chain(until(name).pop()).collect()
}

fn order(number: u8) -> String {
    id::<OrderId>(number).to_string()
}

#[test]
fn a_correct_log_balances_in_any_interleaving() {
    let mut entries = entries(&story());
    let expected = AuditReport {
        entries: 19,
        products: 1,
        units_put_in: 10,
        orders: 2,
        paid_orders: 1,
        messages: 4,
        cash_received: 2_100,
        cash_returned: 2_100,
        ..AuditReport::default()
    };
    assert_eq!(audit(&entries), expected);
    for first in 0..PARTITIONS {
        entries.sort_by_key(|(position, _)| position.partition != first);
        assert_eq!(audit(&entries), expected);
    }
}

#[test]
fn work_under_way_at_a_cut_is_unsettled_and_no_fault() {
    let mut unsettled = Vec::new();
    for step in story() {
        let report = audit(&entries(&until(step.name)));
        assert_eq!(report.faults, [""; 0], "after {}", step.name);
        unsettled.extend(report.unsettled.first().map(|_| step.name));
    }
    let expected = ["hold 1", "pay 1", "refund 1", "restock 1", "hold 2", "expire 2", "pay 2 late", "bar 3"];
    assert_eq!(unsettled, expected);
}

#[test]
fn stock_is_conserved() {
    finds("come to [5, 2, 3, 0]", spoilt("hold 1", r#""available":5"#, r#""available":6"#));
    finds("come to [-1, 0, 11, 0]", spoilt("add item", r#""quantity":5"#, r#""quantity":11"#));
    finds("acme/mug is added twice", repeating("add product"));
    finds("has stock, but was never added", without("add product"));
    finds("returns more than it bought", repeating("restock 1"));
}

#[test]
fn a_flash_item_is_never_overspent() {
    finds("come to [-1, 6, 0]", spoilt("hold 1", r#""quantity":2"#, r#""quantity":6"#));
    finds("ann has 3 of", spoilt("hold 2", "bob", "ann"));
    finds("reopens", repeating("list item"));
    finds("is not added once", without("add item"));
    finds("moves units, but was never added", spoilt("hold 1", "item_0", "item_1"));
}

#[test]
fn a_hold_settles_once_and_whole() {
    finds("is settled while it is not held", repeating("release 2"));
    finds("settles other units", spoilt("confirm 1", r#""quantity":2"#, r#""quantity":1"#));
    finds("is held again", repeating("hold 1"));
    finds("has units and a tombstone", spoilt("tombstone 3", &order(3), &order(1)));
}

#[test]
fn an_order_has_exactly_what_was_held() {
    finds("but acme held", spoilt("place 2", r#""quantity":1"#, r#""quantity":2"#));
    finds("that acme never held", without("hold 2"));
    finds("different flash items or buyers", spoilt("place 2", "bob", "eve"));
}

#[test]
fn an_id_has_one_verdict_and_an_order_one_fate() {
    finds("both placed and barred", spoilt("bar 3", &order(3), &order(1)));
    let barred_first = until("bar 3").pop().into_iter().chain(spoilt("place 2", &order(2), &order(3)));
    finds("both barred and placed", barred_first.collect());
    finds("is placed twice", repeating("place 1"));
    finds("changes, but was never placed", without("place 1"));
    finds("goes from refunded to expired", spoilt("expire 2", &order(2), &order(1)));
}

#[test]
fn a_hold_follows_its_order() {
    finds("is paid, but is reserved", lacking("pay 1", 2));
    finds("is expired, but is reserved", lacking("expire 2", 1));
    finds("is awaiting_payment, but is released", without("expire 2"));
    finds("has no order, but is released", without("bar 3"));
    finds("but acme gets Quantities([])", lacking("refund 1", 2));
}

#[test]
fn a_key_places_one_order_a_day() {
    let steps = spoilt("place 2", &"02".repeat(16), &"01".repeat(16));
    let mut next_day = entries(&steps);
    finds("one idempotency key placed both", steps);
    let (_, second) = next_day.iter_mut().find(|(_, entry)| entry.command == "place 2").unwrap();
    second.at = second.at + Duration::from_secs(24 * 60 * 60);
    assert_eq!(audit(&next_day).faults, [""; 0]);
}

#[test]
fn prices_and_refunds_add_up() {
    finds("has line total 1400", spoilt("place 1", r#""unit_price":700"#, r#""unit_price":699"#));
    finds("has subtotal 1401", spoilt("place 1", r#""subtotal":1400"#, r#""subtotal":1401"#));
    finds("has discount 1", spoilt("place 1", r#""discount":0,"shipping""#, r#""discount":1,"shipping""#));
    finds("has shipping 1", spoilt("place 1", r#""shipping":0"#, r#""shipping":1"#));
    finds("has total 1401", spoilt("place 1", r#"1400,"coins""#, r#"1401,"coins""#));
    finds("has a negative amount due", spoilt("place 1", r#""amount_due":1400"#, r#""amount_due":-1"#));
    finds("returns 1399 in cash", spoilt("refund 1", r#""cash":1400"#, r#""cash":1399"#));
    finds(
        "its sellers give back 1",
        spoilt("refund 1", r#"1400,"coins":0,"shipping""#, r#"1,"coins":0,"shipping""#),
    );
}

#[test]
fn money_is_conserved() {
    finds("states 1401 paid", spoilt("pay 1", r#""paid":1400"#, r#""paid":1401"#));
    finds("states 1 refunded", spoilt("refund 1", r#""refunded":1400"#, r#""refunded":1"#));
    finds("accepts 1 where 1400 is due", spoilt("pay 1", "1400", "1"));
    finds("records payment \"trade-1\" twice", repeating("pay 1"));
    finds("accepts a second payment", edit(repeating("pay 1"), "pay 1", "trade-1", "trade-9"));
    finds("is paid without a payment", lacking("pay 1", 0));
    finds("kept a payment, but is awaiting_payment", lacking("pay 1", 1));
    finds("keeps 700 of a surplus payment", lacking("pay 2 late", 1));
    finds("with 1400 left to refund", lacking("refund 1", 0));
}

#[test]
fn a_mismatched_payment_counts_once_it_is_returned() {
    let steps = spoilt("pay 2 late", "surplus", "mismatched");
    finds("states 700 paid, but that comes to 0", steps.clone());
    let report = audit(&entries(&edit(steps, "pay 2 late", r#""paid":700}"#, r#""paid":0}"#)));
    assert_eq!(report.faults, [""; 0]);
}

#[test]
fn refunds_never_exceed_payments() {
    finds("a payment of 1400 to 2800", edit(repeating("refund 1"), "refund 1", "ref_0", "ref_1"));
    finds("a payment of 0 to 1400", spoilt("refund 1", "trade-1", "trade-9"));
    finds("is accepted twice", repeating("refund 1"));
    finds("more coins than were paid", spoilt("refund 1", r#""coins":0"#, r#""coins":1"#));
    finds(
        "more units than line 0 has",
        spoilt("refund 1", r#""line":0,"quantity":2"#, r#""line":0,"quantity":3"#),
    );
    finds("refunds what was not paid for", spoilt("pay 2 late", "unwanted_payment", "requested"));
    finds("returns no whole unwanted payment", spoilt("refund 1", "requested", "unwanted_payment"));
    finds("which is not owed", repeating("return cash 1"));
}

#[test]
fn messages_are_applied_once_and_in_order() {
    finds("is applied when 5 is due", repeating("confirm 1"));
    finds("is applied when 1 is due", without("confirm 1"));
    finds("applied 4 messages of 3", without("bar 3"));
    finds("acknowledges message 9 of 3", spoilt("pay 2 late", r#""number":3"#, r#""number":9"#));
}

#[test]
fn no_entry_is_missing() {
    let without = |command| {
        let mut entries = entries(&story());
        entries.retain(|(_, entry)| entry.command != command);
        audit(&entries).to_string()
    };
    assert!(without("bar 3").contains("which is not in the log"));
    assert!(without("list item").contains("it follows entry 2"));
}
