use super::{audit, edit, entries, finds};
use crate::fixtures::Step;
use crate::fixtures::coins::{story, until};

fn spoilt(step: &str, old: &str, new: &str) -> Vec<Step> {
    edit(story(), step, old, new)
}

fn without(name: &str) -> Vec<Step> {
    story().into_iter().filter(|step| step.name != name).collect()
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
    finds("its changes come to [1999, 0]", spoilt("credit", r#""amount":2000"#, r#""amount":1999"#));
    finds("changes by 0", spoilt("credit", "2000", "0"));
    finds("is overdrawn", without("credit"));
    finds("has topped_up 2000 for nothing", spoilt("credit", "credited", "topped_up"));
    finds("has spent 0 for Order", spoilt("pay", "spent", "released"));
    finds("has topped_up 700 for Order", spoilt("refund", r#":"refunded""#, r#":"topped_up""#));
    finds(
        "has topped_up 0 for Order",
        spoilt("place", r#""virtual""#, r#""coins","coins_granted":9"#).into_iter().take(4).collect(),
    );
    finds(
        "has 0 coins held, but unpaid orders for 200",
        spoilt("order renewal", r#":"held""#, r#":"credited""#).into_iter().take(12).collect(),
    );
    finds("eve has packet_claimed 30", spoilt("pay share", "bob", "eve"));
    finds("2000 coins were issued, but 2001", spoilt("pay share", "30", "31"));
    finds("states 1 paid, but that comes to 1400", spoilt("pay", r#"{"paid":1400"#, r#"{"paid":1"#));
    finds("700 left to refund in coins", spoilt("fulfil", "fulfilled", "refunded"));
}

#[test]
fn a_packet_pays_exactly_its_amount() {
    finds("is not sent once", without("send"));
    finds("pays bob twice", twice("claim"));
    finds("has a share of 0", spoilt("claim", r#""amount":30"#, r#""amount":0"#));
    finds("has 1 left for 2 shares", spoilt("claim", r#""amount":30"#, r#""amount":99"#));
    finds("its shares come to [0, 2, 70]", spoilt("expire", r#""returned":70"#, r#""returned":71"#));
}

#[test]
fn goods_are_delivered_once() {
    finds("1 units more than line 0 has", spoilt("ship", r#""quantity":1"#, r#""quantity":2"#));
    finds("no goods of acme to ship in line 1", spoilt("ship", r#""line":0"#, r#""line":1"#));
    finds("is shipped while it is awaiting_payment", without("pay"));
    finds("is fulfilled with 1 units of line 0 to come", without("ship"));
    let refunded = spoilt("fulfil", "fulfilled", "refunded");
    finds("from refunded to fulfilled", refunded.into_iter().chain(until("fulfil").pop()).collect());
    finds("owns acme/album twice", twice("grant"));
    finds("without owning it", without("grant"));
    finds("owns 1 of acme/album", without("take back"));
    finds("owns 0 of acme/album", until("pay"));
}

#[test]
fn a_period_has_one_renewal_order() {
    finds("two orders for period 2", twice("order renewal"));
    finds("is not started once", twice("subscribe"));
    finds("while it is not running", without("subscribe"));
    finds("without an order for period 3", twice("renew"));
    finds("states 3 periods paid", spoilt("renew", r#""periods_paid":2"#, r#""periods_paid":3"#));
    finds("whether period 2 is paid", without("pay renewal"));
    finds("whether period 2 is paid", without("renew"));
}

#[test]
fn bookings_agree_with_orders() {
    finds(
        "after a booking on 2030-03-18",
        spoilt("pay renewal", r#""day":"2030-03-18"#, r#""day":"2030-03-17"#),
    );
    finds("a receipt of 1 in Cash, where 0 is due", spoilt("pay", r#""cash":0"#, r#""cash":1"#));
    finds("books negative Cash", spoilt("pay", r#""cash":0"#, r#""cash":-1"#));
    finds("a receipt of 1 in Coins", spoilt("pay", r#""coins":1400"#, r#""coins":1"#));
    finds("a receipt of 1 in Shipping", spoilt("pay", r#""shipping":0"#, r#""shipping":1"#));
    finds("a receipt of 1400 in Sales", spoilt("pay", r#""seller_id":"acme""#, r#""seller_id":"bolt""#));
    finds("a refund of 1 in Subsidy", spoilt("refund", r#""platform_coupons":0"#, r#""platform_coupons":1"#));
    finds(
        "a refund of 1 in SellersOffers",
        spoilt("refund", r#""seller_coupons":0"#, r#""seller_coupons":1"#),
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
    finds("a receipt of 700 in Cash, where 0 is due", steps.clone());
    steps.last_mut().unwrap().events.truncate(3);
    let report = audit(&entries(&steps));
    assert_eq!((report.faults, report.cash_received), (vec![], 1_400));
}
