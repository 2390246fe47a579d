//! Runs one import: reads the file, checks every row in a dry run and, only if all pass, writes the rows that change
//! something.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use axum::body::Bytes;
use tillroll_commands::catalogue::catalogue_warnings;
use tillroll_commands::{Refusal, RefusalKind, Saga, World};
use tillroll_events::log::Position;
use tillroll_events::{Partition, ProductSet};
use tillroll_infra::Engine;
use tokio::sync::mpsc::Sender;

use super::kinds::{ImportRow, RowChange, RowResult};
use super::report::{ImportLine, ImportReport, ImportStage, ImportStatus};
use super::table::Table;
use crate::access::{ADMIN, Roles, SELLER};
use crate::app::Call;

pub const IMPORTERS: Roles = ADMIN | SELLER;
/// Long enough to wait out a partition's take-over.
const RETRY_TIMEOUT: Duration = Duration::from_secs(30);
const RETRY_DELAY: Duration = Duration::from_millis(250);

pub struct Import {
    pub call: Call<IMPORTERS>,
    pub dry_run: bool,
    /// Carries progress to the client. The import stops when the receiver is dropped.
    pub lines: Sender<ImportLine>,
}

/// One pass over the rows, either to check them or to write them.
pub struct ImportPass<'a> {
    pub call: &'a Call<IMPORTERS>,
    pub dry_run: bool,
    seen: RefCell<BTreeMap<Partition, u64>>,
}

impl ImportPass<'_> {
    /// Runs steps that write, as a dry run if this pass is one, and records the log positions that they reach.
    pub async fn saga<T>(&self, steps: impl AsyncFnOnce(&mut Saga<Engine>) -> T) -> T {
        let mut saga = self.call.saga();
        if self.dry_run {
            saga.make_dry_run();
        }
        let outcome = steps(&mut saga).await;
        let mut seen = self.seen.borrow_mut();
        for &Position { partition, seq } in saga.seen() {
            seen.entry(partition).and_modify(|latest| *latest = seq.max(*latest)).or_insert(seq);
        }
        outcome
    }
}

/// What one pass found.
struct PassOutcome<'a, K> {
    /// The rows that change something, or apply for a change.
    changes: Vec<&'a (usize, K)>,
    /// How many of `changes` only apply for theirs.
    awaiting_approval: usize,
    /// The log positions that the answers reached.
    position: Option<String>,
}

impl<K: ImportRow> PassOutcome<'_, K> {
    fn count_into(&self, report: &mut ImportReport) {
        let awaiting = self.awaiting_approval;
        (report.applied, report.awaiting_approval) = (self.changes.len() - awaiting, awaiting);
        if awaiting > 0 {
            report
                .notes
                .push(format!("Rows that need an admin's approval: {awaiting}. {}", K::APPROVAL_NOTE));
        }
    }
}

fn is_retryable(result: &RowResult) -> bool {
    result.as_ref().is_err_and(|refusal| matches!(refusal.kind(), RefusalKind::Busy | RefusalKind::Down))
}

impl Import {
    /// Needs a thread of its own, because it computes for long stretches without yielding.
    pub(super) async fn run<K: ImportRow>(&self, file: Bytes) -> ImportReport {
        let (settings, scope) = (&*self.call.engine.settings(), self.call.scope());
        let mut report = ImportReport::default();
        self.report_progress(ImportStage::Reading, 0, 0);
        let Some(table) = Table::open(&file, K::COLUMNS, settings, scope, &mut report) else { return report };
        drop(file);
        let requests = table.requests::<K>(settings, scope, &mut report);

        let all = Vec::from_iter(&requests);
        let checked = self.run_pass(ImportStage::Checking, &all, &table, &mut report).await;
        report.notes.extend(self.warnings(&checked.changes).await);
        if report.failed == 0 && self.dry_run {
            checked.count_into(&mut report);
            report.status = ImportStatus::Checked;
        } else if report.failed == 0 {
            let written = self.run_pass(ImportStage::Importing, &checked.changes, &table, &mut report).await;
            written.count_into(&mut report);
            report.position = written.position;
            report.status =
                if report.failed == 0 { ImportStatus::Imported } else { ImportStatus::Incomplete };
        }
        report.notes.extend(K::UNCHANGED_NOTE.filter(|_| report.unchanged > 0).map(String::from));
        report.errors.sort_by_key(|error| error.row);
        report
    }

