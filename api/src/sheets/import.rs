//! One import: read the file, check every row by a dry run, and only if all pass, write those that change something.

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

use super::kinds::{Effect, Kind, Verdict};
use super::report::{ImportLine, ImportReport, ImportStage, ImportStatus};
use super::table::Table;
use crate::access::{ADMIN, Roles, SELLER};
use crate::app::Call;

pub const IMPORTERS: Roles = ADMIN | SELLER;
/// Long enough to sit out a change of owners.
const PATIENCE: Duration = Duration::from_secs(30);
const RETRY: Duration = Duration::from_millis(250);

pub struct Import {
    pub call: Call<IMPORTERS>,
    pub dry_run: bool,
    /// The import stops when nobody listens any more.
    pub lines: Sender<ImportLine>,
}

/// One walk through the rows, to check them or to write them.
pub struct Pass<'a> {
    pub call: &'a Call<IMPORTERS>,
    pub dry_run: bool,
    seen: RefCell<BTreeMap<Partition, u64>>,
}

impl Pass<'_> {
    /// For the steps that write. It makes them a dry run if the pass is one, and notes where they stand in the log.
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

fn is_worth_retrying(verdict: &Verdict) -> bool {
    verdict.as_ref().is_err_and(|refusal| matches!(refusal.kind(), RefusalKind::Busy | RefusalKind::Down))
}

impl Import {
    /// It computes for long stretches, so it needs a thread of its own.
    pub(super) async fn run<K: Kind>(&self, file: Bytes) -> ImportReport {
        let (settings, scope) = (&*self.call.engine.settings(), self.call.scope());
        let mut report = ImportReport::default();
        self.tell(ImportStage::Reading, 0, 0);
        let Some(table) = Table::open(&file, K::COLUMNS, settings, scope, &mut report) else { return report };
        drop(file);
        let requests = table.requests::<K>(settings, scope, &mut report);

        let all = Vec::from_iter(&requests);
        let (changes, _) = self.walk(ImportStage::Checking, &all, &table, &mut report).await;
        report.notes.extend(self.warnings(&changes).await);
        if report.failed == 0 && self.dry_run {
            (report.status, report.applied) = (ImportStatus::Checked, changes.len());
        } else if report.failed == 0 {
            let (written, position) = self.walk(ImportStage::Importing, &changes, &table, &mut report).await;
            (report.applied, report.position) = (written.len(), position);
            report.status =
                if report.failed == 0 { ImportStatus::Imported } else { ImportStatus::Incomplete };
        }
        report.notes.extend(K::WHY_UNCHANGED.filter(|_| report.unchanged > 0).map(String::from));
        report.errors.sort_by_key(|fault| fault.row);
        report
    }

    async fn warnings<K: Kind>(&self, rows: &[&(usize, K)]) -> Vec<String> {
        let sellers = rows.iter().filter_map(|(_, row)| row.unchecked_seller().cloned()).collect();
        match catalogue_warnings(&mut self.call.saga(), sellers, &ProductSet::default()).await {
            Ok(warnings) => warnings.into_iter().map(|warning| warning.detail).collect(),
            Err(refusal) => vec![format!("The sellers' ids could not be checked. {refusal}")],
        }
    }

    /// Returns the rows that change something, and how far into the log the answers reach.
    async fn walk<'a, K: Kind>(
        &self,
        stage: ImportStage,
        rows: &[&'a (usize, K)],
        table: &Table,
        report: &mut ImportReport,
    ) -> (Vec<&'a (usize, K)>, Option<String>) {
        let pass =
            Pass { call: &self.call, dry_run: stage == ImportStage::Checking, seen: RefCell::default() };
        let (mut changes, mut done) = (Vec::new(), 0);
        for group in rows.chunks(K::AT_ONCE) {
            self.tell(stage, done, rows.len());
            let requests = Vec::from_iter(group.iter().map(|(_, request)| request));
            let verdicts = self.patiently(&requests, &pass).await;
            let must_stop = verdicts.iter().any(is_worth_retrying);
            for (row, verdict) in group.iter().zip(verdicts) {
                match verdict {
                    Ok(Effect::Change) => changes.push(*row),
                    Ok(Effect::Nothing) => report.unchanged += 1,
                    Err(refusal) => {
                        report.failed += 1;
                        report.add(table.fault(row.0, refusal));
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
        self.tell(stage, done, rows.len());
        let seen = pass.seen.into_inner().into_iter();
        let positions = Vec::from_iter(seen.map(|(partition, seq)| Position { partition, seq }.to_string()));
        (changes, (!positions.is_empty()).then(|| positions.join(",")))
    }

    /// Every row is safe to send twice, so one whose outcome is unknown is simply sent again.
    async fn patiently<K: Kind>(&self, rows: &[&K], pass: &Pass<'_>) -> Vec<Verdict> {
        let deadline = Instant::now() + PATIENCE;
        let mut verdicts = vec![Err(Refusal::unavailable("The import was broken off.")); rows.len()];
        while !self.lines.is_closed() {
            let open = Vec::from_iter((0..rows.len()).filter(|index| is_worth_retrying(&verdicts[*index])));
            let answers = K::run(&Vec::from_iter(open.iter().map(|index| rows[*index])), pass).await;
            open.into_iter().zip(answers).for_each(|(index, answer)| verdicts[index] = answer);
            if !verdicts.iter().any(is_worth_retrying) || Instant::now() > deadline {
                break;
            }
            tokio::time::sleep(RETRY).await;
        }
        verdicts
    }

    fn tell(&self, stage: ImportStage, done: usize, total: usize) {
        // A slow listener misses some of the progress, and holds nothing up.
        let _ = self.lines.try_send(ImportLine::Progress { stage, done: done as u64, total: total as u64 });
    }
}
