//! Dividing money without losing a cent.

use tillroll_events::Money;

/// Like [`Money::spread`], but no share exceeds its room. The excess goes to the other shares, and what fits nowhere is
/// dropped.
pub(super) fn spread_within(amount: Money, weights: &[Money], rooms: &[Money]) -> Vec<Money> {
    let mut is_full = vec![false; weights.len()];
    let amount = amount.min(rooms.iter().copied().sum());
    loop {
        let taken = rooms.iter().zip(&is_full).filter(|(_, is_full)| **is_full).map(|(room, _)| *room).sum();
        let open_weights: Vec<_> = weights
            .iter()
            .zip(&is_full)
            .map(|(weight, full)| if *full { Money::ZERO } else { *weight })
            .collect();
        let shares = (amount - taken).spread(&open_weights);
        let overfull: Vec<_> =
            (0..shares.len()).filter(|index| !is_full[*index] && shares[*index] > rooms[*index]).collect();
        if overfull.is_empty() {
            return (0..shares.len())
                .map(|index| if is_full[index] { rooms[index] } else { shares[index] })
                .collect();
        }
        overfull.into_iter().for_each(|index| is_full[index] = true);
    }
}
