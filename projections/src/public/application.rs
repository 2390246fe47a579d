//! Public events about an application. Their subject is its id.

use schemars::JsonSchema;
use serde::Serialize;
use tillroll_events::{Application, ApplicationId, ApplicationStatus, ProductId, SellerId};

use super::{EventData, EventDraft, chunks};
use crate::application_view::{ApplicationFields, ApplicationView};

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub(crate) struct ApplicationData {
    application_id: ApplicationId,
    #[serde(flatten)]
    fields: ApplicationFields,
    /// How many products an `enrolment` has. They are in the `products_added` events that follow its submission.
    product_count: Option<usize>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub(crate) struct ApplicationListData {
    application_id: ApplicationId,
    seller_id: SellerId,
    /// A long list is split across several events.
    product_ids: Vec<ProductId>,
}

pub(super) fn drafts(application: &Application) -> Vec<EventDraft> {
    let kind = match application.status {
        ApplicationStatus::Pending => EventData::ApplicationSubmitted,
        ApplicationStatus::Approved => EventData::ApplicationApproved,
        ApplicationStatus::Rejected => EventData::ApplicationRejected,
        ApplicationStatus::Superseded => EventData::ApplicationSuperseded,
    };
    let ApplicationView { id: application_id, fields, product_ids } = application.into();
    let product_count = product_ids.as_ref().map(Vec::len);
    let mut data = vec![kind(ApplicationData { application_id, fields, product_count })];
    if application.status == ApplicationStatus::Pending {
        let list = |product_ids| {
            let seller_id = application.seller_id.clone();
            EventData::ApplicationProductsAdded(ApplicationListData {
                application_id,
                seller_id,
                product_ids,
            })
        };
        data.extend(chunks(product_ids.into_iter().flatten()).map(list));
    }
    data.into_iter().map(|data| EventDraft::new(application_id, data)).collect()
}
