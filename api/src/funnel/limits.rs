//! Rate limits by IP address, buyer and item. Each node decides from its own memory, and exchanges counts with the
//! others through Redis in the background. Without Redis, each node allows the whole limit by itself.

use std::fmt::Display;
use std::hash::Hash;
use std::net::{IpAddr, Ipv6Addr};
use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use tillroll_commands::Refusal;
use tillroll_events::{BuyerId, FlashItemId};
use tillroll_infra::counters::SharedCounters;
use tillroll_infra::{StoreError, now};

use super::FunnelSettings;
use super::limiter::{Limiter, Rate};
use super::metrics::Metrics;

const EXCHANGE_INTERVAL: Duration = Duration::from_millis(50);
const RETRY_INTERVAL: Duration = Duration::from_secs(1);
/// An exchange is one Redis transaction, which blocks other clients, so it is kept small.
const MAX_SUBJECTS_PER_EXCHANGE: usize = 500;

/// The IP address and buyer that a request is counted against.
#[derive(Clone, Copy, Default)]
pub struct Visitor<'a> {
    pub address: Option<IpAddr>,
    pub buyer_id: Option<&'a BuyerId>,
}

pub struct RateLimits {
    by_ip: Limit<IpAddr>,
    by_buyer: Limit<BuyerId>,
    by_item: Limit<FlashItemId>,
    redis: Option<SharedCounters>,
}

impl RateLimits {
    pub(super) fn new(settings: &FunnelSettings, redis: Option<SharedCounters>, metrics: Metrics) -> Self {
        Self {
            by_ip: Limit::new("ip", settings.ip_limit, metrics.ip_limit),
            by_buyer: Limit::new("buyer", settings.buyer_limit, metrics.buyer_limit),
            by_item: Limit::new("item", settings.item_limit, metrics.item_limit),
            redis,
        }
    }

    pub fn admit(&self, visitor: Visitor) -> Result<(), Refusal> {
        // The buyer is checked first, so that one over their limit uses none of the allowance of a shared address.
        visitor.buyer_id.map_or(Ok(()), |buyer_id| self.by_buyer.admit(buyer_id))?;
        visitor.address.map_or(Ok(()), |address| self.by_ip.admit(&subscriber(address)))
    }

    pub(super) fn admit_purchase(&self, visitor: Visitor, item_id: FlashItemId) -> Result<(), Refusal> {
        self.admit(visitor)?;
        self.by_item.admit(&item_id)
    }

    /// Exchanges counts forever, or returns at once if there is no Redis.
    pub async fn sync_with_other_nodes(&self) {
        let Some(redis) = &self.redis else { return };
        let (node, mut was_failing) = (rand::random(), false);
        loop {
            let (by_ip, by_buyer, by_item) = tokio::join!(
                self.by_ip.exchange(redis, node),
                self.by_buyer.exchange(redis, node),
                self.by_item.exchange(redis, node)
            );
            let failure = by_ip.and(by_buyer).and(by_item).err();
            if let Some(error) = failure.as_ref().filter(|_| !was_failing) {
                tracing::warn!(%error, "rate limits hold on each node alone until Redis is back");
            }
            was_failing = failure.is_some();
            tokio::time::sleep(if was_failing { RETRY_INTERVAL } else { EXCHANGE_INTERVAL }).await;
        }
    }
}

/// Reduces an IPv6 address to its /64 network, because one subscriber can use any address in it.
fn subscriber(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}

struct Limit<K> {
    name: &'static str,
    limiter: Option<Limiter<K>>,
    refusals: Counter,
}

impl<K: Clone + Eq + Hash + Display> Limit<K> {
    fn new(name: &'static str, rate: Rate, refusals: Counter) -> Self {
        Self { name, limiter: Limiter::new(rate), refusals }
    }

    fn admit(&self, subject: &K) -> Result<(), Refusal> {
        let Some(limiter) = &self.limiter else { return Ok(()) };
        limiter.admit(subject, now).map_err(|wait| {
            self.refusals.inc();
            let retry_after_seconds = wait.as_millis().div_ceil(1_000) as u64;
            Refusal::RateLimited { by: self.name.into(), retry_after_seconds }
        })
    }

    async fn exchange(&self, redis: &SharedCounters, node: u64) -> Result<(), StoreError> {
        let Some(limiter) = &self.limiter else { return Ok(()) };
        let (unshared, mut remote_counts, mut outcome) = (limiter.take_unshared(), Vec::new(), Ok(()));
        for part in unshared.chunks(MAX_SUBJECTS_PER_EXCHANGE) {
            let counts = Vec::from_iter(part.iter().map(|local| (local.window, &local.subject, local.own)));
            let others = redis.exchange_counts(node, self.name, &counts, limiter.window).await;
            outcome = others.map(|others| remote_counts.extend(others));
            if outcome.is_err() {
                break;
            }
        }
        for (index, local) in unshared.into_iter().enumerate() {
            limiter.merge_remote_count(local, remote_counts.get(index).copied());
        }
        outcome
    }
}
