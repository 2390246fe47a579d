//! A venue's products. Enrolling one again in the same slot changes nothing.

use serde::Deserialize;
use tillroll_commands::offers::venues::{self, Change};
use tillroll_commands::{Refusal, RefusalKind};
use tillroll_events::{ProductId, SellerId, Timestamp, VenueId};

use super::{
    Column, ENDS_AT, Effect, Kind, PRODUCT_ID, Pass, SELLER_ID, STARTS_AT, VENUE_ID, Verdict, in_groups,
};

#[derive(Deserialize)]
pub struct VenueProductRow {
    venue_id: VenueId,
    seller_id: SellerId,
    product_id: ProductId,
    starts_at: Option<Timestamp>,
    ends_at: Option<Timestamp>,
}

type Slot = (VenueId, Option<Timestamp>, Option<Timestamp>);

impl Kind for VenueProductRow {
    const COLUMNS: &[Column] = &[VENUE_ID, SELLER_ID, PRODUCT_ID, STARTS_AT, ENDS_AT];
    const SUBJECT: &[&str] = &["product_id", "seller_id", "venue_id"];

    async fn run(rows: &[&Self], pass: &Pass<'_>) -> Vec<Verdict> {
        let slot_of = |row: &Self| (row.venue_id, row.starts_at, row.ends_at);
        in_groups(rows, slot_of, async |slot, rows| Ok(enrol_each(slot, rows, pass).await)).await
    }
}

/// An enrolment is all or none, so one that is refused is halved until each refusal has its row.
async fn enrol_each(slot: Slot, rows: &[&VenueProductRow], pass: &Pass<'_>) -> Vec<Verdict> {
    let (mut verdicts, mut waiting) = (Vec::new(), vec![rows]);
    while let Some(rows) = waiting.pop() {
        match enrol(slot, rows, pass).await {
            Ok(effects) => verdicts.extend(effects.into_iter().map(Ok)),
            Err(refusal)
                if rows.len() > 1
                    && matches!(refusal.kind(), RefusalKind::Invalid | RefusalKind::Conflict) =>
            {
                let (first, second) = rows.split_at(rows.len() / 2);
                waiting.extend([second, first]);
            }
            Err(refusal) => verdicts.extend(vec![Err(refusal); rows.len()]),
        }
    }
    verdicts
}

async fn enrol(slot: Slot, rows: &[&VenueProductRow], pass: &Pass<'_>) -> Result<Vec<Effect>, Refusal> {
    let (venue_id, starts_at, ends_at) = slot;
    let products = rows.iter().map(|row| (&row.seller_id, &row.product_id)).collect();
    let change = Change::Enrol { products, starts_at, ends_at };
    let news = venues::newly_enrolled(&mut pass.call.saga(), venue_id, change.clone()).await?;
    pass.saga(async |saga| venues::change(saga, venue_id, change).await).await?;
    Ok(rows.iter().map(|row| Effect::of(news.contains(&row.seller_id, &row.product_id))).collect())
}
