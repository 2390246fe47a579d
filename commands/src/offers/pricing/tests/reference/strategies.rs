//! Random shops and carts. Round amounts are common, so that thresholds are met exactly and rivals tie.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use proptest::collection::{btree_map, btree_set, vec};
use proptest::option::weighted;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use tillroll_events::ProductKind;

use super::shop::*;

/// `homework` is not under `home`.
const CATEGORIES: &[&str] = &["home", "home/kitchen", "home/kitchen/pots", "homework", "books"];
const BRANDS: &[&str] = &["ace", "zen"];
const TAGS: &[&str] = &["eco", "gift", "sale"];
const SEGMENTS: &[&str] = &["gold", "new"];

/// The strategy's values in this share of cases, and otherwise the default.
fn sometimes<S: Strategy<Value: Default>>(share: f64, strategy: S) -> impl Strategy<Value = S::Value> {
    weighted(share, strategy).prop_map(Option::unwrap_or_default)
}

fn amount(most: i64) -> impl Strategy<Value = i64> {
    prop_oneof![4 => (1..=most / 1_000).prop_map(|tens| tens * 1_000), 4 => 1..=most, 1 => 1..10_i64]
}

fn percent(most: i64) -> impl Strategy<Value = i64> {
    prop_oneof![(1..=most / 1_000).prop_map(|tens| tens * 1_000), 1..=most]
}

fn labels(all: &'static [&'static str]) -> impl Strategy<Value = Labels> {
    subsequence(all, 1..=2)
}

fn products(count: RangeInclusive<usize>) -> impl Strategy<Value = Vec<usize>> {
    subsequence(Vec::from_iter(0..CATALOGUE.len()), count)
}

fn product() -> impl Strategy<Value = Product> {
    let floor_percent = sometimes(0.3, prop_oneof![5 => 40..100_i64, 1 => Just(100)]);
    let traits = (weighted(0.9, select(CATEGORIES)), weighted(0.8, select(BRANDS)), subsequence(TAGS, 0..=3));
    (sometimes(0.98, amount(12_000)), floor_percent, traits).prop_map(
        |(price, floor_percent, (category, brand, tags))| Product {
            price,
            floor: price * floor_percent / 100,
            category,
            brand,
            tags,
        },
    )
}

fn traits(share: f64) -> impl Strategy<Value = Traits> {
    let list = |all| sometimes(share, labels(all));
    (list(CATEGORIES), list(BRANDS), list(TAGS)).prop_map(|(categories, brands, tags)| Traits {
        categories,
        brands,
        tags,
    })
}

fn any_owner() -> impl Strategy<Value = Owner> {
    prop_oneof![
        (0..SELLERS.len()).prop_map(Owner::Seller),
        (0..VENUES.len()).prop_map(Owner::Venue),
        Just(Owner::Platform)
    ]
}

/// `narrowed` is the share of offers that have a list, and the share that have a match.
fn reach(owner: impl Strategy<Value = Owner>, narrowed: f64) -> impl Strategy<Value = Reach> {
    let matching = (traits(0.4), traits(0.15), products(0..=1))
        .prop_map(|(include, exclude, excluded)| Matching { include, exclude, excluded });
    let (listed, segments) =
        (sometimes(narrowed, products(2..=6)), sometimes(narrowed / 2.0, labels(SEGMENTS)));
    (owner, listed, sometimes(narrowed, matching), segments)
        .prop_map(|(owner, listed, matching, segments)| Reach { owner, listed, matching, segments })
}

fn price_list() -> impl Strategy<Value = PriceList> {
    let markdown = prop_oneof![
        percent(6_000).prop_map(Markdown::Percent),
        vec(amount(8_000), CATALOGUE.len()).prop_map(Markdown::Prices)
    ];
    (reach((0..SELLERS.len()).prop_map(Owner::Seller), 0.4), markdown)
        .prop_map(|(reach, markdown)| PriceList { reach, markdown })
}

