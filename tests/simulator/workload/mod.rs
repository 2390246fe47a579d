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
mod coupons;
mod discounts;
mod flash;
mod orders;
mod payments;
mod refunds;
mod stock;
mod venues;

use futures_util::future::BoxFuture;
use tillroll_events::{BuyerId, Event, ProductId, SellerId};

pub use self::stock::open_shop;
use super::checks::Reader;
use super::client::{Attempt, Outcome};
use super::dice::Dice;
use super::tally::Tally;

const ACTS: &[&[Act]] = &[
    access::ACTS,
    stock::ACTS,
    flash::ACTS,
    discounts::ACTS,
    venues::ACTS,
    coupons::ACTS,
    orders::ACTS,
    payments::ACTS,
    refunds::ACTS,
];

pub async fn read_back(reader: &mut Reader<'_>, event: &Event) {
    access::read_back(reader, event).await;
    stock::read_back(reader, event).await;
    flash::read_back(reader, event).await;
    discounts::read_back(reader, event).await;
    venues::read_back(reader, event).await;
    coupons::read_back(reader, event).await;
    orders::read_back(reader, event).await;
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
    ] {
        note(tally, event);
    }
}

pub struct Act {
    pub name: &'static str,
    weight: usize,
    pub run: fn(&Attempt) -> BoxFuture<'_, Outcome>,
}

pub fn pick(dice: &Dice) -> &'static Act {
    let lots = ACTS.iter().copied().flatten().flat_map(|act| std::iter::repeat_n(act, act.weight));
    dice.pick(&lots.collect::<Vec<_>>())
}

// Few of each, so that they collide. Four sellers cannot each have a partition to themselves.
const SELLERS: [&str; 4] = ["acme", "bolt", "cove", "dune"];
const PRODUCTS: [&str; 2] = ["kettle", "teapot"];
const BUYERS: [&str; 7] = ["ann", "bo", "cy", "di", "ed", "flo", "gus"];

impl Attempt {
    fn seller(&self) -> SellerId {
        self.dice.pick(&SELLERS).parse().unwrap()
    }

    fn product(&self) -> ProductId {
        self.dice.pick(&PRODUCTS).parse().unwrap()
    }

    fn buyer(&self) -> BuyerId {
        self.dice.pick(&BUYERS).parse().unwrap()
    }
}
