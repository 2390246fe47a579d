//! One node's consumer in a group, and the loop that keeps it there.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaResult;
use tillroll_events::Partition;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::log::Brokers;

const POLL: Duration = Duration::from_millis(50);
const PATIENCE: Duration = Duration::from_secs(2);
/// For a member that has no partition.
const ROLL_CALL_INTERVAL: Duration = Duration::from_secs(5);
/// One may fall between the two rounds of a rebalance.
const ROLL_CALLS_TO_MISS: u8 = 2;

#[derive(Clone)]
pub struct Member {
    pub brokers: Brokers,
    pub topic: String,
    pub name: String,
    pub partitions: u16,
}

/// The group as the broker sees it.
pub struct Roll {
    pub members: usize,
    is_rebalancing: bool,
}

impl Member {
    pub fn subscribe(&self) -> KafkaResult<BaseConsumer> {
        let consumer: BaseConsumer = (self.brokers.consumer(&self.topic))
            .set("group.id", &self.name)
            .set("auto.offset.reset", "latest")
            .set("fetch.wait.max.ms", "500")
            .set("partition.assignment.strategy", "cooperative-sticky")
            // The least that a broker allows unless told otherwise.
            .set("session.timeout.ms", "6000")
            .set("heartbeat.interval.ms", "300")
            .create()?;
        consumer.subscribe(&[&self.topic]).map(|()| consumer)
    }

    pub fn roll_call(&self) -> KafkaResult<Roll> {
        let found =
            self.brokers.client().create::<BaseConsumer>()?.fetch_group_list(Some(&self.name), PATIENCE)?;
        let group = found.groups().first();
        Ok(Roll {
            members: group.map_or(0, |group| group.members().len()),
            is_rebalancing: group.is_some_and(|group| group.state().ends_with("Rebalance")),
        })
    }

    /// Whether whoever has no partition cannot be in the group, since there are enough to go round.
    pub fn idle_means_left_out(&self) -> bool {
        self.roll_call().is_ok_and(|roll| !roll.is_rebalancing && roll.members < self.partitions.into())
    }

    pub fn keep_polling(
        &self,
        mut consumer: BaseConsumer,
        news: &watch::Sender<BTreeSet<Partition>>,
        leave: &CancellationToken,
    ) {
        let (mut looked_at, mut missed) = (Instant::now(), 0);
        while !leave.is_cancelled() {
            if let Some(Err(error)) = consumer.poll(POLL) {
                tracing::debug!(%error, "the consumer group is out of reach");
            }
            pass_on_assignment(&consumer, news);
            if !news.borrow().is_empty() {
                (looked_at, missed) = (Instant::now(), 0);
            } else if looked_at.elapsed() >= ROLL_CALL_INTERVAL {
                missed = if self.idle_means_left_out() { missed + 1 } else { 0 };
                if missed == ROLL_CALLS_TO_MISS {
                    self.join_again(&mut consumer);
                    missed = 0;
                }
                looked_at = Instant::now();
            }
        }
        news.send_replace(BTreeSet::new());
        drop(consumer);
    }

    /// After a broker's restart, a consumer can stay without partitions though its node is well.
    fn join_again(&self, consumer: &mut BaseConsumer) {
        tracing::warn!(group = self.name, "this node is missing from its group, and joins it again");
        match self.subscribe() {
            Ok(new) => {
                let stuck = std::mem::replace(consumer, new);
                // Closing it may block.
                std::thread::spawn(move || drop(stuck));
            }
            Err(error) => tracing::warn!(%error, "cannot join the group"),
        }
    }
}

fn pass_on_assignment(consumer: &BaseConsumer, news: &watch::Sender<BTreeSet<Partition>>) {
    let Ok(assignment) = consumer.assignment() else { return };
    let assigned = assignment.elements().iter().flat_map(|each| each.partition().try_into()).collect();
    if *news.borrow() != assigned {
        tracing::info!(?assigned, "the group has shared the partitions out");
        news.send_replace(assigned);
    }
}
