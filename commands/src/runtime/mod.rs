//! The machinery that runs the nouns: the partition owner, its archive and clock, and the lists of all commands,
//! queries, timers and messages. No noun imports it.

pub(crate) mod archive;
pub mod clock;
mod effect;
pub(crate) mod messages;
pub mod owner;
pub(crate) mod registry;
pub mod rules;
pub(crate) mod timers;

pub use self::archive::UnreadableCheckpoint;
pub use self::effect::{Effect, EffectReport};
