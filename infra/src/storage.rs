//! Where a shop's data lives.

use std::path::PathBuf;
use std::str::FromStr;

use tillroll_events::InvalidText;

use crate::log::Brokers;

const STATE_SUFFIX: &str = "_state";

#[derive(Clone)]
pub enum Storage {
    Embedded { data_dir: PathBuf },
    Cluster { kafka: Brokers, postgres_url: String, redis_url: String, namespace: Namespace },
}

/// Keeps shops that share servers apart. The default adds no prefix.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Namespace(Option<String>);

impl Namespace {
    /// The name of a topic or consumer group.
    pub(crate) fn topic(&self, name: &str) -> String {
        self.prefixed('.', name)
    }

    pub(crate) fn redis_key(&self, key: &str) -> String {
        self.prefixed(':', key)
    }

    /// Safe between double quotes in SQL, which it needs.
    pub(crate) fn sql_schema(&self) -> &str {
        self.0.as_deref().unwrap_or("tillroll")
    }

    /// The schema of the checkpoints and the archive.
    pub(crate) fn state_schema(&self) -> String {
        format!("{}{STATE_SUFFIX}", self.sql_schema())
    }

    fn prefixed(&self, separator: char, name: &str) -> String {
        self.0.as_ref().map_or_else(|| name.to_owned(), |namespace| format!("{namespace}{separator}{name}"))
    }
}

impl FromStr for Namespace {
    type Err = InvalidText;

    fn from_str(text: &str) -> Result<Self, InvalidText> {
        let allowed = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-';
        let is_name =
            (1..=48).contains(&text.len()) && text.bytes().all(allowed) && !text.ends_with(STATE_SUFFIX);
        is_name
            .then(|| Self(Some(text.to_owned())))
            .ok_or(InvalidText("1 to 48 letters, digits, underscores or hyphens, not ending in _state"))
    }
}
