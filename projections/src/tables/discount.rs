//! Discounts, their lists and their gifts, written by the partition that owns the discount.

use tillroll_events::{
    Digest, Discount, DiscountChange, DiscountEvent, DiscountId, DiscountRange, DiscountType, Layer, Limits,
    Money, Percent, ProductId, RunState, SellerId, Slot, Tally, Timestamp, VenueId, Version, Window,
};

use super::history::{self, Subject};
use super::{targeting, venue};
use crate::origin::Origin;
use crate::sql::{Json, Label, Rows, View, table};

table! {
    /// `uses` and `spent` are what counts against a discount's limits, so they stay 0 until it has one.
    discount_records {
        key {
            id: DiscountId,
        }
        columns {
            name: String,
            seller_id: Option<SellerId>,
            venue_id: Option<VenueId>,
            platform: bool,
            platform_funded_bps: Percent,
            range: DiscountRange,
            r#type: DiscountType,
            rule: String,
            tiers: Json,
            starts_at: Timestamp,
            ends_at: Timestamp,
            slot_from_ms: Option<u64>,
            slot_until_ms: Option<u64>,
            state: RunState,
            started: bool,
            budget: Option<Money>,
            max_uses: Option<u64>,
            max_uses_per_buyer: Option<u64>,
            uses: u64,
            spent: Money,
            unique_key: Digest,
            request_digest: Digest,
            layer: Layer,
            priority: i32,
            r#match: Option<Json>,
            segments: Json,
            version: Version,
            counted_since: Option<Timestamp>,
            ended_at: Option<Timestamp>,
        }
        indexes {
            (seller_id, id),
            (venue_id, id),
            (state, id),
        }
    }
}

table! {
    discount_products {
        key {
            discount_id: DiscountId,
            seller_id: SellerId,
            product_id: ProductId,
        }
        columns {}
        indexes {
            (seller_id, product_id),
        }
    }
}

table! {
    discount_gifts {
        key {
            discount_id: DiscountId,
            rule: Label,
            seller_id: SellerId,
            product_id: ProductId,
        }
        columns {}
        indexes {
            (seller_id, product_id),
        }
    }
}

/// Only a discount with limits is told of its orders, so this view sums each discount's cost from the orders' own rows.
pub(super) const DISCOUNTS: View = View {
    name: "discounts",
    select: |_| {
        let over_orders = |total: &str, name: &str| {
            format!(
                "(SELECT CAST(coalesce({total}(remaining), 0) AS bigint)
                  FROM order_offers JOIN orders ON orders.id = order_id
                  WHERE offer_id = discount_records.id AND status IN ('awaiting_payment', 'paid', 'fulfilled')
                 ) AS {name}"
            )
        };
        let columns = discount_records::TABLE.columns.iter().map(|column| match column.name {
            "uses" => over_orders("count", "uses"),
            "spent" => over_orders("sum", "spent"),
            name => format!("\"{name}\""),
        });
        format!("SELECT {} FROM discount_records", Vec::from_iter(columns).join(", "))
    },
};

pub(super) const TB_DISCOUNT: View = View {
    name: "tb_discount",
    select: |_| {
        r#"SELECT id AS discount_id, name, seller_id, venue_id, "range", "type", rule, starts_at, ends_at,
                  EXISTS (SELECT 1 FROM discount_gifts WHERE discount_id = discounts.id) AS has_gift,
                  state, started, unique_key, layer, priority, "match", segments
           FROM discount_records AS discounts"#
            .into()
    },
};

pub(super) const TB_DISCOUNT_PRODUCT: View = View {
    name: "tb_discount_product",
    select: |schema| {
        let times = venue::slot_times(schema, "discounts");
        format!(
            r#"SELECT discount_id, listed.seller_id, product_id, starts_at, ends_at, state
               FROM discount_products AS listed JOIN discount_records AS discounts ON discounts.id = discount_id
               UNION ALL
               SELECT * FROM (
                   SELECT discounts.id, venue_products.seller_id, product_id, {times}, state
                   FROM discount_records AS discounts JOIN venues ON venues.id = discounts.venue_id
                   JOIN venue_products ON venue_products.venue_id = venues.id
                   WHERE "range" = 'venue'
               ) AS enrolled WHERE starts_at < ends_at"#
        )
    },
};

/// The columns that only uses write.
const TALLY: &[usize] =
    &[discount_records::ColumnIndex::uses as usize, discount_records::ColumnIndex::spent as usize];

