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

use super::FileError;
use crate::Progress;

const VERSION: u32 = 1;
/// Stands in for a record that is not valid, to keep the offsets. No reader of the log parses it as a record.
pub const IGNORED: &[u8] = b"null";
const CHECKSUM_PREFIX: &str = "sha256 ";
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

fn checksum_line(digest: Sha256) -> String {
    format!("{CHECKSUM_PREFIX}{}\n", BASE64_STANDARD.encode(digest.finish()))
}

/// Writes to a temporary file beside the backup's path. Only its owner can read the file, and a drop deletes it.
pub struct Writer {
    lines: BufWriter<GzEncoder<NamedTempFile>>,
    digest: Sha256,
}

impl Writer {
    pub fn create(path: &Path, log: Identity, taken_at: Timestamp) -> Result<Self, FileError> {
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

    /// `record` is `None` for a record that is not valid.
    pub fn write(&mut self, partition: Partition, record: Option<Vec<u8>>) -> Result<(), FileError> {
        let mut record = record.unwrap_or_else(|| IGNORED.into());
        // In JSON a line break can only be white space.
        record.iter_mut().filter(|byte| **byte == b'\n').for_each(|byte| *byte = b' ');
        self.put(&[format!("{partition} ").as_bytes(), &record, b"\n"])
    }

    pub fn finish(mut self, path: &Path) -> Result<(), FileError> {
        self.lines.write_all(checksum_line(self.digest).as_bytes())?;
        let partial = self.lines.into_inner().map_err(io::Error::from)?.finish()?;
        partial.as_file().sync_all()?;
        partial.persist(path).map_err(io::Error::from)?;
        Ok(File::open(folder_of(path))?.sync_all()?)
    }

    fn put(&mut self, pieces: &[&[u8]]) -> Result<(), FileError> {
        for piece in pieces {
            self.digest.update(piece);
            self.lines.write_all(piece)?;
        }
        Ok(())
    }
}

/// Only a backup or an empty file may be replaced, so that a mistyped path cannot destroy another file, such as the
/// log.
fn check_replaceable(path: &Path) -> Result<(), FileError> {
    match path.symlink_metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Err(error) => Err(error.into()),
        Ok(found) if !found.is_file() => Err(FileError::WouldOverwrite),
        Ok(found) if found.len() == 0 => Ok(()),
        Ok(_) => match Reader::open(&File::open(path)?, &Progress::default()) {
            Ok(_) => Ok(()),
            Err(FileError::FromLaterRelease) => Err(FileError::FromLaterRelease),
            Err(_) => Err(FileError::WouldOverwrite),
        },
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

pub struct Reader<'a> {
    lines: BufReader<MultiGzDecoder<ProgressReader<'a>>>,
    digest: Sha256,
    partitions: u16,
}

impl<'a> Reader<'a> {
    /// Starts from the top of the file, and counts progress in its bytes.
    pub fn open(mut file: &'a File, progress: &Progress) -> Result<(Header, Self), FileError> {
        file.rewind()?;
        progress.expect(file.metadata()?.len());
        let lines = BufReader::new(MultiGzDecoder::new(ProgressReader { file, progress: progress.clone() }));
        let mut reader = Self { lines, digest: Sha256::new(), partitions: 0 };
        let line = match reader.line() {
            Err(FileError::Altered(_)) if reader.lines.get_ref().header().is_none() => {
                return Err(FileError::NotABackup);
            }
            line => line?,
        };
        let versions: Versions = serde_json::from_slice(&line).map_err(|_| FileError::NotABackup)?;
        if versions.tillroll_backup > VERSION || versions.log_format > FORMAT {
            return Err(FileError::FromLaterRelease);
        }
        let header: Header =
            serde_json::from_slice(&line).map_err(|error| FileError::Altered(error.to_string()))?;
        reader.digest.update(&line);
        reader.partitions = header.log.partitions;
        Ok((header, reader))
    }

    /// Returns the next record, or `None` once the file's checksum has been verified.
    pub fn record(&mut self) -> Result<Option<(Partition, Vec<u8>)>, FileError> {
        let line = self.line()?;
        if line.starts_with(CHECKSUM_PREFIX.as_bytes()) {
            let is_last = self.lines.fill_buf().map_err(classify_io_error)?.is_empty();
            let is_whole = is_last && line == checksum_line(self.digest.clone()).as_bytes();
            return if is_whole {
                Ok(None)
            } else {
                Err(FileError::Altered("its checksum does not match".into()))
            };
        }
        self.digest.update(&line);
        let split = || {
            let (number, record) = line.split_at(line.iter().position(|byte| *byte == b' ')?);
            let partition = str::from_utf8(number).ok()?.parse().ok()?;
            (partition < self.partitions).then(|| (partition, record.trim_ascii().to_vec()))
        };
        split().map(Some).ok_or_else(|| FileError::Altered("a line names no partition".into()))
    }

    fn line(&mut self) -> Result<Vec<u8>, FileError> {
        let mut line = Vec::new();
        let length =
            (&mut self.lines).take(MAX_LINE).read_until(b'\n', &mut line).map_err(classify_io_error)?;
        match line.last() {
            Some(b'\n') => Ok(line),
            _ if length as u64 == MAX_LINE => {
                Err(FileError::Altered("a line is longer than any record".into()))
            }
            _ => Err(FileError::Truncated),
        }
    }
}

fn classify_io_error(error: io::Error) -> FileError {
    match error.kind() {
        ErrorKind::UnexpectedEof => FileError::Truncated,
        ErrorKind::InvalidInput | ErrorKind::InvalidData => FileError::Altered(error.to_string()),
        _ => FileError::Io(error),
    }
}

struct ProgressReader<'a> {
    file: &'a File,
    progress: Progress,
}

impl Read for ProgressReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read(buffer).inspect(|count| self.progress.advance(*count as u64))
    }
}
