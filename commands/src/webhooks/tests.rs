use tillroll_events::DeliveryStatus::{self, Delivered, Failed, Pending};
use tillroll_events::Event;
use tillroll_events::log::Cursor;

use super::*;
use crate::testing::*;

fn up_to(seq: u64) -> Dispatched {
    Dispatched { cursor: Cursor { seq, ..Cursor::default() }, last: None }
}

impl Market {
    fn queue(&self, endpoint_id: EndpointId, from: u64, to: u64) -> Dispatched {
        let (event_id, event_type) = (format!("event-{to}"), "tillroll.order.paid".into());
        let deliveries = vec![NewDelivery { endpoint_id, event_id, event_type, body: "{}".into() }];
        self.ask(QueueDeliveries { partition: 1, from: up_to(from), to: up_to(to), deliveries }).unwrap()
    }

    fn deliveries(&self) -> Vec<WebhookDelivery> {
        let queued = |event| match event {
            Event::Webhook(WebhookEvent::Queued { delivery, .. }) => {
                self.ask(GetDelivery { id: delivery.id }).ok()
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
    market.provider().hook_answer = Some((status, ""));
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
    market.ask(Redeliver { id }).unwrap();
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
