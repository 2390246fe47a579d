//! Importing sale prices. Rows with the same seller, name, times and segments make one list, so an import is safe to
//! repeat, and a list can be longer than one request.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use tillroll_events::{Money, PriceEntries, PriceList, PriceListChange, ProductId, Route};

use super::create::check_entry;
use super::{NewPriceList, changed};
use crate::{Command, Context, Decision, PartitionState, Refusal};

/// Sets prices in the list that an import has made with these fields, and creates it if there is none. The reply says
/// for each price whether it was new, or why it was refused.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ImportPrices {
    pub list: NewPriceList,
    /// Each product once.
    pub prices: Vec<(ProductId, Money)>,
}

impl Command for ImportPrices {
    const NAME: &str = "ImportPrices";

    type Reply = Vec<Result<bool, Refusal>>;

    fn route(&self) -> Route {
        self.list.seller_id.route()
    }

    fn decide(self, state: &PartitionState, context: &mut Context) -> Result<Decision<Self::Reply>, Refusal> {
        let new = PriceList { has_entries: true, ..self.list.checked(context)? };
        let saved = state.price_lists.duplicate_of(&new);
        let (change, list) = match saved.map(|saved| &saved.record) {
            None => state
                .price_lists
                .check_room_for(&new, context.now)
                .map(|()| (PriceListChange::Created, new))?,
            Some(old) if old.percent_off.is_some() => {
                return Err(Refusal::wrong_state(
                    "price list",
                    "edited to take a percentage off",
                    "given prices",
                ));
            }
            Some(old) => (PriceListChange::Edited, PriceList { version: old.version.next(), ..old.clone() }),
        };
        let mut set = PriceEntries::new();
        let import = |(product_id, price): (ProductId, Money)| {
            check_entry(state, &list.seller_id, &product_id, "product_id", context)?;
            let is_new = saved.and_then(|saved| saved.price_of(&product_id)) != Some(price);
            set.extend(is_new.then_some((product_id, Some(price))));
            Ok(is_new)
        };
        let outcomes = self.prices.into_iter().map(import).collect();
        let event = (!set.is_empty()).then(|| changed(change, &list, set, BTreeSet::new()));
        Ok(Decision::record(Vec::from_iter(event), outcomes))
    }
}
