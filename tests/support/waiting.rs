//! Waiting for what happens in the background.

use std::fmt::Debug;
use std::panic::Location;
use std::time::{Duration, Instant};

/// How long a test waits for anything. Only a real fault takes this long, even on a busy machine.
pub const WAIT_TIMEOUT: Duration = Duration::from_secs(60);
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Polls `read` until `holds` accepts the value, and returns that value.
#[track_caller]
pub fn eventually<T: Debug>(
    mut read: impl AsyncFnMut() -> T,
    holds: impl Fn(&T) -> bool,
) -> impl Future<Output = T> {
    let caller = Location::caller();
    async move {
        let deadline = Instant::now() + WAIT_TIMEOUT;
        loop {
            let value = read().await;
            if holds(&value) {
                return value;
            }
            assert!(Instant::now() < deadline, "gave up waiting at {caller}; the last value was {value:?}");
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }
}

#[track_caller]
pub fn eventually_eq<T: Debug + PartialEq<E>, E>(
    read: impl AsyncFnMut() -> T,
    expected: E,
) -> impl Future<Output = T> {
    eventually(read, move |value| *value == expected)
}
