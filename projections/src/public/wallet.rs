//! Public events about coins. Their subject is `{buyer_id}/{wallet}`, or a red packet's id.

use schemars::JsonSchema;
use serde::Serialize;
use tillroll_events::{
    Balance, BuyerId, Money, OrderId, PacketEvent, RedPacket, RedPacketId, WalletChange, WalletEvent,
    WalletType,
};

use super::{Data, News};

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub(crate) struct WalletData {
    buyer_id: BuyerId,
    wallet: WalletType,
    /// Above zero, whichever way it moved.
    amount: Money,
    /// Afterwards.
    balance: Money,
    /// Afterwards.
    held: Money,
    order_id: Option<OrderId>,
    packet_id: Option<RedPacketId>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub(crate) struct PacketData {
    packet: RedPacket,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub(crate) struct ShareData {
    /// Afterwards.
    packet: RedPacket,
    buyer_id: BuyerId,
    amount: Money,
}

pub(super) fn news(event: &WalletEvent) -> News {
    let WalletEvent { buyer_id, wallet, change, amount, order_id, packet_id, after } = event.clone();
    let kind = match change {
        WalletChange::Credited => Data::WalletCredited,
        WalletChange::ToppedUp => Data::WalletToppedUp,
        WalletChange::TakenBack => Data::WalletTakenBack,
        WalletChange::Held => Data::WalletHeld,
        WalletChange::Released => Data::WalletReleased,
        WalletChange::Spent => Data::WalletSpent,
        WalletChange::Refunded => Data::WalletRefunded,
        WalletChange::PacketSent => Data::WalletPacketSent,
        WalletChange::PacketClaimed => Data::WalletPacketClaimed,
        WalletChange::PacketReturned => Data::WalletPacketReturned,
    };
    let (subject, Balance { balance, held }) = (format!("{buyer_id}/{wallet}"), after);
    News {
        subject,
        order_id,
        data: kind(WalletData { buyer_id, wallet, amount, balance, held, order_id, packet_id }),
    }
}

pub(super) fn packet_news(event: &PacketEvent) -> News {
    match event.clone() {
        PacketEvent::Sent(packet) => News::about(packet.id, Data::PacketSent(PacketData { packet })),
        PacketEvent::Claimed { packet, buyer_id, amount } => {
            News::about(packet.id, Data::PacketClaimed(ShareData { packet, buyer_id, amount }))
        }
        PacketEvent::Expired(packet) => News::about(packet.id, Data::PacketExpired(PacketData { packet })),
    }
}
