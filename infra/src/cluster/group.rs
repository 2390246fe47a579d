//! A Kafka consumer group, which only says who should work on which partition.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering;
use std::time::Duration;

use rdkafka::consumer::BaseConsumer;
use tillroll_events::Partition;
use tokio::sync::watch;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::OWNERS_TOPIC;
use super::member::Member;
use crate::log::Brokers;
use crate::{Namespace, StoreError};

const PATIENCE: Duration = Duration::from_secs(2);

/// It leaves the group when dropped.
pub struct Group {
    member: Member,
    assigned: watch::Receiver<BTreeSet<Partition>>,
    leave: DropGuard,
}

impl Group {
    pub async fn join(
        brokers: &Brokers,
        namespace: &Namespace,
        name: &str,
        partitions: u16,
    ) -> Result<Self, StoreError> {
        let (topic, name) = (namespace.topic(OWNERS_TOPIC), namespace.topic(name));
        let found = brokers.ensure_topic(&topic, partitions, &[("cleanup.policy", "compact")]).await?;
        if found != partitions {
            return Err(StoreError::Unfit(format!(
                "{topic} has {found} partitions and the log has {partitions}; delete {topic}, which holds nothing lasting"
            )));
        }
        let member = Member {
            brokers: brokers.clone(),
            topic,
            name,
            partitions,
            is_stand_in: false,
            has_stood_aside: Default::default(),
        };
        let consumer = member.subscribe().map_err(|error| brokers.unavailable(&error))?;
        Ok(Self::start(member, consumer))
    }

    fn start(member: Member, consumer: BaseConsumer) -> Self {
        let ((news, assigned), leave) = (watch::channel(BTreeSet::new()), CancellationToken::new());
        let (polling, leaving) = (member.clone(), leave.clone());
        // On a thread of its own, so that a busy node is not taken for a dead one.
        std::thread::spawn(move || polling.keep_polling(consumer, &news, &leaving));
        Self { member, assigned, leave: leave.drop_guard() }
    }

    /// The partitions that this member should work on. It may be late to hear that one has moved.
    pub fn assigned(&self) -> watch::Receiver<BTreeSet<Partition>> {
        self.assigned.clone()
    }

    /// Whether this node has left the partitions to others because its clock is wrong.
    pub(crate) fn has_stood_aside(&self) -> bool {
        self.member.has_stood_aside.load(Ordering::Relaxed)
    }

    /// Returns once the broker has been told, so that the others need not wait out a session.
    pub async fn leave(&self) {
        self.leave.token().cancel();
        let mut assigned = self.assigned();
        let _ = tokio::time::timeout(PATIENCE, assigned.wait_for(|_| false)).await;
    }

    pub(crate) async fn has_members(&self) -> Result<bool, StoreError> {
        let member = self.member.clone();
        self.member.brokers.blocking(move || member.roll_call().map(|roll| roll.members > 0)).await
    }
}

#[cfg(test)]
mod tests {
    use rdkafka::admin::{AdminClient, AdminOptions};

    use super::*;

    async fn share_becomes(group: &Group, count: usize) {
        let mut assigned = group.assigned();
        let share = assigned.wait_for(|share| share.len() == count);
        tokio::time::timeout(Duration::from_secs(60), share).await.unwrap().unwrap();
    }

    #[tokio::test]
    async fn a_member_that_has_dropped_out_joins_again_and_a_spare_one_stays() {
        let addresses = std::env::var("TILLROLL_KAFKA").expect("TILLROLL_KAFKA is not set: use tests/run");
        let brokers = Brokers { addresses, properties: Vec::new() };
        let namespace: Namespace = format!("test_{:016x}", rand::random::<u64>()).parse().unwrap();
        let first = Group::join(&brokers, &namespace, "members", 2).await.unwrap();
        share_becomes(&first, 2).await;

        let member = first.member.clone();
        let never_joins = brokers.consumer(&member.topic).create().unwrap();
        let second = Group::start(member.clone(), never_joins);
        share_becomes(&second, 1).await;
        assert!(!member.idle_means_left_out());

        let admin: AdminClient<_> = brokers.client().create().unwrap();
        admin.delete_topics(&[&member.topic], &AdminOptions::new()).await.unwrap();
    }
}
