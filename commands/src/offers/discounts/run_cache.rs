//! Keeps a discount's run cache, its `discount:run` keys in Redis, in step with the products that it covers.
//!
//! Each step compares one slice of products with what the cache was last told, and logs the difference and its
//! progress. A start compares every product once. After that, only products whose listing or slot has changed are
//! compared.

use std::collections::BTreeSet;
use std::ops::Bound::{Excluded, Included, Unbounded};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tillroll_events::{
    Coverage, CoverageProgress, DiscountEvent, DiscountId, ProductId, ProductKey, ProductSet, Route,
    SellerId, SlotCursor, Timestamp,
};

use super::DiscountAggregate;
use crate::offers::venues::VenueAggregate;
use crate::{Command, Context, Decision, PartitionState, Refusal};

/// Keeps a step short, and its record well under Kafka's size limit even with the longest ids.
pub(super) const PRODUCTS_PER_SLICE: usize = 1_000;
/// Puts the next slice off to a later tick, so that requests are served in between.
const BETWEEN_SLICES: Duration = Duration::from_millis(1);

type Product<'a> = (&'a SellerId, &'a ProductId);

/// What the run cache has been told about a running discount.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct RunCache {
    products: ProductSet,
    sellers: Vec<SellerId>,
    /// The products that were listed, enrolled or removed since they were last compared.
    changed: ProductSet,
    /// `None` if the comparison of all products has yet to begin.
    progress: Option<CoverageProgress>,
}

impl RunCache {
    pub(super) fn note_changed(&mut self, products: &ProductSet) {
        self.changed.add_all(products);
    }

    pub(super) fn compare_all_again(&mut self) {
        self.progress = None;
    }

    pub(super) fn note_published(&mut self, coverage: &Coverage) {
        self.products.add_all(&coverage.joined);
        self.products.remove_all(&coverage.left);
        self.sellers.clone_from(&coverage.sellers);
    }

    pub(super) fn note_compared(&mut self, changes: usize, progress: &CoverageProgress) {
        let compared = self.changed.iter().take(changes).collect();
        self.changed.remove_all(&compared);
        self.progress = Some(progress.clone());
    }

    /// The sellers that have a covered product once these products have joined and left.
    fn sellers_after(&self, joined: &ProductSet, left: &ProductSet) -> Vec<SellerId> {
        let count = |set: &ProductSet, seller_id| set.by_seller().get(seller_id).map_or(0, BTreeSet::len);
        let staying = self.products.by_seller().iter().filter(|(id, own)| own.len() > count(left, *id));
        let sellers: BTreeSet<_> = staying.chain(joined.by_seller()).map(|(id, _)| id).collect();
        sellers.into_iter().cloned().collect()
    }
}

fn products_from<'a>(set: &'a ProductSet, first: Option<&ProductKey>) -> impl Iterator<Item = Product<'a>> {
    let own = first.and_then(|(seller_id, product_id)| {
        let (seller_id, products) = set.by_seller().get_key_value(seller_id)?;
        Some(products.range((Included(product_id), Unbounded)).map(move |product_id| (seller_id, product_id)))
    });
    let later = set.by_seller().range((first.map_or(Unbounded, |(id, _)| Excluded(id)), Unbounded));
    let later = later.flat_map(|(seller_id, products)| products.iter().map(move |id| (seller_id, id)));
    own.into_iter().flatten().chain(later)
}

/// The products that one step compares.
#[derive(Default)]
struct Slice<'a> {
    products: Vec<Product<'a>>,
    has_more: bool,
}

impl<'a> Slice<'a> {
    /// Takes as many products as fit, and returns the first one that is left over.
    fn fill(&mut self, mut products: impl Iterator<Item = Product<'a>>) -> Option<ProductKey> {
        let room = PRODUCTS_PER_SLICE - self.products.len();
        self.products.extend(products.by_ref().take(room));
        let (seller_id, product_id) = products.next()?;
        self.has_more = true;
        Some((seller_id.clone(), product_id.clone()))
    }

    /// Takes the products whose slots have opened or closed by `now`, and returns where the rest begin.
    fn fill_from_slots(
        &mut self,
        venue_aggregate: &'a VenueAggregate,
        mut cursor: SlotCursor,
        now: Timestamp,
    ) -> SlotCursor {
        let elapsed_ms = venue_aggregate.elapsed_ms(now);
        for (ms, products) in
            venue_aggregate.slots.edges_from(cursor.ms).take_while(|(ms, _)| *ms <= elapsed_ms)
        {
            let first = cursor.first.as_ref().filter(|_| ms == cursor.ms);
            match self.fill(products_from(products, first)) {
                None => cursor = SlotCursor { ms: ms + 1, first: None },
                first => return SlotCursor { ms, first },
            }
        }
        cursor
    }
}

