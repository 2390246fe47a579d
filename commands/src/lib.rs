//! Tillroll's business rules: commands, refusals, sagas and timers.
//!
//! Nothing here does I/O, reads a clock or draws randomness of its own, so the simulator runs exactly
//! the code that the server runs. A [`Command`] decides on one partition's [`Shop`]. A saga strings
//! commands to several partitions together, and is an `async fn` only so that it reads top to bottom:
//! all that it can await is the [`World`] that it is handed.

pub mod access;
mod agenda;
mod archive;
pub mod buyers;
mod claims;
pub mod clock;
mod command;
pub mod coupons;
pub mod discounts;
mod errand;
pub mod exceptions;
pub mod flash;
pub mod fulfilment;
mod mail;
pub mod orders;
pub mod owner;
pub mod packets;
pub mod payments;
pub mod pricing;
mod receipts;
pub mod refunds;
mod refusal;
mod registry;
pub mod rules;
mod saga;
mod settings;
mod shop;
mod size;
mod steering;
pub mod stock;
pub mod subscriptions;
#[cfg(test)]
mod testing;
mod usage;
pub mod venues;
pub mod wallets;
pub mod webhooks;

pub use archive::UnreadableCheckpoint;
pub use claims::Conflict;
pub use command::{Caller, Command, Context, Decision, Found, Scope};
pub use errand::{Errand, Report};
pub use receipts::{Saveable, read_format_1_reply};
pub use refusal::{Refusal, RefusalKind};
pub use saga::{Saga, World};
pub use settings::Settings;
pub use shop::Shop;
pub use steering::{Status, Steer};
