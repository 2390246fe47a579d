//! Works out a refund from what is still paid for each line of its order. Other lines are never repriced.

use std::collections::{BTreeMap, BTreeSet};

use tillroll_events::{
    LineRemainder, LineUnits, Money, Order, Price, ProductKind, RefundedLine, RefundedPart, SellerId,
};

use super::{RefundRequest, RefundUnits, Shipping};
use crate::Refusal;

pub(super) struct RefundPlan {
    pub(super) lines: Vec<RefundedLine>,
    pub(super) sellers: Vec<RefundedPart>,
    /// Whether the refund leaves nothing of the order to refund.
    pub(super) is_last: bool,
    /// Whether the refund takes all that is left of each seller that it touches.
    pub(super) finishes_its_sellers: bool,
}

/// What one seller can still refund, and what this refund takes from it.
#[derive(Default)]
struct SellerPart {
    /// The numbers of the seller's lines.
    line_numbers: Vec<usize>,
    /// What is still paid for the seller's lines and shipping together.
    left: Money,
    shipping_left: Money,
    taken: Money,
    shipping_taken: Money,
}

impl SellerPart {
    fn take(&mut self, amount: Money) {
        (self.left, self.taken) = (self.left - amount, self.taken + amount);
    }

    fn take_shipping(&mut self, amount: Money) {
        self.take(amount);
        (self.shipping_left, self.shipping_taken) =
            (self.shipping_left - amount, self.shipping_taken + amount);
    }
}

struct RefundCalculator<'a> {
    order: &'a Order,
    price: &'a Price,
    /// What remains of each line, after earlier refunds and the units that this refund has taken so far.
    remainders: Vec<LineRemainder>,
    parts: BTreeMap<&'a SellerId, SellerPart>,
    lines: BTreeMap<usize, RefundedLine>,
    restock: Option<bool>,
}

fn exceeds(reason: impl Into<String>) -> Refusal {
    Refusal::RefundExceedsPaid { reason: reason.into() }
}

/// The one seller that an amount is taken from. It refuses if there is more than one.
fn only_seller<'a>(sellers: &BTreeSet<&'a SellerId>, amount: Money) -> Result<&'a SellerId, Refusal> {
    match sellers.first() {
        _ if amount < Money::ZERO => Err(Refusal::invalid("amount", "must not be negative")),
        Some(only) if sellers.len() == 1 => Ok(only),
        _ => Err(Refusal::invalid("seller_id", "the order has several sellers, so an amount must name one")),
    }
}

impl RefundPlan {
    pub(super) fn new(order: &Order, wanted: &RefundRequest) -> Result<Self, Refusal> {
        let mut calculator = RefundCalculator::new(order, wanted.restock);
        let sellers = calculator.sellers_within(wanted.seller_id.as_ref())?;
        if wanted.lines.is_empty() && wanted.shipping.is_none() && wanted.amount.is_none() {
            sellers.iter().for_each(|seller_id| calculator.take_the_rest(seller_id));
        }

        // Entries that accept shipped or unshipped units come last, so that they take none that another entry needs.
        let mut lines = wanted.lines.clone();
        lines.sort_by_key(|units| units.shipped.is_none());
        let mut named = BTreeSet::new();
        for units in lines {
            named.insert(calculator.take_wanted_units(units, &sellers)?);
        }
        if let Some(shipping) = wanted.shipping {
            calculator.take_shipping(shipping, if named.is_empty() { &sellers } else { &named })?;
        }
        if let Some(amount) = wanted.amount {
            calculator.take_amount(amount, only_seller(&sellers, amount)?)?;
        }

        if calculator.lines.is_empty() && calculator.parts.values().all(|part| part.taken.is_zero()) {
            return Err(exceeds("Nothing of that is left to refund."));
        }
        calculator.take_units_of_fully_refunded_sellers();
        Ok(calculator.into_plan())
    }

    /// Plans the refund of units that cannot be delivered. A seller's shipping goes back with the last of its goods.
    pub(super) fn for_undeliverable(order: &Order, lines: Vec<LineUnits>) -> Self {
        let mut calculator = RefundCalculator::new(order, None);
        for LineUnits { line, quantity } in lines {
            calculator.take_unshipped_first(line, quantity);
            let seller_id = &order.terms.price.lines[line].seller_id;
            if calculator.parts[seller_id]
                .line_numbers
                .iter()
                .all(|number| calculator.remainders[*number].units == 0)
            {
                calculator.take_the_rest(seller_id);
            }
        }
        calculator.into_plan()
    }
}

