//! What the clients were told, and whether the log agrees.

use std::collections::{BTreeMap, HashMap};
use std::fmt;

use crate::support::*;

/// Identifies one command, both for the client that sent it and in the log.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum CommandKey {
    Order { reference: String },
    Payment { order_id: String },
    Cancellation { order_id: String },
    Refund { order_id: String },
    Credit { amount: u64 },
}

/// The commands in the log. Each has the id of its order or refund, once for each time that it took effect.
pub type LoggedCommands = HashMap<CommandKey, Vec<String>>;

#[derive(Debug)]
pub enum Outcome {
    /// The command succeeded. This holds the id in the reply, if there was one.
    Acknowledged(Option<String>),
    Refused,
    /// An attempt was never answered, so it may take effect even after a later attempt was refused.
    Unknown,
}

/// A resource's progress, measured by the fields that only grow under this workload.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Progress([u64; 5]);

impl Progress {
    pub fn of(resource: &Value) -> Self {
        let number = |field: &str| resource[field].as_u64().unwrap_or(0);
        let has_ended =
            ["cancelled", "expired", "refunded"].iter().any(|status| resource["status"] == *status);
        Self([number("paid"), number("refunded"), number("balance"), number("sold"), has_ended.into()])
    }

    pub fn max(self, other: Self) -> Self {
        Self(std::array::from_fn(|field| self.0[field].max(other.0[field])))
    }
}

#[derive(Default)]
pub struct History {
    pub outcomes: HashMap<CommandKey, Outcome>,
    /// The ids of the acknowledged orders, oldest first.
    pub orders: Vec<String>,
    /// The furthest progress that any reply has shown for each resource, by path.
    pub seen: HashMap<String, Progress>,
    pub reply_counts: ReplyCounts,
}

impl History {
    pub fn observe(&mut self, path: &str, resource: &Value) {
        let seen = self.seen.entry(path.into()).or_default();
        *seen = seen.max(Progress::of(resource));
    }

    pub fn disagreements(&self, in_log: &LoggedCommands) -> Vec<String> {
        let mut faults = Vec::new();
        for (command_key, outcome) in &self.outcomes {
            let logged = in_log.get(command_key).map_or(&[][..], Vec::as_slice);
            let agrees = match (outcome, logged) {
                (Outcome::Acknowledged(id), [once]) => id.as_ref().is_none_or(|id| id == once),
                (Outcome::Refused, []) | (Outcome::Unknown, [] | [_]) => true,
                _ => false,
            };
            if !agrees {
                faults.push(format!(
                    "{command_key:?}: the client was told {outcome:?}, and the log has {logged:?}"
                ));
            }
        }
        let unrequested = in_log.keys().filter(|command_key| !self.outcomes.contains_key(command_key));
        faults.extend(
            unrequested.map(|command_key| format!("{command_key:?} is in the log, and nobody asked for it")),
        );
        faults
    }
}

/// How often clients got each kind of reply, or no reply.
#[derive(Debug, Clone, Default)]
pub struct ReplyCounts(BTreeMap<String, u64>);

impl ReplyCounts {
    pub fn count(&mut self, kind: &str) {
        *self.0.entry(kind.into()).or_default() += 1;
    }

    pub fn of(&self, kind: &str) -> u64 {
        self.0.get(kind).copied().unwrap_or(0)
    }

    /// The number of replies with status 503.
    pub fn failures(&self) -> u64 {
        self.of("unavailable") + self.of("outcome_unknown")
    }

    pub fn since(&self, earlier: &Self) -> Self {
        let added = self.0.iter().map(|(kind, count)| (kind.clone(), count - earlier.of(kind)));
        Self(added.filter(|(_, count)| *count > 0).collect())
    }
}

impl fmt::Display for ReplyCounts {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let kinds = Vec::from_iter(self.0.iter().map(|(kind, count)| format!("{count} {kind}")));
        formatter.write_str(&kinds.join(", "))
    }
}

#[test]
fn a_lost_duplicated_swapped_or_falsely_refused_command_is_detected() {
    let command_key = CommandKey::Credit { amount: 1 };
    let agree = |outcome: Option<Outcome>, ids: &[&str]| {
        let history = History {
            outcomes: outcome.map(|outcome| (command_key.clone(), outcome)).into_iter().collect(),
            ..History::default()
        };
        let in_log =
            LoggedCommands::from([(command_key.clone(), ids.iter().map(ToString::to_string).collect())]);
        history.disagreements(&in_log).is_empty()
    };
    let logs: [&[&str]; 4] = [&[], &["a"], &["b"], &["a", "a"]];
    assert_eq!(
        logs.map(|ids| agree(Some(Outcome::Acknowledged(Some("a".into()))), ids)),
        [false, true, false, false]
    );
    assert_eq!(logs.map(|ids| agree(Some(Outcome::Refused), ids)), [true, false, false, false]);
    assert_eq!(logs.map(|ids| agree(Some(Outcome::Unknown), ids)), [true, true, true, false]);
    assert!(!agree(None, &["a"]));
}
