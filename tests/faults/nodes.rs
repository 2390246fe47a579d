//! The cluster under test: three nodes that own partitions, and two that project.

use tillroll_events::Partition;

use super::PARTITIONS;
use super::clients::Clients;
use crate::support::*;

/// Each place's node has these roles, and so has its successor.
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
    /// All at once, so that they race to begin the log.
    pub async fn start(storage: &'a Storage, clients: &'a Clients) -> Self {
        let mut nodes = Self { storage, clients, servers: ROLES.map(|roles| spawn(storage, roles)).into() };
        for place in 0..ROLES.len() {
            nodes.admit(place).await;
        }
        nodes.settle().await;
        nodes
    }

    /// Starts a node in the place of one that has ended.
    pub async fn replace(&mut self, place: usize) {
        assert_no_panic(&self.servers[place]);
        self.servers[place] = spawn(self.storage, ROLES[place]);
        self.admit(place).await;
    }

    /// Sends it traffic once it is ready.
    pub async fn admit(&mut self, place: usize) {
        self.servers[place].wait_for("/readyz").await;
        self.clients.nodes.borrow_mut().insert(place, Client::new(&self.servers[place], ADMIN_KEY));
    }

    /// With SIGTERM.
    pub async fn stop(&mut self, place: usize) {
        self.servers[place].process.terminate();
        self.servers[place].process.finish().await.succeeded();
    }

    pub fn signal(&self, place: usize, name: &str) {
        signal(self.servers[place].process.id(), name);
    }

    pub async fn partitions_of(&self, place: usize) -> Vec<Partition> {
        let mut owned = Vec::new();
        for partition in 0..PARTITIONS {
            let gauge = format!("partition_owned{{partition=\"{partition}\"}}");
            owned.extend((self.servers[place].metric(&gauge).await == Some(1)).then_some(partition));
        }
        owned
    }

    /// One of those that it serves.
    pub async fn a_partition_of(&self, place: usize) -> Partition {
        eventually(async || self.partitions_of(place).await, |owned| !owned.is_empty()).await[0]
    }

    /// Waits until every owner has a share of the partitions.
    pub async fn settle(&self) {
        self.shared_among(&OWNERS).await;
    }

    /// Waits until the others serve every partition.
    pub async fn do_without(&self, place: usize) {
        self.shared_among(&Vec::from_iter(OWNERS.into_iter().filter(|other| *other != place))).await;
    }

    async fn shared_among(&self, places: &[usize]) {
        let shares = async || join_all(places.iter().map(|place| self.partitions_of(*place))).await;
        let is_shared_out = |shares: &Vec<Vec<Partition>>| {
            let mut served = shares.concat();
            served.sort_unstable();
            served.into_iter().eq(0..PARTITIONS) && shares.iter().all(|share| !share.is_empty())
        };
        eventually(shares, is_shared_out).await;
    }

    /// For when the load has stopped.
    pub async fn wait_for_projectors(&self) {
        // Timers go on writing a few records.
        let is_close = |lag: &Option<u64>| lag.is_some_and(|lag| lag < 100);
        for place in PROJECTORS {
            eventually(async || self.servers[place].projection_lag().await, is_close).await;
        }
    }

    /// How often the node has logged these words.
    pub fn has_said(&self, place: usize, words: &str) -> usize {
        self.servers[place].process.stderr().matches(words).count()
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

/// An owner outlives a broken invariant by replaying the log, so no client need have noticed.
fn assert_no_panic(server: &Server) {
    let logs = server.process.stderr();
    let mut from_panic = logs.lines().skip_while(|line| !line.contains("panicked")).take(2).peekable();
    assert!(from_panic.peek().is_none(), "{}", Vec::from_iter(from_panic).join("\n"));
}
