//! Scanning a draft's range for candidates, in queries that are each too short to hold an owner up.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tillroll_events::{
    DiscountId, OfferId, Percent, Product, Route, RunState, SellerId, Targeting, Timestamp, Window,
};

use super::candidates::{Candidate, USUAL_DEPTH, depth_of, likeliest};
use super::draft::{Draft, Member, Range};
use crate::offers::coverage::Schedule;
use crate::offers::match_index::MatchIndex;
use crate::offers::price_lists::PriceListAggregate;
use crate::offers::pricing::{Offer, OfferedProduct, Step, Terms, sale_price, takes_unlisted_offers};
use crate::{Context, PartitionState, Query, Refusal, Saga, World};

/// The work of one query. Testing a product or an offer is one step.
const MAX_STEPS: usize = 16_000;
/// What keeping and ranking a product costs besides.
const CANDIDATE_STEPS: usize = 7;
/// How many queries may take up where an earlier one stopped.
const MAX_CONTINUATIONS: usize = 96;
const MEMBERS_PER_QUERY: usize = 1_000;
const MAX_PLATFORM_DISCOUNTS: usize = 256;
const MAX_PRICE_LISTS: usize = 100;

/// Reads what a scan must know of the `platform` range during a window.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GetPlatformOutline {
    pub(super) window: Window,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PlatformOutline {
    pub(super) now: Timestamp,
    pub(super) partitions: u16,
    /// The deepest of the active ones.
    discounts: Arc<Vec<DiscountOutline>>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct DiscountOutline {
    id: DiscountId,
    window: Window,
    targeting: Arc<Targeting>,
    depth: Percent,
}

impl Query for GetPlatformOutline {
    type Reply = PlatformOutline;

    fn route(&self) -> Route {
        Route::CONTROL
    }

    fn answer(self, state: &PartitionState, context: &mut Context) -> Result<PlatformOutline, Refusal> {
        let unended = state.discounts.platform.unended().map(|id| &state.discounts.existing(id).record);
        let active =
            unended.filter(|each| each.state == RunState::Active && each.window.overlaps(self.window));
        let mut discounts = Vec::from_iter(active.map(|discount| DiscountOutline {
            id: discount.id,
            window: discount.window,
            targeting: discount.targeting.clone(),
            depth: depth_of(discount),
        }));
        discounts.sort_by_key(|discount| std::cmp::Reverse(discount.depth));
        discounts.truncate(MAX_PLATFORM_DISCOUNTS);
        Ok(PlatformOutline {
            now: context.now,
            partitions: state.outbox.partitions(),
            discounts: discounts.into(),
        })
    }
}

/// The likeliest of the products that the draft covers during the window.
pub(super) async fn find_candidates(
    saga: &mut Saga<'_, impl World>,
    draft: &Draft,
    window: Window,
    outline: &PlatformOutline,
) -> Result<Vec<Candidate>, Refusal> {
    let scan = |(route, range)| ScanProducts {
        route,
        range,
        skip: 0,
        window,
        draft: draft.offers.clone(),
        platform: outline.discounts.clone(),
    };
    let mut scans = Vec::from_iter(divided(&draft.range, outline.partitions).into_iter().map(scan));
    let (mut candidates, mut continuations_left) = (Vec::new(), MAX_CONTINUATIONS);
    while !scans.is_empty() {
        let answers = saga.query_all(scans.clone()).await;
        for (scan, answer) in std::mem::take(&mut scans).into_iter().zip(answers) {
            let Scanned { found, next } = answer?;
            candidates.extend(found);
            scans.extend(next.map(|skip| ScanProducts { skip, ..scan }));
        }
        candidates = likeliest(candidates);
        scans.truncate(continuations_left);
        continuations_left -= scans.len();
    }
    Ok(candidates)
}

/// The parts of a range that one owner can scan.
fn divided(range: &Range, partitions: u16) -> Vec<(Route, Range)> {
    match range {
        Range::All(Some(seller_id)) => vec![(seller_id.route(), range.clone())],
        Range::All(None) => (0..partitions).map(|partition| (Route(partition), range.clone())).collect(),
        Range::Only(members) => {
            let mut by_partition = BTreeMap::<_, Vec<_>>::new();
            for member in members.iter() {
                let partition = member.seller_id.route().partition(partitions);
                by_partition.entry(partition).or_default().push(member.clone());
            }
            let parts = by_partition.iter().flat_map(|(partition, members)| {
                members
                    .chunks(MEMBERS_PER_QUERY)
                    .map(|part| (Route(*partition), Range::Only(part.to_vec().into())))
            });
            parts.collect()
        }
    }
}

/// Finds the likeliest candidates in one stretch of a partition's products. A seller's scan sees only its own.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ScanProducts {
    route: Route,
    range: Range,
    /// How many products earlier queries have scanned. Products that are added meanwhile may make it miss or repeat some.
    skip: usize,
    window: Window,
    draft: Arc<Vec<Offer>>,
    platform: Arc<Vec<DiscountOutline>>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Scanned {
    found: Vec<Candidate>,
    /// The `skip` of the next query, if any products are left.
    next: Option<usize>,
}

impl Query for ScanProducts {
    type Reply = Scanned;

    fn route(&self) -> Route {
        self.route
    }

    fn answer(self, state: &PartitionState, context: &mut Context) -> Result<Scanned, Refusal> {
        let products: Box<dyn Iterator<Item = (&Product, Option<&Member>)>> = match &self.range {
            Range::All(seller_id) => Box::new(
                state.inventory.products_of(seller_id.as_ref()).skip(self.skip).map(|each| (each, None)),
            ),
            Range::Only(members) => {
                let known = members.iter().filter_map(|member| {
                    Some((state.inventory.get(&member.seller_id, &member.product_id)?, Some(member)))
                });
                Box::new(known.skip(self.skip))
            }
        };
        let mut scanner = Scanner::new(&self, state, context.settings.rules.deepest_store_discount);
        let (mut found, mut next) = (Vec::new(), None);
        for (scanned, (product, member)) in products.enumerate() {
            if scanner.steps >= MAX_STEPS {
                next = Some(self.skip + scanned);
                break;
            }
            scanner.steps += 1;
            if !context.scope.is_other_seller(&product.seller_id) && self.covers(product, member) {
                found.push(scanner.candidate(product, member));
            }
        }
        Ok(Scanned { found: likeliest(found), next })
    }
}

impl ScanProducts {
    fn covers(&self, product: &Product, member: Option<&Member>) -> bool {
        let is_listed = member.is_some_and(|member| member.slot.is_none());
        product.listed
            && !product.price.is_zero()
            && (is_listed || takes_unlisted_offers(product))
            && !self.window_of(member).is_empty()
            && self.draft.iter().any(|offer| offer.targeting().matches(product))
    }

    fn window_of(&self, member: Option<&Member>) -> Window {
        member.and_then(|member| member.slot).map_or(self.window, |slot| slot.shared_with(self.window))
    }
}

struct Scanner<'a> {
    scan: &'a ScanProducts,
    state: &'a PartitionState,
    deepest: Percent,
    /// Indices into the scan's `platform`.
    platform: MatchIndex<usize>,
    /// The seller that was scanned last.
    seller: Option<SellerOffers<'a>>,
    steps: usize,
}

