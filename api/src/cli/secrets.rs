//! Secrets come from the environment or from files, never from flags, which other users can see.

use anyhow::Context;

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

pub fn secrets() -> anyhow::Result<Secrets> {
    let sandbox = secret("TILLROLL_SANDBOX_SECRET")?.map(|text| text.parse()).transpose();
    Ok(Secrets {
        admin_key: secret("TILLROLL_ADMIN_KEY")?,
        jwt: secret("TILLROLL_JWT_SECRET")?,
        cluster: secret("TILLROLL_CLUSTER_SECRET")?.map(|text| text.parse()).transpose()?,
        sandbox: sandbox.context("TILLROLL_SANDBOX_SECRET cannot be used")?,
    })
}
