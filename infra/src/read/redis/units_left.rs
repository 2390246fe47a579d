//! Reads a flash item's units left from its run cache in Redis.

use std::sync::Arc;

use tillroll_events::FlashCode;
use tillroll_projections::keys::units_left_key;

use super::{READY, Redis};
use crate::StoreError;

#[derive(Clone)]
pub struct UnitsLeftCache(pub(in crate::read) Arc<Redis>);

impl UnitsLeftCache {
    /// Returns `None` if the item is not listed, or Redis is being rebuilt.
    pub async fn units_left(&self, code: &FlashCode) -> Result<Option<u64>, StoreError> {
        let redis = &*self.0;
        let keys = [READY, &units_left_key(code)].map(|key| redis.namespace.redis_key(key));
        let (ready, left): (Option<String>, Option<u64>) =
            redis.server.query(redis::cmd("MGET").arg(&keys)).await?;
        Ok(ready.and(left))
    }
}
