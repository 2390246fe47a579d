//! Servers that make one cluster.

use super::{ADMIN_KEY, Client, Server, Storage, eventually_eq};

pub const IN_CLUSTER: (&str, &str) = ("TILLROLL_CLUSTER_SECRET", "cluster-secret-of-the-test-suite");

/// Starts a cluster node, waits until it is ready, and returns it with an admin client.
pub async fn join_cluster(storage: &Storage, flags: &[&str]) -> (Server, Client) {
    let server = Server::start_with(storage, flags, &[IN_CLUSTER]).await;
    let client = Client::new(&server, ADMIN_KEY);
    (server, client)
}

pub async fn partitions_become(server: &Server, count: u64) {
    eventually_eq(async || server.metric("partition_owned").await, Some(count)).await;
}
