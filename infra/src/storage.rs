//! Where a shop's data lives.

use std::path::PathBuf;
use std::str::FromStr;

use tillroll_events::InvalidText;

use crate::log::Brokers;

const DEFAULT_SCHEMA: &str = "tillroll";
const STATE_SUFFIX: &str = "_state";

#[derive(Clone)]
pub enum Storage {
    Embedded { data_dir: PathBuf },
    Kafka { kafka: Brokers, postgres_url: String, redis_url: String, namespace: Namespace },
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

    /// The read models' schema. The name must be put in double quotes in SQL, and is safe there.
    pub(crate) fn sql_schema(&self) -> &str {
        self.0.as_deref().unwrap_or(DEFAULT_SCHEMA)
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
        if !(1..=48).contains(&text.len()) || !text.bytes().all(allowed) {
            return Err(InvalidText("1 to 48 letters, digits, underscores or hyphens"));
        }
        // A namespace is also a schema name, and these belong to another shop or to PostgreSQL.
        let is_taken = [DEFAULT_SCHEMA, "public", "information_schema"].contains(&text)
            || text.starts_with("pg_")
            || text.ends_with(STATE_SUFFIX);
        if is_taken {
            return Err(InvalidText(
                "a name other than tillroll, public, information_schema, pg_* or *_state",
            ));
        }
        Ok(Self(Some(text.to_owned())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_namespace_names_no_schema_that_is_taken() {
        for taken in ["tillroll", "public", "information_schema", "pg_shop", "shop_state", "", "a.b"] {
            assert!(taken.parse::<Namespace>().is_err(), "{taken}");
        }
        assert_eq!("tillroll-2".parse::<Namespace>().unwrap().state_schema(), "tillroll-2_state");
    }
}
