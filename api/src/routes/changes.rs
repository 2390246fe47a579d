//! Who changed what in a product or a promotion, oldest first. A seller reads this only of what it manages.

use tillroll_commands::catalogue::GetProduct;
use tillroll_commands::flash::{GetFlashItem, GetFlashSale};
use tillroll_commands::offers::coupons::GetCoupon;
use tillroll_commands::offers::discounts::GetDiscount;
use tillroll_commands::offers::price_lists::GetPriceList;
use tillroll_commands::offers::venues::GetVenue;
use tillroll_events::{
    CouponId, DiscountId, FlashItemId, FlashSaleId, PriceListId, ProductId, SellerId, VenueId,
};
use tillroll_projections::Page;
use tillroll_projections::queries::{self, ChangeEvent, Changed};

use super::{Routes, routes};
use crate::access::{ADMIN, SELLER, SUPPORT};
use crate::app::Call;
use crate::http::{Answered, Paging, Path, Reply};

type Reader = Call<{ ADMIN | SELLER | SUPPORT }>;
type Changes = Answered<Page<ChangeEvent>>;

pub fn routes() -> Routes {
    routes! {
        GET "/v1/sellers/{seller_id}/products/{product_id}/events" => product, "listProductEvents", "List who changed a product";
        GET "/v1/price-lists/{price_list_id}/events" => price_list, "listPriceListEvents", "List who changed a price list";
        GET "/v1/discounts/{discount_id}/events" => discount, "listDiscountEvents", "List who changed a discount";
        GET "/v1/coupons/{coupon_id}/events" => coupon, "listCouponEvents", "List who changed a coupon";
        GET "/v1/venues/{venue_id}/events" => venue, "listVenueEvents", "List who changed a venue";
        GET "/v1/flash-sales/{sale_id}/events" => sale, "listFlashSaleEvents", "List who changed a sale";
        GET "/v1/flash-items/{item_id}/events" => item, "listFlashItemEvents", "List who changed an item";
    }
}

async fn changes(
    call: &Reader,
    subject: Changed,
    owning_seller: Option<&SellerId>,
    paging: Paging,
) -> Changes {
    call.scope().check_manages(owning_seller)?;
    Ok(Reply::new(call.list(queries::changes(subject), paging).await?))
}

async fn product(
    call: Reader,
    Path((seller_id, product_id)): Path<(SellerId, ProductId)>,
    paging: Paging,
) -> Changes {
    call.as_seller(&seller_id)?;
    let product = call.saga().query(GetProduct { seller_id: seller_id.clone(), product_id }).await?;
    changes(&call, Changed::Product(product.seller_id, product.product_id), Some(&seller_id), paging).await
}

async fn price_list(call: Reader, Path(price_list_id): Path<PriceListId>, paging: Paging) -> Changes {
    let list = call.saga().query(GetPriceList { price_list_id }).await?;
    changes(&call, Changed::PriceList(price_list_id), Some(&list.seller_id), paging).await
}

async fn discount(call: Reader, Path(discount_id): Path<DiscountId>, paging: Paging) -> Changes {
    let discount = call.saga().query(GetDiscount { discount_id }).await?.discount;
    changes(&call, Changed::Discount(discount_id), discount.store(), paging).await
}

async fn coupon(call: Reader, Path(coupon_id): Path<CouponId>, paging: Paging) -> Changes {
    let coupon = call.saga().query(GetCoupon { coupon_id }).await?.coupon;
    changes(&call, Changed::Coupon(coupon_id), coupon.seller_id.as_ref(), paging).await
}

async fn venue(call: Reader, Path(venue_id): Path<VenueId>, paging: Paging) -> Changes {
    let venue = call.saga().query(GetVenue { venue_id }).await?;
    changes(&call, Changed::Venue(venue_id), venue.seller_id.as_ref(), paging).await
}

async fn sale(call: Call<{ ADMIN | SUPPORT }>, Path(sale_id): Path<FlashSaleId>, paging: Paging) -> Changes {
    call.saga().query(GetFlashSale { sale_id }).await?;
    Ok(Reply::new(call.list(queries::changes(Changed::FlashSale(sale_id)), paging).await?))
}

async fn item(call: Reader, Path(item_id): Path<FlashItemId>, paging: Paging) -> Changes {
    let item = call.saga().query(GetFlashItem { item_id }).await?;
    changes(&call, Changed::FlashItem(item_id), Some(&item.seller_id), paging).await
}
