//! The `warnings` of a dry run.

use schemars::JsonSchema;
use serde::Serialize;
use tillroll_commands::Refusal;
use tillroll_commands::offers::warnings::Warning;

#[derive(Default, Serialize, JsonSchema)]
pub struct Warnings {
    /// What is allowed, but probably not meant. Present only in a dry run.
    #[serde(skip_serializing_if = "Option::is_none")]
    warnings: Option<Vec<Warning>>,
}

impl Warnings {
    /// Runs the check, but only if it is for a dry run.
    pub async fn of(
        is_dry_run: bool,
        check: impl Future<Output = Result<Vec<Warning>, Refusal>>,
    ) -> Result<Self, Refusal> {
        Ok(Self { warnings: if is_dry_run { Some(check.await?) } else { None } })
    }
}
