//! Public events about a price list. Their subject is its id.

use schemars::JsonSchema;
use serde::Serialize;
use tillroll_events::{
    Percent, PriceEntries, PriceList, PriceListChange, PriceListEvent, PriceListId, ProductId, RunState,
    SellerId, Timestamp, Version, Window,
};

use super::{EventData, EventDraft, chunks};
use crate::offer_fields::TargetingFields;

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub(crate) struct PriceListData {
    price_list_id: PriceListId,
    seller_id: SellerId,
    name: String,
    /// Null if the list gives each of its products a price.
    percent_off: Option<f64>,
    /// Whether the list covers only the products of its `products_set` events. Otherwise it covers all of its seller's.
    has_entries: bool,
    #[serde(flatten)]
    targeting: TargetingFields,
    #[serde(flatten)]
    window: Window,
    state: RunState,
    /// Set if the list was ended early.
    ended_at: Option<Timestamp>,
    /// The `version` that the API shows.
    record_version: Version,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub(crate) struct PricesData {
    price_list_id: PriceListId,
    seller_id: SellerId,
    /// Prices by product id, which are null if the list takes a percentage off. A long list is split across several
    /// events.
    prices: PriceEntries,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub(crate) struct UnpricedData {
    price_list_id: PriceListId,
    seller_id: SellerId,
    /// A long list is split across several events.
    product_ids: Vec<ProductId>,
}

pub(super) fn drafts(PriceListEvent { change, list, set, removed }: &PriceListEvent) -> Vec<EventDraft> {
    let kind = match change {
        PriceListChange::Created => EventData::PriceListCreated,
        PriceListChange::Edited => EventData::PriceListEdited,
        PriceListChange::Paused => EventData::PriceListPaused,
        PriceListChange::Resumed => EventData::PriceListResumed,
        PriceListChange::Ended => EventData::PriceListEnded,
    };
    let (price_list_id, seller_id) = (list.id, &list.seller_id);
    let removed = chunks(removed.iter().cloned())
        .map(|product_ids| UnpricedData { price_list_id, seller_id: seller_id.clone(), product_ids })
        .map(EventData::PriceListProductsRemoved);
    let set = chunks(set.iter().map(|(product_id, price)| (product_id.clone(), *price)))
        .map(|prices| PricesData { price_list_id, seller_id: seller_id.clone(), prices })
        .map(EventData::PriceListProductsSet);
    let data = [kind(data_of(list))].into_iter().chain(removed).chain(set);
    data.map(|data| EventDraft::new(price_list_id, data)).collect()
}

fn data_of(list: &PriceList) -> PriceListData {
    PriceListData {
        price_list_id: list.id,
        seller_id: list.seller_id.clone(),
        name: list.name.clone(),
        percent_off: list.percent_off.map(Percent::as_f64),
        has_entries: list.has_entries,
        targeting: (&*list.targeting, Some(&list.seller_id)).into(),
        window: list.window,
        state: list.state,
        ended_at: list.ended_at,
        record_version: list.version,
    }
}
