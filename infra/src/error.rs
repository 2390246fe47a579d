//! What can go wrong with a store.

use tillroll_events::Partition;
use tillroll_events::log::Damage;

#[derive(Debug, Clone, thiserror::Error)]
pub enum StoreError {
    /// A transient failure, which is worth retrying.
    #[error("{service} at {address} is unavailable: {cause}")]
    Unavailable { service: &'static str, address: String, cause: String },
    #[error("partition {partition} of the log {}: {damage}", diagnosis(damage))]
    Damaged { partition: Partition, damage: Damage },
    /// The store answers, but is not set up as Tillroll needs. The text says what to change.
    #[error("{0}")]
    Unfit(String),
}

impl StoreError {
    /// `address` must hold no password, because errors are logged.
    pub(crate) fn unavailable(service: &'static str, address: &str, cause: &dyn std::error::Error) -> Self {
        Self::Unavailable { service, address: address.to_owned(), cause: with_causes(cause) }
    }

    pub(crate) fn refused(service: &str, address: &str, cause: &dyn std::error::Error) -> Self {
        Self::Unfit(format!("{service} at {address} cannot be used as its URL says: {}", with_causes(cause)))
    }

    /// Whether the log ends before something that is known to have been written.
    pub(crate) fn is_short_log(&self) -> bool {
        matches!(
            self,
            Self::Damaged { damage: Damage::LostTail { .. } | Damage::ShorterThanBefore { .. }, .. }
        )
    }

    pub(crate) fn is_transient(&self) -> bool {
        matches!(self, Self::Unavailable { .. })
    }
}

/// A later release's format is not called damage, or an operator might restore a backup and lose what it wrote.
fn diagnosis(damage: &Damage) -> &'static str {
    match damage {
        Damage::FutureFormat { .. } => "was written by a later release",
        _ => "is damaged",
    }
}

/// Formats the error and its chain of causes, without repeats.
pub(crate) fn with_causes(error: &dyn std::error::Error) -> String {
    let mut text = error.to_string();
    for deeper in std::iter::successors(error.source(), |error| error.source()).map(ToString::to_string) {
        if !text.contains(&deeper) {
            text = format!("{text}: {deeper}");
        }
    }
    text
}
