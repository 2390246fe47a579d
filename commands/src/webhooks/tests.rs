use tillroll_events::DeliveryStatus::{self, Delivered, Failed, Pending};
use tillroll_events::log::{Cursor, Position};
use tillroll_events::{Event, Route};

use super::*;
use crate::runtime::owner::{Action, Input};
use crate::testing::*;

fn up_to(seq: u64) -> Dispatched {
    Dispatched { cursor: Cursor { seq, ..Cursor::default() }, ..Dispatched::default() }
}

impl Market {
    fn queue(&self, endpoint_id: EndpointId, from: u64, to: u64) -> Dispatched {
        let (event_id, event_type) = (format!("event-{to}"), "tillroll.order.paid".into());
        let deliveries = vec![NewDelivery { endpoint_id, event_id, event_type, offset: 0 }];
        self.send(QueueDeliveries { partition: 1, from: up_to(from), to: up_to(to), deliveries }).unwrap()
    }

    /// Queues a delivery for each offset, all in one record.
    fn queue_at(&self, endpoint_id: EndpointId, offsets: impl IntoIterator<Item = i64>) {
        let new = |offset| NewDelivery { endpoint_id, event_id: "1".into(), event_type: "a".into(), offset };
        let (from, deliveries) =
            (self.query(GetDispatched { partition: 1 }).unwrap(), offsets.into_iter().map(new));
        let to = up_to(from.cursor.seq + 1);
        self.send(QueueDeliveries { partition: 1, from, to, deliveries: deliveries.collect() }).unwrap();
    }

    fn answer_hooks(&self, status: u16) {
        self.provider().webhook_response = Some((status, ""));
    }

    fn deliveries(&self) -> Vec<WebhookDelivery> {
        let queued = |event| match event {
            Event::Webhook(WebhookEvent::Queued { delivery, .. }) => {
                self.query(GetDelivery { id: delivery.id }).ok()
            }
            _ => None,
        };
        self.events().into_iter().filter_map(queued).collect()
    }

    fn statuses_and_attempts(&self) -> Vec<(DeliveryStatus, u32)> {
        self.deliveries().iter().map(|delivery| (delivery.status, delivery.attempts)).collect()
    }
}

fn given_delivery_answered(status: u16) -> (Market, EndpointId) {
    let market = Market::empty();
    let endpoint_id = market.endpoint().id;
    market.provider().webhook_response = Some((status, ""));
    market.queue(endpoint_id, 0, 1);
    (market, endpoint_id)
}

#[test]
fn a_delivery_is_tried_less_and_less_often_under_one_id_and_then_fails() {
    let (market, _) = given_delivery_answered(500);
    for seconds in [1, 5, 30, 300, 1_800, 7_200, 18_000, 36_000, 50_400, 72_000, 86_400] {
        market.writing_nothing(|| market.wait((seconds - 1) * SECOND));
        market.wait(SECOND);
    }
    market.restart_after(30 * DAY);
    assert_eq!(market.statuses_and_attempts(), [(Failed, 12)]);
    assert_eq!(market.hook_ids(), vec![market.deliveries()[0].id.to_string(); 12]);
}

#[test]
fn a_finished_delivery_is_sent_again_only_by_hand() {
    let (market, _) = given_delivery_answered(204);
    market.restart_after(DAY);
    assert_eq!(market.hook_ids().len(), 1);
    let id = market.deliveries()[0].id;
    market.send(Redeliver { id }).unwrap();
    assert_eq!(market.hook_ids(), vec![id.to_string(); 2]);
    assert_eq!(market.statuses_and_attempts(), [(Delivered, 2)]);
}

#[test]
fn a_receiver_that_says_it_is_gone_gets_no_more() {
    let (market, endpoint_id) = given_delivery_answered(410);
    market.queue(endpoint_id, 1, 2);
    assert_eq!((market.statuses_and_attempts(), market.hook_ids().len()), (vec![(Failed, 1); 2], 1));
}

#[test]
fn a_delivery_outlasts_an_owner_that_has_not_heard_of_its_endpoint() {
    let market = Market::empty();
    market.queue(Market::empty().endpoint().id, 0, 1);
    assert_eq!(market.statuses_and_attempts(), [(Pending, 1)]);
}

#[test]
fn a_dispatcher_that_started_from_elsewhere_queues_nothing_and_learns_where_to_start() {
    let (market, endpoint_id) = given_delivery_answered(200);
    market.restart_after(SECOND);
    for from in [0, 2] {
        assert_eq!(market.writing_nothing(|| market.queue(endpoint_id, from, 3)), up_to(1));
    }
    assert_eq!(market.queue(endpoint_id, 1, 3), up_to(3));
    assert_eq!(market.statuses_and_attempts(), [(Delivered, 1); 2]);
}

