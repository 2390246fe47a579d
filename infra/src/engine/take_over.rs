//! Becoming a partition's owner: catch up, append a claim, and read until it comes by.

use std::sync::atomic::Ordering;
use std::time::Duration;

use tillroll_commands::runtime::owner::{self, Owner, TakeOver};
use tillroll_events::log::{Claim, Cursor, Damage, Identity};
use tillroll_events::{Currency, Partition};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::Shared;
use super::desk::Ticket;
use super::lease::LEASE;
use crate::checkpoints::Replay;
use crate::cluster::{Call, Response};
use crate::log::{self, Log};
use crate::{StoreError, now};

/// So few records that reading them is no pause worth the name.
const CLOSE_BEHIND: i64 = 5_000;
const YIELD_TIMEOUT: Duration = Duration::from_millis(750);
const POLL: Duration = Duration::from_millis(5);

/// The log's identity, which the first node to write to it makes up.
pub(super) async fn identify(
    log: &dyn Log,
    mut found: Option<Identity>,
    currency: Currency,
    address: &str,
) -> Result<Identity, StoreError> {
    let partitions = log.partitions();
    let identity = loop {
        if let Some(identity) = found {
            break identity;
        }
        let ours = Identity { log_id: log::new_id(), partitions, currency };
        let first = owner::claim(ours, Cursor::default(), rand::random(), address.into());
        append_claim(log, 0, &first).await?;
        found = log::identity(log).await?;
    };
    if identity.currency != currency {
        return Err(StoreError::Unfit(format!(
            "the log is in {}, not {currency}; check --currency",
            identity.currency
        )));
    }
    Ok(identity)
}

/// Returns the offset just past the claim.
async fn append_claim(log: &dyn Log, partition: Partition, claim: &Claim) -> Result<i64, StoreError> {
    let offsets = log.append(partition, vec![("claim".into(), claim.encode())]).await?;
    Ok(offsets.last().map_or(0, |offset| offset + 1))
}

pub(super) struct Bidder<'a> {
    node: &'a Shared,
    partition: Partition,
    /// Those of its last term's claim and of every bid since, once it has had a term.
    writers: Option<Vec<u64>>,
}

impl<'a> Bidder<'a> {
    pub(super) fn new(node: &'a Shared, partition: Partition) -> Self {
        Self { node, partition, writers: None }
    }

    /// The owner, unless another claim got in first or the partition is no longer this node's.
    pub(super) async fn bid(&mut self) -> Result<Option<Owner<Ticket>>, StoreError> {
        let (node, partition) = (self.node, self.partition);
        let replay = self.catch_up().await?;
        let before = replay.cursor();
        if node.cluster.is_none() && self.writers.as_ref().is_some_and(|own| !own.contains(&before.writer)) {
            return Err(StoreError::Unfit(format!(
                "another server has taken partition {partition} over; to run several, give them all one \
                 TILLROLL_CLUSTER_SECRET"
            )));
        }
        if !node.is_assigned(partition) {
            return Ok(None);
        }
        let is_vacant = !node.has_rivals || before.epoch == 0 || self.ask_to_yield(before.epoch).await;

        let claim = owner::claim(node.identity, before, rand::random(), node.address.clone());
        self.writers.iter_mut().for_each(|own| own.push(claim.writer));
        let end = append_claim(&*node.log, partition, &claim).await?;
        let last_lease_ends = Instant::now() + LEASE;
        let replay = replay.read_to(end).await?;
        if !is_vacant {
            sleep_until(last_lease_ends).await;
        }
        let (cursor, writer, settings) = (replay.cursor(), claim.writer, node.settings.configured.clone());
        let bid =
            TakeOver { partition, state: replay.into_shop(), cursor, claim, settings, seed: rand::random() };
        let Some(mut owner) = Owner::take_over(bid, now()) else { return Ok(None) };
        owner.note_time_reached(*node.time_reached.lock());
        self.writers = Some(vec![writer]);
        Ok(Some(owner))
    }

    /// Reads to the end, while the present owner goes on serving, and checks that nothing has been lost.
    async fn catch_up(&self) -> Result<Replay<'a>, StoreError> {
        let (node, partition) = (self.node, self.partition);
        let mut replay = Replay::start(&node.checkpoints, partition).await?;
        for (cited_partition, seq) in replay.state().citations() {
            node.desk(cited_partition).known.fetch_max(seq, Ordering::Relaxed);
        }
        node.note_time_reached(replay.state().time_reached());
        node.desk(partition).has_been_read.store(true, Ordering::Release);
        // A partition that served before the others had been read could write over the loss that they show.
        let is_unread =
            |other| node.is_assigned(other) && !node.desk(other).has_been_read.load(Ordering::Acquire);
        while (0..node.identity.partitions).any(is_unread) {
            sleep(POLL).await;
        }

        let cited = node.desk(partition).known.load(Ordering::Relaxed);
        let mut last_read = i64::MAX;
        loop {
            let from = replay.cursor().offset;
            replay = replay.catch_up().await?;
            let read = replay.cursor().offset - from;
            if read < CLOSE_BEHIND || read >= last_read {
                break;
            }
            last_read = read;
        }
        let (expected, Cursor { offset, log_id, seq, .. }) = (node.identity.log_id, replay.cursor());
        let damage = match log_id {
            Some(found) if found != expected => Damage::OtherLog { offset, expected, found },
            _ if seq < cited => Damage::LostTail { cited, seq },
            _ => return Ok(replay),
        };
        Err(StoreError::Damaged { partition, damage })
    }

    /// An owner that yields lands what it has in flight first, so none of its callers is left in doubt.
    async fn ask_to_yield(&self, epoch: u64) -> bool {
        let call = Call::Yield { partition: self.partition, epoch };
        let outcome = timeout(YIELD_TIMEOUT, self.node.call_owner(self.partition, &call)).await;
        matches!(outcome, Ok(Some(Response::Yielded)))
    }
}
