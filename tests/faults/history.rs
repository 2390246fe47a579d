//! What the clients were told, and whether the log agrees.

use std::collections::{BTreeMap, HashMap};
use std::fmt;

use crate::support::*;

/// A command, by what tells it from every other in the log.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Deed {
    Order { reference: String },
    Payment { order_id: String },
    Cancellation { order_id: String },
    Refund { order_id: String },
    Credit { amount: u64 },
}

/// For each time that a command took effect, the id of its order or refund.
pub type Deeds = HashMap<Deed, Vec<String>>;

#[derive(Debug)]
pub enum Told {
    /// With the id in the reply, if it had one.
    Acknowledged(Option<String>),
    Refused,
    /// A try was never answered, and may be carried out even after a later one was refused.
    Nothing,
}

/// How far a resource has come, by those of its fields that only grow in this load.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Progress([u64; 5]);

impl Progress {
    pub fn of(resource: &Value) -> Self {
        let number = |field: &str| resource[field].as_u64().unwrap_or(0);
        let has_ended =
            ["cancelled", "expired", "refunded"].iter().any(|status| resource["status"] == *status);
        Self([number("paid"), number("refunded"), number("balance"), number("sold"), has_ended.into()])
    }

    pub fn or_further(self, other: Self) -> Self {
        Self(std::array::from_fn(|field| self.0[field].max(other.0[field])))
    }
}

#[derive(Default)]
pub struct History {
    pub told: HashMap<Deed, Told>,
    /// The ids of the acknowledged orders, oldest first.
    pub orders: Vec<String>,
    /// The furthest that any answer has shown each resource, by its path.
    pub seen: HashMap<String, Progress>,
    pub tally: Tally,
}

impl History {
    pub fn see(&mut self, path: &str, resource: &Value) {
        let seen = self.seen.entry(path.into()).or_default();
        *seen = seen.or_further(Progress::of(resource));
    }

    pub fn disagreements(&self, in_log: &Deeds) -> Vec<String> {
        let mut faults = Vec::new();
        for (deed, told) in &self.told {
            let logged = in_log.get(deed).map_or(&[][..], Vec::as_slice);
            let agrees = match (told, logged) {
                (Told::Acknowledged(id), [once]) => id.as_ref().is_none_or(|id| id == once),
                (Told::Refused, []) | (Told::Nothing, [] | [_]) => true,
                _ => false,
            };
            if !agrees {
                faults.push(format!("{deed:?}: the client was told {told:?}, and the log has {logged:?}"));
            }
        }
        let unasked = in_log.keys().filter(|deed| !self.told.contains_key(deed));
        faults.extend(unasked.map(|deed| format!("{deed:?} is in the log, and nobody asked for it")));
        faults
    }
}

/// How often each kind of answer came, or none did.
#[derive(Debug, Clone, Default)]
pub struct Tally(BTreeMap<String, u64>);

impl Tally {
    pub fn count(&mut self, kind: &str) {
        *self.0.entry(kind.into()).or_default() += 1;
    }

    pub fn of(&self, kind: &str) -> u64 {
        self.0.get(kind).copied().unwrap_or(0)
    }

    /// The answers with status 503.
    pub fn failures(&self) -> u64 {
        self.of("unavailable") + self.of("outcome_unknown")
    }

    pub fn since(&self, earlier: &Self) -> Self {
        let added = self.0.iter().map(|(kind, count)| (kind.clone(), count - earlier.of(kind)));
        Self(added.filter(|(_, count)| *count > 0).collect())
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let kinds = Vec::from_iter(self.0.iter().map(|(kind, count)| format!("{count} {kind}")));
        formatter.write_str(&kinds.join(", "))
    }
}

#[test]
fn a_command_that_was_lost_doubled_swapped_or_refused_in_vain_is_found_out() {
    let deed = Deed::Credit { amount: 1 };
    let agree = |told: Option<Told>, ids: &[&str]| {
        let history = History {
            told: told.map(|told| (deed.clone(), told)).into_iter().collect(),
            ..History::default()
        };
        let in_log = Deeds::from([(deed.clone(), ids.iter().map(ToString::to_string).collect())]);
        history.disagreements(&in_log).is_empty()
    };
    let logs: [&[&str]; 4] = [&[], &["a"], &["b"], &["a", "a"]];
    assert_eq!(
        logs.map(|ids| agree(Some(Told::Acknowledged(Some("a".into()))), ids)),
        [false, true, false, false]
    );
    assert_eq!(logs.map(|ids| agree(Some(Told::Refused), ids)), [true, false, false, false]);
    assert_eq!(logs.map(|ids| agree(Some(Told::Nothing), ids)), [true, true, true, false]);
    assert!(!agree(None, &["a"]));
}
