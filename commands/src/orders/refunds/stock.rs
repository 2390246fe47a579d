//! What a refund changes in its sellers' stock, and in its flash item's counts.

use tillroll_events::{Event, Message, Order, Refund, SellerId, Units};

use crate::PartitionState;
use crate::catalogue::{merged, restock};

/// A flash order that lives with its item makes the changes itself. Any other order sends messages.
pub(super) fn returned(state: &PartitionState, order: &Order, refund: &Refund) -> Vec<Event> {
    let (order_id, price) = (order.id, &order.terms.price);
    let flash = order.terms.flash_item_id.map(|item_id| (item_id, order.buyer_id.clone()));
    // A hold that is still open has a confirmation on its way, which these changes must follow.
    let is_local = order.terms.flash_item_id.is_some_and(|item_id| item_id.route() == order_id.route())
        && state.inventory.open_hold(order_id.into(), &price.lines[0].seller_id).is_none();

    let restock_at = |seller_id: &SellerId| {
        let returned = refund.lines.iter().map(|refunded| (&price.lines[refunded.line], refunded.restocked));
        let own = returned.filter(|(line, quantity)| line.seller_id == *seller_id && *quantity > 0);
        let lines =
            merged(own.map(|(line, quantity)| Units { product_id: line.product_id.clone(), quantity }));
        let (seller_id, flash) = (seller_id.clone(), flash.clone());
        (!lines.is_empty()).then(|| match is_local {
            true => restock(state, order_id, seller_id, &lines, flash),
            false => Message::Restock { order_id, seller_id, lines, flash }.into(),
        })
    };
    let mut events = Vec::from_iter(price.sellers().into_iter().filter_map(restock_at));
    // This comes last, because a restock states the item's counts as they were before the refund.
    if let (Some(item_id), Some(refunded)) = (order.terms.flash_item_id, refund.lines.first()) {
        events.push(match is_local {
            true => state.flash.existing_item(item_id).units_refunded(order_id, refunded.quantity),
            false => Message::RefundFlashUnits { order_id, item_id, quantity: refunded.quantity }.into(),
        });
    }
    events
}
