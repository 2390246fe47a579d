//! Secrets come from the environment or from files, never from flags, which other users can see.

use std::str::FromStr;

use anyhow::Context;
use tillroll_events::InvalidText;

use crate::server::Secrets;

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

/// An error says what was expected, and never what was given.
pub fn parsed_secret<T: FromStr<Err = InvalidText>>(name: &str) -> anyhow::Result<Option<T>> {
    secret(name)?.map(|text| text.parse()).transpose().with_context(|| format!("{name} cannot be used"))
}

pub fn secrets() -> anyhow::Result<Secrets> {
    Ok(Secrets {
        admin_key: secret("TILLROLL_ADMIN_KEY")?,
        jwt: secret("TILLROLL_JWT_SECRET")?,
        cluster: secret("TILLROLL_CLUSTER_SECRET")?.map(|text| text.parse()).transpose()?,
        sandbox: parsed_secret("TILLROLL_SANDBOX_SECRET")?,
    })
}
