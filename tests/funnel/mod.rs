//! The traffic funnel, which rejects hopeless purchases before they reach a partition's owner.

mod layers;
mod nodes;
