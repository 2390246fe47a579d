//! Single-use codes that were made elsewhere. They all go into one batch of their coupon's.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use tillroll_events::{
    CodeBatch, CodeTarget, CouponChange, CouponCode, CouponEvent, CouponId, Route, RunState,
};

use super::FileCode;
use super::codes::check_takes_codes;
use crate::{Command, Context, Decision, Refusal, Saga, Shop, World};

/// The codes that are in neither set were in the batch already.
#[derive(Debug, PartialEq)]
pub struct ImportedCodes {
    pub new: BTreeSet<CouponCode>,
    /// They lead somewhere else. Even an ended coupon keeps its codes, which may have been spent.
    pub taken: BTreeSet<CouponCode>,
}

/// Each code is filed before the batch lists it, so a try that dies halfway is finished by the next.
pub async fn import_codes(
    saga: &mut Saga<'_, impl World>,
    coupon_id: CouponId,
    codes: BTreeSet<CouponCode>,
) -> Result<ImportedCodes, Refusal> {
    let unlisted = saga.ask(AdoptCodes { coupon_id, codes, only_looks: true }).await?;
    let target = CodeTarget { coupon_id, batch_id: Some(coupon_id.imported_batch()) };
    let filings = unlisted.iter().cloned().map(|code| FileCode { code, target, replacing: None }).collect();
    let (mut filed, mut taken) = (BTreeSet::new(), BTreeSet::new());
    for (code, filing) in unlisted.into_iter().zip(saga.ask_all(filings).await) {
        match filing {
            Ok(()) => filed.insert(code),
            Err(Refusal::CodeTaken) => taken.insert(code),
            Err(refusal) => return Err(refusal),
        };
    }
    let new = saga.decide(AdoptCodes { coupon_id, codes: filed, only_looks: false }).await?;
    Ok(ImportedCodes { new, taken })
}

/// Lists codes in the coupon's imported batch, and answers with those that were not there yet.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct AdoptCodes {
    coupon_id: CouponId,
    codes: BTreeSet<CouponCode>,
    only_looks: bool,
}

impl Command for AdoptCodes {
    type Reply = BTreeSet<CouponCode>;

    fn route(&self) -> Route {
        self.coupon_id.route()
    }

    fn decide(self, shop: &Shop, context: &mut Context) -> Result<Decision<Self::Reply>, Refusal> {
        let Self { coupon_id, mut codes, only_looks } = self;
        let id = coupon_id.imported_batch();
        let old = shop.coupons.batches.get(&id);
        let (change, mut batch) = match old {
            Some(old) => (CouponChange::Raised, old.record.clone()),
            None => (CouponChange::Created, CodeBatch { id, coupon_id, total: 0, state: RunState::Active }),
        };
        check_takes_codes(shop, &batch, context.scope)?;
        codes.retain(|code| old.is_none_or(|old| !old.codes.contains(code)));
        if only_looks || codes.is_empty() {
            return Ok(Decision::answer(codes));
        }
        batch.total += codes.len() as u64;
        let adopted = CouponEvent::Batch { change, batch, codes: codes.iter().cloned().collect() };
        Ok(Decision::record(vec![adopted.into()], codes))
    }
}
