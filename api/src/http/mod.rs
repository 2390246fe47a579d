//! The plumbing that all routes share: what comes in, what goes out, and connections.

mod applied;
mod cacheable;
mod codes;
mod connections;
mod describe;
mod download;
mod extract;
mod fields;
mod fingerprint;
mod metrics;
mod paging;
mod problem;
mod reply;
mod versions;

pub use self::applied::OrAccepted;
pub use self::cacheable::Cacheable;
pub use self::codes::status_of;
pub use self::connections::{Peer, listen, serve};
pub use self::describe::{Responses, sent_as};
pub use self::download::{Download, JsonLines};
pub use self::extract::{Body, NoBody, Path, Query, RawBody, RawRequest, named_fields};
pub use self::fields::*;
pub use self::metrics::HttpMetrics;
pub use self::paging::{After, Paging};
pub use self::problem::{Problem, ProblemDocument};
pub use self::reply::{Answered, Created, CreatedOrFound, Reply};
pub use self::versions::{Versioned, if_match};