/// What is still paid for the first `quantity` of a line's remaining units. The odd cents stay with the last units.
fn paid_for_units(left: LineRemainder, quantity: u64) -> Money {
    let (units, quantity) = (left.units as i64, quantity as i64);
    let (each, odd_cents) = (left.paid.0 / units, left.paid.0 % units);
    Money(each * quantity + (quantity - (units - odd_cents)).max(0))
}

impl<'a> RefundCalculator<'a> {
    fn new(order: &'a Order, restock: Option<bool>) -> Self {
        let (price, remainder) = (&*order.terms.price, order.remainder());
        let mut parts = BTreeMap::<_, SellerPart>::new();
        for (number, line) in price.lines.iter().enumerate() {
            let part = parts.entry(&line.seller_id).or_default();
            part.line_numbers.push(number);
            part.left += remainder.lines[number].paid;
        }
        for (seller_id, part) in &mut parts {
            part.shipping_left = remainder.shipping_of(seller_id);
            part.left += part.shipping_left;
        }
        Self { order, price, remainders: remainder.lines.clone(), parts, lines: BTreeMap::new(), restock }
    }

    fn part(&mut self, seller_id: &SellerId) -> &mut SellerPart {
        self.parts.get_mut(seller_id).expect("the seller has a line")
    }

