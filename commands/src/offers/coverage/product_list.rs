//! One seller's products on an offer's list or in a venue, and the intersection of two such lists.

use std::collections::{BTreeMap, BTreeSet};

use tillroll_events::{ProductId, Slot};

/// A look-up in a long list costs about as much as this many steps along it.
const STEPS_PER_LOOK_UP: usize = 16;

pub(super) type Products<'a> = Box<dyn Iterator<Item = &'a ProductId> + 'a>;

#[derive(Clone, Copy)]
pub(super) enum ProductList<'a> {
    Listed(&'a BTreeSet<ProductId>),
    Enrolled(&'a BTreeMap<ProductId, Slot>),
}

impl<'a> ProductList<'a> {
    pub(super) fn len(self) -> usize {
        match self {
            Self::Listed(products) => products.len(),
            Self::Enrolled(products) => products.len(),
        }
    }

    /// The products in sorted order.
    pub(super) fn iter(self) -> Products<'a> {
        match self {
            Self::Listed(products) => Box::new(products.iter()),
            Self::Enrolled(products) => Box::new(products.keys()),
        }
    }

    fn contains(self, product_id: &ProductId) -> bool {
        match self {
            Self::Listed(products) => products.contains(product_id),
            Self::Enrolled(products) => products.contains_key(product_id),
        }
    }

    pub(super) fn shared_with(self, other: Self) -> Products<'a> {
        let (short, long) = if self.len() <= other.len() { (self, other) } else { (other, self) };
        if short.len() * STEPS_PER_LOOK_UP < long.len() {
            return Box::new(short.iter().filter(move |product_id| long.contains(product_id)));
        }
        let mut rest = long.iter().peekable();
        Box::new(short.iter().filter(move |product_id| {
            while rest.next_if(|passed| passed < product_id).is_some() {}
            rest.peek() == Some(product_id)
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_lists_share_the_same_products_whichever_is_longer_and_by_however_much() {
        let multiples = |of| {
            BTreeSet::from_iter((0..600).step_by(of).map(|number| format!("p{number}").parse().unwrap()))
        };
        let even = multiples(2);
        let enrolled =
            BTreeMap::from_iter(even.iter().cloned().map(|product_id| (product_id, Slot::default())));
        for step in [1, 3, 99] {
            let listed: BTreeSet<ProductId> = multiples(step);
            let shared = ProductList::Listed(&listed).shared_with(ProductList::Enrolled(&enrolled));
            assert!(shared.eq(listed.intersection(&even)), "every {step}");
        }
    }
}
