//! Products' classifications, buyers' segments, and the offers' matches on them.

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::str::FromStr;

use tillroll_commands::Patch;
use tillroll_commands::catalogue::{Classify, PutProduct};
use tillroll_commands::offers::pricing::{self, Shopper};
use tillroll_commands::offers::targeting::{Match, NewTargeting};
use tillroll_events::{Classification, Criteria, Product, Segments, SellerId};

use super::{Attempt, Outcome, Rng};

operations! {
    5 => classify_product,
    2 => read_listings,
}

const CATEGORIES: [&str; 3] = ["home", "home/kitchen", "homeware"];
const BRANDS: [&str; 2] = ["alba", "brio"];
const TAGS: [&str; 2] = ["eco", "gift"];
const SEGMENTS: [&str; 2] = ["new", "gold"];

/// Each of the words with a chance of one in `one_in`.
fn some_of<T: FromStr<Err: Debug> + Ord>(rng: &Rng, words: &[&str], one_in: u64) -> BTreeSet<T> {
    words.iter().filter(|_| rng.one_in(one_in)).map(|word| word.parse().unwrap()).collect()
}

pub fn classify(rng: &Rng) -> Classify {
    Classify::from(Classification {
        category: some_of(rng, &CATEGORIES, 2).pop_last(),
        brand: some_of(rng, &BRANDS, 2).pop_last(),
        tags: some_of(rng, &TAGS, 2),
    })
}

impl Attempt {
    pub(super) fn segments(&self) -> Segments {
        some_of(&self.rng, &SEGMENTS, 2)
    }

    /// A new offer's match and segments. Most offers have neither.
    pub(super) fn targeting(&self, seller_id: Option<&SellerId>) -> NewTargeting {
        let criteria = |one_in| Criteria {
            categories: some_of(&self.rng, &CATEGORIES, one_in),
            brands: some_of(&self.rng, &BRANDS, 2 * one_in),
            tags: some_of(&self.rng, &TAGS, 2 * one_in),
        };
        let matching = self.rng.one_in(8).then(|| Match {
            include: criteria(3),
            exclude: criteria(8),
            excluded_products: self.product_names(seller_id),
        });
        let segments = self.rng.one_in(10).then(|| self.segments());
        NewTargeting { matching: matching.map_or(Patch::Keep, Patch::Set), segments }
    }

    /// An edit of an offer's match and segments, which may lift both.
    pub(super) fn retargeting(&self, seller_id: Option<&SellerId>) -> NewTargeting {
        match self.rng.one_in(2) {
            true => NewTargeting { matching: Patch::Clear, segments: Some(Segments::new()) },
            false => self.targeting(seller_id),
        }
    }
}

async fn classify_product(attempt: &Attempt) -> Outcome {
    let (seller_id, product_id) = match attempt.rng.one_in(2) {
        true => attempt.pick_to_change().map(|known: Product| (known.seller_id, known.product_id))?,
        false => (attempt.seller(), attempt.product()),
    };
    attempt.maybe_act_for(&seller_id);
    let put = PutProduct { classify: classify(&attempt.rng), ..PutProduct::unchanged(seller_id, product_id) };
    let mut saved = attempt.saga().send(put).await?;
    saved.application.iter().for_each(|application| attempt.remember_application(application));
    // Only imports read this, and it is false for a retry.
    saved.is_changed = false;
    Ok(attempt.answered_with(&saved, saved.product.inner()))
}

async fn read_listings(attempt: &Attempt) -> Outcome {
    let products = [(); 3].map(|()| (attempt.seller(), attempt.product()));
    let shopper = Shopper { buyer_id: Some(attempt.buyer()), segments: attempt.segments() };
    let read = async {
        let listings = pricing::listings(&mut attempt.saga(), &products, shopper).await?;
        for listing in &listings.found {
            attempt.count("listing: a coupon to claim", !listing.claimable.is_empty());
            attempt.count("listing: a flash item", listing.flash_item.is_some());
            let applied = listing.quote.iter().flat_map(|quote| &quote.applied);
            for offer in applied.filter(|offer| offer.id.coupon().is_none()) {
                assert!(
                    listing.offers.contains(&offer.id),
                    "{} is applied but not shown: {listing:#?}",
                    offer.id
                );
            }
        }
        Ok(())
    };
    attempt.unkeyed(read).await
}
