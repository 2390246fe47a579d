//! API keys and degrade switches.

use tillroll_commands::access::{GetKeys, IssueKey, RevokeKey, SetSwitch};
use tillroll_events::{ApiKey, Digest, Event, Role, Switch};

use super::{Attempt, Outcome, Reader};

operations! {
    1 => issue_key,
    1 => revoke_key,
    1 => set_switch,
}

async fn issue_key(attempt: &Attempt) -> Outcome {
    let secret_hash = Digest(u128::from(attempt.rng.next_u64()).to_be_bytes());
    let issue = IssueKey { role: Role::Seller, seller_id: Some(attempt.seller()), name: None, secret_hash };
    Ok(attempt.remember_reply(attempt.saga().send(issue).await?))
}

async fn revoke_key(attempt: &Attempt) -> Outcome {
    attempt.send(RevokeKey { key_id: attempt.pick_known::<ApiKey>()?.id, has_configured_admin: false }).await
}

async fn set_switch(attempt: &Attempt) -> Outcome {
    attempt
        .send(SetSwitch { switch: attempt.rng.pick(Switch::ALL), shed: attempt.rng.pick(&[true, false]) })
        .await
}

pub async fn read_back(reader: &mut Reader<'_>, event: &Event) {
    if let Event::Access(_) = event {
        reader.query(GetKeys { known_version: None }).await;
    }
}
