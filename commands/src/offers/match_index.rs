//! Finds the offers whose match may fit a product, without reading the rest.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use tillroll_events::{Category, Classification, Criteria, Label};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Key {
    Category(Category),
    Brand(Label),
    Tag(Label),
    /// The offer asks for no category, brand or tag.
    Any,
}

/// A product needs a value of each of an offer's lists, so the offer is filed under the values of just one.
fn keys(Criteria { categories, brands, tags }: &Criteria) -> Vec<Key> {
    let lists: [Vec<_>; 3] = [
        categories.iter().cloned().map(Key::Category).collect(),
        brands.iter().cloned().map(Key::Brand).collect(),
        tags.iter().cloned().map(Key::Tag).collect(),
    ];
    lists.into_iter().find(|keys| !keys.is_empty()).unwrap_or_else(|| vec![Key::Any])
}

#[derive(Serialize, Deserialize)]
pub(crate) struct MatchIndex<Id: Ord>(BTreeMap<Key, BTreeSet<Id>>);

impl<Id: Ord> Default for MatchIndex<Id> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<Id: Ord + Copy> MatchIndex<Id> {
    /// Files the offer, or takes it out again.
    pub(crate) fn set(&mut self, id: Id, include: &Criteria, is_filed: bool) {
        for key in keys(include) {
            if is_filed {
                self.0.entry(key).or_default().insert(id);
            } else if self.0.get_mut(&key).is_some_and(|ids| ids.remove(&id) && ids.is_empty()) {
                self.0.remove(&key);
            }
        }
    }

    /// Each offer once.
    pub(crate) fn candidates(&self, product: &Classification) -> impl Iterator<Item = Id> + use<Id> {
        let categories = product.category.iter().flat_map(Category::and_ancestors).map(Key::Category);
        let labels =
            product.brand.iter().cloned().map(Key::Brand).chain(product.tags.iter().cloned().map(Key::Tag));
        let filed = categories.chain(labels).chain([Key::Any]).filter_map(|key| self.0.get(&key));
        BTreeSet::from_iter(filed.flatten().copied()).into_iter()
    }
}
