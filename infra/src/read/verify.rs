//! Audits the log and compares the stores with it, beside a server that goes on writing to both.
//!
//! Each store is read at one instant together with its checkpoints, and is compared with a replay that
//! stops at those checkpoints. So lag is reported as lag, and never as a difference.

use std::collections::VecDeque;
use std::fmt;

use tillroll_events::Partition;
use tillroll_events::log::{Cursor, Entry, Position};
use tillroll_projections::keys::Keys;
use tillroll_projections::sql::{Rows, Select, TABLES};
use tillroll_projections::{Audit, AuditReport, NetCash};

use super::store::{Found, lags};
use super::{Model, ReadModels, has_reached};
use crate::StoreError;
use crate::log::{Follower, Log};

pub struct Verification {
    pub audit: AuditReport,
    stores: Vec<Comparison>,
}

struct Comparison {
    model: Model,
    /// In records. A store that has not been made has none.
    lag: Option<i64>,
    differences: Vec<String>,
}

impl Verification {
    /// Lag and unsettled work are not failures.
    pub fn passed(&self) -> bool {
        self.audit.faults.is_empty() && self.stores.iter().all(|store| store.differences.is_empty())
    }
}

pub async fn verify(models: &ReadModels) -> Result<Verification, StoreError> {
    let ReadModels { source, sql, redis, topics, .. } = models;
    let selects = TABLES.iter().map(|table| Select::all(sql.schema(), table));
    let (in_sql, mut tables) =
        sql.read(selects.chain([NetCash::select_settlements(sql.schema())]).collect()).await?;
    let settlements = tables.pop().unwrap_or_default();
    let in_sql = source.vet(in_sql).await?;
    let (in_redis, stored_keys) = match redis {
        Some(redis) => redis.snapshot().await?,
        None => (Found::Nothing, Vec::new()),
    };
    let in_redis = source.vet(in_redis).await?;
    let in_topics = match topics {
        Some(topics) => Some(source.vet(topics.peek().await?).await?),
        None => None,
    };

    // Asked after the stores were read, so that it lies beyond their checkpoints.
    let ends = source.ends().await?;
    let (mut rows, mut keys, mut cash) = (Rows::default(), Keys::default(), NetCash::default());
    let holds =
        |found: &Found, position| matches!(found, Found::At(cursors) if has_reached(cursors, position));
    let audit = replay(&*source.log, &ends, |position, entry| {
        if holds(&in_sql, position) {
            rows.record(position, entry);
            cash.record(entry);
        }
        if holds(&in_redis, position) {
            keys.record(entry);
        }
    })
    .await?;

    let in_tables = || {
        let in_rows = TABLES.iter().zip(tables).flat_map(|(table, stored)| rows.differences(table, stored));
        in_rows.chain(cash.difference(&settlements)).collect()
    };
    let mut stores = vec![Comparison::new(Model::Sql, &in_sql, &ends, in_tables)];
    if redis.is_some() {
        stores.push(Comparison::new(Model::Redis, &in_redis, &ends, || keys.differences(stored_keys)));
    }
    stores.extend(in_topics.map(|found| Comparison::new(Model::Topics, &found, &ends, Vec::new)));
    Ok(Verification { audit, stores })
}

impl Comparison {
    fn new(model: Model, found: &Found, ends: &[i64], compare: impl FnOnce() -> Vec<String>) -> Self {
        let (lag, differences) = match found {
            Found::Nothing => (None, Vec::new()),
            Found::Unfit(reason) => (None, vec![(*reason).to_owned()]),
            Found::At(cursors) if cursors.iter().zip(ends).any(|(cursor, end)| cursor.offset > *end) => {
                (None, vec!["it holds records that the log does not".to_owned()])
            }
            Found::At(cursors) => (Some(lags(cursors, ends).sum()), compare()),
        };
        Self { model, lag, differences }
    }
}

/// Audits the entries before `ends`, and then as few more as make the cut hold every cause that it cites.
async fn replay(
    log: &dyn Log,
    ends: &[i64],
    mut visit: impl FnMut(Position, &Entry),
) -> Result<AuditReport, StoreError> {
    let mut audit = Audit::new(log.partitions());
    let mut tails = Vec::new();
    for (partition, end) in (0..).zip(ends) {
        let mut follower = Follower::start(log, partition, Cursor::default()).await?;
        while let Some(entries) = follower.entries_before(*end).await? {
            for entry in &entries {
                audit.record(partition, entry);
                visit(Position { partition, seq: entry.seq }, entry);
            }
        }
        tails.push(Tail { partition, audited: follower.cursor().seq, follower, unaudited: VecDeque::new() });
    }
    while let Some(place) = tails.iter_mut().position(|tail| tail.audited < audit.cited(tail.partition)) {
        let tail = &mut tails[place];
        match tail.next(log).await? {
            Some(entry) => audit.record(tail.partition, &entry),
            // The audit names the citation that leads nowhere.
            None => drop(tails.swap_remove(place)),
        }
    }
    Ok(audit.finish())
}

/// What a partition holds beyond the cut.
struct Tail {
    partition: Partition,
    audited: u64,
    follower: Follower,
    unaudited: VecDeque<Entry>,
}

impl Tail {
    async fn next(&mut self, log: &dyn Log) -> Result<Option<Entry>, StoreError> {
        while self.unaudited.is_empty()
            && let Some(entries) = self.follower.entries_before(log.end(self.partition).await?).await?
        {
            self.unaudited = entries.into();
        }
        Ok(self.unaudited.pop_front().inspect(|entry| self.audited = entry.seq))
    }
}

impl fmt::Display for Verification {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}", self.audit)?;
        for Comparison { model, lag, differences } in &self.stores {
            for difference in differences {
                write!(formatter, "\nDIFFERS {model}: {difference}")?;
            }
            write!(formatter, "\n{:<8}", model.as_str())?;
            match (lag, differences.len()) {
                (None, 0) => write!(formatter, "not built yet"),
                (Some(lag), 0) if *model == Model::Topics => write!(formatter, "lag {lag}"),
                (Some(lag), 0) => write!(formatter, "lag {lag}, equal to the log"),
                (Some(lag), count) => {
                    write!(formatter, "lag {lag}, differences {count}; run `tillroll rebuild {model}`")
                }
                (None, _) => write!(formatter, "cannot be compared; run `tillroll rebuild {model}`"),
            }?;
        }
        Ok(())
    }
}
