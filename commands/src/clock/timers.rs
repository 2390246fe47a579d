//! Which timers wait while the clock is in doubt, and which are brought forward once it has gone back.

use std::time::Duration;

use tillroll_events::Timestamp;

use super::{FAR_AHEAD, SMALLEST_STEP};
use crate::Shop;
use crate::agenda::Chore;
use crate::stock::VERDICT_PATIENCE;
use crate::webhooks::wait_after;

impl Chore {
    /// Whether it does something for good to what was made before the clock came into doubt.
    pub(crate) fn waits_for_a_trusted_clock(&self, doubted_after: Timestamp) -> bool {
        let born = match *self {
            Self::ListFlashItem(id) | Self::CloseFlashItem(id) => id.born(),
            Self::EndFlashSale(id) => id.born(),
            Self::StartDiscount(id) | Self::EndDiscount(id) | Self::CoverProducts(id) => id.born(),
            Self::EndCoupon(id) => id.born(),
            Self::EndVenue(id) => id.born(),
            Self::ExpireReservation(id) => id.born(),
            Self::ExpireOrder(id) => id.born(),
            Self::GiveNotice(id) | Self::Renew(id, _) => id.born(),
            Self::ExpirePacket(id) => id.born(),
            _ => return false,
        };
        born <= doubted_after + FAR_AHEAD
    }

    /// When it should fire instead, if only a clock that was ahead can have set it for `due`.
    fn brought_forward(&self, due: Timestamp, now: Timestamp, shop: &Shop) -> Option<Timestamp> {
        // A call may safely be made early.
        let call = |longest_wait| (due > now + longest_wait + SMALLEST_STEP).then_some(now);
        // A deadline may not, so it moves only once the clock has been corrected, and then starts afresh.
        let is_corrected = !shop.time.is_ahead_of(now);
        let deadline = |set_at: Timestamp| {
            (is_corrected && due >= set_at && set_at > now + FAR_AHEAD).then(|| now + due.since(set_at))
        };
        match *self {
            Self::ExpireOrder(id) => {
                let terms = &shop.orders.unpaid(id)?.terms;
                // A timer that is later than the order's deadline is a retry.
                let retry =
                    || call(FAR_AHEAD).filter(|_| due > terms.expires_at).map(|_| now.max(terms.expires_at));
                deadline(terms.placed_at).or_else(retry)
            }
            Self::ExpireReservation(id) => deadline(id.born()),
            Self::ExpirePacket(id) => deadline(id.born()),
            Self::AskAboutHold(..) | Self::AskAboutProposal(_) => call(VERDICT_PATIENCE),
            Self::SendRefund(..)
            | Self::SendCancellation(..)
            | Self::CallSupplier(..)
            | Self::CoverProducts(_) => call(Duration::ZERO),
            Self::ClosePayments(_) | Self::RetryException(..) => call(FAR_AHEAD),
            Self::SendWebhook(_, attempts) => call(wait_after(attempts).unwrap_or_default()),
            _ => None,
        }
    }
}

/// This is not logged, so each new owner does it again for as long as the log has dates ahead.
pub(crate) fn bring_timers_forward(shop: &mut Shop, now: Timestamp) {
    let moved = |(due, chore): &(Timestamp, Chore)| {
        Some((*due, chore.brought_forward(*due, now, shop)?, chore.clone()))
    };
    let moves: Vec<_> = shop.agenda.due_after(now).filter_map(moved).collect();
    for (old, new, chore) in moves {
        shop.agenda.replace(Some((old, chore.clone())), Some((new, chore)));
    }
}
