//! What clients do, with a file for each business noun.
//!
//! A noun has `ACTS`, each of which sends one command under the client's key, `read_back`, which asks for
//! whatever an event made, and `note`, which names the turns of events that some run has to reach.

/// Lists functions as acts, each with its weight.
macro_rules! acts {
    ($($weight:literal => $act:ident,)+) => {
        pub const ACTS: &[super::Act] = &[$(super::Act {
            name: stringify!($act),
            weight: $weight,
            run: |attempt| Box::pin($act(attempt)),
        },)+];
    };
}

mod access;
mod buyers;
mod coupons;
mod discounts;
mod exceptions;
mod flash;
mod fulfilment;
mod orders;
mod packets;
mod payments;
mod refunds;
mod stock;
mod subscriptions;
mod venues;
mod wallets;
mod webhooks;

use futures_util::future::BoxFuture;
use tillroll_commands::{LifecycleAction, Refusal};
use tillroll_events::{BuyerId, Event, ProductId, ProductKind, SellerId};

pub use self::exceptions::clear_the_list;
pub use self::orders::a_cart_for_each_seller;
pub use self::stock::open_shop;
use super::checks::Reader;
use super::client::{Attempt, Outcome};
use super::dice::Dice;
use super::tally::Tally;

/// The acts that clients choose from.
pub type Menu = &'static [&'static [Act]];

pub const EVERYTHING: Menu = &[
    access::ACTS,
    stock::ACTS,
    flash::ACTS,
    discounts::ACTS,
    venues::ACTS,
    coupons::ACTS,
    orders::ACTS,
    payments::ACTS,
    refunds::ACTS,
    fulfilment::ACTS,
    exceptions::ACTS,
    wallets::ACTS,
    packets::ACTS,
    buyers::ACTS,
    subscriptions::ACTS,
    webhooks::ACTS,
];

pub const AROUND_RENEWALS: Menu =
    &[subscriptions::ACTS, wallets::ACTS, payments::ACTS, refunds::ACTS, exceptions::ACTS];

pub const UNDER_A_WRONG_CLOCK: Menu =
    &[orders::ACTS, payments::ACTS, refunds::ACTS, wallets::ACTS, packets::ACTS, subscriptions::ACTS];

pub async fn read_back(reader: &mut Reader<'_>, event: &Event) {
    access::read_back(reader, event).await;
    stock::read_back(reader, event).await;
    flash::read_back(reader, event).await;
    discounts::read_back(reader, event).await;
    venues::read_back(reader, event).await;
    coupons::read_back(reader, event).await;
    orders::read_back(reader, event).await;
    exceptions::read_back(reader, event).await;
    wallets::read_back(reader, event).await;
    packets::read_back(reader, event).await;
    buyers::read_back(reader, event).await;
    subscriptions::read_back(reader, event).await;
    webhooks::read_back(reader, event).await;
}

pub fn note(tally: &Tally, event: &Event) {
    for note in [
        stock::note,
        flash::note,
        discounts::note,
        venues::note,
        coupons::note,
        orders::note,
        payments::note,
        refunds::note,
        fulfilment::note,
        exceptions::note,
        wallets::note,
        packets::note,
        buyers::note,
        subscriptions::note,
        webhooks::note,
    ] {
        note(tally, event);
    }
}

/// The refusals that some client has to meet.
pub fn note_refusal(tally: &Tally, refusal: &Refusal) {
    for code in [
        "idempotency_key_reused",
        "insufficient_coins",
        "already_owned",
        "buyer_flagged",
        "shipment_exceeds_order",
        "refund_exceeds_paid",
        "already_claimed",
        "packet_empty",
    ] {
        tally.note(code, refusal.code() == code);
    }
}

pub struct Act {
    pub name: &'static str,
    weight: usize,
    pub run: fn(&Attempt) -> BoxFuture<'_, Outcome>,
}

pub fn pick(menu: Menu, dice: &Dice) -> &'static Act {
    let lots = menu.iter().copied().flatten().flat_map(|act| std::iter::repeat_n(act, act.weight));
    dice.pick(&lots.collect::<Vec<_>>())
}

// Few of each, so that they collide. Four sellers cannot each have a partition to themselves.
const SELLERS: [&str; 4] = ["acme", "bolt", "cove", "dune"];
const PRODUCTS: [&str; 2] = ["kettle", "teapot"];
/// Goods that are not physical, and those who sell them.
const INTANGIBLES: [(&str, ProductKind); 3] =
    [("ebook", ProductKind::Virtual), ("top-up", ProductKind::Coins), ("club", ProductKind::Subscription)];
const PUBLISHERS: [&str; 2] = ["acme", "bolt"];
const BUYERS: [&str; 7] = ["ann", "bo", "cy", "di", "ed", "flo", "gus"];

impl Attempt {
    fn seller(&self) -> SellerId {
        self.dice.pick(&SELLERS).parse().unwrap()
    }

    fn product(&self) -> ProductId {
        self.dice.pick(&PRODUCTS).parse().unwrap()
    }

    fn action(&self) -> LifecycleAction {
        self.dice.pick(&[LifecycleAction::Pause, LifecycleAction::Resume, LifecycleAction::End])
    }

    fn buyer(&self) -> BuyerId {
        self.dice.pick(&BUYERS).parse().unwrap()
    }
}
