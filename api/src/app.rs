//! What every route can reach.

use jiff::tz::TimeZone;
use tillroll_infra::Engine;
use tillroll_infra::read::ReadModels;

use crate::access::Gatekeeper;
use crate::funnel::ItemQueues;

pub struct App {
    pub engine: Engine,
    pub read_models: ReadModels,
    pub gatekeeper: Gatekeeper,
    pub item_queues: ItemQueues,
    /// For times that are typed without an offset.
    pub zone: TimeZone,
    /// Where providers reach this server, without a final slash.
    pub url: String,
}
