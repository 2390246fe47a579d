//! Lets the checkpointer rest between short spells of work.
//!
//! A thread that computes without a break holds its core for whole time slices. Where cores are few, each step of an
//! append then waits for one, and orders take several times as long while a checkpoint is made.

use std::io::{self, Read, Write};
use std::time::{Duration, Instant};

const SPELL: Duration = Duration::from_micros(500);

#[derive(Clone, Copy)]
pub(crate) enum Pace {
    /// For a take-over, which callers wait for.
    Full,
    /// Rests for as long as it has worked.
    Half { working_since: Instant },
}

impl Pace {
    pub(crate) fn half() -> Self {
        Self::Half { working_since: Instant::now() }
    }

    /// Call this between small steps, and only on a thread that may block.
    pub(crate) fn rest(&mut self) {
        if let Self::Half { working_since } = self
            && working_since.elapsed() >= SPELL
        {
            std::thread::sleep(SPELL);
            *working_since = Instant::now();
        }
    }
}

/// A reader or writer that rests between calls.
pub(super) struct Paced<T>(pub(super) T, pub(super) Pace);

impl<T: Read> Read for Paced<T> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.1.rest();
        self.0.read(bytes)
    }
}

impl<T: Write> Write for Paced<T> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.1.rest();
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
