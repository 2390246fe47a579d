use proptest::prelude::{any, prop_assert, prop_assert_eq, proptest};
use rand::SeedableRng;
use rand::rngs::ChaCha12Rng;

use super::*;
use crate::testing::*;

fn from_the_platform(amount: i64, shares: u64, split: Split) -> SendPacket {
    SendPacket { route: Route(1), sender_id: None, amount: Money(amount), shares, split }
}

fn from_the_buyer(amount: i64, shares: u64) -> SendPacket {
    SendPacket { sender_id: Some(id(BUYER)), ..from_the_platform(amount, shares, Split::Equal) }
}

impl Market {
    fn claim_share(&self, packet: &RedPacket, buyer: &str) -> Result<Money, Refusal> {
        self.send(ClaimPacket { packet_id: packet.id, buyer_id: id(buyer) })
    }
}

/// In the order of the queue.
fn all_shares(mut packet: RedPacket, random: &mut ChaCha12Rng) -> Vec<i64> {
    let places = 0..packet.shares;
    let next = |_| {
        let share = draw_share(&packet, random);
        (packet.amount_left, packet.shares_left) = (packet.amount_left - share, packet.shares_left - 1);
        share.0
    };
    places.map(next).collect()
}

#[test]
fn each_buyer_claims_once_and_the_shares_reach_their_wallets() {
    let market = Market::empty();
    let packet = market.send(from_the_platform(1_000, 3, Split::Random)).unwrap();
    let buyers = ["ann", "bo", "cy"];
    let shares = buyers.map(|buyer| market.claim_share(&packet, buyer).unwrap());
    assert_eq!(refusal(market.claim_share(&packet, "ann")), "already_claimed");
    assert_eq!(refusal(market.claim_share(&packet, "di")), "packet_empty");
    market.restart_after(DAY);
    assert_eq!(buyers.map(|buyer| market.wallet_of(buyer).balance), shares);
    assert_eq!(shares.into_iter().sum::<Money>(), Money(1_000));
}

#[test]
fn what_is_unclaimed_after_a_day_goes_back_to_the_sender() {
    let market = Market::empty();
    market.credit(Money(900));
    let packet = market.send(from_the_buyer(900, 3)).unwrap();
    market.wait(DAY - SECOND);
    market.claim_share(&packet, OTHER_BUYER).unwrap();
    assert_eq!(market.coins(), Money::ZERO);
    market.wait(SECOND);
    assert_eq!(refusal(market.claim_share(&packet, "cy")), "wrong_state");
    market.restart_after(DAY);
    assert_eq!(market.coins(), Money(600));
}

#[test]
fn a_packet_needs_a_cent_for_each_share_and_the_senders_coins() {
    let market = Market::empty();
    market.credit(Money(5));
    let refused = |amount, shares| refusal(market.send(from_the_buyer(amount, shares)));
    assert_eq!([refused(5, 6), refused(5, 0), refused(5, u64::MAX)], ["invalid_request"; 3]);
    assert_eq!(refused(6, 2), "insufficient_coins");
}

#[test]
fn early_and_late_claims_have_the_same_mean() {
    const PACKETS: usize = 10_000;
    let (market, mut random) = (Market::empty(), ChaCha12Rng::seed_from_u64(1));
    // The small amounts are where rounding would favour a place.
    for (amount, split) in
        [7, 13, 10_003].into_iter().flat_map(|amount| [(amount, Split::Equal), (amount, Split::Random)])
    {
        let packet = market.send(from_the_platform(amount, 5, split)).unwrap();
        let draws: Vec<_> = (0..PACKETS).map(|_| all_shares(packet.clone(), &mut random)).collect();
        for place in 0..5 {
            let luck = || draws.iter().map(|shares| shares[place] as f64 - amount as f64 / 5.0);
            // Four standard errors, as both sums are over the same draws.
            let allowed = 4.0 * luck().map(|luck| luck * luck).sum::<f64>().sqrt();
            assert!(luck().sum::<f64>().abs() < allowed, "place {place} in a {split} split of {amount}");
        }
    }
}

proptest! {
    #[test]
    fn shares_are_at_least_one_and_sum_exactly(shares in 1..60i64, spare in 0..300i64, seed in any::<u64>()) {
        let (market, mut random) = (Market::empty(), ChaCha12Rng::seed_from_u64(seed));
        for split in [Split::Equal, Split::Random] {
            let packet = market.send(from_the_platform(shares + spare, shares as u64, split)).unwrap();
            let drawn = all_shares(packet, &mut random);
            let (least, most) = (*drawn.iter().min().unwrap(), *drawn.iter().max().unwrap());
            prop_assert_eq!(drawn.iter().sum::<i64>(), shares + spare);
            prop_assert!(least >= 1 && (split == Split::Random || most - least <= 1));
        }
    }
}
