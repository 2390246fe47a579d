//! The cluster under test: three nodes that own partitions, and two that project.

use tillroll_events::Partition;

use super::PARTITIONS;
use super::clients::Clients;
use crate::support::*;

/// The roles of the node at each index. A replacement gets the same roles.
pub const ROLES: [&str; 5] = ["api,flash", "api,flash", "flash", "projector", "projector"];
pub const OWNERS: [usize; 3] = [0, 1, 2];
pub const API_NODES: [usize; 2] = [0, 1];
pub const FLASH_NODE: usize = 2;
pub const PROJECTORS: [usize; 2] = [3, 4];

/// Orders expire, and move to the archive, while the faults go on.
const FLAGS: [&str; 4] = ["--archive-after", "3s", "--order-ttl", "8s"];

pub struct Nodes<'a> {
    storage: &'a Storage,
    clients: &'a Clients,
    pub servers: Vec<Server>,
}

impl<'a> Nodes<'a> {
    /// Starts all nodes at once, so that they race to create the log.
    pub async fn start(storage: &'a Storage, clients: &'a Clients) -> Self {
        let mut nodes = Self { storage, clients, servers: ROLES.map(|roles| spawn(storage, roles)).into() };
        for index in 0..ROLES.len() {
            nodes.admit(index).await;
        }
        nodes.wait_for_rebalance().await;
        nodes
    }

    /// Starts a node to replace one that has exited.
    pub async fn replace(&mut self, index: usize) {
        assert_no_panic(&self.servers[index]);
        self.servers[index] = spawn(self.storage, ROLES[index]);
        self.admit(index).await;
    }

    /// Waits until the node is ready, and adds it to the load balancer.
    pub async fn admit(&mut self, index: usize) {
        self.servers[index].wait_for("/readyz").await;
        self.clients.nodes.borrow_mut().insert(index, Client::new(&self.servers[index], ADMIN_KEY));
    }

    /// Stops the node gracefully, with SIGTERM.
    pub async fn stop(&mut self, index: usize) {
        self.servers[index].process.terminate();
        self.servers[index].process.finish().await.succeeded();
    }

    pub fn signal(&self, index: usize, name: &str) {
        signal(self.servers[index].process.id(), name);
    }

    pub async fn partitions_of(&self, index: usize) -> Vec<Partition> {
        let mut owned = Vec::new();
        for partition in 0..PARTITIONS {
            let gauge = format!("partition_owned{{partition=\"{partition}\"}}");
            owned.extend((self.servers[index].metric(&gauge).await == Some(1)).then_some(partition));
        }
        owned
    }

    /// Waits until the node owns a partition, and returns one.
    pub async fn a_partition_of(&self, index: usize) -> Partition {
        eventually(async || self.partitions_of(index).await, |owned| !owned.is_empty()).await[0]
    }

    /// Waits until every owner has a share of the partitions.
    pub async fn wait_for_rebalance(&self) {
        self.wait_until_shared_among(&OWNERS).await;
    }

    /// Waits until the other owners serve every partition.
    pub async fn wait_for_take_over_from(&self, index: usize) {
        self.wait_until_shared_among(&Vec::from_iter(OWNERS.into_iter().filter(|other| *other != index)))
            .await;
    }

    async fn wait_until_shared_among(&self, indexes: &[usize]) {
        let shares = async || join_all(indexes.iter().map(|index| self.partitions_of(*index))).await;
        let is_shared_out = |shares: &Vec<Vec<Partition>>| {
            let mut served = shares.concat();
            served.sort_unstable();
            served.into_iter().eq(0..PARTITIONS) && shares.iter().all(|share| !share.is_empty())
        };
        eventually(shares, is_shared_out).await;
    }

    /// Waits until the projectors have nearly caught up. The workload must have stopped.
    pub async fn wait_for_projectors(&self) {
        // The lag need not reach zero, because timers keep writing a few records.
        let is_close = |lag: &Option<u64>| lag.is_some_and(|lag| lag < 100);
        for index in PROJECTORS {
            eventually(async || self.servers[index].projection_lag().await, is_close).await;
        }
    }

    /// How often the node has logged these words.
    pub fn times_logged(&self, index: usize, words: &str) -> usize {
        self.servers[index].process.stderr().matches(words).count()
    }

    pub fn assert_no_panics(&self) {
        self.servers.iter().for_each(assert_no_panic);
    }
}

fn spawn(storage: &Storage, roles: &str) -> Server {
    let secret = ("TILLROLL_CLUSTER_SECRET", "cluster-secret-of-the-fault-suite");
    let brokers = storage.namespace().unwrap().kafka.split(',').count().to_string();
    Server::spawn_with(
        storage,
        &[&["--roles", roles, "--replicas", &brokers], &FLAGS[..]].concat(),
        &[secret],
    )
}

/// An owner recovers from a broken invariant by replaying the log, so a panic may show only in the node's output.
fn assert_no_panic(server: &Server) {
    let logs = server.process.stderr();
    let mut from_panic = logs.lines().skip_while(|line| !line.contains("panicked")).take(2).peekable();
    assert!(from_panic.peek().is_none(), "{}", Vec::from_iter(from_panic).join("\n"));
}
