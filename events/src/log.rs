//! The records of the log, and the one rule by which every reader tells which of them count.
//!
//! Anyone may append to a partition, a deposed owner included. A claim counts if its epoch is higher
//! than the current one. Data counts if it has the current epoch and writer and the next sequence number.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Actor, Currency, Event, InvalidText, LogId, Partition, Timestamp, stored_as_text};

/// The newest format that this release reads and writes. `docs/compatibility.md` says when to raise it.
///
/// Every format must keep a claim's `epoch` and `format` where they are, or older releases would skip its claims.
pub const FORMAT: u32 = 2;

/// What is fixed when a log is created.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Identity {
    pub log_id: LogId,
    pub partitions: u16,
    pub currency: Currency,
}

/// A bid to be a partition's only writer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Claim {
    pub format: u32,
    pub log: Identity,
    pub epoch: u64,
    /// Random for each claim, so that two bidders for one epoch can tell who won.
    pub writer: u64,
    /// The last sequence number that the bidder had read.
    pub seen_seq: u64,
    /// Where other nodes reach the bidder.
    pub address: String,
    /// In the first claim of a restored log: the offset at which each partition is whole.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub restored_ends: Vec<i64>,
}

/// All the events of one command.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Entry {
    pub epoch: u64,
    pub writer: u64,
    /// Counts a partition's entries from 1, across epochs.
    pub seq: u64,
    pub at: Timestamp,
    pub actor: Actor,
    pub command: Cow<'static, str>,
    /// Entries of other partitions that this one rests on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub causes: Vec<Position>,
    pub events: Vec<Event>,
}

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    Claim(Claim),
    Data(Entry),
}

/// A [`Record`] that is only borrowed, for writing.
#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Writing<'a> {
    Claim(&'a Claim),
    Data(&'a Entry),
}

impl Writing<'_> {
    fn encode(self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(1024);
        serde_json::to_writer(&mut bytes, &self).expect("records have only string keys");
        bytes
    }
}

impl Claim {
    pub fn encode(&self) -> Vec<u8> {
        Writing::Claim(self).encode()
    }
}

impl Entry {
    pub fn encode(&self) -> Vec<u8> {
        Writing::Data(self).encode()
    }
}

/// Where an entry stands in the log, written `partition-seq`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub partition: Partition,
    pub seq: u64,
}

impl fmt::Display for Position {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}-{}", self.partition, self.seq)
    }
}

impl FromStr for Position {
    type Err = InvalidText;

    fn from_str(text: &str) -> Result<Self, InvalidText> {
        let parts = text.split_once('-');
        parts
            .and_then(|(partition, seq)| {
                Some(Self { partition: partition.parse().ok()?, seq: seq.parse().ok()? })
            })
            .ok_or(InvalidText("a position such as 2-1047"))
    }
}

stored_as_text!(Position, "pattern": "^[0-9]+-[0-9]+$");

/// A sign that the log no longer holds what it held. Whoever meets one stops.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Damage {
    #[error("offset {found} came where {expected} was expected, so records have been deleted or replaced")]
    Offset { expected: i64, found: i64 },
    #[error("it starts at offset {first}, so its head was deleted")]
    LostHead { first: i64 },
    #[error("the claim at offset {offset} had seen entry {seen_seq}, but only {seq} entries stand before it")]
    LostEntries { offset: i64, seen_seq: u64, seq: u64 },
    #[error("the claim at offset {offset} belongs to {found}, not to {expected}")]
    OtherLog { offset: i64, expected: LogId, found: LogId },
    #[error("offset {offset} is in format {format}, and this release reads up to {FORMAT}; upgrade Tillroll")]
    FutureFormat { offset: i64, format: u32 },
    #[error("the record at offset {offset} counts but cannot be read: {cause}")]
    Unreadable { offset: i64, cause: String },
    #[error(
        "entry {cited} is known to have been written, but only {seq} entries are here, so the tail was lost"
    )]
    LostTail { cited: u64, seq: u64 },
    #[error("it ends at offset {end}, and a checkpoint was made at {was}, so the tail was lost")]
    ShorterThanBefore { end: i64, was: i64 },
}

