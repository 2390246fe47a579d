//! `tillroll events`: the public events, straight from the log.

use std::collections::VecDeque;
use std::io::{BufWriter, Write};
use std::time::Duration;

use futures_util::future::try_join_all;
use tillroll_events::log::{Cursor, Entry, Position};
use tillroll_events::{OrderId, Partition, Timestamp};
use tillroll_infra::log::{self, Follower, Log};
use tillroll_projections::public_events;

use super::flags::StorageFlags;

const FOLLOW_WAIT: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub struct Args {
    /// Only this order's events
    #[arg(long, env = "TILLROLL_ORDER", value_name = "ID")]
    order: Option<OrderId>,
    /// Only events from this RFC 3339 time on
    #[arg(long, env = "TILLROLL_SINCE", value_name = "TIME")]
    since: Option<Timestamp>,
    /// Keep printing events as they happen
    #[arg(long, short, env = "TILLROLL_FOLLOW")]
    follow: bool,
    #[command(flatten)]
    pub storage: StorageFlags,
}

/// One partition's entries, up to the end that it had when the command began.
struct Source {
    partition: Partition,
    follower: Follower,
    end: i64,
    unprinted: VecDeque<Entry>,
}

impl Source {
    async fn open(log: &dyn Log, partition: Partition) -> anyhow::Result<Self> {
        let (end, follower) =
            (log.end(partition).await?, Follower::start(log, partition, Cursor::default()).await?);
        Ok(Self { partition, follower, end, unprinted: VecDeque::new() })
    }

    async fn refill(&mut self) -> anyhow::Result<()> {
        while self.unprinted.is_empty()
            && let Some(entries) = self.follower.entries_before(self.end).await?
        {
            self.unprinted.extend(entries);
        }
        Ok(())
    }

    async fn await_more(&mut self) -> anyhow::Result<()> {
        self.unprinted.extend(self.follower.entries(FOLLOW_WAIT).await?);
        Ok(())
    }
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let log = log::open(&args.storage.storage()?).await?;
    let mut sources =
        try_join_all((0..log.partitions()).map(|partition| Source::open(&*log, partition))).await?;
    try_join_all(sources.iter_mut().map(Source::refill)).await?;
    let mut output = BufWriter::new(std::io::stdout());
    loop {
        // Partitions have no common order, so they are merged by the times of their entries.
        while let Some(source) = earliest(&mut sources)
            && let Some(entry) = source.unprinted.pop_front()
        {
            args.print(source.partition, &entry, &mut output)?;
            source.refill().await?;
        }
        output.flush()?;
        if !args.follow {
            return Ok(());
        }
        try_join_all(sources.iter_mut().map(Source::await_more)).await?;
    }
}

fn earliest(sources: &mut [Source]) -> Option<&mut Source> {
    let waiting = sources.iter_mut().filter_map(|source| Some((source.unprinted.front()?.at, source)));
    waiting.min_by_key(|(at, _)| *at).map(|(_, source)| source)
}

impl Args {
    fn print(&self, partition: Partition, entry: &Entry, output: &mut impl Write) -> anyhow::Result<()> {
        if self.since.is_some_and(|since| entry.at < since) {
            return Ok(());
        }
        for event in public_events(Position { partition, seq: entry.seq }, entry) {
            if self.order.is_none_or(|order_id| event.order_id() == Some(order_id)) {
                writeln!(output, "{}", serde_json::to_string(&event)?)?;
            }
        }
        Ok(())
    }
}
