//! One owner's time in office: feeds it inputs, and carries out its actions.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use futures_util::stream::{FuturesUnordered, StreamExt};
use futures_util::{FutureExt, TryFutureExt};
use tillroll_commands::Request;
use tillroll_commands::runtime::owner::{Action, ClockStatus, Fetch, Input, Owner};
use tillroll_events::Partition;
use tokio::task::JoinSet;
use tokio::time::MissedTickBehavior;
use tokio_util::sync::CancellationToken;

use super::desk::{Mailbox, Ticket};
use super::lease::Lease;
use super::{Engine, Shared};
use crate::log::{self, Outgoing};
use crate::{StoreError, clock};

/// How late a timer can be on an idle partition.
const TICK: Duration = Duration::from_millis(25);
const REQUESTS_PER_BURST: usize = 1024;

type StoreCall<'a> = BoxFuture<'a, Result<Input<Ticket>, StoreError>>;

struct Term<'a> {
    engine: &'a Engine,
    partition: Partition,
    owner: &'a mut Owner<Ticket>,
    lease: Lease,
    /// When the latest append began.
    appended_at: Instant,
    archived: u64,
    clock_status: ClockStatus,
    requests: Vec<(Request, Ticket)>,
    actions: Vec<Action<Ticket>>,
    store_calls: FuturesUnordered<StoreCall<'a>>,
    effects: JoinSet<Input<Ticket>>,
}

/// Returns once `resign` is set and nothing is in flight, or with the reason why the owner must step down.
pub(super) async fn serve(
    engine: &Engine,
    partition: Partition,
    owner: &mut Owner<Ticket>,
    mailbox: &mut Mailbox,
    resign: &CancellationToken,
) -> Result<(), String> {
    let (lease, archived, requests, actions, store_calls, effects) = Default::default();
    let appended_at = Instant::now();
    let mut term = Term {
        engine,
        partition,
        owner,
        lease,
        appended_at,
        archived,
        clock_status: ClockStatus::Trusted,
        requests,
        actions,
        store_calls,
        effects,
    };
    let mut ticks = tokio::time::interval(TICK);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        let is_open = !resign.is_cancelled();
        if !is_open && term.owner.is_idle() && term.store_calls.is_empty() {
            return Ok(());
        }
        let input = tokio::select! {
            biased;
            Some(outcome) = term.store_calls.next() => Some(outcome.map_err(|error| error.to_string())?),
            Some(report) = term.effects.join_next() => Some(report.map_err(|error| error.to_string())?),
            _ = mailbox.recv_many(&mut term.requests, REQUESTS_PER_BURST), if is_open => None,
            _ = ticks.tick() => None,
        };
        if !term.requests.is_empty() {
            // Sagas are woken in crowds. The first must not start an append for which the rest would have to wait.
            tokio::task::yield_now().await;
        }
        // What came in during an append should leave with the next one, not the one after.
        while is_open
            && term.requests.len() < REQUESTS_PER_BURST
            && let Ok(request) = mailbox.try_recv()
        {
            term.requests.push(request);
        }
        input.into_iter().for_each(|input| term.take(input));
        let stepped = term.take_requests().await;
        term.act().and(stepped)?;
    }
}

