//! What a provider knows, whatever its dialect.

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
    /// What the shop asks for it by.
    pub number: String,
    pub transaction_id: String,
    pub order_id: String,
    pub buyer_id: String,
    pub payer_id: Option<String>,
    /// The mark on a charge to a Stripe mandate.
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
    /// Only WeChat Pay has it.
    Abnormal,
}

#[derive(Debug, Clone)]
pub struct Payback {
    /// The shop's number for it.
    pub number: String,
    pub id: String,
    pub trade: Trade,
    pub amount: u64,
    pub state: RefundState,
}

#[derive(Default)]
pub struct Books {
    pub calls: Vec<Call>,
    pub trades: Vec<Trade>,
    pub refunds: Vec<Payback>,
    /// Stripe's first answer to each idempotency key, and what was asked.
    pub replays: BTreeMap<String, (Form, u16, serde_json::Value)>,
    /// The statuses with which the next calls fail.
    pub outages: VecDeque<u16>,
    /// No call is answered.
    pub is_stalled: bool,
    /// The next refund is made, and its answer is held back.
    pub holds_next_refund: bool,
    /// The buyer pays just before a close arrives.
    pub pays_at_the_last_moment: bool,
    pub lacks_funds: bool,
    /// Where answers are signed at all.
    pub answers_are_forged: bool,
    pub new_refunds_are: RefundState,
}

impl Books {
    pub fn add(&mut self, trade: Trade) -> Trade {
        self.trades.push(trade.clone());
        trade
    }

    /// Shaped as Stripe's, which the others do not mind.
    pub fn next_transaction_id(&self) -> String {
        format!("pi_{}", self.trades.len())
    }

    pub fn trade(&mut self, number: &str) -> Option<&mut Trade> {
        self.trades.iter_mut().find(|trade| trade.number == number)
    }

    /// Returns the trade as that leaves it, which is paid if it was too late.
    pub fn close(&mut self, number: &str) -> Option<Trade> {
        let end = if self.pays_at_the_last_moment { TradeState::Paid } else { TradeState::Closed };
        let trade = self.trade(number)?;
        if trade.state == TradeState::Open {
            trade.state = end;
        }
        Some(trade.clone())
    }

    pub fn refund(&self, number: &str) -> Option<&Payback> {
        self.refunds.iter().find(|refund| refund.number == number)
    }

    /// Pays again even if it knows the number, so each dialect must look first as its provider does.
    pub fn pay_back(&mut self, number: &str, transaction_id: &str, amount: u64) -> Option<Payback> {
        let trade = self.trades.iter().find(|trade| trade.transaction_id == transaction_id).unwrap().clone();
        assert_eq!(trade.state, TradeState::Paid);
        let (id, state) = (format!("re_{}", self.refunds.len()), self.new_refunds_are);
        let refund =
            (!self.lacks_funds).then(|| Payback { number: number.into(), id, trade, amount, state })?;
        self.refunds.push(refund.clone());
        Some(refund)
    }
}
