//! The rules of docs/offers.md as naively as they can be put. It shares no code with the engine, not even arithmetic.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use tillroll_events::ProductKind;

use super::shop::*;

const STORE_CAP: i64 = 7_000;

/// The amount and the subsidy of each offer on each product. No amount is zero.
pub(super) type Shares = BTreeMap<(Offer, usize), (i64, i64)>;
/// An amount for each of some products.
type Amounts = BTreeMap<usize, i64>;

/// A cart that is partly or wholly priced.
#[derive(Clone)]
pub(super) struct Bill<'a> {
    shop: &'a Shop,
    cart: &'a Cart,
    quantities: Amounts,
    at_sale_prices: Amounts,
    towards_thresholds: Amounts,
    pub(super) left: Amounts,
    pub(super) shares: Shares,
    pub(super) outranked: BTreeSet<Offer>,
    /// The unusual turns that the pricing took.
    pub(super) cases: BTreeSet<&'static str>,
}

impl<'a> Bill<'a> {
    pub(super) fn before_coupons(shop: &'a Shop, cart: &'a Cart) -> Self {
        let quantities = cart.quantities();
        let left = quantities.iter().map(|(&product, units)| (product, shop.products[product].price * units));
        let mut bill = Self {
            shop,
            cart,
            left: left.collect(),
            quantities,
            at_sale_prices: Amounts::new(),
            towards_thresholds: Amounts::new(),
            shares: Shares::new(),
            outranked: BTreeSet::new(),
            cases: BTreeSet::new(),
        };
        cart.quantities().into_keys().for_each(|product| bill.mark_down(product));
        bill.at_sale_prices = bill.left.clone();
        bill.towards_thresholds = bill.left.clone();
        (1..=5).for_each(|layer| bill.apply_layer(layer));
        bill
    }

    /// The cart's products that the offer is for. It has none if the buyer is not in its audience.
    fn covered(&self, reach: &Reach) -> Vec<usize> {
        let covers = |&product: &usize| {
            let is_in_range = match reach.owner {
                Owner::Seller(seller) => seller_of(product) == seller,
                Owner::Venue(venue) => self.shop.enrolled[venue].contains(&product),
                Owner::Platform => true,
            };
            let needs_listing = !reach.listed.is_empty() || kind_of(product) == ProductKind::Coins;
            is_in_range
                && (!needs_listing || reach.listed.contains(&product))
                && !reach.matching.excluded.contains(&product)
                && matches(&reach.matching, &self.shop.products[product])
        };
        self.quantities.keys().copied().filter(|product| reach.admits(self.cart) && covers(product)).collect()
    }

    fn mark_down(&mut self, product: usize) {
        let Product { price, floor, .. } = self.shop.products[product];
        let mut sale_prices = Vec::new();
        for (index, list) in self.shop.price_lists.iter().enumerate() {
            if self.covered(&list.reach).contains(&product) {
                let asked = match &list.markdown {
                    Markdown::Prices(prices) => prices[product],
                    Markdown::Percent(percent) => price - percent_of(*percent, price),
                };
                self.note(asked < floor, "a sale price stopped by a floor");
                sale_prices.push((asked, Reverse(index)));
            }
        }
        self.note(sale_prices.len() > 1, "rival price lists");
        if let Some((asked, Reverse(index))) = sale_prices.into_iter().min() {
            let sale_price = asked.clamp(floor, price);
            self.record(
                Offer::PriceList(index),
                product,
                (price - sale_price) * self.quantities[&product],
                0,
            );
        }
    }

    fn apply_layer(&mut self, layer: u8) {
        let mut ranked = Vec::from_iter(self.shop.discounts.iter().enumerate());
        ranked.retain(|(_, discount)| discount.layer == layer && !discount.is_paused);
        ranked.sort_by_key(|&(index, discount)| Reverse((discount.priority, !is_plain(discount), index)));
        let mut taken = Vec::new();
        for (index, discount) in ranked {
            let (lost, free): (Vec<_>, Vec<_>) =
                self.covered(&discount.reach).into_iter().partition(|product| taken.contains(product));
            if free.is_empty() {
                self.outranked.extend((!lost.is_empty()).then_some(Offer::Discount(index)));
                continue;
            }
            let mut tried = self.clone();
            let (reduction, mut weights) = tried.reduction(&discount.rule, &free);
            if let Rule::SpendSave(_) | Rule::EverySpendSave { .. } = discount.rule {
                tried.share_by_sale_prices(&mut weights, discount.funded);
            }
            let amount = tried.take_off(Offer::Discount(index), reduction, &weights, discount.funded);
            if discount.budget.is_some_and(|budget| amount > budget) {
                self.cases.insert("a budget that is too small");
            } else if amount > 0 {
                let is_too_deep = amount > percent_of(STORE_CAP, sum(&self.left, &free));
                *self = tried;
                if is_too_deep && discount.reach.owner.seller().is_some() {
                    self.cases.insert("a seller's discount past the cap");
                    for product in &free {
                        let most = self.left[product] * WHOLE / (WHOLE - STORE_CAP);
                        self.towards_thresholds.insert(*product, most.min(self.towards_thresholds[product]));
                    }
                }
                self.note(!lost.is_empty(), "a discount on the lines that a rival left");
                taken.extend(free);
            }
        }
    }

