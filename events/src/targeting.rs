//! What an offer is for, and for whom: a product's classification, an offer's match on it, and buyers' segments.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use compact_str::CompactString;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{InvalidText, Product, ProductSet, is_default, stored_as_text};

/// A brand, a tag or a segment. Spaces around it are dropped, and case matters.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Label(CompactString);

impl FromStr for Label {
    type Err = InvalidText;

    fn from_str(typed: &str) -> Result<Self, InvalidText> {
        let text = typed.trim();
        let is_label = (1..=64).contains(&text.chars().count()) && !text.contains(char::is_control);
        is_label.then(|| Self(text.into())).ok_or(InvalidText("1 to 64 printable characters"))
    }
}

impl fmt::Display for Label {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

stored_as_text!(Label, "minLength": 1, "maxLength": 64);

/// The groups that a buyer is in, such as `new` or `gold`, or those that an offer is for.
pub type Segments = BTreeSet<Label>;

/// A path such as `home/kitchen`. Spaces around each level are dropped.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Category(CompactString);

impl Category {
    /// The category itself, and then each one above it.
    pub fn and_ancestors(&self) -> impl Iterator<Item = Self> {
        let parent = |child: &Self| child.0.rsplit_once('/').map(|(parent, _)| Self(parent.into()));
        std::iter::successors(Some(self.clone()), parent)
    }
}

impl FromStr for Category {
    type Err = InvalidText;

    fn from_str(typed: &str) -> Result<Self, InvalidText> {
        let levels = Vec::from_iter(typed.split('/').map(str::trim));
        let path = levels.join("/");
        let is_path = levels.len() <= 8 && !levels.contains(&"") && path.chars().count() <= 128;
        (is_path && !path.contains(char::is_control)).then(|| Self(path.into())).ok_or(InvalidText(
            "a path such as home/kitchen, of at most 8 levels and 128 printable characters",
        ))
    }
}

impl fmt::Display for Category {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

stored_as_text!(Category, "minLength": 1, "maxLength": 128, "description": "A path such as `home/kitchen`");

// What offers can match a product by. A doc comment would describe each schema that flattens this struct.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Classification {
    pub category: Option<Category>,
    pub brand: Option<Label>,
    pub tags: BTreeSet<Label>,
}

/// Lists of values to compare a [`Classification`] with. A category includes its descendants.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Criteria {
    #[serde(skip_serializing_if = "is_default")]
    pub categories: BTreeSet<Category>,
    #[serde(skip_serializing_if = "is_default")]
    pub brands: BTreeSet<Label>,
    #[serde(skip_serializing_if = "is_default")]
    pub tags: BTreeSet<Label>,
}

impl Criteria {
    /// For each list that is not empty, whether the product has one of its values.
    fn hits(&self, Classification { category, brand, tags }: &Classification) -> impl Iterator<Item = bool> {
        let in_category = || {
            category.iter().flat_map(Category::and_ancestors).any(|level| self.categories.contains(&level))
        };
        let hits = [
            (!self.categories.is_empty()).then(in_category),
            (!self.brands.is_empty()).then(|| brand.as_ref().is_some_and(|own| self.brands.contains(own))),
            (!self.tags.is_empty()).then(|| !self.tags.is_disjoint(tags)),
        ];
        hits.into_iter().flatten()
    }
}

/// How an offer is narrowed: to some of the products in its range (its `match`), and to some buyers. The default
/// narrows nothing.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Targeting {
    /// A product needs one value of each list that is not empty.
    #[serde(skip_serializing_if = "is_default")]
    pub include: Criteria,
    /// A product with any of these values is left out.
    #[serde(skip_serializing_if = "is_default")]
    pub exclude: Criteria,
    #[serde(skip_serializing_if = "is_default")]
    pub excluded_products: ProductSet,
    /// A buyer must be in one of these, unless there are none.
    #[serde(skip_serializing_if = "is_default")]
    pub segments: Segments,
}

impl Targeting {
    pub fn has_match(&self) -> bool {
        !(is_default(&self.include) && is_default(&self.exclude) && self.excluded_products.is_empty())
    }

    pub fn matches(&self, product: &Product) -> bool {
        self.include.hits(&product.classification).all(|hit| hit)
            && !self.exclude.hits(&product.classification).any(|hit| hit)
            && !self.excluded_products.contains(&product.seller_id, &product.product_id)
    }

    pub fn admits(&self, buyer_segments: &Segments) -> bool {
        self.segments.is_empty() || !self.segments.is_disjoint(buyer_segments)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_category_is_a_path_without_empty_levels() {
        let category: Category = " home / kitchen/pots ".parse().unwrap();
        let levels = Vec::from_iter(category.and_ancestors().map(|level| level.to_string()));
        assert_eq!(levels, ["home/kitchen/pots", "home/kitchen", "home"]);
        for wrong in ["", "home/", "/home", "home//pots", "a\nb", "a/b/c/d/e/f/g/h/i", &"a".repeat(129)] {
            assert!(wrong.parse::<Category>().is_err(), "{wrong}");
        }
    }
}
