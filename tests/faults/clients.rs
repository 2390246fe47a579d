//! Clients behind a load balancer: they send to any node, retry under the same key, and note every answer.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Instant;

use rand::seq::IteratorRandom;
use tillroll_events::OrderId;
use tokio::time::{sleep, timeout};

use super::PARTITIONS;
use super::history::{Deed, History, Progress, Tally, Told};
use super::nodes::ROLES;
use crate::support::*;

const RETRY_PAUSE: Duration = Duration::from_millis(50);
/// How many orders on each partition show that the shop is open.
const ORDERS_AS_PROOF: usize = 15;

enum Silence {
    NotConnected,
    CutOff,
}

#[derive(Default)]
pub struct Clients {
    /// Those that the load balancer sends to, by their place in [`ROLES`].
    pub nodes: RefCell<BTreeMap<usize, Client>>,
    pub history: RefCell<History>,
}

impl Clients {
    pub fn tally(&self) -> Tally {
        self.history.borrow().tally.clone()
    }

    /// Waits until more orders have been acknowledged on every partition, and returns their ids.
    pub async fn keep_ordering(&self) -> Vec<String> {
        let known = self.history.borrow().orders.len();
        let by_partition = async || {
            let mut counts = [0; PARTITIONS as usize];
            for id in &self.history.borrow().orders[known..] {
                counts[usize::from(id.parse::<OrderId>().unwrap().route().partition(PARTITIONS))] += 1;
            }
            counts
        };
        eventually(by_partition, |counts| counts.iter().all(|count| *count >= ORDERS_AS_PROOF)).await;
        self.history.borrow().orders[known..].to_vec()
    }

    /// Sends a command to nodes with this role until it is acknowledged or refused.
    pub async fn command(&self, deed: Deed, role: &str, request: impl Fn(&Client) -> Request) -> Reply {
        let (key, began) = (format!("{deed:?}"), Instant::now());
        let (mut was_cut_off, mut may_have_landed) = (false, false);
        self.history.borrow_mut().told.insert(deed.clone(), Told::Nothing);
        let reply = loop {
            assert!(began.elapsed() < 3 * PATIENCE, "{deed:?} never got an answer");
            // Some hang up early, so that a retry can overtake the try before it.
            let patience = Duration::from_millis(rand::random_range(1_000..8_000));
            match self.try_once(request(&self.any_node(role)).key(&key), patience).await {
                Ok(reply) if is_final(&reply) => break reply,
                Ok(reply) if reply.body["code"] == "outcome_unknown" => may_have_landed = true,
                // It says that nothing was changed, and some take it at its word.
                Ok(reply) if !may_have_landed && rand::random_ratio(1, 4) => break reply,
                Ok(_) | Err(Silence::NotConnected) => {}
                Err(Silence::CutOff) => (was_cut_off, may_have_landed) = (true, true),
            }
            sleep(RETRY_PAUSE).await;
        };
        let history = &mut *self.history.borrow_mut();
        if reply.status < 300 {
            history.tally.count("acknowledged");
            history.told.insert(deed, Told::Acknowledged(reply.body["id"].as_str().map(String::from)));
        } else if !was_cut_off {
            history.told.insert(deed, Told::Refused);
        }
        reply
    }

    /// For a request that the history has no place for, such as one that sets up a sale.
    pub async fn insist(&self, request: impl Fn(&Client) -> Request) -> Reply {
        let (key, began) = (format!("{:x}", rand::random::<u64>()), Instant::now());
        loop {
            assert!(began.elapsed() < 3 * PATIENCE, "a request never got an answer");
            match self.try_once(request(&self.any_node("api")).key(&key), Duration::from_secs(5)).await {
                Ok(reply) if is_final(&reply) => return reply,
                _ => sleep(RETRY_PAUSE).await,
            }
        }
    }

    /// Reads a resource once, and returns the status. It must show all that was known before the read began.
    pub async fn read(&self, node: &Client, path: &str) -> Option<u16> {
        let known = self.history.borrow().seen.get(path).copied().unwrap_or_default();
        let reply = self.try_once(node.get(path), PATIENCE).await.ok()?;
        if reply.status == 200 {
            let shown = Progress::of(&reply.body);
            assert_eq!(shown.or_further(known), shown, "a stale read, after {known:?} was known: {reply:?}");
            let history = &mut *self.history.borrow_mut();
            history.see(path, &reply.body);
            history.tally.count("read");
        }
        Some(reply.status)
    }

    pub fn any_node(&self, role: &str) -> Client {
        let nodes = self.nodes.borrow();
        let fitting = nodes.iter().filter(|(place, _)| ROLES[**place].contains(role));
        fitting.choose(&mut rand::rng()).unwrap().1.clone()
    }

    /// Only what was acknowledged is ever asked for, so a 404 is a fault, as is any 5xx but 503.
    async fn try_once(&self, request: Request, patience: Duration) -> Result<Reply, Silence> {
        let outcome = timeout(patience, request.try_send()).await;
        let tally = &mut self.history.borrow_mut().tally;
        match outcome {
            Ok(Ok(reply)) => {
                assert!(matches!(reply.status, 200..300 | 409 | 429 | 503), "{reply:?}");
                if reply.status >= 300 {
                    tally.count(reply.body.text("code"));
                }
                Ok(reply)
            }
            Ok(Err(error)) if error.is_connect() => {
                tally.count("not connected");
                Err(Silence::NotConnected)
            }
            _ => {
                tally.count("cut off");
                Err(Silence::CutOff)
            }
        }
    }
}

fn is_final(reply: &Reply) -> bool {
    !matches!(reply.status, 429 | 503)
}
