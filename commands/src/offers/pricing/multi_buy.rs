//! A multi-buy's groups: the covered units from dearest to cheapest, cut into full groups.
//!
//! A product's units all cost the same, which is what the product still costs divided by its quantity. So they stand
//! together as one *run*, and the work does not grow with the quantities.

use std::cmp::Ordering;

use tillroll_events::Money;

use super::CartLine;
use super::allocation::Covered;

/// One item's units.
struct Run {
    /// The item's place among the covered ones.
    place: usize,
    /// How many dearer units stand before it.
    start: u64,
    quantity: u64,
    cost: Money,
    /// What those dearer units cost.
    cost_before: Money,
}

impl Run {
    /// What some of its units cost, rounded down.
    fn cost_of(&self, units: u64) -> Money {
        self.cost.prorate(Money(units as i64), Money(self.quantity as i64))
    }

    /// How many of its units are among the first `count` of all.
    fn units_within(&self, count: u64) -> u64 {
        count.saturating_sub(self.start).min(self.quantity)
    }

    fn dearer_first(&self, other: &Self) -> Ordering {
        let scaled = |run: &Self, by: &Self| i128::from(run.cost.0) * i128::from(by.quantity);
        scaled(other, self).cmp(&scaled(self, other))
    }
}

pub(super) struct Groups {
    /// Dearest first. Equal ones stay in the order of their ids.
    runs: Vec<Run>,
    size: u64,
    /// How many units are in full groups.
    grouped: u64,
}

impl Groups {
    pub(super) fn new(covered: &Covered, costs: &[Money], size: u64) -> Self {
        let run = |(place, (index, quantity)): (usize, (&usize, u64))| Run {
            place,
            start: 0,
            quantity,
            cost: costs[*index],
            cost_before: Money::ZERO,
        };
        let quantities = covered.items().map(|item| item.quantity);
        let mut runs = Vec::from_iter(covered.indices.iter().zip(quantities).enumerate().map(run));
        runs.sort_by(Run::dearer_first);
        let (mut units, mut cost) = (0, Money::ZERO);
        for run in &mut runs {
            (run.start, run.cost_before) = (units, cost);
            (units, cost) = (units + run.quantity, cost + run.cost);
        }
        Self { runs, size, grouped: units - units % size }
    }

    /// What the cheapest `count` units of every group cost together.
    pub(super) fn cost_of_cheapest(&self, count: u64) -> Money {
        let among_first = |units: u64| {
            let units = units.min(self.grouped);
            units / self.size * count + (units % self.size).saturating_sub(self.size - count)
        };
        self.runs
            .iter()
            .map(|run| run.cost_of(among_first(run.start + run.quantity) - among_first(run.start)))
            .sum()
    }

    /// How much more than `price` the groups cost, leaving out those that cost less.
    pub(super) fn cost_above(&self, price: Money) -> Money {
        // Groups only get cheaper, and within a run they cost the same. So the last dear one ends near a run's end.
        let ends = self.runs.iter().map(|run| (run.start + run.quantity) / self.size);
        let counts =
            ends.flat_map(|groups| [groups, groups + 1]).filter(|groups| groups * self.size <= self.grouped);
        let above = |groups: u64| Some(self.cost_of_first(groups * self.size) - price.times(groups)?);
        counts.filter_map(above).fold(Money::ZERO, Money::max)
    }

    fn cost_of_first(&self, units: u64) -> Money {
        let last = self.runs[..self.runs.partition_point(|run| run.start < units)].last();
        last.map_or(Money::ZERO, |run| run.cost_before + run.cost_of(run.units_within(units)))
    }

    /// For each covered item, what its units in groups cost.
    pub(super) fn weights(&self) -> Vec<Money> {
        let mut weights = vec![Money::ZERO; self.runs.len()];
        self.runs.iter().for_each(|run| weights[run.place] = run.cost_of(run.units_within(self.grouped)));
        weights
    }

    /// For each covered line, in the cart's order, how many of its units are in groups.
    pub(super) fn units_by_line(&self, covered: &Covered, cart: &[CartLine]) -> Vec<u64> {
        let items = Vec::from_iter(covered.items());
        let mut by_line = Vec::new();
        for run in &self.runs {
            let mut left = run.units_within(self.grouped);
            for &number in &items[run.place].lines {
                let units = left.min(cart[number].quantity);
                left -= units;
                by_line.push((number, units));
            }
        }
        by_line.sort_unstable();
        by_line.into_iter().map(|(_, units)| units).collect()
    }
}