    /// Replaces the weights of a fixed amount, if several sellers pay for it.
    fn share_by_sale_prices(&mut self, weights: &mut Amounts, funded: i64) {
        if funded < WHOLE && BTreeSet::from_iter(weights.keys().map(|product| seller_of(*product))).len() > 1
        {
            let before = weights.clone();
            weights.iter_mut().for_each(|(product, weight)| *weight = self.at_sale_prices[product]);
            self.note(*weights != before, "an amount shared by sale prices");
        }
    }

    /// What the rule takes off these products, and the weights to spread it by.
    fn reduction(&mut self, rule: &Rule, products: &[usize]) -> (i64, Amounts) {
        let (spent, left) = (sum(&self.towards_thresholds, products), sum(&self.left, products));
        let tier =
            |tiers: &BTreeMap<i64, i64>, reached| tiers.range(..=reached).last().map_or(0, |tier| *tier.1);
        let reduction = match *rule {
            Rule::SpendSave(ref tiers) => tier(tiers, spent),
            Rule::EverySpendSave { spend, save } => spent / spend * save,
            Rule::SpendPercent(ref tiers) => percent_of(tier(tiers, spent), left),
            Rule::QuantityPercent(ref tiers) => {
                percent_of(tier(tiers, sum(&self.quantities, products)), left)
            }
            Rule::BuyGet { buy, get } => {
                let groups = self.groups(products, buy + get);
                let free = Vec::from_iter(groups.iter().flat_map(|group| group[buy..].to_vec()));
                return (self.cost_of(&free), self.costs_of(&groups.concat()));
            }
            Rule::NthPercent { nth, percent } => {
                let groups = self.groups(products, nth);
                let cheapest = Vec::from_iter(groups.iter().map(|group| group[nth - 1]));
                return (percent_of(percent, self.cost_of(&cheapest)), self.costs_of(&groups.concat()));
            }
            Rule::QuantityPrice { units, price } => {
                let groups = self.groups(products, units);
                let dear =
                    Vec::from_iter(groups.iter().filter(|group| self.costs_over(group, price)).cloned());
                let reduction = self.cost_of(&dear.concat()) - price * dear.len() as i64;
                return (reduction, self.costs_of(&groups.concat()));
            }
        };
        (reduction.min(left), products.iter().map(|product| (*product, self.left[product])).collect())
    }

    /// The products' units from dearest to cheapest, in full groups.
    fn groups(&mut self, products: &[usize], size: usize) -> Vec<Vec<usize>> {
        let units_of = |&product: &usize| vec![product; self.quantities[&product] as usize];
        let mut units = Vec::from_iter(products.iter().flat_map(units_of));
        let scaled = |one: &usize, other: &usize| self.left[one] * self.quantities[other];
        units.sort_by(|one, other| scaled(other, one).cmp(&scaled(one, other)).then(one.cmp(other)));
        self.note(units.len() % size > 0, "a multi-buy with units left over");
        let is_uneven = products.iter().any(|product| self.left[product] % self.quantities[product] > 0);
        self.note(is_uneven, "a multi-buy of units that cost fractions of a cent");
        units.chunks_exact(size).map(Vec::from).collect()
    }

    fn costs_of(&self, units: &[usize]) -> Amounts {
        let count = |product| units.iter().filter(|unit| *unit == product).count() as i64;
        let cost = |product| self.left[product] * count(product) / self.quantities[product];
        units.iter().map(|product| (*product, cost(product))).collect()
    }

