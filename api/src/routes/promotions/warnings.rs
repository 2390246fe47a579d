//! The `warnings` of a dry run that would create a promotion.

use schemars::JsonSchema;
use serde::Serialize;
use tillroll_commands::catalogue::{Warning, catalogue_warnings};
use tillroll_commands::{Refusal, Saga};
use tillroll_events::{ProductSet, SellerId};
use tillroll_infra::Engine;

#[derive(Default, Serialize, JsonSchema)]
pub(super) struct Warnings {
    /// What is allowed, but probably not meant. Present only in a dry run that would create the promotion.
    #[serde(skip_serializing_if = "Option::is_none")]
    warnings: Option<Vec<Warning>>,
}

impl Warnings {
    /// Checks the seller and products against the catalogue, but only in a dry run.
    pub(super) async fn check(
        saga: &mut Saga<'_, Engine>,
        seller_id: Option<&SellerId>,
        listed: &ProductSet,
    ) -> Result<Self, Refusal> {
        if !saga.is_dry_run() {
            return Ok(Self::default());
        }
        Ok(Self {
            warnings: Some(catalogue_warnings(saga, Vec::from_iter(seller_id.cloned()), listed).await?),
        })
    }
}
