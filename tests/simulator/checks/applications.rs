//! An application takes effect if and only if it is approved, and a seller cannot do without one.

use std::collections::BTreeMap;

use tillroll_events::log::Entry;
use tillroll_events::{
    Application, ApplicationId, ApplicationStatus, Classification, Enrolment, Event, FlashEvent, FlashItem,
    FlashSaleId, ItemTerms, Product, ProductSet, StockEvent, Venue, VenueEvent, Wanted,
};

use super::{Authors, Entries, events};
use crate::simulator::client::OperationRecord;
use crate::simulator::counters::Counters;

/// A change of a kind that an application can ask for.
#[derive(Debug)]
enum Grant<'a> {
    /// The venue is as it was at the time.
    Enrolled(&'a Venue, &'a ProductSet),
    ItemAdded(&'a FlashItem),
    /// With the terms that the item had before.
    ItemEdited(&'a FlashItem, ItemTerms),
    Classified(&'a Product),
}

fn grants(entries: &Entries) -> Vec<(&Entry, Grant<'_>)> {
    let (mut venues, mut items, mut products) = (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
    let mut grants = Vec::new();
    for (_, entry) in entries {
        for event in &entry.events {
            let grant = match event {
                Event::Venue(VenueEvent::Changed { venue, .. }) => {
                    venues.insert(venue.id, venue);
                    None
                }
                Event::Venue(VenueEvent::Enrolled { venue_id, products, .. }) => {
                    Some(Grant::Enrolled(venues[venue_id], products))
                }
                Event::Flash(FlashEvent::Item { item, .. }) => match items.insert(item.id, item.terms()) {
                    None => Some(Grant::ItemAdded(item)),
                    Some(old) => (old != item.terms()).then_some(Grant::ItemEdited(item, old)),
                },
                Event::Stock(StockEvent::ProductAdded(product) | StockEvent::ProductChanged(product)) => {
                    let old = products
                        .insert((&product.seller_id, &product.product_id), product.classification.clone());
                    (old.unwrap_or_default() != product.classification).then_some(Grant::Classified(product))
                }
                _ => None,
            };
            grants.extend(grant.map(|grant| (&**entry, grant)));
        }
    }
    grants
}

fn latest(entries: &Entries) -> BTreeMap<ApplicationId, &Application> {
    let applications = events(entries).filter_map(|event| match event {
        Event::Application(application) => Some((application.id, &**application)),
        _ => None,
    });
    applications.collect()
}

/// The terms that an approved edit gives an item that has `current` ones.
fn edited(current: ItemTerms, before: ItemTerms, wanted: ItemTerms) -> ItemTerms {
    fn pick<T: PartialEq>(current: T, before: T, wanted: T) -> T {
        if wanted == before { current } else { wanted }
    }
    ItemTerms {
        price: pick(current.price, before.price, wanted.price),
        quantity: pick(current.quantity, before.quantity, wanted.quantity),
        limit_per_buyer: pick(current.limit_per_buyer, before.limit_per_buyer, wanted.limit_per_buyer),
        shipping: pick(current.shipping, before.shipping, wanted.shipping),
    }
}

fn is_what_was_wanted(
    grant: &Grant,
    Application { seller_id, wanted, item_id: added, .. }: &Application,
) -> bool {
    match (grant, wanted) {
        (Grant::Enrolled(venue, products), Wanted::Enrolment { venue_id, product_ids, .. }) => {
            venue.id == *venue_id
                && **products == product_ids.iter().map(|id| (seller_id, id)).collect::<ProductSet>()
        }
        (Grant::ItemAdded(item), Wanted::FlashItem { sale_id, product_id, terms }) => {
            (Some(item.id), item.sale_id, &item.seller_id, &item.product_id, item.terms())
                == (*added, *sale_id, seller_id, product_id, *terms)
        }
        (Grant::ItemEdited(item, current), Wanted::FlashItemEdit { item_id, before, terms, .. }) => {
            (item.id, item.terms()) == (*item_id, edited(*current, *before, *terms))
        }
        (Grant::Classified(product), Wanted::Classification { product_id, classification }) => {
            (&product.seller_id, &product.product_id, &product.classification)
                == (seller_id, product_id, classification)
        }
        _ => false,
    }
}

pub fn only_approved_ones_take_effect(entries: &Entries, authors: &Authors, counters: &Counters) {
    let (applications, mut granted) = (latest(entries), BTreeMap::new());
    for (entry, grant) in grants(entries) {
        let Some(author) = authors.of(entry) else { continue };
        let Some(application) = author.notes.approving.map(|id| applications[&id]) else { continue };
        assert_eq!(
            application.status,
            ApplicationStatus::Approved,
            "{application:#?} took effect unapproved"
        );
        assert!(is_what_was_wanted(&grant, application), "{application:#?} was given {grant:#?}");
        assert!(granted.insert(application.id, grant).is_none(), "{application:#?} took effect twice");
        counters.count("application: approved without the admin knowing", author.notes.decided.is_empty());
    }

    // An edit or a classification needs no change if its record has meanwhile become what was wanted.
    let (mut items, mut products) = (BTreeMap::new(), BTreeMap::<_, &Classification>::new());
    for event in events(entries) {
        match event {
            Event::Flash(FlashEvent::Item { item, .. }) => _ = items.insert(item.id, item.terms()),
            Event::Stock(StockEvent::ProductAdded(product) | StockEvent::ProductChanged(product)) => {
                products.insert((&product.seller_id, &product.product_id), &product.classification);
            }
            Event::Application(application) if application.status == ApplicationStatus::Approved => {
                let has_effect = match &application.wanted {
                    Wanted::Enrolment { .. } | Wanted::FlashItem { .. } => {
                        granted.contains_key(&application.id)
                    }
                    Wanted::FlashItemEdit { item_id, before, terms, .. } => {
                        items[item_id] == edited(items[item_id], *before, *terms)
                    }
                    Wanted::Classification { product_id, classification } => {
                        *products[&(&application.seller_id, product_id)] == **classification
                    }
                };
                assert!(has_effect, "{application:#?} was approved to no effect");
            }
            _ => {}
        }
    }
}

pub fn admins_were_told_the_outcome(entries: &Entries, history: &[OperationRecord]) {
    let applications = latest(entries);
    for told in history.iter().flat_map(|record| &record.notes.decided) {
        assert_eq!(
            told.status, applications[&told.id].status,
            "an admin was told another outcome of {}",
            told.id
        );
    }
}

pub fn sellers_do_not_skip_approval(entries: &Entries, authors: &Authors, counters: &Counters) {
    for (entry, grant) in grants(entries) {
        let Some(author) = authors.of(entry).filter(|author| author.notes.seller_id.is_some()) else {
            continue;
        };
        let is_allowed = match grant {
            Grant::Enrolled(venue, _) => {
                venue.seller_id.is_some()
                    || counters.count("seller: entered an open venue", venue.enrolment == Enrolment::Open)
            }
            Grant::ItemAdded(item) | Grant::ItemEdited(item, _) => counters.count(
                "seller: entered an open sale",
                may_have_seen_open(entries, item.sale_id, entry, author),
            ),
            Grant::Classified(_) => false,
        };
        assert!(is_allowed, "a seller skipped approval for {grant:#?}");
    }
}

/// A seller's request reads the sale before it changes the item, so the sale's enrolment may have changed in between.
/// The read is at one of the entry's causes. An entry names none in its own partition, where a deposed owner may have
/// answered from any earlier point.
fn may_have_seen_open(
    entries: &Entries,
    sale_id: FlashSaleId,
    write: &Entry,
    author: &OperationRecord,
) -> bool {
    let mut is_open = false;
    for (partition, entry) in entries {
        for event in &entry.events {
            if let Event::Flash(FlashEvent::Sale { sale, .. }) = event
                && sale.id == sale_id
            {
                let causes = write.causes.iter().filter(|cause| cause.partition == *partition);
                let read_at = causes.map(|cause| cause.seq).min().unwrap_or(0);
                let is_later = entry.seq > read_at.min(author.began_after[usize::from(*partition)]);
                is_open = sale.enrolment == Enrolment::Open || is_later && is_open;
            }
        }
    }
    is_open
}