    /// Compares exactly, without rounding what a unit costs.
    fn costs_over(&self, units: &[usize], price: i64) -> bool {
        let scale: i64 = self.quantities.values().product();
        units.iter().map(|unit| self.left[unit] * scale / self.quantities[unit]).sum::<i64>() > price * scale
    }

    fn cost_of(&self, units: &[usize]) -> i64 {
        self.costs_of(units).values().sum()
    }

    /// Spreads a reduction within the floors, and returns how much of it was given.
    fn take_off(&mut self, offer: Offer, reduction: i64, weights: &Amounts, funded: i64) -> i64 {
        let mut shares = spread(reduction, weights);
        let mut subsidies = spread(percent_of(funded, reduction), &shares);
        let pool_of = |product: usize| (funded < WHOLE).then(|| seller_of(product));
        for pool in BTreeSet::from_iter(weights.keys().map(|product| pool_of(*product))) {
            let mut members = weights.clone();
            members.retain(|product, _| pool_of(*product) == pool);
            if members.keys().any(|product| shares[product] > self.room(*product)) {
                let due = members.keys().map(|product| shares[product]).sum();
                let moved = self.spread_above_floors(due, members);
                let given = moved.values().sum();
                self.note(given < due, "a reduction withheld by floors");
                self.note(
                    moved.iter().any(|(product, share)| *share > shares[product]),
                    "a floor's excess moved",
                );
                self.note(0 < funded && funded < WHOLE, "a shared subsidy worked out again");
                subsidies.extend(spread(percent_of(funded, given), &moved));
                shares.extend(moved);
            }
        }
        shares.iter().for_each(|(&product, &share)| self.record(offer, product, share, subsidies[&product]));
        shares.values().sum()
    }

    /// Stops each product that would pass its floor there, and spreads the rest over the others.
    fn spread_above_floors(&self, amount: i64, weights: Amounts) -> Amounts {
        let shares = spread(amount, &weights);
        let (mut stopped, others): (Amounts, Amounts) =
            weights.into_iter().partition(|(product, _)| shares[product] > self.room(*product));
        if stopped.is_empty() {
            return shares;
        }
        stopped.iter_mut().for_each(|(product, share)| *share = self.room(*product));
        stopped.extend(self.spread_above_floors(amount - stopped.values().sum::<i64>(), others));
        stopped
    }

    fn room(&self, product: usize) -> i64 {
        self.left[&product] - self.shop.products[product].floor * self.quantities[&product]
    }

    fn record(&mut self, offer: Offer, product: usize, amount: i64, subsidy: i64) {
        if amount > 0 {
            self.left.insert(product, self.left[&product] - amount);
            self.shares.insert((offer, product), (amount, subsidy));
        }
    }

    fn note(&mut self, has_happened: bool, case: &'static str) {
        self.cases.extend(has_happened.then_some(case));
    }

    /// The coupons that the cart may choose from, and that are for something in it.
    pub(super) fn usable_coupons(&self) -> Vec<usize> {
        let is_usable = |index: &usize| {
            let coupon = &self.shop.coupons[*index];
            let is_offered =
                !self.cart.unnamed.contains(index) || self.cart.best_coupons && coupon.is_claimed;
            is_offered && !self.covered(&coupon.reach).is_empty()
        };
        (0..self.shop.coupons.len()).filter(is_usable).collect()
    }

    /// The finished bill for every set of coupons that can be spent together, the empty set too.
    pub(super) fn with_each_set_of_coupons(&self) -> BTreeMap<BTreeSet<usize>, Self> {
        let mut coupons = self.usable_coupons();
        coupons.sort_by_key(|index| self.shop.coupons[*index].reach.owner == Owner::Platform);
        let mut bills = BTreeMap::from([(BTreeSet::new(), self.clone())]);
        for coupon in coupons {
            let turns = self.turns_of(coupon);
            let larger = bills.iter().filter_map(|(spent, bill)| {
                spent.iter().all(|other| self.turns_of(*other).is_disjoint(&turns)).then_some(())?;
                Some((spent | &BTreeSet::from([coupon]), bill.with_coupon(coupon)?))
            });
            bills.extend(Vec::from_iter(larger));
        }
        bills
    }

    /// The sellers whose one coupon this would be. `None` is the platform.
    fn turns_of(&self, coupon: usize) -> BTreeSet<Option<usize>> {
        let reach = &self.shop.coupons[coupon].reach;
        let turn = |product| (reach.owner != Owner::Platform).then(|| seller_of(product));
        self.covered(reach).into_iter().map(turn).collect()
    }

