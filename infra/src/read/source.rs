//! The log, as the read side sees it.

use std::sync::{Arc, OnceLock};

use tillroll_events::LogId;

use super::feed::Feed;
use super::store::StoreStatus;
use crate::StoreError;
use crate::log::{self, Log};

pub struct LogSource {
    pub log: Arc<dyn Log>,
    log_id: OnceLock<LogId>,
}

impl LogSource {
    pub fn new(log: Arc<dyn Log>) -> Self {
        Self { log, log_id: OnceLock::new() }
    }

    /// Returns a new feed for each partition.
    pub fn feeds(&self) -> Vec<Arc<Feed>> {
        (0..self.log.partitions()).map(|partition| Arc::new(Feed::new(self.log.clone(), partition))).collect()
    }

    pub async fn ends(&self) -> Result<Vec<i64>, StoreError> {
        log::ends(&*self.log).await
    }

    /// Changes the status to [`StoreStatus::NeedsRebuild`] if its cursors belong to another log.
    pub async fn check_log_id(&self, found: StoreStatus) -> Result<StoreStatus, StoreError> {
        let StoreStatus::At(cursors) = &found else { return Ok(found) };
        let mut is_ours = cursors.len() == usize::from(self.log.partitions());
        for stored in cursors.iter().filter_map(|cursor| cursor.log_id) {
            is_ours &= stored == self.log_id().await?;
        }
        Ok(if is_ours { found } else { StoreStatus::NeedsRebuild("it belongs to another log") })
    }

    async fn log_id(&self) -> Result<LogId, StoreError> {
        if let Some(known) = self.log_id.get() {
            return Ok(*known);
        }
        // A broker that has just started can make the log look empty, which must not cause a store to be wiped.
        let identity = log::identity(&*self.log).await?.ok_or_else(|| StoreError::Unavailable {
            service: "the log",
            address: "partition 0".into(),
            cause: "it is empty, though the read models are not; start a server on it".into(),
        })?;
        Ok(*self.log_id.get_or_init(|| identity.log_id))
    }
}
