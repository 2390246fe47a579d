//! The prices and offers of many products at once, for listing pages.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tillroll_commands::Refusal;
use tillroll_commands::offers::pricing::{self, Listing, Listings, Offer, Shopper, Terms};
use tillroll_events::{
    BuyerId, CouponId, DiscountId, DiscountType, Layer, Money, OfferId, OfferKind, ProductId, ProductKind,
    Segments, SellerId, Switch, Window,
};

use super::views::{CouponTerms, DiscountTerms};
use crate::access::{ANYONE, BUYER};
use crate::app::Call;
use crate::http::{Answered, Body, Labels, List, Percentage, Reply};
use crate::routes::flash::ItemView;
use crate::routes::{Routes, routes};

pub fn routes() -> Routes {
    routes! {
        POST "/v1/offers" => look_up, "lookUpOffers", "Read the prices and offers of up to 200 products",
            refuses [degraded];
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct OfferSearch {
    /// The response keeps this order.
    products: List<WantedProduct, 1, 200>,
    /// Counts this buyer's claimed coupons and limits. A buyer's token needs none, and a seller's key may give none.
    buyer_id: Option<BuyerId>,
    /// The buyer's segments. A buyer's token has those of its `segments` claim.
    segments: Option<Labels>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct WantedProduct {
    seller_id: SellerId,
    product_id: ProductId,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "ProductOffersPage")]
struct OfferListing {
    data: Vec<ProductOffers>,
    /// Always null.
    next_cursor: Option<String>,
    /// The products that do not exist.
    unknown: Vec<WantedProduct>,
}

#[derive(Serialize, JsonSchema)]
struct ProductOffers {
    seller_id: SellerId,
    product_id: ProductId,
    /// Null for a buyer's token if the product is delisted.
    name: Option<String>,
    /// The catalogue's price.
    price: Money,
    listed: bool,
    /// Whether a unit can be ordered outside flash sales. A product that is not physical needs only to be listed.
    in_stock: bool,
    /// What a unit costs after price lists, which is `price` if none lowers it. Null if the product is delisted.
    sale_price: Option<Money>,
    /// The total of a quote for one unit with `best_coupons`. Null if the product is delisted.
    final_price: Option<Money>,
    /// How much of `final_price` is shipping.
    shipping: Option<Money>,
    /// Each running price list and discount that covers the product and that the buyer could use, in the order of
    /// pricing. Some may need a larger cart.
    offers: Vec<CoveringOffer>,
    /// The first discount among `offers`, with its full terms.
    discount: Option<RunningDiscount>,
    /// The advertised coupons that the buyer could claim for the product.
    coupons: Vec<ClaimableCoupon>,
    /// The coupons of the venues that the product is in.
    venue_coupon_ids: Vec<CouponId>,
    /// The product's flash item that is on sale, or else the next one.
    flash_item: Option<ItemView>,
}

/// A price list or a discount. The fields that its kind does not have are null.
#[derive(Serialize, JsonSchema)]
struct CoveringOffer {
    id: OfferId,
    kind: OfferKind,
    name: String,
    layer: Option<Layer>,
    #[serde(rename = "type")]
    discount_type: Option<DiscountType>,
    rule: Option<String>,
    /// For a price list that takes a percentage off.
    percent_off: Option<Percentage>,
    segments: Segments,
    #[serde(flatten)]
    window: Window,
}

impl From<&Offer> for CoveringOffer {
    fn from(offer: &Offer) -> Self {
        let (discount, percent_off) = match &offer.terms {
            Terms::Discount(discount) => (Some(discount), None),
            Terms::PriceList(list) => (None, list.percent_off.map(Percentage)),
            Terms::Coupon(_) => (None, None),
        };
        Self {
            id: offer.id(),
            kind: offer.id().kind(),
            name: offer.name().into(),
            layer: discount.map(|discount| discount.layer),
            discount_type: discount.map(|discount| discount.kind),
            rule: discount.map(|discount| discount.rule.clone()),
            percent_off,
            segments: offer.targeting().segments.clone(),
            window: offer.window(),
        }
    }
}

#[derive(Serialize, JsonSchema)]
struct RunningDiscount {
    id: DiscountId,
    #[serde(flatten)]
    terms: DiscountTerms,
}

#[derive(Serialize, JsonSchema)]
struct ClaimableCoupon {
    id: CouponId,
    #[serde(flatten)]
    terms: CouponTerms,
}

impl ProductOffers {
    fn new(listing: Listing, all: &BTreeMap<OfferId, Offer>, is_for_buyer: bool) -> Self {
        let Listing { product, quote, offers, claimable, venue_coupons, flash_item } = listing;
        let discount = offers.iter().find_map(|offer_id| match &all[offer_id].terms {
            Terms::Discount(discount) => Some(RunningDiscount { id: discount.id, terms: discount.into() }),
            Terms::PriceList(_) | Terms::Coupon(_) => None,
        });
        let coupons = claimable.iter().filter_map(|offer_id| match &all[offer_id].terms {
            Terms::Coupon(coupon) => Some(ClaimableCoupon { id: coupon.id, terms: coupon.into() }),
            Terms::PriceList(_) | Terms::Discount(_) => None,
        });
        Self {
            in_stock: product.listed
                && (product.kind != ProductKind::Physical || product.stock.available > 0),
            seller_id: product.seller_id,
            product_id: product.product_id,
            name: Some(product.name).filter(|_| product.listed || !is_for_buyer),
            price: product.price,
            listed: product.listed,
            sale_price: quote.as_ref().map(|quote| quote.lines[0].sale_price()),
            final_price: quote.as_ref().map(|quote| quote.total),
            shipping: quote.as_ref().map(|quote| quote.shipping),
            offers: offers.iter().map(|offer_id| (&all[offer_id]).into()).collect(),
            discount,
            coupons: coupons.collect(),
            venue_coupon_ids: venue_coupons,
            flash_item: flash_item.map(|item| ItemView::for_listing(*item)),
        }
    }
}

async fn look_up(call: Call<ANYONE>, body: Body<OfferSearch>) -> Answered<OfferListing> {
    call.check_switch_allows(Switch::Quotes)?;
    let (mut saga, OfferSearch { products, buyer_id, segments }) = call.begin(body);
    let products = products.map(|product| (product.seller_id, product.product_id));
    products.iter().try_for_each(|(seller_id, _)| call.as_seller(seller_id))?;
    if buyer_id.is_some() && call.scope().seller().is_some() {
        return Err(Refusal::forbidden("A seller's key cannot see what a buyer's coupons take off.").into());
    }
    let shopper = Shopper { buyer_id: call.buyer_or_own(buyer_id)?, segments: call.segments(segments)? };
    let Listings { found, unknown, mut offers } = pricing::listings(&mut saga, &products, shopper).await?;
    for offer in offers.values_mut() {
        match &mut offer.terms {
            Terms::Discount(discount) => call.hide_others_products(&mut discount.targeting),
            Terms::Coupon(coupon) => call.hide_others_products(&mut coupon.targeting),
            Terms::PriceList(_) => {}
        }
    }
    let is_for_buyer = call.role() == BUYER;
    Ok(Reply::new(OfferListing {
        data: found.into_iter().map(|listing| ProductOffers::new(listing, &offers, is_for_buyer)).collect(),
        next_cursor: None,
        unknown: unknown
            .into_iter()
            .map(|(seller_id, product_id)| WantedProduct { seller_id, product_id })
            .collect(),
    }))
}
