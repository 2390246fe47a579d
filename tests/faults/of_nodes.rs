//! Faults of Tillroll's own nodes.

use super::Rig;
use super::crowd::{BUYERS, WALLETS, wallet};
use super::nodes::{API_NODES, OWNERS, PROJECTORS, ROLES};
use super::proxy::Mischief;
use crate::support::*;

impl Rig<'_> {
    /// It dies with records in the log that it never heard had landed.
    pub async fn kill_an_owner(&mut self) -> String {
        let (victim, answers) = (rand::random_range(0..OWNERS.len()), self.clients.tally());
        self.proxy.turn_to(Mischief::DropRepliesFor(self.nodes.a_partition_of(victim).await));
        self.proxy.strikes(1).await;
        self.nodes.servers[victim].process.kill();
        self.proxy.turn_to(Mischief::None);

        self.nodes.do_without(victim).await;
        let orders = self.clients.keep_ordering().await.len();
        let missed = self.clients.tally().since(&answers).of("not connected");
        assert!(missed > 0, "no client missed the node");
        self.nodes.replace(victim).await;
        format!("a node with the roles {} died in mid-append; {orders} orders without it", ROLES[victim])
    }

    /// With nothing in flight, only its lease keeps it from answering out of its old state.
    pub async fn freeze_an_owner(&mut self) -> String {
        let victim = rand::random_range(0..API_NODES.len());
        self.depose(victim).await;
        self.wake(victim).await
    }

    /// Its append reaches the log after its successor's claim.
    pub async fn freeze_an_owner_in_mid_append(&mut self) -> String {
        let (victim, ignored) = (rand::random_range(0..API_NODES.len()), self.ledger.ignored);
        self.proxy.turn_to(Mischief::DelayOneAppendTo(self.nodes.a_partition_of(victim).await));
        self.proxy.strikes(1).await;
        self.depose(victim).await;
        self.proxy.turn_to(Mischief::None);

        let count_ignored = async || {
            self.ledger.catch_up().await;
            self.ledger.ignored - ignored
        };
        let stale = eventually(count_ignored, |stale| *stale > 0).await;
        format!("{stale} of its records landed too late to count; {}", self.wake(victim).await)
    }

    /// Freezes it until the others have taken its partitions over and changed every wallet.
    async fn depose(&mut self, victim: usize) {
        self.nodes.signal(victim, "STOP");
        self.nodes.do_without(victim).await;
        self.clients.nodes.borrow_mut().remove(&victim);
        join_all((0..WALLETS).map(|number| self.clients.credit(number))).await;
        self.clients.keep_ordering().await;
    }

    /// It wakes to reads that began long after it was replaced.
    async fn wake(&mut self, victim: usize) -> String {
        let (clients, frozen) = (self.clients, Client::new(&self.nodes.servers[victim], ADMIN_KEY));
        let step_downs = self.nodes.has_said(victim, "stepping down");
        let reads = join_all((0..WALLETS).map(async |number| clients.read(&frozen, &wallet(number)).await));
        let resume = async {
            tokio::time::sleep(Duration::from_millis(200)).await;
            self.nodes.signal(victim, "CONT");
        };
        let (statuses, ()) = tokio::join!(reads, resume);
        assert!(statuses.iter().all(Option::is_some), "the node that woke left reads unanswered");
        eventually(async || self.nodes.has_said(victim, "stepping down"), |said| *said > step_downs).await;

        self.nodes.admit(victim).await;
        let fresh = statuses.iter().filter(|status| **status == Some(200)).count();
        format!("it woke to {WALLETS} reads, answered {fresh} freshly and refused the rest")
    }

    /// Both wake with old cursors, beside a stand-in that is in no group and so writes every partition.
    pub async fn pit_projectors_against_each_other(&mut self) -> String {
        // Few freezes fall in the middle of a COPY, so this session stands for one that did.
        let frozen = self.storage.namespace().unwrap().connect_to_postgres().await.unwrap();
        frozen.batch_execute("BEGIN; DELETE FROM checkpoints").await.unwrap();
        let _unfinished = frozen.copy_in::<_, &[u8]>("COPY orders FROM STDIN").await.unwrap();
        PROJECTORS.into_iter().for_each(|place| self.nodes.signal(place, "STOP"));
        let mut stand_in = Server::start(self.storage, &["--roles", "projector"]).await;
        let alone = self.orders_reach_sql().await;
        PROJECTORS.into_iter().for_each(|place| self.nodes.signal(place, "CONT"));
        let together = self.orders_reach_sql().await + self.orders_reach_sql().await;
        stand_in.process.kill();
        let afterwards = self.orders_reach_sql().await;
        format!(
            "{alone} orders projected by a stand-in, {together} by all at once, {afterwards} after its death"
        )
    }

    pub async fn restart_every_node(&mut self) -> String {
        let answers = self.clients.tally();
        for place in 0..ROLES.len() {
            self.nodes.stop(place).await;
            self.nodes.replace(place).await;
            self.nodes.settle().await;
        }
        let answers = self.clients.tally().since(&answers);
        let (failures, missed) = (answers.failures(), answers.of("not connected"));
        assert!(missed > 0, "no client missed a node");
        // One node that went without handing over would fail every buyer, several times each.
        assert!(failures <= BUYERS as u64, "a rolling restart failed {failures} requests: {answers}");
        format!("{} nodes restarted, with {failures} answers of 503", ROLES.len())
    }
}
