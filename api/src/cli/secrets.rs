//! Secrets come from the environment or from files, never from flags, which other users can see.

use std::str::FromStr;

use anyhow::{Context, ensure};
use tillroll_events::InvalidText;
use tillroll_infra::cluster::ClusterSecret;
use tillroll_infra::standard_webhooks::Secret;

use crate::server::Secrets;

/// Anyone who has seen one token or signature could brute-force a short secret offline.
const MIN_SECRET_BYTES: usize = 24;

/// The variable's value, or the contents of the file that `NAME_FILE` names.
pub fn secret(name: &str) -> anyhow::Result<Option<String>> {
    let text = match (std::env::var(name), std::env::var_os(format!("{name}_FILE"))) {
        (Ok(text), _) => text,
        (_, Some(path)) => std::fs::read_to_string(&path)
            .with_context(|| format!("cannot read {name}_FILE, {}", path.display()))?,
        _ => return Ok(None),
    };
    Ok(Some(text.trim().to_owned()).filter(|text| !text.is_empty()))
}

/// Reads and parses a secret. An error says what was expected, and never what was given.
pub fn parsed_secret<T: FromStr<Err = InvalidText>>(name: &str) -> anyhow::Result<Option<T>> {
    secret(name)?.map(|text| text.parse()).transpose().with_context(|| format!("{name} cannot be used"))
}

pub fn secrets() -> anyhow::Result<Secrets> {
    Ok(Secrets {
        admin_key: long_secret("TILLROLL_ADMIN_KEY")?,
        jwt: long_secret("TILLROLL_JWT_SECRET")?,
        cluster: long_secret("TILLROLL_CLUSTER_SECRET")?.map(ClusterSecret),
        sandbox: signing_secret("TILLROLL_SANDBOX_SECRET")?,
    })
}

/// Reads a secret that the operator chooses, and so must be checked for length.
fn long_secret(name: &str) -> anyhow::Result<Option<String>> {
    let text = secret(name)?;
    ensure!(
        text.as_ref().is_none_or(|text| text.len() >= MIN_SECRET_BYTES),
        "{name} must be at least {MIN_SECRET_BYTES} bytes long; make one with `openssl rand -hex 32`"
    );
    Ok(text)
}

/// Like [`long_secret`], in the form of Standard Webhooks.
pub fn signing_secret(name: &str) -> anyhow::Result<Option<Secret>> {
    let keys: Option<Secret> = parsed_secret(name)?;
    ensure!(
        keys.as_ref().is_none_or(|keys| keys.shortest_key() >= MIN_SECRET_BYTES),
        "{name} must be at least {MIN_SECRET_BYTES} bytes long once decoded; make one with \
         `echo whsec_$(openssl rand -base64 32)`"
    );
    Ok(keys)
}
