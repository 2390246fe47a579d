//! What the parts of one run share: a warm broker, the peak rate, and the way that sides take turns.

use std::num::NonZeroU32;

use anyhow::Result;
use tillroll::bench::{Load, Pace};

use crate::machine::cores;
use crate::options::Options;
use crate::side::{Kind, Side, Trial};

pub struct Run {
    pub options: Options,
    /// Tillroll's orders a second on one hot item, with the projectors off.
    pub peak: Option<f64>,
    is_warm: bool,
}

/// When a round waits for the work that Tillroll puts off.
#[derive(Clone, Copy, PartialEq)]
pub enum Rest {
    AfterEveryRound,
    /// Elsewhere that work can only slow another of Tillroll's rounds.
    BeforeBaselines,
}

impl Run {
    pub fn new(options: Options) -> Self {
        Self { peak: options.peak.map(|peak| peak.get().into()), is_warm: options.warm_up.is_zero(), options }
    }

    pub async fn warm_broker(&mut self) -> Result<()> {
        if !std::mem::replace(&mut self.is_warm, true) {
            eprintln!("Warming the broker, in a log that is then thrown away");
            let trial = Trial::flat_out(Load { duration: self.options.warm_up, ..self.options.load });
            Side::start(Kind::Tillroll, &self.options).await?.rush(trial, false).await?;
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
            side.rush(Trial::flat_out(self.options.load), false).await?;
        }
        Ok(*self.peak.insert(side.rate()))
    }

    pub async fn compare(&self, kinds: &[Kind], trial: Trial, rest: Rest) -> Result<Vec<Side>> {
        let mut sides = Vec::new();
        for &kind in kinds.iter().filter(|kind| self.includes(**kind)) {
            sides.push(Side::start(kind, &self.options).await?);
        }
        let turns = self.turns(sides.len());
        for (turn, &index) in turns.iter().enumerate() {
            if turn % sides.len() == 0 {
                eprintln!("Round {} of {}", turn / sides.len() + 1, self.options.rounds);
            }
            let is_baseline_next = turns.get(turn + 1).is_some_and(|next| sides[*next].kind.is_baseline());
            sides[index].rush(trial, is_baseline_next || rest == Rest::AfterEveryRound).await?;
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

/// Ends each side in turn, Tillroll's with `verify`.
pub async fn verify(sides: Vec<Side>) -> Result<()> {
    for side in sides {
        if let Some(deployment) = side.deployment() {
            deployment.verify(&side.name).await?;
        }
    }
    Ok(())
}