    fn with_coupon(&self, index: usize) -> Option<Self> {
        let coupon = &self.shop.coupons[index];
        let products = self.covered(&coupon.reach);
        let left = sum(&self.left, &products);
        let tested = if coupon.is_on_item_prices { sum(&self.towards_thresholds, &products) } else { left };
        if tested < coupon.threshold {
            return None;
        }
        let reduction = match coupon.off {
            Off::Amount(amount) => amount.min(left),
            Off::Percent { percent, most } => percent_of(percent, left).min(most.unwrap_or(left)),
        };
        let mut weights = products.iter().map(|product| (*product, self.left[product])).collect();
        let mut bill = self.clone();
        if coupon.is_on_item_prices && matches!(coupon.off, Off::Amount(_)) {
            bill.share_by_sale_prices(&mut weights, coupon.funded);
        }
        bill.note(left < coupon.threshold, "a threshold that only item prices reach");
        (bill.take_off(Offer::Coupon(index), reduction, &weights, coupon.funded) > 0).then_some(bill)
    }

    pub(super) fn shipping_of(&self, seller: usize) -> i64 {
        let own = || self.left.iter().filter(|(product, _)| seller_of(**product) == seller);
        let goods = own().filter(|(product, _)| kind_of(**product) != ProductKind::Coins);
        let rule = self.shop.shipping[seller];
        if rule
            .and_then(|rule| rule.free_over)
            .is_some_and(|free_over| goods.map(|(_, left)| left).sum::<i64>() >= free_over)
        {
            return 0;
        }
        let is_shipped = own().any(|(product, _)| kind_of(*product) == ProductKind::Physical);
        let by_rule = rule.filter(|_| is_shipped).map_or(0, |rule| rule.fee);
        self.cart.shipping.get(&seller).copied().unwrap_or(by_rule)
    }

    pub(super) fn shipping(&self) -> i64 {
        (0..SELLERS.len()).map(|seller| self.shipping_of(seller)).sum()
    }

    pub(super) fn amount_of(&self, offer: Offer) -> i64 {
        self.shares.iter().filter(|(key, _)| key.0 == offer).map(|(_, (amount, _))| amount).sum()
    }

    pub(super) fn total(&self) -> i64 {
        self.left.values().sum::<i64>() + self.shipping()
    }

    /// What shipping would cost if no discount or coupon had been taken off.
    pub(super) fn shipping_at_sale_prices(&self) -> i64 {
        Self { left: self.at_sale_prices.clone(), ..self.clone() }.shipping()
    }
}

fn is_plain(Discount { reach, layer, .. }: &Discount) -> bool {
    *layer == 1
        && reach.owner != Owner::Platform
        && reach.matching == Matching::default()
        && reach.segments.is_empty()
}

fn matches(Matching { include, exclude, .. }: &Matching, product: &Product) -> bool {
    let in_category = |wanted: &&str| {
        product.category.is_some_and(|own| format!("{own}/").starts_with(&format!("{wanted}/")))
    };
    let hits = |traits: &Traits| {
        [
            (traits.categories.is_empty(), traits.categories.iter().any(in_category)),
            (traits.brands.is_empty(), traits.brands.iter().any(|brand| product.brand == Some(brand))),
            (traits.tags.is_empty(), traits.tags.iter().any(|tag| product.tags.contains(tag))),
        ]
    };
    hits(include).iter().all(|(is_empty, hit)| *is_empty || *hit)
        && !hits(exclude).iter().any(|(_, hit)| *hit)
}

fn sum(amounts: &Amounts, products: &[usize]) -> i64 {
    products.iter().map(|product| amounts[product]).sum()
}

fn percent_of(percent: i64, amount: i64) -> i64 {
    (2 * percent * amount + WHOLE) / (2 * WHOLE)
}

/// Rounds each share down, and then gives each odd cent to the product that is furthest below its exact share.
fn spread(amount: i64, weights: &Amounts) -> Amounts {
    let whole: i64 = weights.values().sum();
    let mut shares: Amounts =
        weights.iter().map(|(product, weight)| (*product, amount * weight / whole.max(1))).collect();
    while whole > 0 && shares.values().sum::<i64>() < amount {
        let neediest =
            weights.keys().min_by_key(|product| shares[product] * whole - amount * weights[product]);
        *shares.get_mut(neediest.unwrap()).unwrap() += 1;
    }
    shares
}
