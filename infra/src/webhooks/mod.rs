//! Outgoing webhooks: finding the events that endpoints want, and posting to them.

mod dispatcher;
mod poster;

pub(crate) use self::dispatcher::dispatch;
pub(crate) use self::poster::Poster;
