//! Tillroll's contact with the world: the log, the loops that run owners and projectors, and small
//! drivers for the stores and payment providers. No business rule lives here.

mod error;
pub mod log;
pub mod read;
mod storage;

pub use error::StoreError;
pub use storage::{Namespace, Storage};