#[test]
fn a_delivery_whose_event_is_not_in_the_log_fails_at_once_and_says_so() {
    let (market, endpoint_id) = given_delivery_answered(200);
    market.queue_at(endpoint_id, [1_000_000, 0]);
    assert_eq!(market.statuses_and_attempts(), [(Delivered, 1), (Failed, 1), (Delivered, 1)]);
    assert_eq!(market.deliveries()[1].last_result.as_deref(), Some("its event is not in the log"));
}

#[test]
fn a_delivery_of_format_1_is_sent_with_the_body_that_it_copied() {
    let (market, _) = given_delivery_answered(500);
    market.rewrite_log(Route(1), |event| {
        if let Event::Webhook(WebhookEvent::Queued { body, .. }) = event {
            *body = serde_json::from_str(r#""{\"old\": true}""#).unwrap();
        }
    });
    market.restart_after(SECOND);
    assert_eq!(&*market.provider().webhook_requests[1].body, r#"{"old": true}"#);
}

#[test]
fn a_backlog_waits_no_longer_once_its_endpoint_takes_a_delivery() {
    let (market, endpoint_id) = given_delivery_answered(503);
    market.queue_at(endpoint_id, [0; 19]);
    [1, 5, 30, 300].into_iter().for_each(|seconds| market.wait(seconds * SECOND));
    market.restart_after(SECOND);
    assert_eq!(market.statuses_and_attempts(), [(Pending, 5); 20]);

    market.answer_hooks(200);
    market.queue_at(endpoint_id, [0]);
    assert_eq!(market.statuses_and_attempts(), [&[(Delivered, 6); 20][..], &[(Delivered, 1)]].concat());
}

#[test]
fn a_delivery_is_brought_forward_only_once() {
    let (market, endpoint_id) = given_delivery_answered(500);
    [1, 5].into_iter().for_each(|seconds| market.wait(seconds * SECOND));
    market.provider().refused_webhook_id = Some(market.deliveries()[0].id.to_string());
    market.answer_hooks(200);
    (0..3).for_each(|_| market.queue_at(endpoint_id, [0]));
    assert_eq!(
        market.statuses_and_attempts(),
        [(Pending, 4), (Delivered, 1), (Delivered, 1), (Delivered, 1)]
    );
}

#[test]
fn a_retry_does_not_wait_for_a_clock_that_has_gone_back() {
    let (market, _) = given_delivery_answered(500);
    market.answer_hooks(200);
    market.set_clock_back(10 * MINUTE);
    market.wait(SECOND);
    assert_eq!(market.statuses_and_attempts(), [(Delivered, 2)]);
}

#[test]
fn an_endpoint_follows_what_comes_after_it_in_the_log_whatever_the_clock_says() {
    let (market, _) = given_delivery_answered(200);
    let last_entry = || Position { partition: 1, seq: market.log(Route(1)).read().1.seq };
    let (before, endpoint) = (last_entry(), market.endpoint());
    market.set_clock_back(10 * MINUTE);
    market.queue_at(endpoint.id, [0]);
    let after = last_entry();
    assert!(!endpoint.follows(before, None) && endpoint.follows(after, None));

    assert!(!market.send(DisableEndpoint { id: endpoint.id }).unwrap().follows(after, None));
    let enabled = finished(enable_endpoint(&mut market.saga(None), endpoint.id)).unwrap();
    market.queue_at(endpoint.id, [0]);
    assert!(!enabled.follows(after, None) && enabled.follows(last_entry(), None));

    let of_format_1 = Endpoint { starts_after: Vec::new(), ..endpoint };
    assert!(!of_format_1.follows(before, Some(market.now())) && of_format_1.follows(after, None));
}

#[test]
fn only_a_few_calls_to_one_endpoint_are_under_way_and_each_that_ends_starts_another() {
    let market = Market::empty();
    let [slow, other] = [(); 2].map(|()| market.endpoint().id);
    market.queue_at(slow, [0; 100]);
    market.queue_at(other, [0]);

    let now = market.now() + SECOND;
    let mut owner = market.log(Route(1)).take_over::<()>(1, now);
    let mut errands_after = |input| {
        let mut actions = Vec::new();
        [input, Input::Tick].into_iter().for_each(|input| owner.step(input, now, &mut actions));
        Vec::from_iter(actions.into_iter().filter_map(|action| match action {
            Action::Run(effect) => Some(effect),
            _ => None,
        }))
    };
    let mut under_way = errands_after(Input::Tick);
    assert_eq!(under_way.len(), 32 + 1);
    let mut started = 0;
    for effect in under_way.drain(..) {
        started += errands_after(Input::Report(finished(effect.run(&market)))).len();
    }
    assert_eq!(started, 32);
}
