//! The saga that changes the rules. It may die at any step, and any node's next run finishes it.

use tillroll_events::{BusinessRules, RuleChange};

use super::{AdoptRules, GetRules, PrepareRules, ProposeRules};
use crate::{Refusal, Saga, World};

/// Puts the `wanted` rules in force if every partition's owner wants them too, or if the log has none.
/// Returns the rules that are in force afterwards.
pub async fn reconcile(
    saga: &mut Saga<'_, impl World>,
    partitions: u16,
    wanted: &BusinessRules,
) -> Result<BusinessRules, Refusal> {
    loop {
        let logged = saga.query(GetRules { partition: 0 }).await?.logged;
        let change = match (logged.prepared, logged.in_force) {
            (Some(unfinished), _) => Some(unfinished),
            (None, Some(in_force)) if in_force == *wanted => return Ok(in_force),
            (None, in_force) => {
                // This also shows that every partition is served, so that none will keep the others waiting.
                let asked =
                    saga.query_all((0..partitions).map(|partition| GetRules { partition }).collect()).await;
                let owners: Vec<_> = asked.into_iter().collect::<Result<_, _>>()?;
                if let Some(in_force) = in_force
                    && owners.iter().any(|owner| owner.configured != *wanted)
                {
                    return Ok(in_force);
                }
                saga.send(ProposeRules { replaces: logged.version, rules: wanted.clone() }).await?
            }
        };
        if let Some(change) = change {
            carry_out(saga, partitions, change).await?;
        }
    }
}

async fn carry_out(
    saga: &mut Saga<'_, impl World>,
    partitions: u16,
    change: RuleChange,
) -> Result<(), Refusal> {
    let prepare = |partition| PrepareRules { partition, change: change.clone() };
    let adopt = |partition| AdoptRules { partition, version: change.version };
    saga.send_all((1..partitions).map(prepare).collect()).await.into_iter().collect::<Result<(), _>>()?;
    saga.send_all((1..partitions).map(adopt).collect()).await.into_iter().collect::<Result<(), _>>()?;
    // The control partition comes last, so that it alone tells whether a change is unfinished.
    saga.send(adopt(0)).await
}
