//! The prices and offers of many products at once, for listing pages.

use std::collections::BTreeMap;

use tillroll_events::{
    BuyerId, CouponId, FlashItem, Money, OfferId, Price, Product, ProductKey, ProductSet, Segments,
};

use super::{Cart, CartLine, Facts, Gatherer, Offer, OfferedProduct, Quote, price};
use crate::offers::usage::OfferUser;
use crate::{Refusal, Saga, World};

/// Whom a listing is for.
#[derive(Debug, Clone, Default)]
pub struct Shopper {
    pub buyer_id: Option<BuyerId>,
    pub segments: Segments,
}

#[derive(Debug, Clone)]
pub struct Listings {
    /// In the order in which the products were asked for.
    pub found: Vec<Listing>,
    pub unknown: Vec<ProductKey>,
    /// The offers that the listings name.
    pub offers: BTreeMap<OfferId, Offer>,
}

#[derive(Debug, Clone)]
pub struct Listing {
    pub product: Product,
    /// The quote for one unit with the shopper's best coupons. A product that cannot be quoted has none.
    pub quote: Option<Price>,
    /// The price lists and discounts that cover the product and that the shopper could use, in the order of pricing.
    pub offers: Vec<OfferId>,
    /// The coupons that the shopper could claim for the product.
    pub claimable: Vec<OfferId>,
    /// The coupons of the venues that the product is in, however they are got.
    pub venue_coupons: Vec<CouponId>,
    pub flash_item: Option<Box<FlashItem>>,
}

pub async fn listings(
    saga: &mut Saga<'_, impl World>,
    products: &[ProductKey],
    shopper: Shopper,
) -> Result<Listings, Refusal> {
    let user = shopper.buyer_id.clone().map(|buyer_id| OfferUser { buyer_id, replacing: None });
    let mut gatherer = Gatherer::new(saga, None, user, &[]);
    gatherer.with_flash_items = true;
    gatherer
        .products(&products.iter().map(|(seller_id, product_id)| (seller_id, product_id)).collect())
        .await?;
    let is_known =
        |(seller_id, product_id): &ProductKey| gatherer.facts.product(seller_id, product_id).is_some();
    let (known, unknown): (Vec<_>, Vec<_>) = products.iter().cloned().partition(is_known);
    // So far the only coupons in range are those that the sellers know of, which are the venues'.
    let coupons_in_range =
        |key| offered(&gatherer.facts, key).in_range.iter().filter_map(|id| id.coupon()).collect();
    let venue_coupons: Vec<Vec<_>> = known.iter().map(coupons_in_range).collect();
    gatherer.discounts().await?;
    gatherer.claimed_coupons().await?;
    let claimable = gatherer.claimable_coupons().await?;

    let quotes = loop {
        let quotes = Vec::from_iter(known.iter().map(|key| quote_one(key, &shopper, &gatherer.facts)));
        let gifts: ProductSet =
            quotes.iter().flatten().flat_map(|quote| quote.unknown_gifts.iter()).collect();
        if !gatherer.gifts(&gifts).await? {
            break quotes;
        }
    };

    let facts = gatherer.facts;
    let is_usable = |offer: &&Offer| {
        offer.refusal_for(&shopper.segments).is_none() && offer.budget_left != Some(Money::ZERO)
    };
    let listing = |((key, quote), venue_coupons): ((&ProductKey, Option<Quote>), _)| {
        let offered = offered(&facts, key);
        let mut offers = Vec::from_iter(facts.offers_on(offered).filter(is_usable));
        offers.sort_by_key(|offer| offer.rank());
        let coupons = offered.in_range.iter().filter_map(|offer_id| claimable.get(offer_id));
        Listing {
            product: offered.product.clone(),
            quote: quote.map(|quote| quote.price),
            offers: offers.into_iter().map(Offer::id).collect(),
            claimable: coupons
                .filter(is_usable)
                .filter(|coupon| coupon.covers(offered))
                .map(Offer::id)
                .collect(),
            venue_coupons,
            flash_item: offered.flash_item.clone(),
        }
    };
    let found = known.iter().zip(quotes).zip(venue_coupons).map(listing).collect();
    Ok(Listings { found, unknown, offers: facts.offers.into_iter().chain(claimable).collect() })
}

fn offered<'a>(facts: &'a Facts, (seller_id, product_id): &ProductKey) -> &'a OfferedProduct {
    facts.product(seller_id, product_id).expect("the product is known")
}

fn quote_one((seller_id, product_id): &ProductKey, shopper: &Shopper, facts: &Facts) -> Option<Quote> {
    let cart = Cart {
        buyer_id: shopper.buyer_id.clone(),
        lines: vec![CartLine { seller_id: seller_id.clone(), product_id: product_id.clone(), quantity: 1 }],
        segments: shopper.segments.clone(),
        best_coupons: true,
        ..Cart::default()
    };
    price(&cart, facts).ok()
}