    /// The named seller, or else all of the order's sellers.
    fn sellers_within(&self, named: Option<&SellerId>) -> Result<BTreeSet<&'a SellerId>, Refusal> {
        let Some(named) = named else { return Ok(self.parts.keys().copied().collect()) };
        let found = self.parts.get_key_value(named).map(|(seller_id, _)| [*seller_id].into());
        found.ok_or_else(|| {
            Refusal::invalid("seller_id", format!("the order has nothing from seller {named}"))
        })
    }

    /// The line's physical units that are neither shipped nor refunded.
    fn unshipped(&self, number: usize) -> u64 {
        if self.price.lines[number].kind != ProductKind::Physical {
            return 0;
        }
        self.order.units_outstanding(number) - self.lines.get(&number).map_or(0, |taken| taken.unshipped)
    }

    fn take_units(&mut self, number: usize, quantity: u64, unshipped: u64) {
        let price = self.price;
        let (line, left) = (&price.lines[number], &mut self.remainders[number]);
        let amount = paid_for_units(*left, quantity);
        (left.units, left.paid) = (left.units - quantity, left.paid - amount);
        self.part(&line.seller_id).take(amount);

        let nothing =
            RefundedLine { line: number, quantity: 0, amount: Money::ZERO, unshipped: 0, restocked: 0 };
        let taken = self.lines.entry(number).or_insert(nothing);
        taken.quantity += quantity;
        taken.amount += amount;
        taken.unshipped += unshipped;
        taken.restocked += match self.restock {
            Some(true) if line.kind == ProductKind::Physical => quantity,
            Some(_) => 0,
            None => unshipped,
        };
    }

    fn take_unshipped_first(&mut self, number: usize, quantity: u64) {
        if quantity > 0 {
            self.take_units(number, quantity, quantity.min(self.unshipped(number)));
        }
    }

    /// Takes the requested units, and returns the line's seller.
    fn take_wanted_units(
        &mut self,
        RefundUnits { line: number, quantity, shipped }: RefundUnits,
        sellers: &BTreeSet<&SellerId>,
    ) -> Result<&'a SellerId, Refusal> {
        let line = self.price.lines.get(number).filter(|line| sellers.contains(&line.seller_id));
        let line =
            line.ok_or_else(|| Refusal::invalid("lines", format!("there is no line {number} to refund")))?;
        if quantity == 0 {
            return Err(Refusal::invalid("lines", "a quantity must be at least 1"));
        }
        let (all, unshipped) = (self.remainders[number].units, self.unshipped(number));
        let (left, units, unshipped) = match shipped {
            Some(true) if line.kind != ProductKind::Physical => {
                return Err(Refusal::invalid(
                    "lines",
                    format!("line {number} has no physical goods to ship"),
                ));
            }
            Some(true) => (all - unshipped, "shipped units", 0),
            Some(false) if line.kind == ProductKind::Physical => (unshipped, "unshipped units", quantity),
            _ => (all, "units", quantity.min(unshipped)),
        };
        if quantity > left {
            return Err(exceeds(format!("Line {number} has {left} {units} left to refund, not {quantity}.")));
        }
        self.take_units(number, quantity, unshipped);
        Ok(&line.seller_id)
    }

    fn take_shipping(&mut self, shipping: Shipping, sellers: &BTreeSet<&SellerId>) -> Result<(), Refusal> {
        match shipping {
            Shipping::None => {}
            Shipping::AllThatIsLeft => sellers.iter().for_each(|seller_id| self.take_all_shipping(seller_id)),
            Shipping::Amount(amount) => {
                let part = self.part(only_seller(sellers, amount)?);
                if amount > part.shipping_left {
                    return Err(exceeds(format!(
                        "At most {} of shipping is left to refund.",
                        part.shipping_left
                    )));
                }
                part.take_shipping(amount);
            }
        }
        Ok(())
    }

    fn take_all_shipping(&mut self, seller_id: &SellerId) {
        let part = self.part(seller_id);
        part.take_shipping(part.shipping_left);
    }

    /// Takes an amount off the seller's lines, and then off its shipping. `Remainder::subtract` spreads the amount over
    /// the lines later, so no step that reads a line's `paid` may follow this one.
    fn take_amount(&mut self, amount: Money, seller_id: &SellerId) -> Result<(), Refusal> {
        let SellerPart { left, shipping_left, ref line_numbers, .. } = self.parts[seller_id];
        let goods =
            line_numbers.iter().filter(|number| self.price.lines[**number].kind != ProductKind::Coins);
        let for_goods = amount.min(goods.map(|number| self.remainders[*number].paid).sum());
        if amount > left {
            return Err(exceeds(format!(
                "At most {left} is left to refund of seller {seller_id}'s part of the order."
            )));
        }
        if amount == left && !amount.is_zero() {
            self.take_the_rest(seller_id);
        } else if amount - for_goods <= shipping_left {
            self.part(seller_id).take(for_goods);
            self.part(seller_id).take_shipping(amount - for_goods);
        } else {
            // Otherwise a buyer could have a top-up's money back and keep its coins.
            return Err(exceeds("That would refund part of a top-up, which goes back only by its line."));
        }
        Ok(())
    }

    fn take_the_rest(&mut self, seller_id: &SellerId) {
        for number in self.parts[seller_id].line_numbers.clone() {
            self.take_unshipped_first(number, self.remainders[number].units);
        }
        self.take_all_shipping(seller_id);
    }

    /// When a seller's money is all refunded, its remaining units go too, so they are never delivered. When the whole
    /// order's is, so do its gifts. What another seller sold for nothing stays sold.
    fn take_units_of_fully_refunded_sellers(&mut self) {
        let emptied = self.parts.iter().filter(|(_, part)| !part.taken.is_zero() && part.left.is_zero());
        let emptied: Vec<_> = emptied.map(|(seller_id, _)| *seller_id).collect();
        emptied.iter().for_each(|seller_id| self.take_the_rest(seller_id));
        if !emptied.is_empty() && self.is_all_money_back() {
            let price = self.price;
            for (number, _) in price.lines.iter().enumerate().filter(|(_, line)| line.gift) {
                self.take_unshipped_first(number, self.remainders[number].units);
            }
        }
    }

    fn is_all_money_back(&self) -> bool {
        self.parts.values().all(|part| part.left.is_zero())
    }

    /// Each seller's coins and subsidy are left at zero here. Booking the refund fills them in.
    fn into_plan(self) -> RefundPlan {
        let refunded = |seller_id: &SellerId| {
            let part = &self.parts[seller_id];
            let returns_units = part.line_numbers.iter().any(|number| self.lines.contains_key(number));
            (returns_units || !part.taken.is_zero()).then(|| RefundedPart {
                seller_id: seller_id.clone(),
                amount: part.taken,
                coins: Money::ZERO,
                shipping: part.shipping_taken,
                reversed_subsidy: Some(Money::ZERO),
            })
        };
        let is_finished = |part: &SellerPart| {
            part.left.is_zero() && part.line_numbers.iter().all(|number| self.remainders[*number].units == 0)
        };
        let sellers: Vec<_> = self.price.sellers().into_iter().filter_map(refunded).collect();
        RefundPlan {
            is_last: self.parts.values().all(is_finished),
            finishes_its_sellers: sellers.iter().all(|given| is_finished(&self.parts[&given.seller_id])),
            sellers,
            lines: self.lines.into_values().collect(),
        }
    }
}