struct SellerOffers<'a> {
    seller_id: &'a SellerId,
    schedule: Schedule<'a>,
    price_lists: Vec<(&'a PriceListAggregate, Offer)>,
}

impl<'a> SellerOffers<'a> {
    fn during(window: Window, seller_id: &'a SellerId, state: &'a PartitionState) -> Self {
        let lists = state.price_lists.of_seller_during(seller_id, window).take(MAX_PRICE_LISTS);
        let active = lists.filter(|list| list.record.state == RunState::Active);
        Self {
            seller_id,
            schedule: state.coverage.of_seller(seller_id).schedule(window, &state.discounts),
            price_lists: active
                .map(|list| (list, Offer::usable(Terms::PriceList(list.record.clone()))))
                .collect(),
        }
    }
}

impl<'a> Scanner<'a> {
    fn new(scan: &'a ScanProducts, state: &'a PartitionState, deepest: Percent) -> Self {
        let mut platform = MatchIndex::default();
        for (index, discount) in scan.platform.iter().enumerate() {
            platform.set(index, &discount.targeting.include, true);
        }
        Self { scan, state, deepest, platform, seller: None, steps: 0 }
    }

    fn candidate(&mut self, product: &'a Product, member: Option<&Member>) -> Candidate {
        let (scan, state) = (self.scan, self.state);
        self.seller.take_if(|last| *last.seller_id != product.seller_id);
        let SellerOffers { schedule, price_lists, .. } =
            &*self.seller.get_or_insert_with(|| SellerOffers::during(scan.window, &product.seller_id, state));
        let (window, entry) = (scan.window_of(member), member.and_then(|member| member.price));
        let mut offered = OfferedProduct {
            product: product.clone(),
            in_range: Vec::new(),
            entries: Vec::new(),
            flash_item: None,
        };
        let (mut offers, mut depth, mut lowest) = (Vec::new(), 0, product.price);
        let mut note = |offer_id: OfferId, during: Window, own_depth: Percent| {
            let is_other = during.overlaps(window) && scan.draft.iter().all(|own| own.id() != offer_id);
            if is_other {
                offers.push((offer_id, during));
                depth += u32::from(own_depth.0);
            }
            is_other
        };

        for (offer_id, during) in schedule.of(product) {
            let own = offer_id.discount().and_then(|discount_id| state.discounts.get(discount_id));
            note(offer_id, during, own.map_or(USUAL_DEPTH, depth_of));
        }
        for discount in self.platform.candidates(&product.classification).map(|index| &scan.platform[index]) {
            self.steps += 1;
            if discount.targeting.matches(product) {
                note(discount.id.into(), discount.window, discount.depth);
            }
        }

        for (list, offer) in price_lists {
            let is_covered = list.has_in_range(product) && list.record.targeting.matches(product);
            if is_covered && note(offer.id(), offer.window(), Percent(0)) {
                offered.entries =
                    Vec::from_iter(list.price_of(&product.product_id).map(|price| (list.record.id, price)));
                lowest = lowest.min(sale_price(offer, &offered));
            }
        }
        for own in scan.draft.iter().filter(|own| own.step() == Step::PriceLists) {
            lowest = lowest.min(entry.unwrap_or_else(|| sale_price(own, &offered)));
        }
        self.steps += CANDIDATE_STEPS + schedule.size() + price_lists.len() + offers.len();

        let most_off = product.price - product.floor_price.unwrap_or_default();
        let is_floored = most_off <= self.deepest.of(product.price);
        Candidate { product: offered.product, window, entry, offers, sale_price: lowest, depth, is_floored }
    }
}
