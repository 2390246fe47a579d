//! One owner's time in office: feeds it inputs, and carries out its actions.

use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use futures_util::stream::{FuturesUnordered, StreamExt};
use tillroll_commands::owner::{Action, Input, Owner};
use tillroll_events::Partition;
use tillroll_events::log::Cursor;
use tokio::task::JoinSet;
use tokio::time::MissedTickBehavior;
use tokio_util::sync::CancellationToken;

use super::{Engine, Mailbox, Shared, Ticket};
use crate::log::{Follower, Outgoing};
use crate::{StoreError, now};

/// How late a timer can be on an idle partition.
const TICK: Duration = Duration::from_millis(25);
const REQUESTS_PER_BURST: usize = 1024;

type LogCall<'a> = BoxFuture<'a, Result<Input<Ticket>, StoreError>>;

/// Returns once `stop` is set and nothing is in flight, or with the reason why the owner must step down.
pub(super) async fn serve(
    engine: &Engine,
    partition: Partition,
    owner: &mut Owner<Ticket>,
    mailbox: &mut Mailbox,
    stop: &CancellationToken,
) -> Result<(), String> {
    let mut ticks = tokio::time::interval(TICK);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let (mut requests, mut actions) = (Vec::new(), Vec::new());
    let mut log_calls: FuturesUnordered<LogCall> = FuturesUnordered::new();
    let mut errands = JoinSet::new();

    while !(stop.is_cancelled() && owner.is_idle()) {
        let input = tokio::select! {
            biased;
            Some(outcome) = log_calls.next() => Some(outcome.map_err(|error| error.to_string())?),
            Some(report) = errands.join_next() => Some(Input::Report(report.map_err(|error| format!("{error}"))?)),
            _ = mailbox.recv_many(&mut requests, REQUESTS_PER_BURST) => None,
            _ = ticks.tick() => None,
        };
        // What came in during an append should leave with the next one, not the one after.
        while requests.len() < REQUESTS_PER_BURST
            && let Ok(request) = mailbox.try_recv()
        {
            requests.push(request);
        }

        let now = now();
        let requests = requests.drain(..).map(|(request, ticket)| Input::Request(request, ticket));
        for input in input.into_iter().chain(requests).chain([Input::Tick]) {
            owner.step(input, now, &mut actions);
        }

        let mut is_deposed = false;
        for action in actions.drain(..) {
            match action {
                // A caller that has gone away wants no answer.
                Action::Answer(ticket, answer) => drop(ticket.send(answer)),
                Action::Append(records) => log_calls.push(append(&engine.0, partition, records).boxed()),
                Action::ReadGap { from, end } => {
                    log_calls.push(read_gap(&engine.0, partition, from, end).boxed())
                }
                Action::Run(errand) => {
                    let engine = engine.clone();
                    errands.spawn(async move { errand.run(&engine).await });
                }
                Action::StepDown => is_deposed = true,
            }
        }
        if is_deposed {
            return Err("its last records did not count".into());
        }
    }
    Ok(())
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

async fn read_gap(
    node: &Shared,
    partition: Partition,
    from: Cursor,
    end: i64,
) -> Result<Input<Ticket>, StoreError> {
    let mut follower = Follower::start(&*node.log, partition, from).await?;
    while follower.entries_before(end).await?.is_some() {}
    Ok(Input::GapRead(follower.cursor()))
}