/// No rule takes off more than a store may.
fn rule() -> impl Strategy<Value = Rule> {
    let spend = || amount(25_000).prop_map(|spend| spend.max(100));
    let saving = |spend: i64, percent: i64| (spend * percent / WHOLE).max(1);
    let savings = move |tiers: BTreeMap<i64, i64>| {
        tiers.into_iter().map(|(spend, percent)| (spend, saving(spend, percent))).collect()
    };
    prop_oneof![
        btree_map(spend(), percent(7_000), 1..=3).prop_map(savings).prop_map(Rule::SpendSave),
        (spend(), percent(7_000))
            .prop_map(move |(spend, percent)| Rule::EverySpendSave { spend, save: saving(spend, percent) }),
        btree_map(spend(), percent(5_000), 1..=3).prop_map(Rule::SpendPercent),
        btree_map(1..=7_i64, percent(5_000), 1..=3).prop_map(Rule::QuantityPercent),
        (1..=3_usize, 1..=2_usize).prop_map(|(buy, get)| Rule::BuyGet { buy, get }),
        (2..=4_usize, percent(WHOLE)).prop_map(|(nth, percent)| Rule::NthPercent { nth, percent }),
        (1..=4_usize, amount(15_000)).prop_map(|(units, price)| Rule::QuantityPrice { units, price }),
    ]
}

fn funded() -> impl Strategy<Value = i64> {
    prop_oneof![1 => Just(0), 3 => percent(WHOLE), 1 => Just(WHOLE)]
}

fn discount() -> impl Strategy<Value = Discount> {
    let (layer, priority) = (prop_oneof![Just(1), 1..=5_u8], sometimes(0.4, -1..=2));
    let (budget, is_paused) = (weighted(0.3, amount(10_000)), prop::bool::weighted(0.05));
    (reach(any_owner(), 0.35), rule(), layer, priority, funded(), budget, is_paused).prop_map(
        |(mut reach, rule, layer, priority, funded, budget, is_paused)| {
            if matches!(rule, Rule::QuantityPrice { .. }) && reach.owner.seller().is_none() {
                reach.owner = Owner::Seller(usize::from(layer) % SELLERS.len());
            }
            let funded = match reach.owner {
                Owner::Platform => {
                    reach.listed.clear();
                    WHOLE
                }
                owner => owner.seller().map_or(funded, |_| 0),
            };
            Discount { reach, rule, layer, priority, funded, budget, is_paused }
        },
    )
}

fn coupon(narrowed: f64) -> impl Strategy<Value = Coupon> {
    let off = prop_oneof![
        2 => amount(4_000).prop_map(Off::Amount),
        1 => (percent(6_000), weighted(0.5, amount(4_000))).prop_map(|(percent, most)| Off::Percent { percent, most })
    ];
    let threshold = sometimes(0.6, amount(20_000));
    (reach(any_owner(), narrowed), off, threshold, any::<[bool; 2]>(), funded(), 100..104_u32).prop_map(
        |(reach, off, threshold, [is_on_item_prices, is_claimed], funded, ends_at)| {
            let funded = reach.owner.seller().map_or(funded, |_| 0);
            Coupon { reach, off, threshold, is_on_item_prices, funded, is_claimed, ends_at }
        },
    )
}

pub(super) fn shop() -> impl Strategy<Value = Shop> {
    shop_of(vec(discount(), 0..=8), vec(coupon(0.3), 0..=6))
}

/// A shop whose carts have about as many usable coupons as the engine tries in every combination.
pub(super) fn shop_of_many_coupons() -> impl Strategy<Value = Shop> {
    shop_of(vec(discount(), 0..=2), vec(coupon(0.1), 12..=24))
}