/// The next slice, how many of the changed products are in it, and the progress that it makes.
fn next_slice<'a>(
    run_cache: &'a RunCache,
    all: &'a ProductSet,
    venue_aggregate: Option<&'a VenueAggregate>,
    now: Timestamp,
) -> (Slice<'a>, usize, CoverageProgress) {
    let to_come = SlotCursor {
        ms: venue_aggregate.map_or(0, |venue_aggregate| venue_aggregate.elapsed_ms(now) + 1),
        first: None,
    };
    // Progress is ahead if the clock has gone back past a slot's start or end that the cache was told of.
    let is_ahead = |progress: &CoverageProgress| {
        let next_edge =
            venue_aggregate.and_then(|venue_aggregate| venue_aggregate.slots.edges_from(to_come.ms).next());
        next_edge.is_some_and(|(ms, _)| SlotCursor { ms, first: None } < progress.slots)
    };
    let mut slice = Slice::default();
    slice.fill(run_cache.changed.iter());
    let changes = slice.products.len();
    let (rest_from, slots) = match run_cache.progress.clone().filter(|progress| !is_ahead(progress)) {
        None => (slice.fill(all.iter()), to_come),
        Some(CoverageProgress { rest_from, slots }) => {
            (rest_from.and_then(|first| slice.fill(products_from(all, Some(&first)))), slots)
        }
    };
    let slots = match venue_aggregate {
        Some(venue_aggregate) => slice.fill_from_slots(venue_aggregate, slots, now),
        None => slots,
    };
    (slice, changes, CoverageProgress { rest_from, slots })
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct UpdateRunCache {
    pub(crate) discount_id: DiscountId,
}

impl Command for UpdateRunCache {
    const NAME: &str = "CoverProducts";

    type Reply = ();

    fn route(&self) -> Route {
        self.discount_id.route()
    }

    fn decide(self, state: &PartitionState, context: &mut Context) -> Result<Decision<()>, Refusal> {
        let aggregate = state.discounts.find(self.discount_id, context.scope)?;
        let nothing = RunCache::default();
        let run_cache = aggregate.run_cache.as_ref().unwrap_or(&nothing);
        let mut coverage = Coverage {
            discount: aggregate.record.clone(),
            sellers: Vec::new(),
            sellers_left: run_cache.sellers.clone(),
            joined: ProductSet::default(),
            left: ProductSet::default(),
            next_at: None,
        };
        let compared = aggregate
            .record
            .is_running()
            .then(|| compare(aggregate, run_cache, state, context.now, &mut coverage));
        let events = [DiscountEvent::Covered(Box::new(coverage))].into_iter().chain(compared);
        Ok(Decision::record(events.map(Into::into).collect(), ()))
    }
}

/// Fills in the coverage from the next slice, and returns the event that moves past that slice.
fn compare(
    aggregate: &DiscountAggregate,
    run_cache: &RunCache,
    state: &PartitionState,
    now: Timestamp,
    coverage: &mut Coverage,
) -> DiscountEvent {
    let venue_aggregate = aggregate.whole_venue().map(|venue_id| state.venues.existing(venue_id));
    let all = venue_aggregate.map_or(&aggregate.list, |venue_aggregate| &venue_aggregate.enrolled);
    let (slice, changes, progress) = next_slice(run_cache, all, venue_aggregate, now);

    let (covered, uncovered): (Vec<_>, Vec<_>) =
        slice.products.into_iter().partition(|(seller_id, product_id)| {
            all.contains(seller_id, product_id)
                && venue_aggregate
                    .is_none_or(|venue_aggregate| venue_aggregate.is_slot_open(seller_id, product_id, now))
        });
    let is_cached = |(seller_id, product_id): &Product| run_cache.products.contains(seller_id, product_id);
    coverage.joined = covered.into_iter().filter(|product| !is_cached(product)).collect();
    coverage.left = uncovered.into_iter().filter(is_cached).collect();
    coverage.sellers = match aggregate.record.store() {
        Some(seller_id) => vec![seller_id.clone()],
        None => run_cache.sellers_after(&coverage.joined, &coverage.left),
    };
    coverage.sellers_left.retain(|seller_id| coverage.sellers.binary_search(seller_id).is_err());
    coverage.next_at = match slice.has_more {
        true => Some(now + BETWEEN_SLICES),
        false => venue_aggregate.and_then(|venue_aggregate| venue_aggregate.next_slot_edge(now)),
    };
    DiscountEvent::Compared { discount_id: aggregate.record.id, changes, progress: Box::new(progress) }
}
