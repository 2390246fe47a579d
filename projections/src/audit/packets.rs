//! Checks that a red packet pays out exactly its amount, and at most once to each buyer.

use std::collections::BTreeMap;

use tillroll_events::{BuyerId, Money, PacketEvent, RedPacket, RedPacketId};

use super::price::sum;
use super::{AuditReport, Faults, require};

#[derive(Default)]
pub(super) struct PacketChecker(pub BTreeMap<RedPacketId, Packet>);

pub(super) struct Packet {
    pub sent: RedPacket,
    pub shares: BTreeMap<BuyerId, Money>,
    pub returned: i128,
    left: i128,
}

impl PacketChecker {
    pub fn record(&mut self, event: &PacketEvent, faults: &mut Faults) {
        let (PacketEvent::Sent(stated)
        | PacketEvent::Claimed { packet: stated, .. }
        | PacketEvent::Expired(stated)) = event;
        let (id, is_sending) = (stated.id, matches!(event, PacketEvent::Sent(_)));
        require!(faults, is_sending != self.0.contains_key(&id), "{id} is not sent once");
        let new = || Packet {
            sent: stated.clone(),
            shares: BTreeMap::new(),
            returned: 0,
            left: sum([stated.amount]),
        };
        let packet = self.0.entry(id).or_insert_with(new);
        match event {
            PacketEvent::Sent(_) => {}
            PacketEvent::Claimed { buyer_id, amount, .. } => {
                require!(faults, *amount > Money::ZERO, "{id} has a share of {amount}");
                let is_first = packet.shares.insert(buyer_id.clone(), *amount).is_none();
                require!(faults, is_first, "{id} pays {buyer_id} twice");
                packet.left -= sum([*amount]);
            }
            PacketEvent::Expired(_) => packet.returned += std::mem::take(&mut packet.left),
        }
        let (left, shares_left) = (packet.left, i128::from(packet.sent.shares) - packet.shares.len() as i128);
        let counted = [left, shares_left, packet.returned];
        let stated = [sum([stated.amount_left]), stated.shares_left.into(), sum([stated.returned])];
        require!(faults, stated == counted, "{id} states {stated:?}, but its shares come to {counted:?}");
        let can_end = if shares_left == 0 || packet.returned > 0 { left == 0 } else { left >= shares_left };
        require!(faults, can_end, "{id} has {left} left for {shares_left} shares");
    }

    pub fn close(&self, report: &mut AuditReport) {
        for Packet { sent, returned, left, .. } in self.0.values() {
            report.coins_in_packets += left;
            if sent.sender_id.is_none() {
                report.coins_issued += sum([sent.amount]) - returned;
            }
        }
    }
}
