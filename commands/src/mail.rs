//! Messages between partitions: numbered for each pair, and applied once, in order.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use tillroll_events::log::Entry;
use tillroll_events::{
    Actor, ClaimEvent, Event, Holder, MailEvent, Message, OrderId, Partition, Route, UsageChange,
};

use crate::stock::{self, Settlement};
use crate::{Command, Context, Decision, Refusal, Shop, claims, coupons, flash, packets};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Letter {
    pub(crate) number: u64,
    /// The sender's entry that holds it.
    pub(crate) seq: u64,
    pub(crate) actor: Actor,
    pub(crate) message: Message,
}

/// Consecutive letters from one partition to one.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Delivery {
    pub(crate) from: Partition,
    pub(crate) to: Partition,
    /// The receiver's latest entry that the letters may rest on.
    pub(crate) rests_on: u64,
    pub(crate) letters: Vec<Letter>,
}

/// The correspondence with one partition, which may be this one.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Peer {
    pub(crate) sent: u64,
    pub(crate) acknowledged: u64,
    /// The letters after `acknowledged`.
    pub(crate) outbox: VecDeque<Letter>,
    pub(crate) received: u64,
    /// Its latest entry that any of ours cites.
    pub(crate) cited: u64,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Mail(Vec<Peer>);

impl Mail {
    pub(crate) fn new(partitions: u16) -> Self {
        Self((0..partitions).map(|_| Peer::default()).collect())
    }

    pub(crate) fn partitions(&self) -> u16 {
        self.0.len() as u16
    }

    pub(crate) fn peer(&self, partition: Partition) -> &Peer {
        &self.0[usize::from(partition)]
    }

    pub(crate) fn note_causes(&mut self, entry: &Entry) {
        for cause in &entry.causes {
            let peer = &mut self.0[usize::from(cause.partition)];
            peer.cited = peer.cited.max(cause.seq);
        }
    }

    pub(crate) fn apply(&mut self, event: &MailEvent, entry: &Entry) {
        match event {
            MailEvent::Sent(message) => {
                let to = message.route().partition(self.partitions());
                let peer = &mut self.0[usize::from(to)];
                peer.sent += 1;
                let (actor, message) = (entry.actor.clone(), message.clone());
                peer.outbox.push_back(Letter { number: peer.sent, seq: entry.seq, actor, message });
            }
            MailEvent::Received { from, number } => self.0[usize::from(*from)].received = *number,
            MailEvent::Acknowledged { by, number } => {
                let peer = &mut self.0[usize::from(*by)];
                peer.outbox.drain(..(number - peer.acknowledged) as usize);
                peer.acknowledged = *number;
            }
        }
    }
}

/// Applies the next message from a partition. A message cannot be refused: its sender has already decided.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ReceiveMessage {
    pub(crate) from: Partition,
    pub(crate) number: u64,
    pub(crate) message: Message,
}

impl Command for ReceiveMessage {
    type Reply = ();

    fn route(&self) -> Route {
        self.message.route()
    }

    fn decide(self, shop: &Shop, _: &mut Context) -> Result<Decision<()>, Refusal> {
        let Self { from, number, message } = self;
        if number != shop.mail.peer(from).received + 1 {
            return Ok(Decision::answer(()));
        }
        let mut events = vec![MailEvent::Received { from, number }.into()];
        events.extend(effects(message, shop));
        Ok(Decision::record(events, ()))
    }
}

fn effects(message: Message, shop: &Shop) -> Vec<Event> {
    match message {
        Message::ConfirmHold { order_id, holder } => settle(shop, order_id, holder, Settlement::Confirm),
        Message::ReleaseHold { order_id, holder } => settle(shop, order_id, holder, Settlement::Release),
        Message::Restock { order_id, seller_id, lines, flash } => {
            vec![stock::restock(shop, order_id, seller_id, &lines, flash)]
        }
        Message::RefundFlashUnits { order_id, item_id, quantity } => {
            vec![shop.flash.stocked(item_id).refund_units(order_id, quantity)]
        }
        Message::RefundUse { order_id, offer_id, buyer_id, amount, left } => {
            vec![shop.usage.refund(order_id, offer_id, buyer_id, amount, left)]
        }
        Message::ReturnCoupon { order_id, coupon_id } => {
            shop.usage.settle(order_id, coupon_id.into(), UsageChange::Returned).into_iter().collect()
        }
        Message::PayShare { packet_id, buyer_id, amount } => {
            packets::pay_share(shop, packet_id, &buyer_id, amount).into_iter().collect()
        }
        Message::SettleProposal { key, adopted } => {
            claims::settle_proposal(shop, key, adopted).into_iter().collect()
        }
        Message::NarrowPart { venue_id, seller_id, changes } => {
            vec![ClaimEvent::Narrowed { venue_id, seller_id, changes }.into()]
        }
        Message::FileCodes { target, codes } => vec![coupons::file_codes(shop, target, codes)],
        Message::EnterItem { sale_id, item_id, seller_id, product_id } => {
            flash::enter_item(shop, sale_id, item_id, seller_id, product_id)
        }
        Message::LeaveSale { sale_id, item_id } => vec![flash::item_left(sale_id, item_id)],
        Message::FollowSale { item_id, state, listing_name } => {
            flash::follow_sale(shop, item_id, state, listing_name)
        }
    }
}

fn settle(shop: &Shop, order_id: OrderId, holder: Holder, settlement: Settlement) -> Vec<Event> {
    let event = match (holder, settlement) {
        (Holder::Seller(seller_id), _) => stock::settle(shop, order_id.into(), seller_id, settlement),
        (Holder::Offer(offer_id), Settlement::Confirm) => {
            shop.usage.settle(order_id, offer_id, UsageChange::Confirmed)
        }
        (Holder::Offer(offer_id), Settlement::Release) => {
            shop.usage.settle(order_id, offer_id, UsageChange::Released)
        }
    };
    event.into_iter().collect()
}

impl Shop {
    /// The latest entry of each partition that any of this one's cites.
    pub fn citations(&self) -> impl Iterator<Item = (Partition, u64)> {
        (0..self.mail.partitions()).map(|partition| (partition, self.mail.peer(partition).cited))
    }

    /// Whether the holder is still waiting to hear the order's fate.
    pub(crate) fn is_holding(&self, order_id: OrderId, holder: &Holder) -> bool {
        match holder {
            Holder::Seller(seller_id) => self.inventory.open_hold(order_id.into(), seller_id).is_some(),
            Holder::Offer(offer_id) => self.usage.is_holding(order_id, *offer_id),
        }
    }
}
