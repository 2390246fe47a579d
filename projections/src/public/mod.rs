//! The events that other systems read, as CloudEvents.
//!
//! Their data has types of its own, so that a field added to a stored event is not published by accident.

mod buyer;
mod catalogue;
mod coupon;
mod discount;
mod flash;
pub(crate) mod order;
mod stock;
#[cfg(test)]
mod tests;
mod venue;
mod wallet;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Serialize;
use tillroll_events::log::{Entry, Position};
use tillroll_events::{Actor, Event, OrderId, ProductSet, Timestamp};

use self::catalogue::Data;
pub use self::catalogue::{Topic, event_types, schemas};
use crate::origin::Origin;

/// Keeps a record under 150 kB, even with the longest ids.
const PRODUCTS_PER_EVENT: usize = 1_000;

/// Serializes as a CloudEvent in the JSON format.
#[derive(Debug, Clone, Serialize)]
#[serde(transparent)]
pub struct PublicEvent {
    event: CloudEvent<Data>,
    #[serde(skip)]
    order_id: Option<OrderId>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
struct CloudEvent<T> {
    specversion: &'static str,
    /// The same each time that the event is delivered.
    id: String,
    source: &'static str,
    #[serde(rename = "type")]
    event_type: &'static str,
    /// What changed. It is also the key of the Kafka record.
    subject: String,
    time: Timestamp,
    datacontenttype: &'static str,
    /// Who caused it.
    actor: Actor,
    data: Versioned<T>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
struct Versioned<T> {
    // Here and not beside `id`, because a CloudEvents attribute has only 32 bits for an integer.
    /// Rises, with gaps, from each event to the next one with the same subject.
    version: u64,
    #[serde(flatten)]
    content: T,
}

/// What a stored event tells the public about one subject. Only one partition may speak of a subject.
struct News {
    subject: String,
    order_id: Option<OrderId>,
    data: Data,
}

impl News {
    fn about(subject: impl ToString, data: Data) -> Self {
        Self { subject: subject.to_string(), order_id: None, data }
    }
}

impl PublicEvent {
    /// The same each time that the event is delivered.
    pub fn id(&self) -> &str {
        &self.event.id
    }

    pub fn topic(&self) -> Topic {
        self.event.data.content.topic()
    }

    pub fn key(&self) -> &str {
        &self.event.subject
    }

    pub fn event_type(&self) -> &'static str {
        self.event.event_type
    }

    /// The order that it concerns, be it through a hold or an exception.
    pub fn order_id(&self) -> Option<OrderId> {
        self.order_id
    }

    fn new(origin: Origin, number: usize, version: u64, news: News) -> Self {
        let event = CloudEvent {
            specversion: "1.0",
            // After a restore new entries take the places of lost ones, but never their writer.
            id: format!("{}-{}-{number}-{:x}", origin.position, origin.index, origin.entry.writer),
            source: "/tillroll",
            event_type: news.data.event_type(),
            subject: news.subject,
            time: origin.entry.at,
            datacontenttype: "application/json",
            actor: origin.entry.actor.clone(),
            data: Versioned { version, content: news.data },
        };
        Self { event, order_id: news.order_id }
    }
}

pub fn public_events(position: Position, entry: &Entry) -> Vec<PublicEvent> {
    let (mut published, mut repeats) = (Vec::<PublicEvent>::new(), 0);
    for (origin, event) in Origin::of_each(position, entry) {
        for (number, news) in news_of(event).into_iter().enumerate() {
            // The pieces of a list share a stored event and a subject, and each needs a version of its own.
            repeats +=
                u64::from(number > 0 && published.last().is_some_and(|last| last.key() == news.subject));
            published.push(PublicEvent::new(origin, number, origin.version().saturating_add(repeats), news));
        }
    }
    published
}

/// Add only at the end of an event's news, because a public event's id holds its place there.
fn news_of(event: &Event) -> Vec<News> {
    match event {
        Event::Stock(event) => stock::news(event),
        Event::Flash(event) => flash::news(event),
        Event::Discount(event) => discount::news(event),
        Event::Venue(event) => venue::news(event),
        Event::Coupon(event) => coupon::news(event),
        Event::Usage(event) => Vec::from_iter(coupon::use_news(event)),
        Event::Order(event) => vec![order::news(event)],
        Event::Exception(event) => vec![order::exception_news(event)],
        Event::Wallet(event) => vec![wallet::news(event)],
        Event::Packet(event) => vec![wallet::packet_news(event)],
        Event::Buyer(event) => vec![buyer::news(event)],
        Event::Subscription(event) => vec![buyer::subscription_news(event)],
        // A webhook's own events would be delivered in turn, without end.
        Event::Webhook(_)
        | Event::Booked(_)
        | Event::Access(_)
        | Event::VenuePart(_)
        | Event::OrderAborted(_)
        | Event::Outbox(_)
        | Event::Receipt(_)
        | Event::Horizon(_)
        | Event::Clock(_)
        | Event::Rules(_)
        | Event::Recalled(_) => Vec::new(),
    }
}

/// The set, in pieces that each fit an event.
fn in_pieces(products: &ProductSet) -> impl Iterator<Item = ProductSet> {
    let mut rest = products.iter();
    let next = move || rest.by_ref().take(PRODUCTS_PER_EVENT).collect::<ProductSet>();
    std::iter::repeat_with(next).take_while(|piece| !piece.is_empty())
}

/// The schema of a whole event whose data is a `T`.
fn schema_of<T: JsonSchema>(event_type: &str, topic: Topic) -> serde_json::Value {
    let generator = SchemaSettings::draft2020_12().for_serialize().into_generator();
    let mut schema = generator.into_root_schema_for::<CloudEvent<T>>().to_value();
    schema["title"] = event_type.into();
    schema["description"] = format!("A CloudEvent on the topic {topic}.").into();
    schema["properties"]["type"]["const"] = event_type.into();
    schema
}
