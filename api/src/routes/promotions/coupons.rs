//! Coupons, and buyers' claims to them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tillroll_commands::offers::coupons::{
    self, ClaimCoupon, CouponInUse, GetCoupon, RaiseCoupon, SetCouponState,
};
use tillroll_commands::{Found, LifecycleAction, Refusal};
use tillroll_events::{BuyerId, CouponCode, CouponId, Reduction, SellerId, VenueId};
use tillroll_projections::Page;
use tillroll_projections::queries::{self, BuyerCoupon, CouponFilter};

use super::views::CouponView;
use super::warnings::Warnings;
use super::{KEY_HOLDERS, MANAGERS, seller_filter};
use crate::access::{ANYONE, SELLER, SUPPORT};
use crate::app::Call;
use crate::bodies::{ProductIds, product_names};
use crate::http::{
    Amount, Answered, Body, Count, Created, CreatedOrFound, Name, NoBody, Paging, Path, Percentage,
    PositiveAmount, Query, Reply, Time,
};
use crate::routes::{Routes, routes};

pub fn routes() -> Routes {
    routes! {
        POST "/v1/coupons" => create, "createCoupon", "Create a coupon",
            refuses [code_taken, limit_exceeded, wrong_state];
        GET "/v1/coupons" => list, "listCoupons", "List coupons, newest first", refuses [not_found];
        GET "/v1/coupons/{coupon_id}" => get, "getCoupon", "Read a coupon";
        PATCH "/v1/coupons/{coupon_id}" => raise, "raiseCouponLimits", "Raise a coupon's limits",
            refuses [wrong_state];
        LIFECYCLE "/v1/coupons/{coupon_id}" => set_state, "Coupon", "a coupon";
        POST "/v1/coupons/{coupon_id}/claims" => claim, "claimCoupon", "Claim a coupon, or grant one",
            refuses [already_claimed, coupon_unavailable];
        GET "/v1/buyers/{buyer_id}/coupons" => list_for_buyer, "listBuyerCoupons", "List a buyer's coupons";
    }
}

/// Give either `amount_off` or `percent_off`. By default a coupon is the platform's, is valid from now on, and has no
/// limits.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NewCoupon {
    name: Name,
    amount_off: Option<PositiveAmount>,
    percent_off: Option<Percentage>,
    /// The most that `percent_off` takes off.
    max_off: Option<PositiveAmount>,
    /// What the coupon's lines must cost, after discounts and earlier coupons.
    threshold: Option<Amount>,
    seller_id: Option<SellerId>,
    venue_id: Option<VenueId>,
    /// Restricts the coupon to these products, unless the list is empty.
    product_ids: Option<ProductIds<0>>,
    /// The share that the platform pays for, if the coupon belongs to no seller. 100 by default.
    platform_funded_percent: Option<Percentage>,
    /// Anyone who types this code can use the coupon without claiming it.
    code: Option<CouponCode>,
    total: Option<Count<1>>,
    limit_per_buyer: Option<Count<1>>,
    /// A venue's coupon has its times within the venue's window, and they move with it.
    starts_at: Option<Time>,
    ends_at: Option<Time>,
    /// Runs every check, saves nothing, and answers 200.
    dry_run: Option<bool>,
}

impl NewCoupon {
    fn reduction(&self) -> Result<Reduction, Refusal> {
        match (self.amount_off, self.percent_off) {
            (Some(amount), None) => Ok(Reduction::Amount(amount.money())),
            (None, Some(Percentage(percent))) => Ok(Reduction::Percent(percent)),
            _ => Err(Refusal::invalid("amount_off", "give either amount_off or percent_off")),
        }
    }
}

