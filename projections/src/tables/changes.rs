//! Who changed what, written by the partition that owns the record.

use std::collections::BTreeMap;

use tillroll_events::log::{Entry, Position};
use tillroll_events::{Actor, DiscountEvent, Event, PriceListEvent, Timestamp, VenueEvent};

use crate::changes::{ChangeEvent, Changed, FieldChange, Snapshot};
use crate::origin::Origin;
use crate::public;
use crate::sql::{Json, Rows, table};

table! {
    record_changes {
        key {
            subject: String,
            version: u64,
        }
        columns {
            event_type: String,
            occurred_at: Timestamp,
            actor: Actor,
            command: String,
            position: Position,
            /// The record afterwards. Null if only its list of products changed.
            snapshot: Option<Json>,
            /// The API's name for the list of products that changed, if one did.
            list: Option<String>,
            added: usize,
            removed: usize,
        }
        indexes {}
    }
}

/// What one entry did to a record's list of products.
struct ListChange<'a> {
    first: (Origin<'a>, &'a Event),
    field: &'static str,
    added: usize,
    removed: usize,
}

/// Takes a whole entry, because one edit logs a record and its list as several events, which make one row.
pub(crate) fn project_changes(rows: &mut Rows, position: Position, entry: &Entry) {
    let mut lists = BTreeMap::new();
    for first @ (_, event) in Origin::of_each(position, entry) {
        let Some((subject, field, added, removed)) = list_change(event) else { continue };
        let list = lists.entry(subject).or_insert(ListChange { first, field, added: 0, removed: 0 });
        (list.added, list.removed) = (list.added + added, list.removed + removed);
    }
    for (origin, event) in Origin::of_each(position, entry) {
        if let Some((subject, _)) = Changed::by(event) {
            add_row(rows, &subject, (origin, event), lists.remove(&subject));
        }
    }
    for (subject, list) in lists {
        add_row(rows, &subject, list.first, Some(list));
    }
}

/// The record whose list the event changes, the list's name, and how many products it adds and removes.
fn list_change(event: &Event) -> Option<(Changed, &'static str, usize, usize)> {
    let of_products = |subject, added, removed| Some((subject, "product_ids", added, removed));
    match event {
        Event::Discount(DiscountEvent::Listed { discount_id, products }) => {
            of_products(Changed::Discount(*discount_id), products.len(), 0)
        }
        Event::Discount(DiscountEvent::Unlisted { discount_id, products }) => {
            of_products(Changed::Discount(*discount_id), 0, products.len())
        }
        Event::Venue(VenueEvent::Enrolled { venue_id, products, .. }) => {
            of_products(Changed::Venue(*venue_id), products.len(), 0)
        }
        Event::Venue(VenueEvent::Withdrawn { venue_id, products }) => {
            of_products(Changed::Venue(*venue_id), 0, products.len())
        }
        Event::PriceList(PriceListEvent { list, set, removed, .. }) => {
            let field = if list.percent_off.is_some() { "product_ids" } else { "prices" };
            Some((Changed::PriceList(list.id), field, set.len(), removed.len()))
        }
        _ => None,
    }
    .filter(|(_, _, added, removed)| added + removed > 0)
}

fn add_row(rows: &mut Rows, subject: &Changed, (origin, event): (Origin, &Event), list: Option<ListChange>) {
    // `Relisted` is not published, so its row takes the type of the list's event.
    let of_list = || public::type_of(list.as_ref()?.first.1);
    let Some(event_type) = public::type_of(event).or_else(of_list) else { return };
    rows.add(record_changes::Row {
        subject: subject.to_string(),
        version: origin.version(),
        event_type: event_type.into(),
        occurred_at: origin.entry.at,
        actor: origin.entry.actor.clone(),
        command: origin.entry.command.to_string(),
        position: origin.position,
        snapshot: Snapshot::of(event).map(|snapshot| Json::of(&snapshot)),
        list: list.as_ref().map(|list| list.field.into()),
        added: list.as_ref().map_or(0, |list| list.added),
        removed: list.as_ref().map_or(0, |list| list.removed),
    });
}

impl record_changes::Row {
    /// `previous` is the subject's latest snapshot before this row.
    pub(crate) fn into_event(self, previous: Option<Json>) -> Option<ChangeEvent> {
        let before = previous.map_or_else(|| Some(Snapshot::default()), |json| json.parse())?;
        let after: Option<Snapshot> = self.snapshot.map_or(Some(None), |json| json.parse().map(Some))?;
        let after = after.as_ref().unwrap_or(&before);
        let mut changes = after.changes_since(&before);
        changes.extend(self.list.map(|field| FieldChange {
            field,
            before: serde_json::Value::Null,
            after: serde_json::Value::Null,
            added: Some(self.added as u64),
            removed: Some(self.removed as u64),
        }));
        Some(ChangeEvent {
            event_type: self.event_type,
            at: self.occurred_at,
            actor: self.actor,
            command: self.command,
            position: self.position,
            version: after.version,
            changes,
        })
    }
}
