//! Collects the events of one decision about an order, and applies them to copies of the order and the buyer's wallet.
//!
//! Paying, delivering and refunding each lead to further steps in the same record, and each step must see what the
//! earlier ones did. The partition's state does not change until the record is applied.

use tillroll_events::{Event, Money, Order, OrderChange, OrderEvent, WalletChange};

use crate::wallets::{LedgerReason, WalletDraft};
use crate::{Decision, PartitionState};

pub(crate) struct OrderDraft<'a> {
    pub(crate) state: &'a PartitionState,
    pub(crate) order: Order,
    pub(crate) events: Vec<Event>,
    wallet_draft: Option<WalletDraft>,
}

impl<'a> OrderDraft<'a> {
    pub(crate) fn new(state: &'a PartitionState, order: &Order) -> Self {
        Self { state, order: order.clone(), events: Vec::new(), wallet_draft: None }
    }

    pub(crate) fn change(&mut self, change: OrderChange) {
        self.order.apply(&change);
        let Order { id, buyer_id, terms, .. } = &self.order;
        let (buyer_id, reference) = (buyer_id.clone(), terms.reference.clone());
        self.events.push(OrderEvent { order_id: *id, buyer_id, reference, change }.into());
    }

    pub(crate) fn push(&mut self, event: impl Into<Event>) {
        self.events.push(event.into());
    }

    pub(crate) fn wallet_draft(&mut self) -> &mut WalletDraft {
        self.wallet_draft.get_or_insert_with(|| self.state.wallets.coins_of(&self.order.buyer_id))
    }

    pub(crate) fn move_coins(&mut self, change: WalletChange, amount: Money) {
        if !amount.is_zero() {
            let cause = LedgerReason::Order(self.order.id);
            let line = self.wallet_draft().record(change, amount, cause);
            self.events.extend(line);
        }
    }

    pub(crate) fn answer<R>(self, reply: R) -> Decision<R> {
        Decision::record(self.events, reply)
    }

    pub(crate) fn answer_with_order(self) -> Decision<Order> {
        Decision::record(self.events, self.order)
    }
}
