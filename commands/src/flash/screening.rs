//! Telling many buyers at once what a purchase would meet, so that a rush of losers costs an owner little.

use serde::{Deserialize, Serialize};
use tillroll_events::{BuyerId, FlashItemId, Route};

use crate::{Command, Context, Decision, Refusal, Saga, Shop, World};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Wish {
    pub buyer_id: BuyerId,
    pub code: String,
    pub quantity: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Outlook {
    /// The buyer has held the item before, so this may be a winner's retry, which only their own owner can tell.
    MayHaveWon,
    MayWin,
    Loses(Refusal),
}

/// Answers in the same order. It grants nothing, so it need not wait for the log.
pub async fn screen(
    saga: &mut Saga<'_, impl World>,
    item_id: FlashItemId,
    wishes: Vec<Wish>,
) -> Result<Vec<Outlook>, Refusal> {
    saga.glance(ScreenWishes { item_id, wishes }).await
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ScreenWishes {
    item_id: FlashItemId,
    wishes: Vec<Wish>,
}

impl Command for ScreenWishes {
    type Reply = Vec<Outlook>;

    fn route(&self) -> Route {
        self.item_id.route()
    }

    fn decide(self, shop: &Shop, context: &mut Context) -> Result<Decision<Self::Reply>, Refusal> {
        let item = shop.flash.item(self.item_id, context.scope)?;
        let outlook = |Wish { buyer_id, code, quantity }: &Wish| match item.buyers.contains_key(buyer_id) {
            true => Outlook::MayHaveWon,
            false => item
                .check(None, code, *quantity, context.now)
                .map_or_else(Outlook::Loses, |()| Outlook::MayWin),
        };
        Ok(Decision::answer(self.wishes.iter().map(outlook).collect()))
    }
}