pub(super) fn project(rows: &mut Rows, origin: Origin, event: &DiscountEvent) {
    if let DiscountEvent::Changed { discount, .. } = event {
        history::save_version(rows, origin, Subject::Discount(discount.id), discount);
    }
    match event {
        DiscountEvent::Changed { change: DiscountChange::Created, discount } => {
            rows.put(row_of(discount));
            put_gifts(rows, discount);
        }
        DiscountEvent::Changed { change, discount } => {
            rows.patch_all_but(TALLY, row_of(discount));
            if *change == DiscountChange::Edited {
                rows.clear(discount_gifts::discount_id(discount.id));
                put_gifts(rows, discount);
            }
        }
        DiscountEvent::Listed { discount_id, products } => {
            for (seller_id, product_id) in products.iter() {
                let (seller_id, product_id) = (seller_id.clone(), product_id.clone());
                rows.put(discount_products::Row { discount_id: *discount_id, seller_id, product_id });
            }
        }
        DiscountEvent::Unlisted { discount_id, products } => {
            for (seller_id, product_id) in products.iter() {
                rows.delete(discount_products::key(*discount_id, seller_id.clone(), product_id.clone()));
            }
        }
        DiscountEvent::Covered(_) | DiscountEvent::Compared { .. } => {}
    }
}

fn row_of(discount: &Discount) -> discount_records::Row {
    let (r#match, segments) = targeting::to_columns(&discount.targeting);
    discount_records::Row {
        id: discount.id,
        name: discount.name.clone(),
        seller_id: discount.seller_id.clone(),
        venue_id: discount.venue_id,
        platform: discount.platform,
        platform_funded_bps: discount.platform_funded,
        range: discount.range,
        r#type: discount.kind,
        rule: discount.rule.clone(),
        tiers: Json::of(&discount.tiers),
        starts_at: discount.window.starts_at,
        ends_at: discount.window.ends_at,
        slot_from_ms: discount.slot.from_ms,
        slot_until_ms: discount.slot.until_ms,
        state: discount.state,
        started: discount.started,
        budget: discount.limits.budget,
        max_uses: discount.limits.total,
        max_uses_per_buyer: discount.limits.per_buyer,
        uses: 0,
        spent: Money::ZERO,
        unique_key: discount.unique_key,
        request_digest: discount.request,
        layer: discount.layer,
        priority: discount.priority,
        r#match,
        segments,
        version: discount.version,
        counted_since: discount.counted_since,
        ended_at: discount.ended_at,
    }
}

fn put_gifts(rows: &mut Rows, discount: &Discount) {
    for tier in &discount.tiers {
        for (seller_id, product_id) in tier.gifts.iter() {
            let (rule, seller_id, product_id) =
                (Label(tier.rule.clone()), seller_id.clone(), product_id.clone());
            rows.put(discount_gifts::Row { discount_id: discount.id, rule, seller_id, product_id });
        }
    }
}

pub(super) fn set_tally(rows: &mut Rows, origin: Origin, discount_id: DiscountId, tally: Tally) {
    history::save_version(rows, origin, Subject::UsesOf(discount_id), &tally);
    rows.patch(
        discount_records::key(discount_id),
        [discount_records::uses(tally.in_use), discount_records::spent(tally.spent)],
    );
}

impl discount_records::Row {
    pub(crate) fn into_record(self) -> Option<(Discount, Tally)> {
        let discount = Discount {
            id: self.id,
            name: self.name,
            seller_id: self.seller_id,
            venue_id: self.venue_id,
            platform: self.platform,
            platform_funded: self.platform_funded_bps,
            range: self.range,
            kind: self.r#type,
            rule: self.rule,
            tiers: self.tiers.parse()?,
            window: Window { starts_at: self.starts_at, ends_at: self.ends_at },
            slot: Slot { from_ms: self.slot_from_ms, until_ms: self.slot_until_ms },
            limits: Limits { budget: self.budget, total: self.max_uses, per_buyer: self.max_uses_per_buyer },
            state: self.state,
            started: self.started,
            unique_key: self.unique_key,
            request: self.request_digest,
            layer: self.layer,
            priority: self.priority,
            targeting: targeting::from_columns(self.r#match, &self.segments)?,
            version: self.version,
            counted_since: self.counted_since,
            ended_at: self.ended_at,
        };
        // Nobody claims a discount, so all that is issued is in use.
        Some((discount, Tally { issued: self.uses, in_use: self.uses, spent: self.spent }))
    }
}
