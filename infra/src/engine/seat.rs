//! Keeps one partition served: takes it over, and takes it over again whenever a term ends.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures_util::FutureExt;
use tillroll_commands::owner::{Answer, Owner};
use tillroll_events::Partition;
use tillroll_events::log::Damage;
use tokio_util::sync::CancellationToken;

use super::take_over::Candidate;
use super::{Engine, Mailbox, Shared, Ticket, term};
use crate::StoreError;

const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(250);

pub(super) struct Seat {
    pub(super) engine: Engine,
    pub(super) partition: Partition,
    pub(super) mailbox: Mailbox,
    pub(super) stop: CancellationToken,
}

/// What this node remembers of its earlier terms.
#[derive(Default)]
struct Past {
    /// Those of its last term's claim and of every bid since.
    writers: Vec<u64>,
    confirmed_seq: Option<u64>,
}

impl Seat {
    pub(super) async fn run(mut self) -> Result<(), StoreError> {
        let (node, partition, mut past) = (&*self.engine.0, self.partition, Past::default());
        while !self.stop.is_cancelled() {
            let mut owner = tokio::select! {
                owner = win(node, partition, &mut past) => owner?,
                () = turn_away(&mut self.mailbox) => break,
                () = self.stop.cancelled() => break,
            };
            tracing::info!(partition, entries = owner.confirmed_seq(), "took the partition over");
            node.metrics.take_overs.inc();
            node.metrics.partitions_owned.inc();
            node.partitions_served.send_modify(|served| *served += 1);

            let serving = term::serve(&self.engine, partition, &mut owner, &mut self.mailbox, &self.stop);
            match AssertUnwindSafe(serving).catch_unwind().await {
                Ok(Ok(())) => {}
                Ok(Err(reason)) => tracing::warn!(partition, reason, "stepping down"),
                Err(_) => {
                    tracing::error!(partition, "an invariant broke; dropping the state and replaying the log")
                }
            }

            node.partitions_served.send_modify(|served| *served -= 1);
            node.metrics.partitions_owned.dec();
            past.confirmed_seq = Some(owner.confirmed_seq());
            for (ticket, answer) in owner.step_down() {
                let _ = ticket.send(answer);
            }
        }
        Ok(())
    }
}

async fn turn_away(mailbox: &mut Mailbox) {
    while let Some((_, ticket)) = mailbox.recv().await {
        let _ = ticket.send(Answer::changing_hands());
    }
}

/// Bids until a bid counts.
async fn win(node: &Shared, partition: Partition, past: &mut Past) -> Result<Owner<Ticket>, StoreError> {
    loop {
        match bid(node, partition, past).await {
            Ok(Some(owner)) => return Ok(owner),
            Ok(None) => {}
            Err(error) if error.is_passing() => {
                tracing::warn!(partition, %error, "cannot take the partition over yet")
            }
            Err(error) => return Err(error),
        }
        tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
    }
}

async fn bid(
    node: &Shared,
    partition: Partition,
    past: &mut Past,
) -> Result<Option<Owner<Ticket>>, StoreError> {
    let candidate = Candidate::catch_up(node, partition).await?;
    if past.confirmed_seq.is_some() && !past.writers.contains(&candidate.cursor().writer) {
        return Err(StoreError::Unfit(format!("another server has taken partition {partition} over")));
    }
    let writer = rand::random();
    past.writers.push(writer);
    let Some(owner) = candidate.bid(writer).await? else { return Ok(None) };
    if let Some(cited) = past.confirmed_seq.filter(|confirmed| *confirmed > owner.confirmed_seq()) {
        return Err(StoreError::Damaged {
            partition,
            damage: Damage::LostTail { cited, seq: owner.confirmed_seq() },
        });
    }
    past.writers = vec![writer];
    Ok(Some(owner))
}
