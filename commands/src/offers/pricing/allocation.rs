//! Dividing one offer among its lines, and each share between the line's seller and the platform.

use std::collections::BTreeMap;

use tillroll_events::{Money, Percent, SellerId};

use super::CartLine;
use super::facts::ProductOffers;
use super::shares::spread_within;

struct CoveredLine<'a> {
    number: usize,
    seller_id: &'a SellerId,
    /// The least that the line's units may cost together.
    floor: Money,
}

/// The lines of a cart that an offer covers.
pub(super) struct Covered<'a>(Vec<CoveredLine<'a>>);

pub(super) struct LineShare {
    pub(super) line: usize,
    pub(super) amount: Money,
    pub(super) platform_funded: Money,
}

/// What an offer takes off a cart.
pub(super) struct Allocation {
    /// A share for each covered line, even a share of zero.
    pub(super) shares: Vec<LineShare>,
    pub(super) amount: Money,
    /// How much of the reduction floor prices kept from coming off.
    pub(super) withheld: Money,
}

/// In these methods, `costs` is what each of the cart's lines still costs, by line number.
impl<'a> Covered<'a> {
    pub(super) fn among(
        cart: &[(&'a CartLine, &ProductOffers)],
        is_covered: impl Fn(&ProductOffers) -> bool,
    ) -> Self {
        let covered = cart.iter().enumerate().filter(|(_, (_, offered))| is_covered(offered));
        let lines = covered.map(|(number, &(line, offered))| {
            let floor = offered.product.floor_price.unwrap_or_default().times(line.quantity);
            CoveredLine { number, seller_id: &line.seller_id, floor: floor.unwrap_or(Money::LIMIT) }
        });
        Self(lines.collect())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn numbers(&self) -> impl Iterator<Item = usize> {
        self.0.iter().map(|line| line.number)
    }

    pub(super) fn sellers(&self) -> impl Iterator<Item = &'a SellerId> {
        self.0.iter().map(|line| line.seller_id)
    }

    pub(super) fn cost(&self, costs: &[Money]) -> Money {
        self.numbers().map(|number| costs[number]).sum()
    }

    /// Spreads the reduction in proportion to what the lines cost. What a floor keeps off one line moves only to lines
    /// that the same party pays for: the seller's other lines, or any line if the platform funds it all. The rest is
    /// withheld.
    pub(super) fn allocate(&self, reduction: Money, funded: Percent, costs: &[Money]) -> Allocation {
        let weights = Vec::from_iter(self.numbers().map(|number| costs[number]));
        let room = |(line, cost): (&CoveredLine, &Money)| *cost - line.floor.min(*cost);
        let rooms = Vec::from_iter(self.0.iter().zip(&weights).map(room));
        let reduction = reduction.min(self.cost(costs));
        let mut amounts = reduction.spread(&weights);
        let mut subsidies = funded.of(reduction).spread(&amounts);

        for pool in self.pools(funded) {
            if pool.iter().all(|index| amounts[*index] <= rooms[*index]) {
                continue;
            }
            let of_pool = |all: &[Money]| Vec::from_iter(pool.iter().map(|index| all[*index]));
            let part = of_pool(&amounts).into_iter().sum();
            let fitted = spread_within(part, &of_pool(&weights), &of_pool(&rooms));
            let fitted_subsidies = funded.of(fitted.iter().copied().sum()).spread(&fitted);
            for (place, index) in pool.iter().enumerate() {
                (amounts[*index], subsidies[*index]) = (fitted[place], fitted_subsidies[place]);
            }
        }

        let amount = amounts.iter().copied().sum();
        let share = |(line, (amount, platform_funded))| LineShare { line, amount, platform_funded };
        let shares = self.numbers().zip(amounts.into_iter().zip(subsidies)).map(share).collect();
        Allocation { shares, amount, withheld: reduction - amount }
    }

    /// Groups the lines' indices so that a share may move only within its group.
    fn pools(&self, funded: Percent) -> Vec<Vec<usize>> {
        let mut pools = BTreeMap::<_, Vec<usize>>::new();
        for (index, line) in self.0.iter().enumerate() {
            pools.entry((funded < Percent::WHOLE).then_some(line.seller_id)).or_default().push(index);
        }
        pools.into_values().collect()
    }
}
