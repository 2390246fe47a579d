//! Audits the log and compares the stores with it, while a server may keep writing to both.
//!
//! Each store is read together with its checkpoints, and is compared with a replay that stops at those checkpoints. So
//! lag is reported as lag, and never as a difference.

mod replay;
mod scratch;

use std::fmt;

use tillroll_events::log::Position;
use tillroll_projections::keys::{InFlight, Keys};
use tillroll_projections::sql::{Kind, Rows, Select, TABLES, Value};
use tillroll_projections::{AuditReport, NetCash};

use self::replay::replay;
use self::scratch::ScratchDb;
use super::database::{Database, ResultRows};
use super::redis::KeyDump;
use super::store::{StoreStatus, lags};
use super::{ReadModelKind, ReadModels, has_reached};
use crate::{Progress, StoreError};

pub struct Verification {
    audit: AuditReport,
    stores: Vec<Comparison>,
}

struct Comparison {
    model: ReadModelKind,
    /// The lag in records, or `None` if the store is missing or cannot be compared.
    lag: Option<i64>,
    differences: Vec<String>,
}

impl Verification {
    /// Lag and work in progress are not failures.
    pub fn passed(&self) -> bool {
        self.audit.faults.is_empty() && self.stores.iter().all(|store| store.differences.is_empty())
    }
}

/// This call blocks its thread.
pub async fn verify(models: &ReadModels, progress: &Progress) -> Result<Verification, StoreError> {
    let ReadModels { source, sql, redis, topics, .. } = models;
    let mut scratch = ScratchDb::new()?;
    let (in_sql, settlements) = copy_tables(&**sql, &mut scratch, progress).await?;
    let (in_sql, rows_found) = (source.check_log_id(in_sql).await?, progress.done());
    let KeyDump { before, after, keys: stored_keys } = match redis {
        Some(redis) => redis.dump_keys().await?,
        None => KeyDump { before: StoreStatus::Missing, after: StoreStatus::Missing, keys: Vec::new() },
    };
    let in_redis = source.check_log_id(before).await?;
    let in_topics = match topics {
        Some(topics) => Some(source.check_log_id(topics.status_without_side_effects().await?).await?),
        None => None,
    };

    // The ends are read after the stores, so that they are not before the stores' checkpoints.
    let ends = source.ends().await?;
    let (mut keys, mut in_flight, mut cash) = (Keys::default(), InFlight::default(), NetCash::default());
    let holds = |found: &StoreStatus, position| matches!(found, StoreStatus::At(cursors) if has_reached(cursors, position));
    let mut audit = replay(&*source.log, &ends, progress, |partition, entries, audit| {
        let mut rows = Rows::default();
        for entry in entries {
            let position = Position { partition, seq: entry.seq };
            if holds(&in_sql, position) {
                rows.record(position, entry);
                cash.record(entry);
            }
            if holds(&in_redis, position) {
                keys.record(entry);
            } else if holds(&after, position) {
                in_flight.record(entry);
            }
        }
        scratch.add_expected_rows(rows)?;
        scratch.take_deferred_events(audit)
    })
    .await?;
    scratch.review(&mut audit, progress)?;

    progress.begin("comparing the tables", rows_found);
    let mut in_tables = Vec::new();
    for table in TABLES {
        in_tables.extend(scratch.differences(table, progress)?);
    }
    in_tables.extend(cash.difference(&settlements));
    let mut stores = vec![Comparison::new(ReadModelKind::Sql, &in_sql, &ends, in_tables)];
    if redis.is_some() {
        stores.push(Comparison::new(
            ReadModelKind::Redis,
            &in_redis,
            &ends,
            keys.differences(stored_keys, &in_flight),
        ));
    }
    stores.extend(in_topics.map(|found| Comparison::new(ReadModelKind::Topics, &found, &ends, Vec::new())));
    Ok(Verification { audit: audit.finish(), stores })
}

/// Copies the rows from one snapshot, so that none has to stay open during the replay. Returns the settlements, which
/// are few.
async fn copy_tables(
    sql: &dyn Database,
    scratch: &mut ScratchDb,
    progress: &Progress,
) -> Result<(StoreStatus, ResultRows), StoreError> {
    let schema = sql.schema();
    let counts =
        TABLES.iter().map(|table| format!("(SELECT count(*) FROM {})", schema.qualified(table.name)));
    let count = format!("SELECT {}", Vec::from_iter(counts).join(" + "));
    let count = Select { sql: count, parameters: Vec::new(), kinds: vec![Kind::Integer] };
    let mut selects = vec![count, NetCash::select_settlements(schema)];
    selects.extend(TABLES.iter().map(|table| Select::all(schema, table)));

    let (mut settlements, mut noted) = (Vec::new(), Ok(()));
    let mut visit = |number, row: Vec<Value>| match number {
        0 => progress.begin("reading the tables", row[0].as_integer().map_or(0, i64::unsigned_abs)),
        1 => settlements.push(row),
        _ if noted.is_ok() => {
            noted = scratch.add_found_row(number - 2, &row);
            progress.advance(1);
        }
        _ => {}
    };
    let found = sql.scan(&selects, &mut visit).await?;
    noted.map(|()| (found, settlements))
}

impl Comparison {
    fn new(model: ReadModelKind, found: &StoreStatus, ends: &[i64], differences: Vec<String>) -> Self {
        let (lag, differences) = match found {
            StoreStatus::Missing => (None, Vec::new()),
            StoreStatus::NeedsRebuild(reason) => (None, vec![(*reason).to_owned()]),
            StoreStatus::At(cursors)
                if cursors.iter().zip(ends).any(|(cursor, end)| cursor.offset > *end) =>
            {
                (None, vec!["it holds records that the log does not".to_owned()])
            }
            StoreStatus::At(cursors) => (Some(lags(cursors, ends).sum()), differences),
        };
        Self { model, lag, differences }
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
                (Some(lag), 0) if *model == ReadModelKind::Topics => write!(formatter, "lag {lag}"),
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
