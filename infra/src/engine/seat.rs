//! Serves one partition whenever it is this node's: takes it over, and again whenever a term ends.

use std::panic::AssertUnwindSafe;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use tillroll_commands::runtime::owner::Owner;
use tillroll_events::Partition;

use super::desk::{Mailbox, Office, Ticket};
use super::take_over::Bidder;
use super::{Engine, Shared, term};
use crate::cluster::Post;
use crate::{StoreError, webhooks};

const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(250);

/// A node that has been running may still be asking a deposed broker, whose log is short and has lost nothing.
const MAX_DOUBT: Duration = Duration::from_secs(30);

pub(super) struct Seat {
    pub(super) engine: Engine,
    pub(super) partition: Partition,
    pub(super) mailbox: Mailbox,
}

impl Seat {
    pub(super) async fn run(mut self) -> Result<(), StoreError> {
        let engine = self.engine.clone();
        let (node, mut bidder) = (&*engine.0, Bidder::new(&engine.0, self.partition));
        loop {
            let owner = tokio::select! {
                biased;
                () = node.stop.cancelled() => return Ok(()),
                () = turn_away(&mut self.mailbox) => return Ok(()),
                owner = win(node, self.partition, &mut bidder) => owner?,
            };
            self.hold_office(owner).await;
        }
    }

    async fn hold_office(&mut self, mut owner: Owner<Ticket>) {
        let (engine, node, partition) = (&self.engine, &*self.engine.0, self.partition);
        let office = Office { epoch: owner.confirmed().epoch, resign: node.stop.child_token() };
        tracing::info!(
            partition,
            epoch = office.epoch,
            entries = owner.confirmed().seq,
            "took the partition over"
        );
        node.metrics.take_overs.inc();
        node.metrics.set_owned(partition, true);
        node.desk(partition).office.send_replace(Some(office.clone()));

        let dispatching = webhooks::dispatch(engine.clone(), node.log.clone(), partition);
        tokio::spawn(office.resign.clone().run_until_cancelled_owned(dispatching));
        let serving = term::serve(engine, partition, &mut owner, &mut self.mailbox, &office.resign);
        let ended = tokio::select! {
            biased;
            () = until_replaced(node, partition, office.epoch) => Ok(Err("another node has taken it over".into())),
            ended = AssertUnwindSafe(serving).catch_unwind() => ended,
        };
        match ended {
            Ok(Ok(())) => tracing::info!(partition, "gave the partition up"),
            Ok(Err(reason)) => tracing::warn!(partition, reason, "stepping down"),
            Err(_) => {
                tracing::error!(partition, "an invariant broke; dropping the state and replaying the log")
            }
        }

        office.resign.cancel();
        node.desk(partition).office.send_replace(None);
        node.metrics.set_owned(partition, false);
        owner.step_down().into_iter().for_each(|(ticket, answer)| drop(ticket.send(Ok(answer))));
        // Freeing a large one takes a while.
        tokio::task::spawn_blocking(|| drop(owner));
    }
}

async fn turn_away(mailbox: &mut Mailbox) {
    while let Some((request, ticket)) = mailbox.recv().await {
        let _ = ticket.send(Err(Box::new(request)));
    }
}

/// Bids, whenever the partition is assigned to this node, until a bid counts.
async fn win(
    node: &Shared,
    partition: Partition,
    bidder: &mut Bidder<'_>,
) -> Result<Owner<Ticket>, StoreError> {
    let mut short_since = None;
    let mut is_in_doubt = |error: &StoreError| {
        error.is_short_log()
            && node.has_been_ready.load(Ordering::Relaxed)
            && short_since.get_or_insert_with(Instant::now).elapsed() < MAX_DOUBT
    };
    loop {
        if let Some(cluster) = &node.cluster
            && cluster.group.assigned().wait_for(|assigned| assigned.contains(&partition)).await.is_err()
        {
            // This node has left the group.
            return std::future::pending().await;
        }
        match bidder.bid().await {
            Ok(Some(owner)) => return Ok(owner),
            Ok(None) => {}
            Err(error) if error.is_passing() || is_in_doubt(&error) => {
                tracing::warn!(partition, %error, "cannot take the partition over yet")
            }
            Err(error) => return Err(error),
        }
        tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
    }
}

/// Tells the other nodes who the owner is, and returns when one of them says otherwise.
async fn until_replaced(node: &Shared, partition: Partition, epoch: u64) {
    let Some(cluster) = &node.cluster else { return std::future::pending().await };
    cluster.directory.announce(partition, Post { epoch, address: node.address.clone() }).await;
    if cluster.directory.post(partition).wait_for(|post| post.epoch > epoch).await.is_err() {
        std::future::pending().await
    }
}
