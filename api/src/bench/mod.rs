//! The load generator behind `tillroll bench`. It puts one item on sale at a running server and runs a *rush*: a timed
//! burst of purchases.
//!
//! The public items are for `tests/bench`, which drives its baselines with the same load generator.

mod connection;
mod report;
mod rush;
mod sale;

pub use self::connection::{Connection, post};
pub use self::report::{Latency, Report, Timings};
pub use self::rush::{Load, Pace, RushState, Target};
pub(crate) use self::sale::Sale;
