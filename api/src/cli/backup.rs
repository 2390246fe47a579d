//! `tillroll backup` and `tillroll restore`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::bail;
use tillroll_infra::backup::{self, Backup};

use super::durability::DurabilityFlags;
use super::flags::StorageFlags;
use super::progress::with_progress;
use crate::server::stop_signal;

#[derive(clap::Args)]
pub struct BackupArgs {
    /// The file to write. An earlier backup there is replaced once the new one is whole
    file: PathBuf,
    #[command(flatten)]
    pub storage: StorageFlags,
}

#[derive(clap::Args)]
pub struct RestoreArgs {
    /// A file that `tillroll backup` wrote
    file: PathBuf,
    #[command(flatten)]
    durability: DurabilityFlags,
    #[command(flatten)]
    pub storage: StorageFlags,
}

pub async fn back_up(args: BackupArgs) -> anyhow::Result<()> {
    let (storage, stop) = (args.storage.storage()?, stop_signal()?);
    let contents = with_progress("backup", async |progress| {
        tokio::select! {
            contents = backup::back_up(&storage, &args.file, progress) => Ok(contents?),
            // Dropping the job deletes its unfinished file.
            () = stop => bail!("interrupted, so no backup was written"),
        }
    });
    Ok(writeln!(std::io::stdout(), "Backed up {} to {}.", contents.await?, args.file.display())?)
}

pub async fn restore(args: RestoreArgs) -> anyhow::Result<()> {
    let storage = args.storage.storage()?;
    let backup = with_progress("check", async |progress| Backup::check(&args.file, progress)).await?;
    let DurabilityFlags { replicas, sync_log } = args.durability;
    let contents = with_progress("restore", async |progress| {
        backup.restore(&storage, replicas, sync_log, progress).await
    });
    Ok(writeln!(std::io::stdout(), "Restored {}.", contents.await?)?)
}
