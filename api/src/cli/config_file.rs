//! `--config FILE`: a TOML file whose keys are flags, and whose values become those flags' defaults.

use std::path::PathBuf;

use anyhow::{Context, bail};
use clap::Command;
use toml::{Table, Value};

pub fn apply(command: Command) -> anyhow::Result<Command> {
    let Some(path) = named_file(&command) else { return Ok(command) };
    let cannot = || format!("cannot use the config file {}", path.display());
    let table: Table = std::fs::read_to_string(&path).with_context(cannot)?.parse().with_context(cannot)?;
    table
        .into_iter()
        .try_fold(command, |command, (key, value)| set_default(command, &key, &value).with_context(cannot))
}

fn named_file(command: &Command) -> Option<PathBuf> {
    let matches = command.clone().try_get_matches().ok()?;
    matches.subcommand()?.1.try_get_one::<PathBuf>("config").ok()?.cloned()
}

/// One file serves every subcommand, so a key needs to be a flag of only one of them.
fn set_default(command: Command, key: &str, value: &Value) -> anyhow::Result<Command> {
    let id = key.replace('-', "_");
    let has_flag = |subcommand: &Command| subcommand.get_arguments().any(|flag| *flag.get_id() == id);
    if !command.get_subcommands().any(has_flag) {
        bail!("{key} is not a flag");
    }
    Ok(command.mut_subcommands(|subcommand| match has_flag(&subcommand) {
        true => subcommand.mut_arg(&id, |flag| flag.default_values(texts(value))),
        false => subcommand,
    }))
}

fn texts(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => vec![text.clone()],
        Value::Array(values) => values.iter().flat_map(texts).collect(),
        other => vec![other.to_string()],
    }
}
