//! Importing stock. Each row's idempotency key is derived from the row's content, not from its file, position or
//! sender, so a row counts once however it is sent again.

use tillroll_events::{Digest, RequestKey};

use super::{AdjustStock, Adjustment, ImportStockRow};
use crate::{Refusal, Saga, World};

/// Applies the adjustment unless it has been imported before, and returns whether it was applied.
///
/// `reference` names the delivery. `digest` is the hash that idempotency keys are made with.
pub async fn import_stock(
    saga: &mut Saga<'_, impl World>,
    adjust: AdjustStock,
    reference: Option<&str>,
    digest: fn(&[&[u8]]) -> Digest,
) -> Result<bool, Refusal> {
    let change = match adjust.adjustment {
        Adjustment::Add(units) => format!("add {units}"),
        Adjustment::SetAvailable(units) => format!("set {units}"),
    };
    // A different amount under the same reference is a mistake. Without a reference, it is a separate change.
    let name = reference.map_or(change.clone(), |reference| format!("as {}", normalized(reference)));
    let key = RequestKey {
        key: digest(&[b"stock row", adjust.product_id.as_str().as_bytes(), name.as_bytes()]),
        request: digest(&[change.as_bytes()]),
    };
    match saga.send(ImportStockRow { adjust, key, has_reference: reference.is_some() }).await {
        Err(Refusal::IdempotencyKeyReused) => Err(Refusal::invalid(
            "reference",
            "another amount was imported for this product under it; put the difference under a new reference",
        )),
        reply => reply,
    }
}

/// Drops what a spreadsheet may change when it saves a reference again: case, punctuation and leading zeros.
fn normalized(reference: &str) -> String {
    let words = reference.split(|character: char| !character.is_alphanumeric());
    Vec::from_iter(words.map(|word| word.trim_start_matches('0').to_lowercase())).join(" ")
}
