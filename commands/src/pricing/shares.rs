//! Dividing money without losing a cent.

use std::ops::Range;

use tillroll_events::{Money, PricedLine};

/// What was paid for some of a line's units, counted from 0. The earliest units take the odd cents of
/// the line's discount.
pub(crate) fn unit_totals(line: &PricedLine, units: Range<u64>) -> Money {
    let quantity = line.quantity as i64;
    let (each_off, odd_cents) = (line.discount.0 / quantity, line.discount.0 % quantity);
    let first = |count: u64| (line.unit_price.0 - each_off) * count as i64 - odd_cents.min(count as i64);
    Money(first(units.end) - first(units.start))
}
