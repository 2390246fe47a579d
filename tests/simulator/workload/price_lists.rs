//! Price lists.

use tillroll_commands::LifecycleAction;
use tillroll_commands::offers::price_lists::{
    CreatePriceList, EditPriceList, GetPriceList, GetPrices, ImportPrices, NewPriceList, PriceListEdit,
    Prices, SetPriceListState,
};
use tillroll_commands::offers::targeting::NewTargeting;
use tillroll_events::{
    Event, Money, Percent, PriceList, PriceListChange, PriceListEvent, ProductId, RunState, Window,
};

use super::{Attempt, Counters, Outcome, Reader};
use crate::simulator::world::later;

operations! {
    2 => create_price_list,
    3 => edit_price_list,
    1 => import_prices,
    3 => set_price_list_state,
}

fn priced_product(attempt: &Attempt) -> Vec<(ProductId, Money)> {
    vec![(attempt.product(), Money(attempt.rng.pick(&[299, 450, 950]) * attempt.quantity() as i64))]
}

fn prices(attempt: &Attempt) -> Prices {
    let product_ids = Some(attempt.rng.one_in(2).then(|| attempt.product()).into_iter().collect());
    match attempt.rng.one_in(2) {
        true => Prices { prices: Some(priced_product(attempt)), ..Prices::default() },
        false => Prices {
            percent_off: Some(Percent(1_250 * attempt.quantity() as u16)),
            product_ids,
            prices: None,
        },
    }
}

async fn create_price_list(attempt: &Attempt) -> Outcome {
    let (seller_id, mut window) = (attempt.seller(), attempt.window(2));
    if attempt.rng.one_in(3) {
        window.starts_at = attempt.began - attempt.rng.millis(0..=5_000);
    }
    attempt.maybe_act_for(&seller_id);
    let targeting = attempt.targeting(Some(&seller_id));
    let new = NewPriceList { seller_id, name: attempt.name(), window, targeting };
    let created = attempt.saga().send(CreatePriceList { new, prices: prices(attempt) }).await?;
    Ok(attempt.answered_with(&created, created.inner()))
}

async fn edit_price_list(attempt: &Attempt) -> Outcome {
    let (list, window, rng) = (attempt.pick_to_change::<PriceList>()?, attempt.window(2), &attempt.rng);
    let mut edit = PriceListEdit { name: Some(attempt.name()), ..PriceListEdit::default() };
    match rng.in_range(1..=6) {
        1 => (edit.starts_at, edit.ends_at) = (Some(window.starts_at), Some(window.ends_at)),
        2 => edit.ends_at = Some(window.ends_at),
        3 => edit.targeting = attempt.retargeting(Some(&list.seller_id)),
        _ => edit.prices = prices(attempt),
    }
    let edited = attempt.saga().send(EditPriceList { price_list_id: list.id, edit }).await?;
    Ok(attempt.answered_with(&edited, &edited))
}

/// All of a seller's imports name the same list, so they race to create it and to fill it.
async fn import_prices(attempt: &Attempt) -> Outcome {
    let list = NewPriceList {
        seller_id: attempt.seller(),
        name: "Imported".into(),
        window: Window { starts_at: later(2), ends_at: later(5) },
        targeting: NewTargeting::default(),
    };
    let import = ImportPrices { list, prices: priced_product(attempt) };
    attempt.unkeyed(async { attempt.saga().send(import).await }).await
}

async fn set_price_list_state(attempt: &Attempt) -> Outcome {
    let known: PriceList = attempt.pick_to_change()?;
    let action = match known.state {
        RunState::Paused => LifecycleAction::Resume,
        _ => attempt.rng.pick(&[LifecycleAction::Pause, LifecycleAction::Pause, LifecycleAction::End]),
    };
    let list = attempt.saga().send(SetPriceListState { price_list_id: known.id, action }).await?;
    Ok(attempt.answered_with(&list, &list))
}

pub async fn read_back(reader: &mut Reader<'_>, event: &Event) {
    if let Event::PriceList(PriceListEvent { change: PriceListChange::Created, list, .. }) = event {
        reader.query(GetPriceList { price_list_id: list.id }).await;
        reader.query(GetPrices { price_list_id: list.id, after: None, limit: usize::MAX }).await;
    }
}

pub fn count_event(counters: &Counters, event: &Event) {
    let Event::PriceList(PriceListEvent { change, list, set, removed }) = event else { return };
    counters.count("price list: given other prices", *change == PriceListChange::Edited && !set.is_empty());
    counters.count("price list: lost a product", !removed.is_empty());
    counters.count("price list: paused", *change == PriceListChange::Paused);
    counters.count("price list: resumed", *change == PriceListChange::Resumed);
    counters.count("price list: ended early", list.ended_at.is_some());
}
