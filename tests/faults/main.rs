//! Real nodes under a mixed load, hurt in one way after another. After each fault, what the clients were
//! told is checked against the log, and the log and the read models by `tillroll verify`.
//!
//! `TILLROLL_FAULT=Frozen` runs only the faults with that in their name.

#[allow(dead_code, unused_imports, unused_macros, reason = "the other tests use the rest")]
#[path = "../support/mod.rs"]
mod support;

mod clients;
mod crowd;
mod history;
mod ledger;
mod nodes;
mod of_brokers;
mod of_nodes;
mod of_stores;
mod proxy;

use std::env;
use std::io::Write;

use self::clients::Clients;
use self::crowd::Crowd;
use self::ledger::Ledger;
use self::nodes::Nodes;
use self::proxy::Proxy;
use crate::support::*;

const PARTITIONS: u16 = 4;

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn faults_on_one_broker() {
    endure(1).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "tests/run --faults runs it"]
async fn faults_on_three_brokers() {
    endure(3).await;
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Fault {
    RedisAndPostgresDown,
    OwnerKilled,
    OwnerFrozen,
    OwnerFrozenInMidAppend,
    RepliesDropped,
    BrokerRestarted,
    LeaderLost,
    RedisWiped,
    PostgresRestored,
    RivalProjectors,
    RollingRestart,
}

impl Fault {
    const ALL: [Self; 11] = [
        Self::RedisAndPostgresDown,
        Self::OwnerKilled,
        Self::OwnerFrozen,
        Self::OwnerFrozenInMidAppend,
        Self::RepliesDropped,
        Self::BrokerRestarted,
        Self::LeaderLost,
        Self::RedisWiped,
        Self::PostgresRestored,
        Self::RivalProjectors,
        Self::RollingRestart,
    ];

    /// Does the harm, waits for proof that it has bitten, and mends what it broke. Returns the proof.
    async fn strike(self, rig: &mut Rig<'_>) -> String {
        match self {
            Self::RedisAndPostgresDown => rig.stop_redis_and_postgres().await,
            Self::OwnerKilled => rig.kill_an_owner().await,
            Self::OwnerFrozen => rig.freeze_an_owner().await,
            Self::OwnerFrozenInMidAppend => rig.freeze_an_owner_in_mid_append().await,
            Self::RepliesDropped => rig.drop_replies().await,
            Self::BrokerRestarted => rig.restart_a_broker().await,
            Self::LeaderLost => rig.kill_a_leader().await,
            Self::RedisWiped => rig.wipe_redis().await,
            Self::PostgresRestored => rig.restore_postgres().await,
            Self::RivalProjectors => rig.pit_projectors_against_each_other().await,
            Self::RollingRestart => rig.restart_every_node().await,
        }
    }
}

/// One shop, which lives through every fault.
struct Rig<'a> {
    brokers: u16,
    services: &'a Services,
    proxy: &'a Proxy,
    storage: &'a Storage,
    clients: &'a Clients,
    nodes: Nodes<'a>,
    ledger: Ledger<'a>,
}

async fn endure(brokers: u16) {
    let proxy_port = free_ports(brokers * PORTS_PER_BROKER);
    let services = &Services::new(brokers).advertising(proxy_port);
    let proxy = &Proxy::start(proxy_port, services.kafka_port(), brokers).await;
    services.start(&[]).await;
    let (storage, clients) = (&services.storage().await, &Clients::default());
    let (nodes, ledger) = (Nodes::start(storage, clients).await, Ledger::new(storage));
    let mut rig = Rig { brokers, services, proxy, storage, clients, nodes, ledger };
    let crowd = Crowd::gather(clients).await;

    let rounds = env::var("TILLROLL_FAULT_ROUNDS").map_or(1, |rounds| rounds.parse().unwrap());
    let only = env::var("TILLROLL_FAULT").unwrap_or_default();
    let faults = Fault::ALL.into_iter().filter(|fault| format!("{fault:?}").contains(&only));
    let faults = faults.filter(|fault| *fault != Fault::LeaderLost || brokers > 1);
    assert!(faults.clone().next().is_some(), "no fault on {brokers} broker(s) has {only} in its name");
    for fault in std::iter::repeat_n(faults, rounds).flatten() {
        rig.live_through(fault, &crowd).await;
    }
    rig.take_stock(&crowd).await;
}

impl Rig<'_> {
    async fn live_through(&mut self, fault: Fault, crowd: &Crowd<'_>) {
        let clients = self.clients;
        self.ledger.catch_up().await;
        let (claims, ignored, answers) = (self.ledger.claims, self.ledger.ignored, clients.tally());
        let acknowledged = || clients.tally().since(&answers).of("acknowledged");
        let trial = async {
            clients.keep_ordering().await;
            let before = acknowledged();
            let proof = fault.strike(self).await;
            let during = acknowledged() - before;
            self.nodes.settle().await;
            clients.keep_ordering().await;
            (proof, [before, during, acknowledged() - before - during])
        };
        let (proof, [before, during, after]) = crowd.shop_during(trial).await;

        self.ledger.catch_up().await;
        let (claims, ignored) = (self.ledger.claims - claims, self.ledger.ignored - ignored);
        report(&format!(
            "{fault:?}: {proof}\n  acknowledged {before} before, {during} during and {after} after; \
             {claims} take-overs; {ignored} records ignored\n  {}",
            clients.tally().since(&answers)
        ));
        self.check(crowd);
        self.nodes.wait_for_projectors().await;
        self.storage.run(&["verify"]).await.succeeded();
    }

    fn check(&self, crowd: &Crowd) {
        self.nodes.assert_no_panics();
        let disagreements = self.clients.history.borrow().disagreements(&self.ledger.deeds);
        assert!(disagreements.is_empty(), "{}", disagreements.join("\n"));
        for (goods, supply) in crowd.supplies() {
            let taken = self.ledger.taken(&goods);
            assert!(taken <= supply, "orders have taken {taken} of {goods}, of which there are {supply}");
        }
    }

    /// Whatever was held for a try that died comes back, and the read models take in the whole log.
    async fn take_stock(&mut self, crowd: &Crowd<'_>) {
        let products = crowd.products();
        let astray = async || {
            self.ledger.catch_up().await;
            let mut astray = Vec::new();
            for product in &products {
                let stock = &self.clients.insist(|node| node.get(&product_path(product))).await.ok()["stock"];
                if stock.number("reserved") > 0 || stock.number("sold") != self.ledger.taken(product) {
                    astray.push(format!("{product}: {stock}"));
                }
            }
            astray
        };
        eventually(astray, Vec::is_empty).await;
        self.check(crowd);
        self.storage.wait_for_read_models().await;

        let tally = self.clients.tally();
        for shortage in ["sold_out", "out_of_stock", "coupon_unavailable"] {
            assert!(
                tally.of(shortage) > 0,
                "nobody was told {shortage}, so nothing could have been oversold"
            );
        }
        report(&format!("In all, on {} broker(s): {tally}", self.brokers));
    }
}

/// Past the test harness, which would show it only on a failure.
fn report(text: &str) {
    std::io::stderr().write_all(format!("{text}\n").as_bytes()).unwrap();
}
