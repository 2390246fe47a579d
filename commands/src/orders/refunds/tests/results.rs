//! What a provider says of a refund, in whatever order it says it.

use tillroll_events::ExceptionKind::{ConflictingNotice, UnknownRefund};
use tillroll_events::ExceptionStatus::Open;
use tillroll_events::{Order, Provider, RefundStatus};

use crate::orders::refunds::{RefundCallback, RefundRequest, RefundResult};
use crate::testing::*;

fn succeeded(number: &str) -> RefundResult {
    RefundResult::Succeeded { provider_refund_id: number.into() }
}

fn failed(number: &str) -> RefundResult {
    RefundResult::Failed { provider_refund_id: number.into(), reason: "the card is closed".into() }
}

/// With the notice of its success, which is yet to be sent.
fn given_refund_under_way() -> (Market, Order, RefundCallback) {
    let market = given_shelves();
    let order = market.purchase(&[ACME_KETTLE]);
    market.provider().refunding = Some(RefundResult::Processing);
    let refund = market.refund(&order, RefundRequest::default()).unwrap();
    let notice = RefundCallback {
        provider: Provider::Sandbox,
        order_id: order.id.to_string(),
        refund_id: refund.id.to_string(),
        cash: Some(refund.cash),
        result: succeeded("first"),
    };
    (market, order, notice)
}

#[test]
fn a_refund_under_way_is_asked_about_ever_less_often_and_listed_after_a_week() {
    let (market, order, _) = given_refund_under_way();
    market.writing_nothing(|| (0..600).for_each(|_| market.wait(MINUTE)));
    assert!((15..25).contains(&market.provider().refund_calls.len()));
    market.wait(7 * DAY);
    assert_eq!(market.only_exception().status, Open);

    market.provider().refunding = Some(succeeded("first"));
    market.wait(HOUR);
    assert_eq!(market.reread(&order).refunds[0].status, RefundStatus::Succeeded);
}

#[test]
fn a_failure_outranks_a_success_of_the_same_number_in_either_order_and_of_no_other() {
    use RefundStatus::{Failed, Succeeded};
    for (results, status) in [
        (vec![succeeded("first"), failed("first")], Failed),
        (vec![failed("first"), succeeded("first")], Failed),
        (vec![failed("first"), succeeded("second"), failed("first")], Succeeded),
        (vec![failed("first"), succeeded("second"), failed("second")], Failed),
    ] {
        let (market, order, notice) = given_refund_under_way();
        for result in results {
            market.send(RefundCallback { result, ..notice.clone() }).unwrap();
        }
        assert_eq!(market.reread(&order).refunds[0].status, status);
        assert_eq!(market.only_exception().status == Open, status == Failed);
    }
}

#[test]
fn a_notice_of_another_amount_or_of_no_refund_of_ours_is_listed_once_and_changes_nothing() {
    let (market, order, notice) = given_refund_under_way();
    for _ in 0..2 {
        market.send(RefundCallback { cash: Some(yuan(1)), ..notice.clone() }).unwrap();
        market.send(RefundCallback { provider: Provider::Stripe, ..notice.clone() }).unwrap();
    }
    assert_eq!(market.exceptions(), [(ConflictingNotice, Open), (UnknownRefund, Open)]);
    assert_eq!(market.reread(&order).refunds[0].status, RefundStatus::Pending);
}
