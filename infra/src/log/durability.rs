//! What the log's topic must be set to, so that Kafka never loses an order that it has acknowledged.

use std::collections::BTreeMap;

use super::NewLog;
use super::brokers::Placement;
use crate::StoreError;

const USUAL_REPLICAS: usize = 3;

/// Under any other values Kafka will one day throw records away.
const KEEPS_EVERYTHING: [(&str, &str); 4] = [
    ("cleanup.policy", "delete"),
    ("retention.ms", "-1"),
    ("retention.bytes", "-1"),
    ("unclean.leader.election.enable", "false"),
];
const SYNCED: (&str, &str) = ("flush.messages", "1");
/// A sync also writes a segment's two indexes if they have grown, which by default they do at every append.
const SPARSE_INDEXES: (&str, &str) = ("index.interval.bytes", "131072");
const MIN_IN_SYNC: &str = "min.insync.replicas";

#[derive(Clone, Copy)]
pub(super) struct Durability {
    pub(super) replicas: usize,
    sync: bool,
}

impl Durability {
    /// As many replicas as the brokers allow, for a topic that can be filled again from the log.
    pub(super) fn best_effort(placement: &Placement) -> Self {
        Self { replicas: placement.hosts.len().min(USUAL_REPLICAS), sync: false }
    }

    /// The least that the log may have. Brokers that are all on loopback share one machine's fate anyway.
    pub(super) fn required(flags: NewLog, placement: &Placement) -> Self {
        let default = if placement.remote_host().is_none() { 1 } else { USUAL_REPLICAS };
        Self { replicas: flags.replicas.map_or(default, usize::from), sync: flags.sync }
    }

    /// A log keeps the replicas that it is made with, so it is not made while brokers are missing.
    pub(super) fn of_new_log(flags: NewLog, placement: &Placement) -> Result<Self, StoreError> {
        let (Self { replicas, sync }, brokers) = (Self::required(flags, placement), placement.hosts.len());
        if brokers < replicas {
            return Err(StoreError::Unfit(format!(
                "the log needs {replicas} replicas, and the number of brokers that are up is {brokers}; start \
                 the others, or accept fewer with --replicas"
            )));
        }
        let replicas = flags.replicas.map_or(Self::best_effort(placement).replicas, usize::from);
        Ok(Self { replicas, sync })
    }

    /// For a new topic.
    pub(super) fn settings(self) -> Vec<(&'static str, String)> {
        let fixed =
            KEEPS_EVERYTHING.into_iter().chain([SYNCED, SPARSE_INDEXES].into_iter().filter(|_| self.sync));
        let in_sync = (MIN_IN_SYNC, self.majority().to_string());
        fixed.map(|(name, value)| (name, value.into())).chain([in_sync]).collect()
    }

    /// Refuses a topic that is weaker than this, or that may be because a setting could not be read.
    pub(super) fn check(
        self,
        topic: &str,
        fewest_replicas: usize,
        settings: &BTreeMap<String, String>,
    ) -> Result<(), StoreError> {
        let read = |name: &str| {
            settings.get(name).ok_or_else(|| {
                StoreError::Unfit(format!(
                    "cannot read {name} of the log topic {topic}, so Kafka may be set to delete its records; \
                     allow this Kafka user DescribeConfigs on it"
                ))
            })
        };
        let mut faults = Vec::new();
        for (name, needed) in KEEPS_EVERYTHING {
            let value = read(name)?;
            if value != needed {
                faults.push(format!("it has {name}={value}, and needs {needed}"));
            }
        }
        let (replicas, majority, in_sync) = (self.replicas, self.majority(), read(MIN_IN_SYNC)?);
        if fewest_replicas < replicas {
            faults.push(format!("its replication factor is {fewest_replicas}, and --replicas is {replicas}"));
        }
        if !in_sync.parse().is_ok_and(|in_sync: usize| in_sync >= majority) {
            faults
                .push(format!("it has {MIN_IN_SYNC}={in_sync}, and --replicas {replicas} needs {majority}"));
        }
        let (name, needed) = SYNCED;
        if self.sync && read(name)? != needed {
            faults.push(format!("it has {name}={}, and --sync-log needs {needed}", read(name)?));
        }
        if faults.is_empty() {
            return Ok(());
        }
        Err(StoreError::Unfit(format!("the log topic {topic} could lose records: {}", faults.join("; "))))
    }

    fn majority(self) -> usize {
        self.replicas / 2 + 1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DEFAULTS: NewLog = NewLog { partitions: 4, replicas: None, sync: true };

    fn on(hosts: &[&str]) -> Placement {
        Placement { hosts: hosts.iter().map(|host| (*host).into()).collect(), topic: None }
    }

    fn settings_of(durability: Durability) -> BTreeMap<String, String> {
        durability.settings().into_iter().map(|(name, value)| (name.into(), value)).collect()
    }

    #[test]
    fn a_log_needs_three_replicas_unless_every_broker_is_on_loopback() {
        let made_on = |flags, hosts| Durability::of_new_log(flags, &on(hosts)).ok().map(|made| made.replicas);
        assert_eq!(made_on(DEFAULTS, &["127.0.0.1"]), Some(1));
        assert_eq!(made_on(DEFAULTS, &["localhost", "::1", "127.0.0.2"]), Some(3));
        assert_eq!(made_on(DEFAULTS, &["a", "b", "c", "d"]), Some(3));
        assert_eq!(made_on(DEFAULTS, &["a"]), None);
        assert_eq!(made_on(DEFAULTS, &["localhost", "b"]), None);
        assert_eq!(made_on(NewLog { replicas: Some(1), ..DEFAULTS }, &["a", "b", "c"]), Some(1));
    }

    #[test]
    fn a_topic_passes_only_if_every_setting_was_read_and_is_strong_enough() {
        let required = Durability::required(DEFAULTS, &on(&["a", "b", "c"]));
        let sound = settings_of(required);
        let refusal =
            |replicas, settings: &_| required.check("log", replicas, settings).unwrap_err().to_string();
        required.check("log", 3, &sound).unwrap();
        assert!(refusal(2, &sound).contains("replication factor is 2"));

        for (name, weak) in [
            ("cleanup.policy", "compact,delete"),
            ("retention.ms", "604800000"),
            ("retention.bytes", "1"),
            ("unclean.leader.election.enable", "true"),
            ("min.insync.replicas", "1"),
            ("flush.messages", "2"),
        ] {
            let mut settings = sound.clone();
            settings.insert(name.into(), weak.into());
            assert!(refusal(3, &settings).contains(&format!("{name}={weak}")), "{name}");
            settings.remove(name);
            assert!(refusal(3, &settings).contains(&format!("cannot read {name}")), "{name}");
        }
    }
}
