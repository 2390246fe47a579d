//! Becoming a partition's owner: catch up, append a claim, and read until it comes by.

use tillroll_commands::Shop;
use tillroll_commands::owner::{self, Owner, TakeOver};
use tillroll_events::log::{Claim, Cursor, Damage, Identity};
use tillroll_events::{Bits, Currency, Partition, Route};

use super::{Shared, Ticket};
use crate::log::{self, Follower, Log};
use crate::{StoreError, now};

/// The log's identity, which the first node to write to it makes up.
pub(super) async fn identify(
    log: &dyn Log,
    currency: Currency,
    address: &str,
) -> Result<Identity, StoreError> {
    let partitions = log.partitions();
    let identity = loop {
        if let Some(identity) = log::identity(log).await? {
            break identity;
        }
        let log_id = Bits::new(now(), Route::CONTROL, rand::random()).into();
        let first = owner::claim(
            Identity { log_id, partitions, currency },
            Cursor::default(),
            rand::random(),
            address.into(),
        );
        append_claim(log, 0, &first).await?;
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

/// A replay of a partition that is on its way to becoming the owner's state.
pub(super) struct Candidate<'a> {
    node: &'a Shared,
    partition: Partition,
    follower: Follower,
    shop: Shop,
}

impl<'a> Candidate<'a> {
    pub(super) async fn catch_up(node: &'a Shared, partition: Partition) -> Result<Self, StoreError> {
        let follower = Follower::start(&*node.log, partition, Cursor::default()).await?;
        let mut candidate = Self { node, partition, follower, shop: Shop::new(node.identity.partitions) };
        candidate.read_to(node.log.end(partition).await?).await?;
        let (expected, cursor) = (node.identity.log_id, candidate.cursor());
        match cursor.log_id {
            Some(found) if found != expected => Err(StoreError::Damaged {
                partition,
                damage: Damage::OtherLog { offset: cursor.offset, expected, found },
            }),
            _ => Ok(candidate),
        }
    }

    pub(super) fn cursor(&self) -> Cursor {
        self.follower.cursor()
    }

    /// The owner, unless another claim got in first.
    pub(super) async fn bid(mut self, writer: u64) -> Result<Option<Owner<Ticket>>, StoreError> {
        let claim = owner::claim(self.node.identity, self.cursor(), writer, self.node.address.clone());
        self.read_to(append_claim(&*self.node.log, self.partition, &claim).await?).await?;
        let (partition, cursor, settings) = (self.partition, self.cursor(), self.node.settings.clone());
        Ok(Owner::take_over(
            TakeOver { partition, shop: self.shop, cursor, claim, settings, seed: rand::random() },
            now(),
        ))
    }

    async fn read_to(&mut self, end: i64) -> Result<(), StoreError> {
        while let Some(entries) = self.follower.entries_before(end).await? {
            entries.iter().for_each(|entry| self.shop.apply(entry));
            tokio::task::yield_now().await;
        }
        Ok(())
    }
}
