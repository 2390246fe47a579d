//! What makes several nodes one service. All of it serves availability: safety rests on the log alone.

mod directory;
mod group;
mod link;
mod member;

use std::sync::Arc;

use tillroll_events::log::Identity;
use tokio_util::sync::CancellationToken;

pub(crate) use self::directory::{Directory, Post};
pub use self::group::Group;
pub(crate) use self::link::{Call, Link, Response, respond};
pub use self::link::{ClusterSecret, LINK_HEADER, LINK_PATH, Pass};
use crate::log::Brokers;
use crate::{Namespace, StoreError};

/// Where owners say who they are. Groups subscribe to it too, so that joining one fetches none of the log.
const OWNERS_TOPIC: &str = "tillroll.owners";
const OWNERS_GROUP: &str = "tillroll.owners";

/// This node's ties to the others that own partitions.
pub(crate) struct Cluster {
    pub(crate) group: Group,
    pub(crate) directory: Directory,
    pub(crate) link: Arc<Link>,
}

impl Cluster {
    pub(crate) async fn join(
        brokers: &Brokers,
        namespace: &Namespace,
        identity: Identity,
        secret: &ClusterSecret,
        stop: CancellationToken,
    ) -> Result<Self, StoreError> {
        let group = Group::join(brokers, namespace, OWNERS_GROUP, identity.partitions).await?;
        let directory = Directory::follow(brokers, namespace.topic(OWNERS_TOPIC), identity, stop)?;
        Ok(Self { group, directory, link: Link::new(secret, identity.log_id)? })
    }
}
