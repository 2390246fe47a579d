//! The columns `match` and `segments`, which discounts, coupons and price lists share.

use std::sync::Arc;

use tillroll_events::Targeting;

use crate::offer_fields::TargetingFields;
use crate::sql::Json;

/// Every excluded product is named with its seller, so that a reader needs no other column.
pub(super) fn to_columns(targeting: &Targeting) -> (Option<Json>, Json) {
    let TargetingFields { r#match, segments } = (targeting, None).into();
    (r#match.as_ref().map(Json::of), Json::of(&segments))
}

pub(super) fn from_columns(r#match: Option<Json>, segments: &Json) -> Option<Arc<Targeting>> {
    let r#match = r#match.map_or(Some(None), |json| json.parse())?;
    TargetingFields { r#match, segments: segments.parse()? }.into_targeting(None).map(Arc::new)
}
