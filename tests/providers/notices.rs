//! Properties of every provider's notices, over generated cases. `PROPTEST_RNG_SEED` chooses them.

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use super::*;

const CASES: usize = 64;
const MAX_AMOUNT: u64 = 10_u64.pow(13);

fn cases<S: Strategy>(strategy: S) -> Vec<S::Value> {
    let mut runner = TestRunner::default();
    (0..CASES).map(|_| strategy.new_tree(&mut runner).unwrap().current()).collect()
}

/// These notices match no order, so the exception list shows what the shop read from each.
pub async fn any_genuine_notice_is_read_exactly_or_refused(fixture: &Fixture) {
    let amounts = prop_oneof![0..1_000u64, 0..=MAX_AMOUNT, MAX_AMOUNT - 1..MAX_AMOUNT + 3, any::<u64>()];
    let ids = prop_oneof![3 => r#"[a-z0-9&=%+"\\'<é😀 ]{1,20}"#, 1 => r"x{124,126}|\x00|\n"];
    let mut expected = Vec::new();

    for (case, (amount, id)) in cases((amounts, ids)).into_iter().enumerate() {
        let (number, transaction_id) = (format!("stray-{case}"), format!("{case:03}{id}"));
        let is_valid = amount <= MAX_AMOUNT && transaction_id.len() <= 128 && !id.contains(char::is_control);
        expected.extend(is_valid.then(|| json!([transaction_id, amount])));
        let (order_id, buyer_id, currency) = (number.clone(), "ann".into(), "CNY".into());
        let trade =
            Trade { number, transaction_id, order_id, buyer_id, amount, currency, ..Trade::default() };

        let notice = fixture.provider.protocol.payment_notice(&fixture.take(&trade), Variant::None);
        assert_eq!(
            fixture.send(notice).await.rejected()["status"],
            if is_valid { 404 } else { 422 },
            "{trade:?}"
        );
    }

    let mut listed = fixture.shop.list_of(expected.len(), "/v1/exceptions").await;
    listed.sort_by_key(|each| each.text("transaction_id").to_owned());
    assert_eq!(
        Vec::from_iter(listed.iter().map(|each| json!([each["transaction_id"], each["amount"]]))),
        expected
    );
}

/// Corruption outside the signed part may be harmless, so each notice must be either refused or read as the original.
pub async fn corrupting_a_notice_never_changes_its_meaning(fixture: &Fixture) {
    let (order, trade) = fixture.checkout("ann").await;
    let genuine = fixture.provider.protocol.payment_notice(&fixture.take(&trade), Variant::None);

    for (part, place, lost, corruption) in cases((any::<Index>(), any::<Index>(), 0..2usize, "[!-~]{0,2}")) {
        let mut notice = genuine.clone();
        let headers = notice.headers.iter_mut().map(|(_, value)| value);
        let text = match part.index(2 * headers.len()) {
            number if number < headers.len() => headers.into_iter().nth(number).unwrap(),
            _ => &mut notice.body,
        };
        let place = place.index(text.len());
        text.replace_range(place..place + lost, &corruption);

        let reply = fixture.send(notice).await;
        assert!([200, 401].contains(&reply.status), "{reply:?}");
    }

    fixture.deliver(genuine).await;
    assert_fields(
        &fixture.shop.reload(&order).await,
        json!({"status": "paid", "paid": PRICE, "refunded": 0}),
    );
    fixture.assert_no_exceptions().await;
}
