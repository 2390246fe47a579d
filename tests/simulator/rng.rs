//! Seeded randomness.

use std::ops::RangeInclusive;
use std::time::Duration;

use parking_lot::Mutex;
use rand::distr::uniform::SampleUniform;
use rand::rngs::ChaCha12Rng;
use rand::{RngExt, SeedableRng};

pub struct Rng(Mutex<ChaCha12Rng>);

impl Rng {
    pub fn new(seed: u64) -> Self {
        Self(Mutex::new(ChaCha12Rng::seed_from_u64(seed)))
    }

    pub fn in_range<T: SampleUniform + PartialOrd>(&self, range: RangeInclusive<T>) -> T {
        self.0.lock().random_range(range)
    }

    pub fn next_u64(&self) -> u64 {
        self.0.lock().random()
    }

    pub fn one_in(&self, times: u64) -> bool {
        self.in_range(1..=times) == 1
    }

    pub fn pick<T: Clone>(&self, choices: &[T]) -> T {
        choices[self.in_range(0..=choices.len() - 1)].clone()
    }

    pub fn millis(&self, range: RangeInclusive<u64>) -> Duration {
        Duration::from_millis(self.in_range(range))
    }
}
