//! Coupons. A coupon's owner also knows who holds it and which of its codes are spent, so that one
//! decision sees its total, the buyer's limit and the code together.

mod codes;
mod create;
mod import;
mod life;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use tillroll_events::{
    CodeBatch, CodeBatchId, CodeTarget, Coupon, CouponChange, CouponCode, CouponEvent, CouponId, Event,
    OfferRefusal, RunState, Tally, Timestamp,
};

pub(crate) use self::codes::{FileCode, FindCode, file_codes};
pub use self::codes::{GetCodeBatches, GetCodes, MakeCodes, SteerCodeBatch};
pub(crate) use self::create::CreateCoupon;
pub use self::create::{NewCoupon, create};
pub(crate) use self::import::AdoptCodes;
pub use self::import::{ImportedCodes, import_codes};
pub use self::life::{ClaimCoupon, GetCoupon, RaiseCoupon, SteerCoupon};
use crate::agenda::{Agenda, Chore};
use crate::usage::Asker;
use crate::{Refusal, Scope, Shop, Status};

#[derive(Serialize, Deserialize)]
struct Batch {
    record: CodeBatch,
    codes: IndexSet<CouponCode>,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Coupons {
    by_id: HashMap<CouponId, Coupon>,
    batches: HashMap<CodeBatchId, Batch>,
    with_batches: HashSet<CouponId>,
    /// The codes whose routes lead here, wherever their coupons live.
    directory: HashMap<CouponCode, CodeTarget>,
}

impl Coupons {
    /// One that a venue or a batch stands on.
    pub(crate) fn known(&self, coupon_id: CouponId) -> &Coupon {
        &self.by_id[&coupon_id]
    }

    pub(crate) fn get(&self, coupon_id: CouponId) -> Option<&Coupon> {
        self.by_id.get(&coupon_id)
    }

    fn find(&self, coupon_id: CouponId, scope: &Scope) -> Result<&Coupon, Refusal> {
        let visible = self.get(coupon_id).filter(|coupon| scope.may_see(coupon.seller_id.as_ref()));
        visible.ok_or_else(|| Refusal::not_found("coupon", coupon_id))
    }

    fn managed(&self, coupon_id: CouponId, scope: &Scope) -> Result<&Coupon, Refusal> {
        let coupon = self.find(coupon_id, scope)?;
        scope.check_manages(coupon.seller_id.as_ref()).map(|()| coupon)
    }

    fn goes_by_code(&self, coupon: &Coupon) -> bool {
        coupon.code.is_some() || self.with_batches.contains(&coupon.id)
    }

    pub(crate) fn apply(&mut self, event: &CouponEvent, agenda: &mut Agenda) {
        match event {
            CouponEvent::Changed { coupon, .. } => {
                if let Some(old) = self.by_id.insert(coupon.id, Coupon::clone(coupon)) {
                    agenda.remove(old.window.ends_at, Chore::EndCoupon(coupon.id));
                }
                let will_end = coupon.state != RunState::Ended && coupon.window.ends_at < Timestamp::MAX;
                agenda.set(coupon.window.ends_at, Chore::EndCoupon(coupon.id), will_end);
            }
            CouponEvent::Batch { batch, codes, .. } => {
                let known = self
                    .batches
                    .entry(batch.id)
                    .or_insert_with(|| Batch { record: batch.clone(), codes: IndexSet::new() });
                self.with_batches.insert(batch.coupon_id);
                known.record.clone_from(batch);
                known.codes.extend(codes.iter().cloned());
            }
            CouponEvent::CodesFiled { target, codes } => {
                self.directory.extend(codes.iter().map(|code| (code.clone(), *target)))
            }
        }
    }
}

pub(crate) fn changed(change: CouponChange, coupon: &Coupon) -> Event {
    CouponEvent::Changed { change, coupon: Box::new(coupon.clone()) }.into()
}

/// A coupon, and how much of it is gone.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CouponInUse {
    pub coupon: Coupon,
    pub tally: Tally,
}

pub(crate) fn in_use(shop: &Shop, coupon: Coupon) -> CouponInUse {
    CouponInUse { tally: shop.usage.tally(coupon.id.into()), coupon }
}

/// A coupon as a buyer brings it to the till: by a code, or from their pocket.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Presented {
    pub(crate) target: CodeTarget,
    pub(crate) code: Option<CouponCode>,
}

impl Presented {
    pub(crate) fn into_single_use_code(self) -> Option<CouponCode> {
        self.target.batch_id.and(self.code)
    }

    /// Whether the buyer may use it at that time, and if so whether it is one that they had claimed.
    pub(crate) fn check(&self, shop: &Shop, asker: &Asker, at: Timestamp) -> Result<bool, OfferRefusal> {
        let coupon = shop.coupons.get(self.target.coupon_id).ok_or(OfferRefusal::UnknownCoupon)?;
        Status::at(at, coupon.state, coupon.window).check_running()?;
        let standing = shop.usage.standing(coupon.id.into(), asker);
        match (&self.code, self.target.batch_id) {
            (Some(code), Some(batch_id)) => {
                // The directory may be ahead of a deposed owner.
                let batch = shop.coupons.batches.get(&batch_id).ok_or(OfferRefusal::UnknownCoupon)?;
                Status::at(at, batch.record.state, coupon.window).check_running()?;
                if shop.usage.is_code_taken(code, asker) {
                    return Err(OfferRefusal::CodeUsed);
                }
            }
            _ if standing.has_one_in_pocket() => return Ok(true),
            (None, _) => return Err(OfferRefusal::NotClaimed),
            (Some(_), None) => {}
        }
        standing.check_can_issue(coupon.limits).map(|()| false)
    }
}
