//! A list of products, as a request names them.

use tillroll_commands::offers::targeting::ProductName;

use crate::http::{List, NamedProduct};

pub type ProductIds<const MIN: usize> = List<NamedProduct, MIN, 10_000>;

pub fn product_names<const MIN: usize, const MAX: usize>(
    list: Option<List<NamedProduct, MIN, MAX>>,
) -> Vec<ProductName> {
    list.map(|list| list.map(|named| named.0)).unwrap_or_default()
}
