//! One node's consumer in a group, and the loop that keeps it there.
//!
//! A node whose clock is wrong leaves the group. It comes back as a stand-in while no other kind of member is there,
//! so that wrong clocks never leave the partitions unserved.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaResult;
use tillroll_events::Partition;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::clock;
use crate::log::Brokers;

const POLL: Duration = Duration::from_millis(50);
const PATIENCE: Duration = Duration::from_secs(2);
/// For a member that has no partition.
const ROLL_CALL_INTERVAL: Duration = Duration::from_secs(5);
/// One may fall between the two rounds of a rebalance.
const ROLL_CALLS_TO_MISS: u8 = 2;
const CLOCK_CHECK_INTERVAL: Duration = Duration::from_secs(1);
const STAND_IN_CLIENT_ID: &str = "tillroll-stand-in";

#[derive(Clone)]
pub struct Member {
    pub brokers: Brokers,
    pub topic: String,
    pub name: String,
    pub partitions: u16,
    pub is_stand_in: bool,
    /// Set while it is out of the group because of its clock.
    pub has_stood_aside: Arc<AtomicBool>,
}

/// The group as the broker sees it.
pub struct Roll {
    pub members: usize,
    stand_ins: usize,
    is_rebalancing: bool,
}

impl Member {
    pub fn subscribe(&self) -> KafkaResult<BaseConsumer> {
        let mut config = self.brokers.consumer(&self.topic);
        if self.is_stand_in {
            config.set("client.id", STAND_IN_CLIENT_ID);
        }
        let consumer: BaseConsumer = config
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
        let members = group.map_or(&[][..], |group| group.members());
        Ok(Roll {
            members: members.len(),
            stand_ins: members.iter().filter(|member| member.client_id() == STAND_IN_CLIENT_ID).count(),
            is_rebalancing: group.is_some_and(|group| group.state().ends_with("Rebalance")),
        })
    }

    /// Whether whoever has no partition cannot be in the group, since there are enough to go round.
    pub fn idle_means_left_out(&self) -> bool {
        self.roll_call().is_ok_and(|roll| !roll.is_rebalancing && roll.members < self.partitions.into())
    }

    /// Whether some member's clock is right, if the broker says.
    fn finds_good_clock(&self) -> Option<bool> {
        self.roll_call().ok().map(|roll| roll.members > roll.stand_ins)
    }

    /// Whether it has the place in the group that its clock calls for.
    fn may_stay(&self) -> bool {
        clock::is_wrong() == self.is_stand_in && !(self.is_stand_in && self.finds_good_clock() == Some(true))
    }

    pub fn keep_polling(
        mut self,
        first: BaseConsumer,
        news: &watch::Sender<BTreeSet<Partition>>,
        leave: &CancellationToken,
    ) {
        self.poll_while_it_may_stay(first, news, leave);
        while !leave.is_cancelled() {
            self.is_stand_in = clock::is_wrong();
            let stands_aside = self.is_stand_in && self.finds_good_clock() != Some(false);
            if !self.has_stood_aside.swap(stands_aside, Ordering::Relaxed) && stands_aside {
                tracing::warn!(
                    group = self.name,
                    "this node gives its partitions up until its clock is right"
                );
            }
            match (!stands_aside).then(|| self.subscribe()) {
                Some(Ok(consumer)) => self.poll_while_it_may_stay(consumer, news, leave),
                Some(Err(error)) => {
                    tracing::warn!(%error, "cannot join the group");
                    std::thread::sleep(CLOCK_CHECK_INTERVAL);
                }
                None => std::thread::sleep(CLOCK_CHECK_INTERVAL),
            }
        }
    }

    fn poll_while_it_may_stay(
        &self,
        mut consumer: BaseConsumer,
        news: &watch::Sender<BTreeSet<Partition>>,
        leave: &CancellationToken,
    ) {
        let (mut looked_at, mut missed, mut clock_checked_at) = (Instant::now(), 0, Instant::now());
        while !leave.is_cancelled() {
            if clock_checked_at.elapsed() >= CLOCK_CHECK_INTERVAL {
                if !self.may_stay() {
                    break;
                }
                clock_checked_at = Instant::now();
            }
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
