//! Stands in for the read models: it tells clients of things that no reply of theirs has named.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tillroll_events::log::Cursor;
use tillroll_events::{
    DeliveryStatus, Event, ExceptionEvent, Order, OrderChange, OrderEvent, OrderId, Partition, WebhookEvent,
};

use super::client::Memory;
use super::world::Sim;

const LAG: Duration = Duration::from_millis(250);

/// An order that has been paid, as it was placed.
#[derive(Clone)]
pub struct Sale(pub Order);

pub async fn keep_watch(sim: Arc<Sim>, partition: Partition) {
    let (mut cursor, mut placed) = (Cursor::default(), HashMap::new());
    loop {
        sim.sleep(LAG).await;
        for entry in sim.log.read(partition, &mut cursor, sim.log.end(partition)) {
            entry.events.iter().cloned().for_each(|event| tell(&mut sim.memory.lock(), event, &mut placed));
        }
    }
}

fn tell(memory: &mut Memory, event: Event, placed: &mut HashMap<OrderId, Order>) {
    match event {
        Event::Order(OrderEvent { order_id, buyer_id, change: OrderChange::Placed(terms), .. }) => {
            let order = Order::placed(order_id, buyer_id, terms);
            if order.terms.subscription_id.is_some() {
                memory.remember(order.clone());
            }
            placed.insert(order_id, order);
        }
        Event::Order(OrderEvent { order_id, change: OrderChange::Paid { .. }, .. }) => {
            memory.remember(Sale(placed.remove(&order_id).expect("an order is placed, then paid once")));
        }
        Event::Subscription(event) if !event.subscription.is_over() => memory.remember(*event.subscription),
        Event::Exception(ExceptionEvent::Raised(exception)) => memory.remember(*exception),
        Event::Webhook(WebhookEvent::Updated(delivery)) if delivery.status != DeliveryStatus::Delivered => {
            memory.remember(delivery);
        }
        _ => {}
    }
}
