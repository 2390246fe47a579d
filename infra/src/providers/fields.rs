//! What providers send, checked as it is read, because it ends up in the log.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use tillroll_commands::Refusal;
use tillroll_events::{InvalidText, Money};

const MAX_REASON_CHARS: usize = 200;

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Id(pub String);

impl TryFrom<String> for Id {
    type Error = InvalidText;

    fn try_from(text: String) -> Result<Self, InvalidText> {
        let is_fit = (1..=128).contains(&text.len()) && !text.contains(char::is_control);
        is_fit.then_some(Self(text)).ok_or(InvalidText("1 to 128 printable characters"))
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Money")]
pub(super) struct Amount(pub Money);

impl TryFrom<Money> for Amount {
    type Error = String;

    fn try_from(amount: Money) -> Result<Self, String> {
        let is_fit = (Money::ZERO..=Money::LIMIT).contains(&amount);
        is_fit.then_some(Self(amount)).ok_or_else(|| format!("expected 0 to {}", Money::LIMIT))
    }
}

/// Cleans up a provider's error text for a log line and the exception list.
pub(super) fn reason(words: &str) -> String {
    words.trim().chars().filter(|letter| !letter.is_control()).take(MAX_REASON_CHARS).collect()
}

pub(super) fn from_json<T: DeserializeOwned>(body: &[u8]) -> Result<T, Refusal> {
    from_value(serde_json::from_slice(body).map_err(|error| Refusal::invalid("body", error.to_string()))?)
}

pub(super) fn from_value<T: DeserializeOwned>(value: serde_json::Value) -> Result<T, Refusal> {
    serde_path_to_error::deserialize(value).map_err(|error| {
        let field = Some(error.path().to_string()).filter(|path| path != ".");
        Refusal::invalid(field.unwrap_or_else(|| "body".into()), reason(&error.inner().to_string()))
    })
}
