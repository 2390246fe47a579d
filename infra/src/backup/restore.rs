//! Makes a new log from a backup.

use std::fs::File;
use std::mem::take;
use std::path::{Path, PathBuf};

use tillroll_events::Partition;
use tillroll_events::log::{Claim, Identity, Record};

use super::file::{Header, IGNORED, Reader};
use super::{BackupError, Contents, FileError};
use crate::log::{self, Log, NewLog, Outgoing};
use crate::{Progress, Storage, StoreError, checkpoints};

const BYTES_PER_APPEND: usize = 2 << 20;
/// Under the number of messages that a Kafka producer will queue, however small they are.
const RECORDS_PER_APPEND: usize = 8192;

/// A backup file that has been read to its end and verified.
pub struct Backup {
    path: PathBuf,
    file: File,
    header: Header,
    /// How many records each partition has.
    ends: Vec<i64>,
}

impl Backup {
    pub fn check(path: &Path, progress: &Progress) -> Result<Self, BackupError> {
        let checked = || -> Result<Self, FileError> {
            let file = File::open(path)?;
            let (header, mut reader) = Reader::open(&file, progress)?;
            let (mut ends, mut all_read) = (vec![0; header.log.partitions.into()], Ok(()));
            while let Some((partition, bytes)) = reader.record()? {
                ends[usize::from(partition)] += 1;
                // A parse error is reported only after the checksum has shown that the file is not damaged.
                all_read = all_read.and_then(|()| parse(&bytes).map(drop));
            }
            drop(reader);
            all_read.map(|()| Self { path: path.into(), file, header, ends })
        };
        checked().map_err(|error| error.in_file(path))
    }

    /// Restores the log. Its first claim records each partition's final length, so a partial restore cannot be opened.
    pub async fn restore(
        self,
        storage: &Storage,
        replicas: Option<u16>,
        sync: bool,
        progress: &Progress,
    ) -> Result<Contents, BackupError> {
        let Self { path, file, header, mut ends } = self;
        let log = log::open_or_create(storage, NewLog { partitions: header.log.partitions, replicas, sync })
            .await?;
        let mut target = Target::empty(&*log, header.log.partitions).await?;
        checkpoints::delete_all(storage).await?;
        let identity = Identity { log_id: log::new_id(), ..header.log };
        let in_file = |error: FileError| error.in_file(&path);

        let (mut reader, mut entries) = (Reader::open(&file, progress).map_err(in_file)?.1, 0);
        while let Some((partition, bytes)) = reader.record().map_err(in_file)? {
            let outgoing = match parse(&bytes).map_err(in_file)? {
                None => ("ignored".into(), bytes),
                Some(Record::Claim(claim)) => (
                    "claim".into(),
                    Claim { log: identity, restored_ends: take(&mut ends), ..claim }.encode(),
                ),
                Some(Record::Data(entry)) => {
                    entries += 1;
                    (entry.command.into(), bytes)
                }
            };
            target.push(partition, outgoing).await?;
        }
        target.flush().await?;
        Ok(Contents { log: identity, taken_at: header.taken_at, entries })
    }
}

/// Returns `None` for the placeholder of a record that was not valid.
fn parse(bytes: &[u8]) -> Result<Option<Record>, FileError> {
    (bytes != IGNORED).then(|| serde_json::from_slice(bytes)).transpose().map_err(FileError::UnknownRecord)
}

/// The log that is being filled, and the records that wait for its next append.
struct Target<'a> {
    log: &'a dyn Log,
    ends: Vec<i64>,
    partition: Partition,
    waiting: Vec<Outgoing>,
    waiting_bytes: usize,
}

impl<'a> Target<'a> {
    async fn empty(log: &'a dyn Log, partitions: u16) -> Result<Self, StoreError> {
        for partition in 0..log.partitions() {
            if log.end(partition).await? > 0 {
                let advice = "restore into a new --data-dir or --namespace";
                return Err(StoreError::Unfit(format!("the log there is not empty; {advice}")));
            }
        }
        if log.partitions() != partitions {
            return Err(StoreError::Unfit(format!(
                "the backup has {partitions} partitions and the log there has {}; delete that log, or make it anew",
                log.partitions()
            )));
        }
        Ok(Self {
            log,
            ends: vec![0; partitions.into()],
            partition: 0,
            waiting: Vec::new(),
            waiting_bytes: 0,
        })
    }

    /// Always leaves `record` buffered, so that the last one is appended only after the file's checksum is verified.
    async fn push(&mut self, partition: Partition, record: Outgoing) -> Result<(), StoreError> {
        let is_full = self.waiting_bytes >= BYTES_PER_APPEND || self.waiting.len() >= RECORDS_PER_APPEND;
        if is_full || partition != self.partition {
            self.flush().await?;
        }
        (self.partition, self.waiting_bytes) = (partition, self.waiting_bytes + record.1.len());
        self.waiting.push(record);
        Ok(())
    }

    async fn flush(&mut self) -> Result<(), StoreError> {
        if self.waiting.is_empty() {
            return Ok(());
        }
        let end = &mut self.ends[usize::from(self.partition)];
        let expected = *end..*end + self.waiting.len() as i64;
        (*end, self.waiting_bytes) = (expected.end, 0);
        if !self.log.append(self.partition, take(&mut self.waiting)).await?.into_iter().eq(expected) {
            let advice = "stop every server, delete the log and restore again";
            return Err(StoreError::Unfit(format!("records did not land where they were due; {advice}")));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use tillroll_events::{Currency, LogId, Timestamp};

    use super::*;
    use crate::backup::file::Writer;

    #[test]
    fn a_whole_backup_with_a_record_of_a_later_release_does_not_pass_the_check() {
        let (file, log_id) =
            (tempfile::NamedTempFile::new().unwrap(), LogId::first_created_at(Timestamp::MIN));
        let log = Identity { log_id, partitions: 1, currency: Currency::CNY };
        let mut writer = Writer::create(file.path(), log, Timestamp::MIN).unwrap();
        writer.write(0, Some(br#"{"data": {"events": [{"teleported": {}}]}}"#.into())).unwrap();
        writer.write(0, None).unwrap();
        writer.finish(file.path()).unwrap();

        let refusal = Backup::check(file.path(), &Progress::default()).err().unwrap().to_string();
        assert!(refusal.contains("teleported") && refusal.contains("upgrade Tillroll"), "{refusal}");
    }
}
