//! Limits by IP address, buyer and item. Each node decides from its own memory, and swaps counts with the
//! others through Redis in the background, so without Redis each holds the whole limit by itself.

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

const SWAP_EVERY: Duration = Duration::from_millis(50);
const SWAP_AFTER_FAILURE: Duration = Duration::from_secs(1);
/// Redis does nothing else during one swap.
const SUBJECTS_IN_A_SWAP: usize = 500;

/// Whom a request counts against.
#[derive(Clone, Copy, Default)]
pub struct Visitor<'a> {
    pub address: Option<IpAddr>,
    pub buyer_id: Option<&'a BuyerId>,
}

pub struct Limits {
    by_ip: Limit<IpAddr>,
    by_buyer: Limit<BuyerId>,
    by_item: Limit<FlashItemId>,
    redis: Option<SharedCounters>,
}

impl Limits {
    pub(super) fn new(settings: &FunnelSettings, redis: Option<SharedCounters>, metrics: Metrics) -> Self {
        Self {
            by_ip: Limit::new("ip", settings.ip_limit, metrics.ip_limit),
            by_buyer: Limit::new("buyer", settings.buyer_limit, metrics.buyer_limit),
            by_item: Limit::new("item", settings.item_limit, metrics.item_limit),
            redis,
        }
    }

    pub fn admit(&self, visitor: Visitor) -> Result<(), Refusal> {
        // The buyer goes first, so that one who is over their limit uses up none of their neighbours'.
        visitor.buyer_id.map_or(Ok(()), |buyer_id| self.by_buyer.admit(buyer_id))?;
        visitor.address.map_or(Ok(()), |address| self.by_ip.admit(&subscriber(address)))
    }

    pub(super) fn admit_purchase(&self, visitor: Visitor, item_id: FlashItemId) -> Result<(), Refusal> {
        self.admit(visitor)?;
        self.by_item.admit(&item_id)
    }

    /// Never returns, if there is a Redis.
    pub async fn share(&self) {
        let Some(redis) = &self.redis else { return };
        let (node, mut was_failing) = (rand::random(), false);
        loop {
            let (by_ip, by_buyer, by_item) = tokio::join!(
                self.by_ip.swap(redis, node),
                self.by_buyer.swap(redis, node),
                self.by_item.swap(redis, node)
            );
            let failure = by_ip.and(by_buyer).and(by_item).err();
            if let Some(error) = failure.as_ref().filter(|_| !was_failing) {
                tracing::warn!(%error, "rate limits hold on each node alone until Redis is back");
            }
            was_failing = failure.is_some();
            tokio::time::sleep(if was_failing { SWAP_AFTER_FAILURE } else { SWAP_EVERY }).await;
        }
    }
}

/// One IPv6 subscriber has a whole /64 to choose from.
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

    async fn swap(&self, redis: &SharedCounters, node: u64) -> Result<(), StoreError> {
        let Some(limiter) = &self.limiter else { return Ok(()) };
        let (news, mut heard, mut outcome) = (limiter.take_news(), Vec::new(), Ok(()));
        for part in news.chunks(SUBJECTS_IN_A_SWAP) {
            let counts = Vec::from_iter(part.iter().map(|news| (news.window, &news.subject, news.own)));
            let others = redis.swap_counts(node, self.name, &counts, limiter.window).await;
            outcome = others.map(|others| heard.extend(others));
            if outcome.is_err() {
                break;
            }
        }
        for (index, news) in news.into_iter().enumerate() {
            limiter.hear_back(news, heard.get(index).copied());
        }
        outcome
    }
}
