//! A shop and a cart as plain data. Amounts are in cents, percentages in hundredths, and sellers, products and venues
//! are indexes.

use std::collections::{BTreeMap, BTreeSet};

use tillroll_events::ProductKind;

pub(super) const SELLERS: [&str; 3] = ["acme", "bolt", "cask"];
/// Each product's seller, id and kind, in the order of seller and product id.
pub(super) const CATALOGUE: [(usize, &str, ProductKind); 8] = [
    (0, "kettle", ProductKind::Physical),
    (0, "pan", ProductKind::Physical),
    (0, "teapot", ProductKind::Physical),
    (1, "book", ProductKind::Physical),
    (1, "lamp", ProductKind::Physical),
    (2, "album", ProductKind::Virtual),
    (2, "mug", ProductKind::Physical),
    (2, "top-up", ProductKind::Coins),
];
/// Each venue's seller. The first two are the platform's.
pub(super) const VENUES: [Option<usize>; 3] = [None, None, Some(0)];
pub(super) const WHOLE: i64 = 10_000;

pub(super) type Labels = Vec<&'static str>;

pub(super) fn seller_of(product: usize) -> usize {
    CATALOGUE[product].0
}

pub(super) fn kind_of(product: usize) -> ProductKind {
    CATALOGUE[product].2
}

#[derive(Debug, Clone)]
pub(super) struct Shop {
    pub(super) products: Vec<Product>,
    /// Each venue's products.
    pub(super) enrolled: Vec<Vec<usize>>,
    /// Each seller's rule.
    pub(super) shipping: Vec<Option<Shipping>>,
    /// Oldest first.
    pub(super) price_lists: Vec<PriceList>,
    /// Oldest first.
    pub(super) discounts: Vec<Discount>,
    pub(super) coupons: Vec<Coupon>,
}

#[derive(Debug, Clone)]
pub(super) struct Product {
    pub(super) price: i64,
    pub(super) floor: i64,
    pub(super) category: Option<&'static str>,
    pub(super) brand: Option<&'static str>,
    pub(super) tags: Labels,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Shipping {
    pub(super) fee: i64,
    pub(super) free_over: Option<i64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Offer {
    PriceList(usize),
    Discount(usize),
    Coupon(usize),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Owner {
    Seller(usize),
    Venue(usize),
    Platform,
}

impl Owner {
    /// The seller that the owner's offers are confined to.
    pub(super) fn seller(self) -> Option<usize> {
        match self {
            Self::Seller(seller) => Some(seller),
            Self::Venue(venue) => VENUES[venue],
            Self::Platform => None,
        }
    }
}

/// Which products and buyers an offer is for. An empty list narrows nothing.
#[derive(Debug, Clone)]
pub(super) struct Reach {
    pub(super) owner: Owner,
    pub(super) listed: Vec<usize>,
    pub(super) matching: Matching,
    pub(super) segments: Labels,
}

impl Reach {
    pub(super) fn admits(&self, cart: &Cart) -> bool {
        self.segments.is_empty() || self.segments.iter().any(|segment| cart.segments.contains(segment))
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Matching {
    pub(super) include: Traits,
    pub(super) exclude: Traits,
    pub(super) excluded: Vec<usize>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Traits {
    pub(super) categories: Labels,
    pub(super) brands: Labels,
    pub(super) tags: Labels,
}

#[derive(Debug, Clone)]
pub(super) struct PriceList {
    pub(super) reach: Reach,
    pub(super) markdown: Markdown,
}

#[derive(Debug, Clone)]
pub(super) enum Markdown {
    /// A price for every product. Only those of the listed products count.
    Prices(Vec<i64>),
    Percent(i64),
}

#[derive(Debug, Clone)]
pub(super) struct Discount {
    pub(super) reach: Reach,
    pub(super) rule: Rule,
    pub(super) layer: u8,
    pub(super) priority: i32,
    pub(super) funded: i64,
    pub(super) budget: Option<i64>,
    pub(super) is_paused: bool,
}

/// Tiers map thresholds to reductions.
#[derive(Debug, Clone)]
pub(super) enum Rule {
    SpendSave(BTreeMap<i64, i64>),
    EverySpendSave { spend: i64, save: i64 },
    SpendPercent(BTreeMap<i64, i64>),
    QuantityPercent(BTreeMap<i64, i64>),
    BuyGet { buy: usize, get: usize },
    NthPercent { nth: usize, percent: i64 },
    QuantityPrice { units: usize, price: i64 },
}

#[derive(Debug, Clone)]
pub(super) struct Coupon {
    pub(super) reach: Reach,
    pub(super) off: Off,
    pub(super) threshold: i64,
    pub(super) is_on_item_prices: bool,
    pub(super) funded: i64,
    /// The buyer has claimed it. Otherwise it has a code.
    pub(super) is_claimed: bool,
    /// The minute.
    pub(super) ends_at: u32,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Off {
    Amount(i64),
    Percent { percent: i64, most: Option<i64> },
}

#[derive(Debug, Clone, Default)]
pub(super) struct Cart {
    /// Products and quantities. A product may be in several lines.
    pub(super) lines: Vec<(usize, i64)>,
    pub(super) segments: Labels,
    /// The coupons that the cart leaves unnamed. It names all the others.
    pub(super) unnamed: BTreeSet<usize>,
    pub(super) best_coupons: bool,
    pub(super) shipping: BTreeMap<usize, i64>,
    pub(super) coins: i64,
}

impl Cart {
    pub(super) fn quantities(&self) -> BTreeMap<usize, i64> {
        let mut quantities = BTreeMap::new();
        self.lines
            .iter()
            .for_each(|&(product, quantity)| *quantities.entry(product).or_default() += quantity);
        quantities
    }
}
