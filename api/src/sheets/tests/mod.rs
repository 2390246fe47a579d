//! Files as people save them, and the values that they must give.

mod cells;
mod files;

use proptest::test_runner::{Config, RngSeed};

/// The same cases on every run.
fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(2030), failure_persistence: None, ..Config::default() }
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(outcome: Result<T, String>, cause: &str, typed: &str) {
    assert!(
        outcome.as_ref().is_err_and(|error| error.contains(cause)),
        "{typed:?} gave {outcome:?}, not {cause}"
    );
}
