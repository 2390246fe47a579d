//! What the parts of one run share: a warm broker, the peak rate, and the order in which candidates are measured.

use std::num::NonZeroU32;

use anyhow::Result;
use tillroll::bench::{Load, Pace};

use crate::candidate::{AfterRound, Candidate, CandidateKind, RoundPlan};
use crate::machine::cores;
use crate::options::Options;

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
            let plan = RoundPlan::flat_out(
                Load { duration: self.options.warm_up, ..self.options.load },
                AfterRound::Discard,
            );
            Candidate::start(CandidateKind::Tillroll, &self.options)
                .await?
                .run_round(plan, &self.options)
                .await?;
        }
        Ok(())
    }

    /// The peak rate from the `orders` part. It is measured here if that part has not run.
    pub async fn peak(&mut self) -> Result<f64> {
        if let Some(peak) = self.peak {
            return Ok(peak);
        }
        eprintln!("Measuring the peak");
        let mut candidate = Candidate::start(CandidateKind::Tillroll, &self.options).await?;
        for _ in 0..self.options.rounds.get() {
            candidate
                .run_round(RoundPlan::flat_out(self.options.load, AfterRound::Verify), &self.options)
                .await?;
        }
        Ok(*self.peak.insert(candidate.rate()))
    }

    pub async fn compare(&self, kinds: &[CandidateKind], plan: RoundPlan) -> Result<Vec<Candidate>> {
        let mut candidates = Vec::new();
        for &kind in kinds.iter().filter(|kind| self.includes(**kind)) {
            candidates.push(Candidate::start(kind, &self.options).await?);
        }
        let rounds = self.options.rounds.get();
        for (turn, index) in self.schedule(candidates.len()).into_iter().enumerate() {
            let round = turn / candidates.len() + 1;
            if turn % candidates.len() == 0 {
                eprintln!("Round {round} of {rounds}");
            }
            // Measuring deferred work takes longer than the round itself, so only the last round does it.
            let after_round = if plan.after_round == AfterRound::MeasureDeferredWork && round < rounds {
                AfterRound::Verify
            } else {
                plan.after_round
            };
            candidates[index].run_round(RoundPlan { after_round, ..plan }, &self.options).await?;
        }
        Ok(candidates)
    }

    pub fn includes(&self, kind: CandidateKind) -> bool {
        self.options.only.is_empty() || self.options.only.contains(&kind)
    }

    /// The candidates' indexes for all rounds. The order reverses each round, so that no candidate always follows the
    /// same one.
    pub fn schedule(&self, candidates: usize) -> Vec<usize> {
        let round = |round| {
            (0..candidates).map(move |turn| if round % 2 == 0 { turn } else { candidates - 1 - turn })
        };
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
