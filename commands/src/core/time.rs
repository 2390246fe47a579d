//! Lengths of time that the nouns and the runtime share.

use std::time::Duration;

/// How long a seller or an offer keeps a hold before it asks whether the order exists. Placing one takes milliseconds.
pub(crate) const COMMIT_TIMEOUT: Duration = Duration::from_secs(5);
/// A date further ahead than this was set by a wrong clock. A nearer one is left to pass by itself.
pub(crate) const FAR_AHEAD: Duration = Duration::from_hours(1);
/// The smallest jump of the clock that counts as a step. A smaller one is an ordinary adjustment, and is followed.
pub(crate) const MIN_STEP: Duration = Duration::from_secs(2);
