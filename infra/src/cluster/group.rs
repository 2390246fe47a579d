//! A Kafka consumer group, used only to assign partitions to nodes.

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

const LEAVE_TIMEOUT: Duration = Duration::from_secs(2);

/// This node's membership of a group. Dropping it leaves the group.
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
            is_fallback: false,
            has_left_for_wrong_clock: Default::default(),
        };
        let consumer = member.subscribe().map_err(|error| brokers.unavailable(&error))?;
        Ok(Self::start(member, consumer))
    }

    fn start(member: Member, consumer: BaseConsumer) -> Self {
        let ((assignments, assigned), leave) = (watch::channel(BTreeSet::new()), CancellationToken::new());
        let (polling, leaving) = (member.clone(), leave.clone());
        // Polling has a thread of its own, so that a busy node is not mistaken for a dead one.
        std::thread::spawn(move || polling.keep_polling(consumer, &assignments, &leaving));
        Self { member, assigned, leave: leave.drop_guard() }
    }

    /// The partitions assigned to this member. The set may briefly include one that has moved to another member.
    pub fn assigned(&self) -> watch::Receiver<BTreeSet<Partition>> {
        self.assigned.clone()
    }

    /// Whether this node has left the group because its clock is wrong.
    pub(crate) fn has_left_for_wrong_clock(&self) -> bool {
        self.member.has_left_for_wrong_clock.load(Ordering::Relaxed)
    }

    /// Leaves the group and waits until the broker knows, so that the others need not wait for the session timeout.
    pub async fn leave(&self) {
        self.leave.token().cancel();
        let mut assigned = self.assigned();
        let _ = tokio::time::timeout(LEAVE_TIMEOUT, assigned.wait_for(|_| false)).await;
    }

    pub(crate) async fn has_members(&self) -> Result<bool, StoreError> {
        let member = self.member.clone();
        self.member.brokers.blocking(move || member.group_status().map(|status| status.members > 0)).await
    }
}

#[cfg(test)]
mod tests {
    use rdkafka::admin::{AdminClient, AdminOptions};

    use super::*;

    async fn wait_for_assignment_of(group: &Group, count: usize) {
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
        wait_for_assignment_of(&first, 2).await;

        let member = first.member.clone();
        let never_joins = brokers.consumer(&member.topic).create().unwrap();
        let second = Group::start(member.clone(), never_joins);
        wait_for_assignment_of(&second, 1).await;
        assert!(!member.has_fewer_members_than_partitions());

        let admin: AdminClient<_> = brokers.client().create().unwrap();
        admin.delete_topics(&[&member.topic], &AdminOptions::new()).await.unwrap();
    }
}