impl Term<'_> {
    fn take(&mut self, input: Input<Ticket>) {
        let before = self.owner.confirmed().seq;
        self.owner.step(input, clock::read(), &mut self.actions);
        if self.owner.confirmed().seq > before {
            self.lease.extend(self.appended_at);
        }
    }

    async fn take_requests(&mut self) -> Result<(), String> {
        let (desk, partition) = (self.engine.0.desk(self.partition), self.partition);
        let cited = self.requests.iter().map(|(request, _)| request.rests_on(partition)).max();
        desk.known.fetch_max(self.owner.confirmed().seq.max(cited.unwrap_or(0)), Ordering::Relaxed);
        if let Some(cited) = cited {
            // Either it has been deposed or the log has lost its tail. The next take-over tells which.
            if cited > self.owner.confirmed().seq {
                return Err(format!("it was told of entry {cited}, which it does not have"));
            }
            let holds = self.lease.holds(&self.engine.0, partition, self.owner).await;
            if !holds.map_err(|error| error.to_string())? {
                return Err("its lease could not be renewed".into());
            }
        }
        let now = clock::read();
        for (request, ticket) in self.requests.drain(..) {
            if self.owner.is_paused_for(&request) {
                // Its sender tries again in a moment, as it does during a hand-over.
                let _ = ticket.send(Err(Box::new(request)));
            } else {
                self.owner.step(Input::Request(request, ticket), now, &mut self.actions);
            }
        }
        let archived = desk.archived.load(Ordering::Relaxed);
        if archived != std::mem::replace(&mut self.archived, archived) {
            self.owner.step(Input::Archived(archived), now, &mut self.actions);
        }
        self.owner.step(Input::Tick, now, &mut self.actions);
        self.report_clock(self.owner.clock_status());
        Ok(())
    }

    fn report_clock(&mut self, status: ClockStatus) {
        let (partition, doubts) = (self.partition, &self.engine.0.metrics.clock_doubts);
        match (std::mem::replace(&mut self.clock_status, status), status) {
            (before, _) if before == status => return,
            (ClockStatus::Trusted, _) => _ = doubts.inc(),
            (_, ClockStatus::Trusted) => _ = doubts.dec(),
            _ => {}
        }
        match status {
            ClockStatus::Trusted => tracing::info!(partition, "the clock and the log agree again"),
            ClockStatus::FarPastLog => tracing::warn!(
                partition,
                "the clock is over a day past the log; what cannot be undone waits for --clock-settle"
            ),
            ClockStatus::BehindLog => {
                tracing::warn!(partition, "the log has dates ahead of the clock, so one of the two was wrong")
            }
        }
    }

    fn act(&mut self) -> Result<(), String> {
        let (engine, partition, mut outcome) = (self.engine, self.partition, Ok(()));
        for action in self.actions.drain(..) {
            match action {
                // A caller that has gone away wants no answer.
                Action::Answer(ticket, answer) => drop(ticket.send(Ok(answer))),
                Action::Append(records) => {
                    self.appended_at = Instant::now();
                    self.store_calls.push(append(&engine.0, partition, records).boxed());
                }
                Action::ReadGap { from, end } => {
                    let gap = log::cursor_at(&*engine.0.log, partition, from, end);
                    self.store_calls.push(gap.map_ok(Input::GapRead).boxed());
                }
                Action::Fetch(wanted) => {
                    self.store_calls.push(fetch(&engine.0, partition, wanted).map(Ok).boxed())
                }
                Action::Run(effect) => {
                    let engine = engine.clone();
                    self.effects.spawn(async move { Input::Report(effect.run(&engine).await) });
                }
                Action::StepDown => outcome = Err("its last records did not count".into()),
            }
        }
        outcome
    }
}

impl Drop for Term<'_> {
    /// The requests that the owner has not looked at can still go to its successor.
    fn drop(&mut self) {
        if self.clock_status != ClockStatus::Trusted {
            self.engine.0.metrics.clock_doubts.dec();
        }
        self.requests.drain(..).for_each(|(request, ticket)| drop(ticket.send(Err(Box::new(request)))));
    }
}

async fn fetch(node: &Shared, partition: Partition, fetch: Box<Fetch<Ticket>>) -> Input<Ticket> {
    node.metrics.archive_reads.inc();
    let fetched = node.checkpoints.fetch(partition, &fetch.ids).await;
    // The archivist tells of an outage, once for all requests.
    if let Some(error) = fetched.as_ref().err().filter(|error| !error.is_passing()) {
        tracing::error!(%error, "cannot read the archive");
    }
    Input::Fetched(fetch, fetched.ok())
}

async fn append(
    node: &Shared,
    partition: Partition,
    records: Vec<Outgoing>,
) -> Result<Input<Ticket>, StoreError> {
    let started = Instant::now();
    let offsets = node.log.append(partition, records).await?;
    node.metrics.append_seconds.observe(started.elapsed().as_secs_f64());
    node.metrics.records.inc_by(offsets.len() as u64);
    Ok(Input::Appended(offsets))
}
