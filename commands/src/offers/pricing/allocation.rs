//! Dividing one offer among its items, and each share between the item's seller and the platform.

use std::collections::BTreeMap;

use tillroll_events::{Money, Percent, SellerId};

use super::calculator::Item;
use super::shares::spread_within;

/// The items of a cart that an offer covers.
pub(super) struct Covered<'a> {
    items: &'a [Item<'a>],
    /// In ascending order.
    pub(super) indices: Vec<usize>,
}

pub(super) struct ItemShare {
    pub(super) item: usize,
    pub(super) amount: Money,
    pub(super) platform_funded: Money,
}

/// What an offer takes off a cart.
#[derive(Default)]
pub(super) struct Allocation {
    /// A share for each covered item, even a share of zero.
    pub(super) shares: Vec<ItemShare>,
    pub(super) amount: Money,
    /// How much of the reduction floor prices kept from coming off.
    pub(super) withheld: Money,
    pub(super) is_by_sale_prices: bool,
}

/// In these methods, `costs` is what each of the cart's items costs, by its index.
impl<'a> Covered<'a> {
    pub(super) fn none_of(items: &'a [Item<'a>]) -> Self {
        Self { items, indices: Vec::new() }
    }

    pub(super) fn among(items: &'a [Item<'a>], is_covered: impl Fn(&Item) -> bool) -> Self {
        Self { items, indices: (0..items.len()).filter(|index| is_covered(&items[*index])).collect() }
    }

    pub(super) fn without(&self, is_taken: &[bool]) -> Self {
        Self {
            items: self.items,
            indices: self.indices.iter().copied().filter(|index| !is_taken[*index]).collect(),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.indices.is_empty()
    }

    pub(super) fn items(&self) -> impl Iterator<Item = &'a Item<'a>> {
        self.indices.iter().map(|index| &self.items[*index])
    }

    pub(super) fn sellers(&self) -> impl Iterator<Item = &'a SellerId> {
        self.items().map(|item| &item.offered.product.seller_id)
    }

    pub(super) fn first_line(&self) -> usize {
        self.items().map(|item| item.lines[0]).min().unwrap_or_default()
    }

    pub(super) fn cost(&self, costs: &[Money]) -> Money {
        self.indices.iter().map(|index| costs[*index]).sum()
    }

    /// Spreads the reduction in proportion to what the items cost.
    pub(super) fn allocate(&self, reduction: Money, funded: Percent, costs: &[Money]) -> Allocation {
        let weights = Vec::from_iter(self.indices.iter().map(|index| costs[*index]));
        self.allocate_by(&weights, reduction, funded, costs)
    }

    /// Spreads a fixed amount that the items earned at their sale prices. Sellers who pay for it together share it by
    /// those prices, or else one of them could move its share to the others with a discount of its own.
    pub(super) fn allocate_earned(
        &self,
        amount: Money,
        funded: Percent,
        sale_costs: &[Money],
        costs: &[Money],
    ) -> Allocation {
        let is_shared = funded < Percent::WHOLE && self.sellers().next() != self.sellers().last();
        if !is_shared || self.cost(sale_costs) == self.cost(costs) {
            return self.allocate(amount, funded, costs);
        }
        let weights = Vec::from_iter(self.indices.iter().map(|index| sale_costs[*index]));
        let allocation = self.allocate_by(&weights, amount.min(self.cost(costs)), funded, costs);
        Allocation { is_by_sale_prices: true, ..allocation }
    }

    /// Spreads the reduction by a weight for each covered item. What a floor, or a cost of nothing, keeps off one
    /// item moves only to items that the same party pays for: the seller's other items, or any item if the platform
    /// funds it all. The rest is withheld.
    pub(super) fn allocate_by(
        &self,
        weights: &[Money],
        reduction: Money,
        funded: Percent,
        costs: &[Money],
    ) -> Allocation {
        let room = |(index, weight): (&usize, &Money)| {
            let (item, cost) = (&self.items[*index], costs[*index]);
            if weight.is_zero() { Money::ZERO } else { cost - item.floor_of(item.quantity).min(cost) }
        };
        let rooms = Vec::from_iter(self.indices.iter().zip(weights).map(room));
        let reduction = reduction.min(weights.iter().copied().sum());
        let mut amounts = reduction.spread(weights);
        let mut subsidies = funded.of(reduction).spread(&amounts);

        let is_over_floor = |amounts: &[Money], place: usize| amounts[place] > rooms[place];
        let has_any_over = (0..amounts.len()).any(|place| is_over_floor(&amounts, place));
        for pool in if has_any_over { self.pools(funded) } else { Vec::new() } {
            if !pool.iter().any(|place| is_over_floor(&amounts, *place)) {
                continue;
            }
            let of_pool = |all: &[Money]| Vec::from_iter(pool.iter().map(|place| all[*place]));
            let part = of_pool(&amounts).into_iter().sum();
            let fitted = spread_within(part, &of_pool(weights), &of_pool(&rooms));
            let fitted_subsidies = funded.of(fitted.iter().copied().sum()).spread(&fitted);
            for (within, place) in pool.iter().enumerate() {
                (amounts[*place], subsidies[*place]) = (fitted[within], fitted_subsidies[within]);
            }
        }

        let amount = amounts.iter().copied().sum();
        let share = |(&item, (amount, platform_funded))| ItemShare { item, amount, platform_funded };
        let shares = self.indices.iter().zip(amounts.into_iter().zip(subsidies)).map(share).collect();
        Allocation { shares, amount, withheld: reduction - amount, is_by_sale_prices: false }
    }

    /// Groups the places in `indices` so that a share may move only within its group.
    fn pools(&self, funded: Percent) -> Vec<Vec<usize>> {
        let mut pools = BTreeMap::<_, Vec<usize>>::new();
        for (place, seller_id) in self.sellers().enumerate() {
            pools.entry((funded < Percent::WHOLE).then_some(seller_id)).or_default().push(place);
        }
        pools.into_values().collect()
    }
}
