//! What every route can reach.

use tillroll_infra::Engine;
use tillroll_infra::read::ReadModels;

use crate::access::Gatekeeper;
use crate::funnel::Funnel;

pub struct App {
    pub engine: Engine,
    pub read_models: ReadModels,
    pub gatekeeper: Gatekeeper,
    pub funnel: Funnel,
    /// Where providers reach this server, without a final slash.
    pub public_url: String,
    pub is_demo: bool,
}
