//! What the parts of one run share: a warm broker, the peak rate, and the way that sides take turns.

use std::num::NonZeroU32;

use anyhow::Result;
use tillroll::bench::{Load, Pace};

use crate::machine::cores;
use crate::options::Options;
use crate::side::{Ending, Kind, Side, Trial};

pub struct Run {
    pub options: Options,
    /// Tillroll's orders a second on one hot item, with the projectors off.
    pub peak: Option<f64>,
    is_warm: bool,
}

impl Run {
    pub fn new(options: Options) -> Self {
        Self { peak: options.peak.map(|peak| peak.get().into()), is_warm: options.warm_up.is_zero(), options }
    }

    pub async fn warm_broker(&mut self) -> Result<()> {
        if !std::mem::replace(&mut self.is_warm, true) {
            eprintln!("Warming the broker, in a log that is then thrown away");
            let trial = Trial::flat_out(
                Load { duration: self.options.warm_up, ..self.options.load },
                Ending::Discard,
            );
            Side::start(Kind::Tillroll, &self.options).await?.rush(trial, &self.options).await?;
        }
        Ok(())
    }

    /// From `orders`, or measured now if that has not run.
    pub async fn peak(&mut self) -> Result<f64> {
        if let Some(peak) = self.peak {
            return Ok(peak);
        }
        eprintln!("Measuring the peak");
        let mut side = Side::start(Kind::Tillroll, &self.options).await?;
        for _ in 0..self.options.rounds.get() {
            side.rush(Trial::flat_out(self.options.load, Ending::Verify), &self.options).await?;
        }
        Ok(*self.peak.insert(side.rate()))
    }

    pub async fn compare(&self, kinds: &[Kind], trial: Trial) -> Result<Vec<Side>> {
        let mut sides = Vec::new();
        for &kind in kinds.iter().filter(|kind| self.includes(**kind)) {
            sides.push(Side::start(kind, &self.options).await?);
        }
        let rounds = self.options.rounds.get();
        for (turn, index) in self.turns(sides.len()).into_iter().enumerate() {
            let round = turn / sides.len() + 1;
            if turn % sides.len() == 0 {
                eprintln!("Round {round} of {rounds}");
            }
            // Lingering takes longer than the round itself, so only the last does it.
            let ending =
                if trial.ending == Ending::Linger && round < rounds { Ending::Verify } else { trial.ending };
            sides[index].rush(Trial { ending, ..trial }, &self.options).await?;
        }
        Ok(sides)
    }

    pub fn includes(&self, kind: Kind) -> bool {
        self.options.only.is_empty() || self.options.only.contains(&kind)
    }

    /// Every side in every round, reversing each round so that none always runs in the wake of the same other.
    pub fn turns(&self, sides: usize) -> Vec<usize> {
        let round = |round| (0..sides).map(move |turn| if round % 2 == 0 { turn } else { sides - 1 - turn });
        (0..self.options.rounds.get()).flat_map(round).collect()
    }

    pub fn conditions(&self, Load { connections, duration }: Load) -> String {
        let (rounds, cores) = (self.options.rounds, cores());
        format!(
            "Medians of {rounds} rounds of {duration:?}, with {connections} connections, on {cores} cores."
        )
    }
}

pub fn per_second(rate: f64) -> Pace {
    Pace::PerSecond(NonZeroU32::new(rate.round() as u32).unwrap_or(NonZeroU32::MIN))
}
