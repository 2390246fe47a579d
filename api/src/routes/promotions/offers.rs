//! The current offers on many products at once, for listing pages.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tillroll_commands::offers::pricing::{self, Listing};
use tillroll_events::{CouponId, DiscountId, Money, ProductId, SellerId, Switch};
use tillroll_projections::Page;

use super::views::DiscountTerms;
use crate::access::ANYONE;
use crate::app::Call;
use crate::http::{Answered, Body, List, Reply};
use crate::routes::{Routes, routes};

pub fn routes() -> Routes {
    routes! {
        POST "/v1/offers" => look_up, "lookUpOffers", "Read the current offers on up to 200 products",
            refuses [degraded];
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct OfferSearch {
    /// The response keeps this order, and leaves out products that do not exist.
    products: List<WantedProduct, 1, 200>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct WantedProduct {
    seller_id: SellerId,
    product_id: ProductId,
}

#[derive(Serialize, JsonSchema)]
struct ProductOffers {
    seller_id: SellerId,
    product_id: ProductId,
    price: Money,
    listed: bool,
    /// The running discount, unless it is used up or out of budget.
    discount: Option<RunningDiscount>,
    /// The coupons of the venues that the product is in.
    venue_coupon_ids: Vec<CouponId>,
}

#[derive(Serialize, JsonSchema)]
struct RunningDiscount {
    id: DiscountId,
    #[serde(flatten)]
    terms: DiscountTerms,
}

impl From<Listing> for ProductOffers {
    fn from(Listing { product, discount, venue_coupons }: Listing) -> Self {
        Self {
            seller_id: product.seller_id,
            product_id: product.product_id,
            price: product.price,
            listed: product.listed,
            discount: discount.map(|discount| RunningDiscount { id: discount.id, terms: discount.into() }),
            venue_coupon_ids: venue_coupons,
        }
    }
}

async fn look_up(call: Call<ANYONE>, body: Body<OfferSearch>) -> Answered<Page<ProductOffers>> {
    call.check_switch_allows(Switch::Quotes)?;
    let (mut saga, OfferSearch { products }) = call.begin(body);
    let products = products.map(|product| (product.seller_id, product.product_id));
    products.iter().try_for_each(|(seller_id, _)| call.as_seller(seller_id))?;
    let data = pricing::listings(&mut saga, &products).await?;
    Ok(Reply::whole_list(data.into_iter().map(ProductOffers::from)))
}
