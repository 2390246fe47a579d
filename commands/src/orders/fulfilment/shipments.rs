//! A seller's record of what it has sent.

use serde::{Deserialize, Serialize};
use tillroll_events::{
    ArchiveId, LineUnits, Order, OrderChange, OrderId, OrderStatus, ProductKind, Route, SellerId, Shipment,
};

use crate::orders::OrderDraft;
use crate::{Command, Context, Decision, PartitionState, Refusal};

/// The most shipments that one order can have.
pub const MAX_SHIPMENTS: usize = 1_000;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ShipOrder {
    pub order_id: OrderId,
    pub lines: Vec<LineUnits>,
    pub carrier: Option<String>,
    pub tracking_number: Option<String>,
}

impl Command for ShipOrder {
    const NAME: &str = "ShipOrder";

    type Reply = Order;

    fn route(&self) -> Route {
        self.order_id.route()
    }

    fn archive_ids(&self, _: &PartitionState) -> Vec<ArchiveId> {
        vec![self.order_id.into()]
    }

    fn key_scope<'a>(&'a self, state: &'a PartitionState) -> &'a str {
        state.orders.buyer_of(self.order_id)
    }

    /// Each seller sees only its own part, so lines of several sellers make a shipment for each.
    fn decide(self, state: &PartitionState, context: &mut Context) -> Result<Decision<Order>, Refusal> {
        let order = state.orders.find(self.order_id, context.scope)?;
        if order.status != OrderStatus::Paid {
            return Err(Refusal::order_is(order.status, "shipped"));
        }
        let (lines, wanted) = (&order.terms.price.lines, LineUnits::merged(self.lines));
        for LineUnits { line: number, quantity } in wanted.iter().copied() {
            let own = lines.get(number).filter(|line| !context.scope.is_other_seller(&line.seller_id));
            if own.is_none_or(|line| line.kind != ProductKind::Physical) || quantity == 0 {
                return Err(Refusal::invalid(
                    "lines",
                    format!("line {number} has no physical goods to ship"),
                ));
            }
            let left = order.units_outstanding(number);
            if quantity > left {
                return Err(Refusal::ShipmentExceedsOrder { line: number, left });
            }
        }

        let mut draft = OrderDraft::new(state, order);
        for seller_id in order.terms.price.sellers() {
            let own: Vec<_> =
                wanted.iter().copied().filter(|units| lines[units.line].seller_id == *seller_id).collect();
            if !own.is_empty() {
                let shipment = Shipment {
                    id: context.mint(order.id.route()),
                    seller_id: seller_id.clone(),
                    lines: own,
                    carrier: self.carrier.clone(),
                    tracking_number: self.tracking_number.clone(),
                    shipped_at: context.now,
                };
                draft.change(OrderChange::Shipped(shipment));
                check_shipment_limit(&draft.order, seller_id)?;
            }
        }
        draft.note_if_fulfilled();
        Ok(draft.answer_with_order())
    }
}

/// Checks the order with the new shipment in it. Past the limit, each seller can still send its last parcel.
fn check_shipment_limit(order: &Order, seller_id: &SellerId) -> Result<(), Refusal> {
    let lines = order.terms.price.lines.iter().enumerate();
    let mut own =
        lines.filter(|(_, line)| line.seller_id == *seller_id && line.kind == ProductKind::Physical);
    if order.shipments.len() <= MAX_SHIPMENTS || own.all(|(number, _)| order.units_outstanding(number) == 0) {
        return Ok(());
    }
    let reason = format!(
        "An order can have {MAX_SHIPMENTS} shipments. After that, a shipment must hold all that its seller has left to ship."
    );
    Err(Refusal::LimitExceeded { reason })
}
