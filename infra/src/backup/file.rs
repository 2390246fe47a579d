//! A backup is lines of text in gzip: a header, each record after its partition's number, and a
//! SHA-256 of all that.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, ErrorKind, Read, Seek, Write};
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use openssl::sha::Sha256;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;
use tillroll_events::log::{FORMAT, Identity};
use tillroll_events::{Partition, Timestamp};

use super::Flaw;
use crate::Progress;

const VERSION: u32 = 1;
/// Holds the offset of a record that does not count. No reader of the log takes it for a record.
pub const IGNORED: &[u8] = b"null";
const SEAL: &str = "sha256 ";
/// Well above the largest record. It bounds the memory that a damaged file can take.
const MAX_LINE: u64 = 16 << 20;

/// The part of the header that every release can read.
#[derive(Serialize, Deserialize)]
struct Versions {
    tillroll_backup: u32,
    log_format: u32,
}

#[derive(Serialize, Deserialize)]
pub struct Header {
    #[serde(flatten)]
    versions: Versions,
    pub log: Identity,
    pub taken_at: Timestamp,
}

fn seal(digest: Sha256) -> String {
    format!("{SEAL}{}\n", BASE64_STANDARD.encode(digest.finish()))
}

/// Writes beside the backup's place, to a file that only its owner can read and that goes when dropped.
pub struct Writer {
    lines: BufWriter<GzEncoder<NamedTempFile>>,
    digest: Sha256,
}

impl Writer {
    pub fn create(path: &Path, log: Identity, taken_at: Timestamp) -> Result<Self, Flaw> {
        check_replaceable(path)?;
        let partial =
            tempfile::Builder::new().prefix("tillroll-").suffix(".partial").tempfile_in(folder_of(path))?;
        let lines = BufWriter::with_capacity(1 << 16, GzEncoder::new(partial, Compression::fast()));
        let mut writer = Self { lines, digest: Sha256::new() };
        let header =
            Header { versions: Versions { tillroll_backup: VERSION, log_format: FORMAT }, log, taken_at };
        writer.put(&[&serde_json::to_vec(&header).expect("a header is plain data"), b"\n"])?;
        Ok(writer)
    }

    /// `record` is `None` if it does not count.
    pub fn write(&mut self, partition: Partition, record: Option<Vec<u8>>) -> Result<(), Flaw> {
        let mut record = record.unwrap_or_else(|| IGNORED.into());
        // In JSON a line break can only be white space.
        record.iter_mut().filter(|byte| **byte == b'\n').for_each(|byte| *byte = b' ');
        self.put(&[format!("{partition} ").as_bytes(), &record, b"\n"])
    }

    pub fn finish(mut self, path: &Path) -> Result<(), Flaw> {
        self.lines.write_all(seal(self.digest).as_bytes())?;
        let partial = self.lines.into_inner().map_err(io::Error::from)?.finish()?;
        partial.as_file().sync_all()?;
        partial.persist(path).map_err(io::Error::from)?;
        Ok(File::open(folder_of(path))?.sync_all()?)
    }

    fn put(&mut self, pieces: &[&[u8]]) -> Result<(), Flaw> {
        for piece in pieces {
            self.digest.update(piece);
            self.lines.write_all(piece)?;
        }
        Ok(())
    }
}

/// A slip of the hand must not cost some other file, least of all the log itself.
fn check_replaceable(path: &Path) -> Result<(), Flaw> {
    match path.symlink_metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Err(error) => Err(error.into()),
        Ok(found) if !found.is_file() => Err(Flaw::InTheWay),
        Ok(found) if found.len() == 0 => Ok(()),
        Ok(_) => match Reader::open(&File::open(path)?, &Progress::default()) {
            Ok(_) => Ok(()),
            Err(Flaw::FromTheFuture) => Err(Flaw::FromTheFuture),
            Err(_) => Err(Flaw::InTheWay),
        },
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

pub struct Reader<'a> {
    lines: BufReader<MultiGzDecoder<Counted<'a>>>,
    digest: Sha256,
    partitions: u16,
}

impl<'a> Reader<'a> {
    /// Starts from the top of the file, and counts progress in its bytes.
    pub fn open(mut file: &'a File, progress: &Progress) -> Result<(Header, Self), Flaw> {
        file.rewind()?;
        progress.expect(file.metadata()?.len());
        let lines = BufReader::new(MultiGzDecoder::new(Counted { file, progress: progress.clone() }));
        let mut reader = Self { lines, digest: Sha256::new(), partitions: 0 };
        let line = match reader.line() {
            Err(Flaw::Altered(_)) if reader.lines.get_ref().header().is_none() => return Err(Flaw::Foreign),
            line => line?,
        };
        let versions: Versions = serde_json::from_slice(&line).map_err(|_| Flaw::Foreign)?;
        if versions.tillroll_backup > VERSION || versions.log_format > FORMAT {
            return Err(Flaw::FromTheFuture);
        }
        let header: Header =
            serde_json::from_slice(&line).map_err(|error| Flaw::Altered(error.to_string()))?;
        reader.digest.update(&line);
        reader.partitions = header.log.partitions;
        Ok((header, reader))
    }

    /// The next record, or `None` once the file has proved whole.
    pub fn record(&mut self) -> Result<Option<(Partition, Vec<u8>)>, Flaw> {
        let line = self.line()?;
        if line.starts_with(SEAL.as_bytes()) {
            let is_last = self.lines.fill_buf().map_err(flaw_behind)?.is_empty();
            let is_whole = is_last && line == seal(self.digest.clone()).as_bytes();
            return if is_whole {
                Ok(None)
            } else {
                Err(Flaw::Altered("its checksum does not match".into()))
            };
        }
        self.digest.update(&line);
        let split = || {
            let (number, record) = line.split_at(line.iter().position(|byte| *byte == b' ')?);
            let partition = str::from_utf8(number).ok()?.parse().ok()?;
            (partition < self.partitions).then(|| (partition, record.trim_ascii().to_vec()))
        };
        split().map(Some).ok_or_else(|| Flaw::Altered("a line names no partition".into()))
    }

    fn line(&mut self) -> Result<Vec<u8>, Flaw> {
        let mut line = Vec::new();
        let length = (&mut self.lines).take(MAX_LINE).read_until(b'\n', &mut line).map_err(flaw_behind)?;
        match line.last() {
            Some(b'\n') => Ok(line),
            _ if length as u64 == MAX_LINE => Err(Flaw::Altered("a line is longer than any record".into())),
            _ => Err(Flaw::Truncated),
        }
    }
}

fn flaw_behind(error: io::Error) -> Flaw {
    match error.kind() {
        ErrorKind::UnexpectedEof => Flaw::Truncated,
        ErrorKind::InvalidInput | ErrorKind::InvalidData => Flaw::Altered(error.to_string()),
        _ => Flaw::Io(error),
    }
}

struct Counted<'a> {
    file: &'a File,
    progress: Progress,
}

impl Read for Counted<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read(buffer).inspect(|count| self.progress.advance(*count as u64))
    }
}
