//! A fake provider's state, which is the same for every protocol.

use std::collections::{BTreeMap, VecDeque};

use super::{Call, Form};

#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub enum TradeState {
    #[default]
    Open,
    Paid,
    Closed,
}

#[derive(Debug, Clone, Default)]
pub struct Trade {
    /// The id by which the shop refers to the trade.
    pub number: String,
    pub transaction_id: String,
    pub order_id: String,
    pub buyer_id: String,
    pub payer_id: Option<String>,
    /// The metadata that marks a charge to a Stripe mandate.
    pub renewal: Option<String>,
    pub amount: u64,
    pub currency: String,
    pub state: TradeState,
}

#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub enum RefundState {
    #[default]
    Succeeded,
    Processing,
    Failed,
    /// Only WeChat Pay has this state.
    Abnormal,
}

#[derive(Debug, Clone)]
pub struct ProviderRefund {
    /// The shop's id for the refund.
    pub number: String,
    pub id: String,
    pub trade: Trade,
    pub amount: u64,
    pub state: RefundState,
}

#[derive(Default)]
pub struct Ledger {
    pub calls: Vec<Call>,
    pub trades: Vec<Trade>,
    pub refunds: Vec<ProviderRefund>,
    /// The first request and reply under each of Stripe's idempotency keys.
    pub idempotent_replies: BTreeMap<String, (Form, u16, serde_json::Value)>,
    /// The statuses with which the next calls fail.
    pub outages: VecDeque<u16>,
    /// While this is set, no call is answered.
    pub is_stalled: bool,
    /// If set, the next refund is made, but its reply is held back.
    pub holds_next_refund: bool,
    /// If set, the buyer pays just before a request to close arrives.
    pub pays_at_the_last_moment: bool,
    pub lacks_funds: bool,
    /// If set, replies are signed with the wrong key, in the protocols that sign replies.
    pub answers_are_forged: bool,
    pub new_refunds_are: RefundState,
}

impl Ledger {
    pub fn add(&mut self, trade: Trade) -> Trade {
        self.trades.push(trade.clone());
        trade
    }

    /// The id has Stripe's format, which the other providers also accept.
    pub fn next_transaction_id(&self) -> String {
        format!("pi_{}", self.trades.len())
    }

    pub fn trade(&mut self, number: &str) -> Option<&mut Trade> {
        self.trades.iter_mut().find(|trade| trade.number == number)
    }

    /// Closes the trade and returns it. The trade is paid instead if the request came too late.
    pub fn close(&mut self, number: &str) -> Option<Trade> {
        let end = if self.pays_at_the_last_moment { TradeState::Paid } else { TradeState::Closed };
        let trade = self.trade(number)?;
        if trade.state == TradeState::Open {
            trade.state = end;
        }
        Some(trade.clone())
    }

    pub fn refund(&self, number: &str) -> Option<&ProviderRefund> {
        self.refunds.iter().find(|refund| refund.number == number)
    }

    /// Adds a refund even if its number is known, so each protocol must check for repeats as its provider does.
    pub fn add_refund(&mut self, number: &str, transaction_id: &str, amount: u64) -> Option<ProviderRefund> {
        let trade = self.trades.iter().find(|trade| trade.transaction_id == transaction_id).unwrap().clone();
        assert_eq!(trade.state, TradeState::Paid);
        let (id, state) = (format!("re_{}", self.refunds.len()), self.new_refunds_are);
        let refund = (!self.lacks_funds).then(|| ProviderRefund {
            number: number.into(),
            id,
            trade,
            amount,
            state,
        })?;
        self.refunds.push(refund.clone());
        Some(refund)
    }
}
