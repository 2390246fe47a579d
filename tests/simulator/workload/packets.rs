//! Red packets.

use tillroll_commands::wallets::packets::{ClaimPacket, GetPacket, SendPacket};
use tillroll_events::{Event, Money, PacketEvent, RedPacket, Route, Split};

use super::{Attempt, Outcome, Reader, Tally};

acts! {
    3 => send_packet,
    9 => claim_packet,
}

async fn send_packet(attempt: &Attempt) -> Outcome {
    let dice = &attempt.dice;
    let send = SendPacket {
        route: Route(dice.any() as u16),
        sender_id: (!dice.one_in(3)).then(|| attempt.buyer()),
        amount: Money(dice.pick(&[3, 101, 500])),
        shares: attempt.quantity() + dice.within(0..=1),
        split: dice.pick(&[Split::Equal, Split::Random]),
    };
    Ok(attempt.publish(attempt.saga().send(send).await?))
}

async fn claim_packet(attempt: &Attempt) -> Outcome {
    attempt
        .send(ClaimPacket { packet_id: attempt.recall::<RedPacket>()?.id, buyer_id: attempt.buyer() })
        .await
}

pub async fn read_back(reader: &mut Reader<'_>, event: &Event) {
    if let Event::Packet(PacketEvent::Sent(packet)) = event {
        reader.query(GetPacket { packet_id: packet.id }).await;
    }
}

pub fn note(tally: &Tally, event: &Event) {
    let Event::Packet(event) = event else { return };
    tally.note(
        "packet: emptied",
        matches!(event, PacketEvent::Claimed { packet, .. } if packet.shares_left == 0),
    );
    let is_part_claimed = matches!(event, PacketEvent::Expired(packet) if packet.returned < packet.amount);
    tally.note("packet: expired part claimed", is_part_claimed);
}
