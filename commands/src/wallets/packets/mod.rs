//! Red packets: an amount in shares, one for each buyer who is quick enough.

#[cfg(test)]
mod tests;
mod timers;

use foldhash::{HashMap, HashSet};
use rand::{Rng, RngExt};
use serde::{Deserialize, Serialize};
use tillroll_events::{
    BuyerId, Event, Message, Money, PacketEvent, RedPacket, RedPacketId, Route, Split, WalletChange,
};

pub(crate) use self::timers::PacketTimer;
use crate::core::timer::TimerQueue;
use crate::wallets::LedgerReason;
use crate::{Command, Context, Decision, PartitionState, Query, Refusal};

#[derive(Serialize, Deserialize)]
struct Packet {
    record: RedPacket,
    claimants: HashSet<BuyerId>,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Packets(HashMap<RedPacketId, Packet>);

impl Packets {
    fn find(&self, packet_id: RedPacketId) -> Result<&Packet, Refusal> {
        self.0.get(&packet_id).ok_or_else(|| Refusal::not_found("red packet", packet_id))
    }

    pub(crate) fn apply(&mut self, event: &PacketEvent, timers: &mut TimerQueue<PacketTimer>) {
        let (PacketEvent::Sent(record)
        | PacketEvent::Claimed { packet: record, .. }
        | PacketEvent::Expired(record)) = event;
        timers.set(record.expires_at, PacketTimer(record.id), !record.amount_left.is_zero());
        let packet = self
            .0
            .entry(record.id)
            .or_insert_with(|| Packet { record: record.clone(), claimants: HashSet::default() });
        packet.record.clone_from(record);
        if let PacketEvent::Claimed { buyer_id, .. } = event {
            packet.claimants.insert(buyer_id.clone());
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SendPacket {
    /// Where a platform packet lives. Any route will do, as long as a retry takes the same one.
    pub route: Route,
    pub sender_id: Option<BuyerId>,
    pub amount: Money,
    pub shares: u64,
    pub split: Split,
}

impl Command for SendPacket {
    const NAME: &str = "SendPacket";

    type Reply = RedPacket;

    fn route(&self) -> Route {
        self.sender_id.as_ref().map_or(self.route, BuyerId::route)
    }

    fn key_scope(&self, _: &PartitionState) -> &str {
        self.sender_id.as_ref().map_or("", BuyerId::as_str)
    }

    fn decide(self, state: &PartitionState, context: &mut Context) -> Result<Decision<RedPacket>, Refusal> {
        let (id, expires_at) = (context.mint(self.route()), context.now + context.settings.rules.packet_ttl);
        let Self { sender_id, amount, shares, split, .. } = self;
        if shares == 0 || Money(1).times(shares).is_none_or(|least| amount < least) {
            return Err(Refusal::invalid(
                "shares",
                "must be from 1 to the amount, as every share is at least 1",
            ));
        }
        let mut events = Vec::new();
        if let Some(sender_id) = &sender_id {
            let mut wallet_draft = state.wallets.coins_of(sender_id);
            wallet_draft.check_has(amount)?;
            events.extend(wallet_draft.record(WalletChange::PacketSent, amount, LedgerReason::Packet(id)));
        }
        let (amount_left, shares_left, returned) = (amount, shares, Money::ZERO);
        let packet = RedPacket {
            id,
            sender_id,
            amount,
            shares,
            split,
            amount_left,
            shares_left,
            expires_at,
            returned,
        };
        events.push(PacketEvent::Sent(packet.clone()).into());
        Ok(Decision::record(events, packet))
    }
}

/// Draws the next share. Its mean is exactly the amount left over the shares left, so no place in the queue is luckier.
fn draw_share(packet: &RedPacket, random: &mut impl Rng) -> Money {
    let shares = packet.shares_left;
    // Every share gets at least 1, and only the rest is drawn at random.
    let spare = packet.amount_left.0 as u64 - shares;
    let stake =
        if packet.split == Split::Random && shares > 1 { random.random_range(0..=2 * spare) } else { spare };
    // Random rounding keeps the odd cents from piling up for the last share.
    Money(1 + ((stake + random.random_range(0..shares)) / shares) as i64)
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ClaimPacket {
    pub packet_id: RedPacketId,
    pub buyer_id: BuyerId,
}

impl Command for ClaimPacket {
    const NAME: &str = "ClaimPacket";

    type Reply = Money;

    fn route(&self) -> Route {
        self.packet_id.route()
    }

    fn key_scope(&self, _: &PartitionState) -> &str {
        self.buyer_id.as_str()
    }

    fn decide(self, state: &PartitionState, context: &mut Context) -> Result<Decision<Money>, Refusal> {
        let Self { packet_id, buyer_id } = self;
        let Packet { record, claimants } = state.packets.find(packet_id)?;
        if claimants.contains(&buyer_id) {
            return Err(Refusal::AlreadyClaimed);
        }
        if record.shares_left == 0 {
            return Err(Refusal::PacketEmpty);
        }
        if context.now >= record.expires_at || record.amount_left.is_zero() {
            return Err(Refusal::wrong_state("red packet", "expired", "claimed"));
        }
        let amount = draw_share(record, context.random);
        let packet = RedPacket {
            amount_left: record.amount_left - amount,
            shares_left: record.shares_left - 1,
            ..record.clone()
        };
        let pay = Message::PayShare { packet_id, buyer_id: buyer_id.clone(), amount };
        Ok(Decision::record(
            vec![PacketEvent::Claimed { packet, buyer_id, amount }.into(), pay.into()],
            amount,
        ))
    }
}

pub(crate) fn pay_share(
    state: &PartitionState,
    packet_id: RedPacketId,
    buyer_id: &BuyerId,
    amount: Money,
) -> Option<Event> {
    state.wallets.coins_of(buyer_id).record(
        WalletChange::PacketClaimed,
        amount,
        LedgerReason::Packet(packet_id),
    )
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GetPacket {
    pub packet_id: RedPacketId,
}

impl Query for GetPacket {
    type Reply = RedPacket;

    fn route(&self) -> Route {
        self.packet_id.route()
    }

    fn answer(self, state: &PartitionState, _: &mut Context) -> Result<RedPacket, Refusal> {
        Ok(state.packets.find(self.packet_id)?.record.clone())
    }
}

/// Returns what nobody claimed to the packet's sender.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ExpirePacket {
    pub(crate) packet_id: RedPacketId,
}

impl Command for ExpirePacket {
    const NAME: &str = "ExpirePacket";

    type Reply = ();

    fn route(&self) -> Route {
        self.packet_id.route()
    }

    fn decide(self, state: &PartitionState, _: &mut Context) -> Result<Decision<()>, Refusal> {
        let record = &state.packets.find(self.packet_id)?.record;
        let returned = record.amount_left;
        if returned.is_zero() {
            return Ok(Decision::answer(()));
        }
        let mut events = vec![
            PacketEvent::Expired(RedPacket { amount_left: Money::ZERO, returned, ..record.clone() }).into(),
        ];
        let wallet_draft = record.sender_id.as_ref().map(|sender_id| state.wallets.coins_of(sender_id));
        events.extend(wallet_draft.and_then(|mut wallet_draft| {
            wallet_draft.record(WalletChange::PacketReturned, returned, LedgerReason::Packet(record.id))
        }));
        Ok(Decision::record(events, ()))
    }
}