    async fn warnings<K: ImportRow>(&self, rows: &[&(usize, K)]) -> Vec<String> {
        let sellers = rows.iter().filter_map(|(_, row)| row.unchecked_seller().cloned()).collect();
        match catalogue_warnings(&mut self.call.saga(), sellers, &ProductSet::default()).await {
            Ok(warnings) => warnings.into_iter().map(|warning| warning.detail).collect(),
            Err(refusal) => vec![format!("The sellers' ids could not be checked. {refusal}")],
        }
    }

    async fn run_pass<'a, K: ImportRow>(
        &self,
        stage: ImportStage,
        rows: &[&'a (usize, K)],
        table: &Table,
        report: &mut ImportReport,
    ) -> PassOutcome<'a, K> {
        let pass = ImportPass {
            call: &self.call,
            dry_run: stage == ImportStage::Checking,
            seen: RefCell::default(),
        };
        let (mut changes, mut awaiting_approval, mut done) = (Vec::new(), 0, 0);
        for group in rows.chunks(K::BATCH_SIZE) {
            self.report_progress(stage, done, rows.len());
            let requests = Vec::from_iter(group.iter().map(|(_, request)| request));
            let results = self.run_with_retries(&requests, &pass).await;
            let must_stop = results.iter().any(is_retryable);
            for (row, result) in group.iter().zip(results) {
                match result {
                    Ok(RowChange::Changed) => changes.push(*row),
                    Ok(RowChange::AwaitingApproval) => {
                        changes.push(*row);
                        awaiting_approval += 1;
                    }
                    Ok(RowChange::Unchanged) => report.unchanged += 1,
                    Err(refusal) => {
                        report.failed += 1;
                        report.add(table.error_for(row.0, refusal));
                    }
                }
            }
            done += group.len();
            if must_stop {
                report
                    .notes
                    .push(format!("It stopped with {} rows to go. Send the file again.", rows.len() - done));
                break;
            }
        }
        self.report_progress(stage, done, rows.len());
        let seen = pass.seen.into_inner().into_iter();
        let positions = Vec::from_iter(seen.map(|(partition, seq)| Position { partition, seq }.to_string()));
        PassOutcome {
            changes,
            awaiting_approval,
            position: (!positions.is_empty()).then(|| positions.join(",")),
        }
    }

    /// Every row is safe to send twice, so a row whose outcome is unknown is sent again.
    async fn run_with_retries<K: ImportRow>(&self, rows: &[&K], pass: &ImportPass<'_>) -> Vec<RowResult> {
        let deadline = Instant::now() + RETRY_TIMEOUT;
        let mut results = vec![Err(Refusal::unavailable("The import was broken off.")); rows.len()];
        while !self.lines.is_closed() {
            let pending = Vec::from_iter((0..rows.len()).filter(|index| is_retryable(&results[*index])));
            let answers = K::run(&Vec::from_iter(pending.iter().map(|index| rows[*index])), pass).await;
            pending.into_iter().zip(answers).for_each(|(index, answer)| results[index] = answer);
            if !results.iter().any(is_retryable) || Instant::now() > deadline {
                break;
            }
            tokio::time::sleep(RETRY_DELAY).await;
        }
        results
    }

    fn report_progress(&self, stage: ImportStage, done: usize, total: usize) {
        // A slow client misses some progress lines instead of delaying the import.
        let _ = self.lines.try_send(ImportLine::Progress { stage, done: done as u64, total: total as u64 });
    }
}
