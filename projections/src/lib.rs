//! What others read: SQL rows, Redis keys, public events, and the audit of the log itself.
//!
//! A projection is a function of one entry and its position. It keeps no state, because events carry
//! the values that they leave behind. Partitions have no common order, so each row, hash field, list
//! item and public key is written by exactly one of them.

mod audit;
#[cfg(test)]
mod fixtures;
pub mod history;
pub mod keys;
mod order_view;
mod origin;
mod public;
pub mod queries;
mod settlement;
pub mod sql;
mod tables;

pub use audit::{Audit, AuditReport, Fact, NetCash};
pub use order_view::{OrderLine, OrderView};
pub use public::{PublicEvent, Topic, event_types, public_events, schemas};
pub use settlement::Settlement;
pub use sql::{Page, Query};
