//! Tillroll's HTTP API and command line. The library exists for the binary and its benchmarks; the
//! stable interfaces are the routes, flags, topics, keys and tables.

mod access;
mod app;
#[doc(hidden)]
pub mod bench;
mod bodies;
mod cli;
mod demo;
mod digest;
mod funnel;
mod http;
mod routes;
mod server;
mod sheets;

pub use cli::main;
