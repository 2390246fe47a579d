//! Applications, written by the seller's partition.

use tillroll_events::{
    Application, ApplicationId, ApplicationKind, ApplicationStatus, FlashItemId, FlashSaleId, ProductId,
    SellerId, Timestamp, VenueId,
};

use crate::application_view::ApplicationFields;
use crate::sql::{Json, Rows, table};

table! {
    applications {
        key {
            id: ApplicationId,
        }
        columns {
            seller_id: SellerId,
            kind: ApplicationKind,
            status: ApplicationStatus,
            venue_id: Option<VenueId>,
            sale_id: Option<FlashSaleId>,
            /// The flash item to edit, or the one that an approval added.
            item_id: Option<FlashItemId>,
            product_id: Option<ProductId>,
            submitted_at: Timestamp,
            decided_at: Option<Timestamp>,
            reason: Option<String>,
            /// What the seller asks for, as the log stores it.
            wanted: Json,
        }
        indexes {
            (seller_id, id),
            (status, id),
            (venue_id, id),
            (sale_id, id),
        }
    }
}

pub(super) fn project(rows: &mut Rows, application: &Application) {
    let fields = ApplicationFields::from(application);
    rows.put(applications::Row {
        id: application.id,
        seller_id: fields.seller_id,
        kind: fields.kind,
        status: fields.status,
        venue_id: fields.venue_id,
        sale_id: fields.sale_id,
        item_id: fields.item_id,
        product_id: fields.product_id,
        submitted_at: fields.submitted_at,
        decided_at: fields.decided_at,
        reason: fields.reason,
        wanted: Json::of(&application.wanted),
    });
}

impl applications::Row {
    pub(crate) fn into_record(self) -> Option<Application> {
        Some(Application {
            id: self.id,
            seller_id: self.seller_id,
            wanted: self.wanted.parse()?,
            status: self.status,
            decided_at: self.decided_at,
            reason: self.reason,
            item_id: self.item_id.filter(|_| self.kind == ApplicationKind::FlashItem),
        })
    }
}
