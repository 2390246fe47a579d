use super::{assert_fault, audit, edit, entries};
use crate::fixtures::Step;
use crate::fixtures::coins::{sample_log, until};

fn corrupted(step: &str, old: &str, new: &str) -> Vec<Step> {
    edit(sample_log(), step, old, new)
}

fn without(name: &str) -> Vec<Step> {
    sample_log().into_iter().filter(|step| step.name != name).collect()
}

fn twice(name: &str) -> Vec<Step> {
    until(name).into_iter().chain(until(name).pop()).collect()
}

#[test]
fn every_coin_is_found_wherever_it_is() {
    for (step, coins) in [
        ("place", "issued 2000, spent 0, in wallets 600, held 1400, in red packets 0"),
        ("claim", "issued 2000, spent 900, in wallets 1000, held 0, in red packets 100"),
        ("queue", "issued 2000, spent 900, in wallets 1100, held 0, in red packets 0"),
    ] {
        let report = audit(&entries(&until(step)));
        assert!(report.faults.is_empty() && report.to_string().contains(coins), "{report}");
    }
}

#[test]
fn coins_are_conserved() {
    assert_fault(
        "its changes come to [1999, 0]",
        corrupted("credit", r#""amount":2000"#, r#""amount":1999"#),
    );
    assert_fault("changes by 0", corrupted("credit", "2000", "0"));
    assert_fault("is overdrawn", without("credit"));
    assert_fault("has topped_up 2000 for nothing", corrupted("credit", "credited", "topped_up"));
    assert_fault("has spent 0 for Order", corrupted("pay", "spent", "released"));
    assert_fault("has topped_up 700 for Order", corrupted("refund", r#":"refunded""#, r#":"topped_up""#));
    assert_fault(
        "has topped_up 0 for Order",
        corrupted("place", r#""virtual""#, r#""coins","coins_granted":9"#).into_iter().take(4).collect(),
    );
    assert_fault(
        "has 0 coins held, but unpaid orders for 200",
        corrupted("order renewal", r#":"held""#, r#":"credited""#).into_iter().take(12).collect(),
    );
    assert_fault("eve has packet_claimed 30", corrupted("pay share", "bob", "eve"));
    assert_fault("2000 coins were issued, but 2001", corrupted("pay share", "30", "31"));
    assert_fault(
        "states 1 paid, but that comes to 1400",
        corrupted("pay", r#"{"paid":1400"#, r#"{"paid":1"#),
    );
    assert_fault("700 left to refund in coins", corrupted("fulfil", "fulfilled", "refunded"));
}

#[test]
fn a_packet_pays_exactly_its_amount() {
    assert_fault("is not sent once", without("send"));
    assert_fault("pays bob twice", twice("claim"));
    assert_fault("has a share of 0", corrupted("claim", r#""amount":30"#, r#""amount":0"#));
    assert_fault("has 1 left for 2 shares", corrupted("claim", r#""amount":30"#, r#""amount":99"#));
    assert_fault(
        "its shares come to [0, 2, 70]",
        corrupted("expire", r#""returned":70"#, r#""returned":71"#),
    );
}

#[test]
fn goods_are_delivered_once() {
    assert_fault("1 units more than line 0 has", corrupted("ship", r#""quantity":1"#, r#""quantity":2"#));
    assert_fault("no goods of acme to ship in line 1", corrupted("ship", r#""line":0"#, r#""line":1"#));
    assert_fault("is shipped while it is awaiting_payment", without("pay"));
    assert_fault("is fulfilled with 1 units of line 0 to come", without("ship"));
    let refunded = corrupted("fulfil", "fulfilled", "refunded");
    assert_fault("from refunded to fulfilled", refunded.into_iter().chain(until("fulfil").pop()).collect());
    assert_fault("owns acme/album twice", twice("grant"));
    assert_fault("without owning it", without("grant"));
    assert_fault("owns 1 of acme/album", without("take back"));
    assert_fault("owns 0 of acme/album", until("pay"));
}

#[test]
fn a_period_has_one_renewal_order() {
    assert_fault("two orders for period 2", twice("order renewal"));
    assert_fault("is not started once", twice("subscribe"));
    assert_fault("while it is not running", without("subscribe"));
    assert_fault("without an order for period 3", twice("renew"));
    assert_fault("states 3 periods paid", corrupted("renew", r#""periods_paid":2"#, r#""periods_paid":3"#));
    assert_fault("whether period 2 is paid", without("pay renewal"));
    assert_fault("whether period 2 is paid", without("renew"));
}

#[test]
fn bookings_agree_with_orders() {
    assert_fault(
        "after a booking on 2030-03-18",
        corrupted("pay renewal", r#""day":"2030-03-18"#, r#""day":"2030-03-17"#),
    );
    assert_fault("a receipt of 1 in Cash, where 0 is due", corrupted("pay", r#""cash":0"#, r#""cash":1"#));
    assert_fault("books negative Cash", corrupted("pay", r#""cash":0"#, r#""cash":-1"#));
    assert_fault("a receipt of 1 in Coins", corrupted("pay", r#""coins":1400"#, r#""coins":1"#));
    assert_fault("a receipt of 1 in Shipping", corrupted("pay", r#""shipping":0"#, r#""shipping":1"#));
    assert_fault(
        "a receipt of 1400 in Sales",
        corrupted("pay", r#""seller_id":"acme""#, r#""seller_id":"bolt""#),
    );
    assert_fault(
        "a refund of 1 in Subsidy",
        corrupted("refund", r#""platform_coupons":0"#, r#""platform_coupons":1"#),
    );
    assert_fault(
        "a refund of 1 in SellersOffers",
        corrupted("refund", r#""seller_coupons":0"#, r#""seller_coupons":1"#),
    );
}

#[test]
fn another_currency_stays_out_of_the_totals_and_the_bookings() {
    let edits = [
        ("surplus", "mismatched"),
        ("CNY", "USD"),
        (r#""paid":700"#, r#""paid":0"#),
        (r#""refunded":700"#, r#""refunded":0"#),
    ];
    let mut steps = edits
        .iter()
        .fold(super::until("pay 2 late"), |steps, (old, new)| edit(steps, "pay 2 late", old, new));
    assert_fault("a receipt of 700 in Cash, where 0 is due", steps.clone());
    steps.last_mut().unwrap().events.truncate(3);
    let report = audit(&entries(&steps));
    assert_eq!((report.faults, report.cash_received), (vec![], 1_400));
}
