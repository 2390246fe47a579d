//! A shop as bytes, so that a new owner replays only what came after them.

use std::io::{self, Read, Write};

use tillroll_events::log::Cursor;

use crate::PartitionState;

/// Raise it when old events should give another state. An owner that meets another number replays the log, so
/// there is never anything to migrate. State that only new events fill needs just `#[serde(default)]`.
const LAYOUT: u32 = 3;

#[derive(Debug, thiserror::Error)]
pub enum UnreadableCheckpoint {
    #[error("it has layout {0}, and this release has layout {LAYOUT}")]
    OtherLayout(u32),
    #[error("it is damaged: {0}")]
    Damaged(String),
}

impl PartitionState {
    /// Only a shop that has done nothing but replay is fit for this: an owner's has let go of timers that
    /// it has handed out, and holds entries that may never count. What it has evicted is left out.
    pub fn write_checkpoint(&self, cursor: Cursor, to: &mut dyn Write) -> io::Result<()> {
        to.write_all(&LAYOUT.to_be_bytes())?;
        rmp_serde::encode::write_named(to, &(cursor, self)).map_err(io::Error::other)
    }

    pub fn read_checkpoint(from: &mut dyn Read) -> Result<(Cursor, Self), UnreadableCheckpoint> {
        let damaged = |cause: &dyn std::error::Error| UnreadableCheckpoint::Damaged(cause.to_string());
        let mut layout = [0; 4];
        from.read_exact(&mut layout).map_err(|error| damaged(&error))?;
        let (cursor, mut state): (_, Self) = match u32::from_be_bytes(layout) {
            LAYOUT => rmp_serde::from_read(from).map_err(|error| damaged(&error))?,
            other => return Err(UnreadableCheckpoint::OtherLayout(other)),
        };
        state.orders.share_prices();
        Ok((cursor, state))
    }
}