/// How far a reader has come in one partition. It is all that a checkpoint needs to hold.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize, JsonSchema)]
pub struct Cursor {
    /// The next offset to read.
    pub offset: i64,
    pub log_id: Option<LogId>,
    pub epoch: u64,
    pub writer: u64,
    /// The last entry that counted.
    pub seq: u64,
    /// That of the last claim, for a reader that starts here and never sees the claim.
    #[serde(default)]
    pub format: u32,
}

/// As much of a record as says whether it counts, for when the rest cannot be read.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Header {
    Claim { epoch: u64, format: u32 },
    Data { epoch: u64, writer: u64, seq: u64 },
}

impl Cursor {
    /// Moves past the record at `offset`, and returns it if it counts.
    pub fn read(&mut self, offset: i64, bytes: &[u8]) -> Result<Option<Record>, Damage> {
        if offset != self.offset {
            return Err(Damage::Offset { expected: self.offset, found: offset });
        }
        // One check of the whole is much quicker than the parser's own, string by string.
        let counted =
            match str::from_utf8(bytes).map_err(serde::de::Error::custom).and_then(serde_json::from_str) {
                Ok(Record::Claim(claim)) if claim.epoch > self.epoch => {
                    self.accept(&claim)?;
                    Some(Record::Claim(claim))
                }
                Ok(Record::Data(entry)) if self.expects(entry.epoch, entry.writer, entry.seq) => {
                    self.seq = entry.seq;
                    Some(Record::Data(entry))
                }
                Ok(_) => None,
                Err(error) => self.skip_unreadable(bytes, &error).map(|()| None)?,
            };
        self.offset += 1;
        Ok(counted)
    }

    /// Refuses a cursor that a later release has stored, whose state or rows this release would misread.
    pub fn check_format(&self) -> Result<(), Damage> {
        let Self { offset, format, .. } = *self;
        if format > FORMAT { Err(Damage::FutureFormat { offset, format }) } else { Ok(()) }
    }

    fn expects(&self, epoch: u64, writer: u64, seq: u64) -> bool {
        self.epoch > 0 && (epoch, writer, seq) == (self.epoch, self.writer, self.seq + 1)
    }

    fn accept(&mut self, claim: &Claim) -> Result<(), Damage> {
        let (offset, found) = (self.offset, claim.log.log_id);
        if claim.format > FORMAT {
            return Err(Damage::FutureFormat { offset, format: claim.format });
        }
        if let Some(expected) = self.log_id.filter(|expected| *expected != found) {
            return Err(Damage::OtherLog { offset, expected, found });
        }
        if claim.seen_seq > self.seq {
            return Err(Damage::LostEntries { offset, seen_seq: claim.seen_seq, seq: self.seq });
        }
        (self.log_id, self.epoch, self.writer) = (Some(found), claim.epoch, claim.writer);
        self.format = claim.format;
        Ok(())
    }

    /// A stranger's bytes on the topic must not close the shop, but a record that counts may never be skipped.
    fn skip_unreadable(&self, bytes: &[u8], error: &serde_json::Error) -> Result<(), Damage> {
        let offset = self.offset;
        let counts = match serde_json::from_slice(bytes) {
            Ok(Header::Claim { epoch, format }) if epoch > self.epoch && format > FORMAT => {
                return Err(Damage::FutureFormat { offset, format });
            }
            Ok(Header::Claim { epoch, .. }) => epoch > self.epoch,
            Ok(Header::Data { epoch, writer, seq }) => self.expects(epoch, writer, seq),
            Err(_) => false,
        };
        if counts { Err(Damage::Unreadable { offset, cause: error.to_string() }) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests;
