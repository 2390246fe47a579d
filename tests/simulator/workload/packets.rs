//! Red packets.

use tillroll_commands::wallets::packets::{ClaimPacket, GetPacket, SendPacket};
use tillroll_events::{Event, Money, PacketEvent, RedPacket, Route, Split};

use super::{Attempt, Counters, Outcome, Reader};

operations! {
    3 => send_packet,
    9 => claim_packet,
}

async fn send_packet(attempt: &Attempt) -> Outcome {
    let rng = &attempt.rng;
    let send = SendPacket {
        route: Route(rng.next_u64() as u16),
        sender_id: (!rng.one_in(3)).then(|| attempt.buyer()),
        amount: Money(rng.pick(&[3, 101, 500])),
        shares: attempt.quantity() + rng.in_range(0..=1),
        split: rng.pick(&[Split::Equal, Split::Random]),
    };
    Ok(attempt.remember_reply(attempt.saga().send(send).await?))
}

async fn claim_packet(attempt: &Attempt) -> Outcome {
    attempt
        .send(ClaimPacket { packet_id: attempt.pick_known::<RedPacket>()?.id, buyer_id: attempt.buyer() })
        .await
}

pub async fn read_back(reader: &mut Reader<'_>, event: &Event) {
    if let Event::Packet(PacketEvent::Sent(packet)) = event {
        reader.query(GetPacket { packet_id: packet.id }).await;
    }
}

pub fn count_event(counters: &Counters, event: &Event) {
    let Event::Packet(event) = event else { return };
    counters.count(
        "packet: emptied",
        matches!(event, PacketEvent::Claimed { packet, .. } if packet.shares_left == 0),
    );
    let is_part_claimed = matches!(event, PacketEvent::Expired(packet) if packet.returned < packet.amount);
    counters.count("packet: expired part claimed", is_part_claimed);
}
