//! Coupons. A coupon's partition also knows who holds it and which of its codes are spent, so that one decision sees
//! its total, the buyer's limit and the code together.

mod codes;
mod create;
mod import;
mod lifecycle;
#[cfg(test)]
mod tests;
mod timers;

use std::collections::{HashMap, HashSet};

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use tillroll_events::{
    ArchiveId, CodeBatch, CodeBatchId, CodeTarget, Coupon, CouponChange, CouponCode, CouponEvent, CouponId,
    CouponSnapshot, Event, OfferRefusal, RunState, SavedReply, Tally, Timestamp,
};

pub(crate) use self::codes::{FindCode, RegisterCode, register_codes};
pub use self::codes::{GetCodeBatches, GetCodes, MakeCodes, SetCodeBatchState};
pub(crate) use self::create::{CreateCoupon, DiscardCoupon};
pub use self::create::{NewCoupon, create};
pub(crate) use self::import::{AddImportedCodes, FindNewCodes};
pub use self::import::{ImportedCodes, import_codes};
pub use self::lifecycle::{ClaimCoupon, GetCoupon, RaiseCoupon, SetCouponState};
pub(crate) use self::timers::CouponTimer;
use crate::core::timer::TimerQueue;
use crate::offers::usage::OfferUser;
use crate::{PartitionState, Refusal, Saveable, Scope, Status};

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
    /// The codes that hash to this partition, each with its coupon, wherever that coupon lives.
    directory: HashMap<CouponCode, CodeTarget>,
}

impl Coupons {
    /// A coupon that must exist, because a venue or a batch refers to it.
    pub(crate) fn existing(&self, coupon_id: CouponId) -> &Coupon {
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

    pub(crate) fn apply(&mut self, event: &CouponEvent, timers: &mut TimerQueue<CouponTimer>) {
        match event {
            CouponEvent::Changed { coupon, .. } => {
                if let Some(old) = self.by_id.insert(coupon.id, Coupon::clone(coupon)) {
                    timers.remove(old.window.ends_at, CouponTimer(coupon.id));
                }
                let will_end = coupon.state != RunState::Ended && coupon.window.ends_at < Timestamp::MAX;
                timers.set(coupon.window.ends_at, CouponTimer(coupon.id), will_end);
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

/// A coupon, and how much of it has been issued and used.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CouponInUse {
    pub coupon: Coupon,
    pub tally: Tally,
}

pub(crate) fn in_use(state: &PartitionState, coupon: Coupon) -> CouponInUse {
    CouponInUse { tally: state.usage.tally(coupon.id.into()), coupon }
}

/// A coupon as a cart names it: by a code, or by the id of one that the buyer has claimed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct PresentedCoupon {
    pub(crate) target: CodeTarget,
    pub(crate) code: Option<CouponCode>,
}

impl PresentedCoupon {
    pub(crate) fn into_single_use_code(self) -> Option<CouponCode> {
        self.target.batch_id.and(self.code)
    }

    /// Refuses unless the buyer may use the coupon at that time. Returns whether the use spends an earlier claim.
    pub(crate) fn check(
        &self,
        state: &PartitionState,
        user: &OfferUser,
        at: Timestamp,
    ) -> Result<bool, OfferRefusal> {
        let coupon = state.coupons.get(self.target.coupon_id).ok_or(OfferRefusal::UnknownCoupon)?;
        Status::at(at, coupon.state, coupon.window).check_running()?;
        let counts = state.usage.counts_for(coupon.id.into(), user);
        match (&self.code, self.target.batch_id) {
            (Some(code), Some(batch_id)) => {
                // A deposed owner may lack a batch that the directory already lists.
                let batch = state.coupons.batches.get(&batch_id).ok_or(OfferRefusal::UnknownCoupon)?;
                Status::at(at, batch.record.state, coupon.window).check_running()?;
                if state.usage.is_code_taken(code, user) {
                    return Err(OfferRefusal::CodeUsed);
                }
            }
            _ if counts.has_unused_claim() => return Ok(true),
            (None, _) => return Err(OfferRefusal::NotClaimed),
            (Some(_), None) => {}
        }
        counts.check_can_issue(coupon.limits).map(|()| false)
    }
}

impl Saveable for CouponInUse {
    fn save(&self) -> SavedReply {
        SavedReply::Coupon(CouponSnapshot::of(&self.coupon, self.tally))
    }

    fn restore(saved: &SavedReply, state: &PartitionState, _: &[ArchiveId]) -> Option<Self> {
        let SavedReply::Coupon(then) = saved else { return None };
        Some(Self { coupon: then.rewind(state.coupons.get(then.id)?), tally: then.tally })
    }
}