fn shop_of(
    discounts: impl Strategy<Value = Vec<Discount>>,
    coupons: impl Strategy<Value = Vec<Coupon>>,
) -> impl Strategy<Value = Shop> {
    let rule = (amount(2_000), weighted(0.8, amount(25_000)))
        .prop_map(|(fee, free_over)| Shipping { fee, free_over });
    let (enrolled, shipping) = (vec(products(2..=7), VENUES.len()), vec(weighted(0.7, rule), SELLERS.len()));
    (vec(product(), CATALOGUE.len()), enrolled, shipping, vec(price_list(), 0..=4), discounts, coupons)
        .prop_map(|(products, enrolled, shipping, price_lists, discounts, coupons)| {
            confined(Shop { products, enrolled, shipping, price_lists, discounts, coupons })
        })
}

/// Drops what an owner may not name, such as another seller's products.
fn confined(mut shop: Shop) -> Shop {
    let may_name =
        |owner: Owner, product: usize| owner.seller().is_none_or(|seller| seller == seller_of(product));
    for (venue, products) in shop.enrolled.iter_mut().enumerate() {
        products.retain(|product| may_name(Owner::Venue(venue), *product));
    }
    for PriceList { reach, markdown } in &mut shop.price_lists {
        if matches!(markdown, Markdown::Prices(_)) {
            reach.matching = Matching::default();
            if !reach.listed.iter().any(|product| may_name(reach.owner, *product)) {
                reach.listed = Vec::from_iter(0..CATALOGUE.len());
            }
        }
    }
    let reaches = (shop.price_lists.iter_mut().map(|list| &mut list.reach))
        .chain(shop.discounts.iter_mut().map(|discount| &mut discount.reach))
        .chain(shop.coupons.iter_mut().map(|coupon| &mut coupon.reach));
    for Reach { owner, listed, matching, .. } in reaches {
        matching.excluded.retain(|product| may_name(*owner, *product));
        listed.retain(|product| match *owner {
            Owner::Venue(venue) => shop.enrolled[venue].contains(product),
            owner => may_name(owner, *product),
        });
    }
    shop
}

pub(super) fn segments() -> impl Strategy<Value = Labels> {
    subsequence(SEGMENTS, 0..=2)
}

pub(super) fn cart() -> impl Strategy<Value = Cart> {
    let lines = vec((0..CATALOGUE.len(), 1..=4_i64), 1..=7);
    let shipping = sometimes(0.3, btree_map(0..SELLERS.len(), sometimes(0.8, amount(2_000)), 1..=2));
    let (unnamed, coins) = (btree_set(0..8_usize, 0..=4), sometimes(0.5, amount(30_000)));
    (lines, segments(), unnamed, any::<bool>(), shipping, coins).prop_map(
        |(mut lines, segments, unnamed, best_coupons, mut shipping, coins)| {
            // Virtual goods are owned once.
            let is_virtual = |line: &(usize, i64)| kind_of(line.0) == ProductKind::Virtual;
            if let Some((product, _)) = lines.iter().copied().find(is_virtual) {
                lines.retain(|line| !is_virtual(line));
                lines.push((product, 1));
            }
            shipping.retain(|seller, _| lines.iter().any(|line| seller_of(line.0) == *seller));
            // A top-up is never paid with coins.
            let coins =
                if lines.iter().any(|line| kind_of(line.0) == ProductKind::Coins) { 0 } else { coins };
            Cart { lines, segments, unnamed, best_coupons, shipping, coins }
        },
    )
}

/// Keys to sort any list of a test by, which shuffles it.
pub(super) fn shuffle() -> impl Strategy<Value = Vec<u8>> {
    vec(any::<u8>(), 32)
}

pub(super) fn shuffled<T>(items: impl IntoIterator<Item = T>, keys: &[u8]) -> Vec<T> {
    let mut keyed = Vec::from_iter(keys.iter().cycle().zip(items));
    keyed.sort_by_key(|(key, _)| **key);
    keyed.into_iter().map(|(_, item)| item).collect()
}
