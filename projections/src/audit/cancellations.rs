//! Checks that a supplier is told exactly once of each refund of its units, unless it had refused them.

use std::collections::BTreeSet;

use tillroll_events::{Cancellation, EndpointId, OrderChange, OrderId, Price};

use super::{AuditReport, Faults, require};

/// The cancellations of one order.
#[derive(Default)]
pub(super) struct Cancellations {
    refused_by: BTreeSet<EndpointId>,
    /// Cancellations that a refund requires, and that are not recorded yet.
    due: BTreeSet<Cancellation>,
    undelivered: BTreeSet<Cancellation>,
}

impl Cancellations {
    pub fn record(&mut self, change: &OrderChange, price: &Price, faults: &mut Faults) {
        match change {
            OrderChange::Supplied(supply) if !supply.accepted => {
                _ = self.refused_by.insert(supply.supplier_id)
            }
            OrderChange::RefundAccepted { refund, .. } if !refund.is_from_format_1() => {
                let suppliers =
                    refund.lines.iter().filter_map(|units| price.lines.get(units.line)?.supplier_id);
                let to_tell = suppliers.filter(|supplier_id| !self.refused_by.contains(supplier_id));
                self.due
                    .extend(to_tell.map(|supplier_id| Cancellation { supplier_id, refund_id: refund.id }));
            }
            OrderChange::SupplyCancelled(cancellation) => {
                require!(faults, self.due.remove(cancellation), "no refund calls for {cancellation:?}");
                self.undelivered.insert(*cancellation);
            }
            OrderChange::CancellationDelivered(cancellation) => {
                require!(faults, self.undelivered.remove(cancellation), "{cancellation:?} is not owed");
            }
            _ => {}
        }
    }

    pub fn close(&self, id: OrderId, report: &mut AuditReport, faults: &mut Faults) {
        for Cancellation { supplier_id, refund_id } in &self.due {
            faults.note(format!("{id} never tells {supplier_id} of {refund_id}"));
        }
        for Cancellation { supplier_id, refund_id } in &self.undelivered {
            report.pending.push(format!("{supplier_id} has yet to hear of {refund_id} of {id}"));
        }
    }
}
