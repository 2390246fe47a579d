//! The warnings of a dry run: what is allowed, but probably not meant. Each function takes what the dry run would have
//! saved. An offer is `New` if the dry run would create it, and `Existing` if it has an id already.

mod candidates;
mod coupons;
mod cuts;
mod draft;
mod instants;
mod rivals;
mod scan;
mod search;
mod terms;
#[cfg(test)]
mod tests;
mod warning;

use tillroll_events::{
    CodeBatch, Coupon, Discount, FlashItem, PriceList, ProductSet, RunState, SellerId, VenueId, Window,
};

pub(crate) use self::coupons::FindStackingCoupons;
use self::draft::Draft;
pub(crate) use self::draft::GetVenueOffers;
pub(crate) use self::scan::{GetPlatformOutline, ScanProducts};
use self::search::search;
pub use self::warning::{Cut, StackedOffer, Warning, WarningCode};
use crate::catalogue::{GetProduct, catalogue_warnings};
use crate::offers::coupons::{GetCodeBatches, GetCoupon};
use crate::offers::price_lists::Prices;
use crate::{Found, Refusal, Saga, World};

/// Checks that a promotion's seller and the products that it lists exist.
pub async fn of_catalogue(
    saga: &mut Saga<'_, impl World>,
    seller_id: Option<&SellerId>,
    listed: &ProductSet,
) -> Result<Vec<Warning>, Refusal> {
    let found = catalogue_warnings(saga, Vec::from_iter(seller_id.cloned()), listed).await?;
    Ok(found.into_iter().map(Warning::from).collect())
}

/// `list` has the products that the request gives the discount. Without it, the saved list is checked.
pub async fn of_discount(
    saga: &mut Saga<'_, impl World>,
    found: Found<&Discount>,
    list: Option<&ProductSet>,
) -> Result<Vec<Warning>, Refusal> {
    let discount = *found.inner();
    // A discount that lists an unknown product is refused outright, so only its seller is checked.
    let mut warnings = of_catalogue(saga, discount.seller_id.as_ref(), &ProductSet::default()).await?;
    warnings.extend(terms::tiers_that_save_less(&discount.tiers));
    let draft = Draft::of_discount(saga, found, list).await?;
    warnings.extend(search(saga, &draft).await?);
    Ok(warnings)
}

/// `prices` are the request's. If they name no products, the saved entries are checked.
pub async fn of_price_list(
    saga: &mut Saga<'_, impl World>,
    found: Found<&PriceList>,
    prices: Prices,
) -> Result<Vec<Warning>, Refusal> {
    let mut warnings = of_catalogue(saga, Some(&found.inner().seller_id), &ProductSet::default()).await?;
    let draft = Draft::of_price_list(saga, found, prices).await?;
    warnings.extend(search(saga, &draft).await?);
    Ok(warnings)
}

pub async fn of_coupon(
    saga: &mut Saga<'_, impl World>,
    found: Found<&Coupon>,
) -> Result<Vec<Warning>, Refusal> {
    let coupon = *found.inner();
    let mut warnings = of_catalogue(saga, coupon.seller_id.as_ref(), &coupon.products).await?;
    warnings.extend(terms::coupon_above_threshold(coupon, saga.settings().currency));
    if matches!(found, Found::Existing(_)) {
        warnings.extend(of_codes(saga, coupon, None).await?);
    }
    let draft = Draft::of_coupon(saga, found).await?;
    warnings.extend(search(saga, &draft).await?);
    Ok(warnings)
}

pub async fn of_code_batch(
    saga: &mut Saga<'_, impl World>,
    batch: &CodeBatch,
) -> Result<Vec<Warning>, Refusal> {
    let coupon = saga.query(GetCoupon { coupon_id: batch.coupon_id }).await?.coupon;
    Ok(Vec::from_iter(of_codes(saga, &coupon, Some(batch)).await?))
}

/// `changed` stands in for the saved batch of its id, if there is one.
async fn of_codes(
    saga: &mut Saga<'_, impl World>,
    coupon: &Coupon,
    changed: Option<&CodeBatch>,
) -> Result<Option<Warning>, Refusal> {
    let Some(total) = coupon.limits.total else { return Ok(None) };
    let saved = saga.query(GetCodeBatches { coupon_id: coupon.id }).await?;
    let others = saved.iter().filter(|batch| changed.is_none_or(|changed| changed.id != batch.id));
    let codes = others.chain(changed).filter(|batch| batch.state != RunState::Ended).map(|batch| batch.total);
    Ok(terms::more_codes_than_total(codes.sum(), total))
}

/// Checks what the venue's offers would do to these products during their slot.
pub async fn of_enrolment(
    saga: &mut Saga<'_, impl World>,
    venue_id: VenueId,
    products: &ProductSet,
    slot: Window,
) -> Result<Vec<Warning>, Refusal> {
    let draft = Draft::of_enrolment(saga, venue_id, products, slot).await?;
    search(saga, &draft).await
}

pub async fn of_flash_item(
    saga: &mut Saga<'_, impl World>,
    item: &FlashItem,
) -> Result<Vec<Warning>, Refusal> {
    let (seller_id, product_id) = (item.seller_id.clone(), item.product_id.clone());
    let product = saga.query(GetProduct { seller_id, product_id }).await?;
    Ok(Vec::from_iter(terms::flash_price(item.price, &product, saga.settings().currency)))
}