async fn create(call: Call<MANAGERS>, body: Body<NewCoupon>) -> CreatedOrFound<CouponView> {
    let (mut saga, new) = call.begin_with_dry_run(body, |new| new.dry_run);
    let input = coupons::NewCoupon {
        reduction: new.reduction()?,
        name: new.name.into(),
        max_off: new.max_off.map(PositiveAmount::money),
        threshold: new.threshold.unwrap_or_default().money(),
        seller_id: new.seller_id,
        venue_id: new.venue_id,
        products: product_names(new.product_ids),
        platform_funded: new.platform_funded_percent.map(|percent| percent.0),
        starts_at: call.time(&new.starts_at, "starts_at")?,
        ends_at: call.time(&new.ends_at, "ends_at")?,
        code: new.code,
        total: new.total.map(|count| count.0),
        limit_per_buyer: new.limit_per_buyer.map(|count| count.0),
    };
    let created = coupons::create(&mut saga, call.new_route(), input).await?;
    let warnings =
        Warnings::check(&mut saga, created.coupon.seller_id.as_ref(), &created.coupon.products).await?;
    let mut coupon = CouponView::new(created, &call);
    coupon.id.take_if(|_| saga.is_dry_run());
    coupon.warnings = warnings;
    Ok(Reply::found(&saga, Found::New(coupon)))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct CouponSearch {
    seller_id: Option<SellerId>,
    venue_id: Option<VenueId>,
}

async fn list(
    call: Call<KEY_HOLDERS>,
    Query(CouponSearch { seller_id, venue_id }): Query<CouponSearch>,
    paging: Paging,
) -> Answered<Page<CouponView>> {
    let seller_id = seller_filter(&call, seller_id, venue_id).await?;
    let page = call.list(queries::coupons(CouponFilter { seller_id, venue_id }), paging).await?;
    Ok(Reply::new(page.map(|(coupon, tally)| CouponView::new(CouponInUse { coupon, tally }, &call))))
}

async fn get(call: Call<ANYONE>, Path(coupon_id): Path<CouponId>) -> Answered<CouponView> {
    Ok(Reply::new(CouponView::new(call.saga().query(GetCoupon { coupon_id }).await?, &call)))
}

/// An omitted limit stays as it is.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct CouponLimits {
    total: Option<Count<1>>,
    limit_per_buyer: Option<Count<1>>,
}

async fn raise(
    call: Call<MANAGERS>,
    Path(coupon_id): Path<CouponId>,
    body: Body<CouponLimits>,
) -> Answered<CouponView> {
    let (mut saga, new) = call.begin(body);
    let [total, limit_per_buyer] = [new.total, new.limit_per_buyer].map(|limit| limit.map(|count| count.0));
    let coupon = saga.send(RaiseCoupon { coupon_id, total, limit_per_buyer }).await?;
    Ok(Reply::with_position(&saga, CouponView::new(coupon, &call)))
}

async fn set_state(
    call: Call<MANAGERS>,
    coupon_id: CouponId,
    action: LifecycleAction,
    body: NoBody,
) -> Answered<CouponView> {
    call.act(body, SetCouponState { coupon_id, action }, |coupon| CouponView::new(coupon, &call)).await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NewClaim {
    buyer_id: BuyerId,
}

/// The buyer's carts can now name the coupon's `id` among their `coupon_codes`.
#[derive(Serialize, JsonSchema)]
struct ClaimedCoupon {
    #[serde(flatten)]
    coupon: CouponView,
    buyer_id: BuyerId,
}

async fn claim(
    call: Call<{ ANYONE & !SUPPORT }>,
    Path(coupon_id): Path<CouponId>,
    body: Body<NewClaim>,
) -> Created<ClaimedCoupon> {
    let (mut saga, NewClaim { buyer_id }) = call.begin(body);
    call.as_buyer(&buyer_id)?;
    let coupon = saga.send(ClaimCoupon { coupon_id, buyer_id: buyer_id.clone() }).await?;
    Ok(Reply::with_position(&saga, ClaimedCoupon { coupon: CouponView::new(coupon, &call), buyer_id }))
}

async fn list_for_buyer(
    call: Call<{ ANYONE & !SELLER }>,
    Path(buyer_id): Path<BuyerId>,
    paging: Paging,
) -> Answered<Page<BuyerCoupon>> {
    call.as_buyer(&buyer_id)?;
    Ok(Reply::new(call.list(queries::buyer_coupons(buyer_id), paging).await?))
}
