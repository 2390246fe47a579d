//! The numbers in the business rules. Only decisions read them, so changing one never changes a replay.

use std::time::Duration;

use tillroll_events::{Currency, Percent};

#[derive(Debug, Clone)]
pub struct Settings {
    pub currency: Currency,
    /// How long a buyer has to pay.
    pub order_ttl: Duration,
    /// How much longer an order waits for a provider that will not say that its payment is closed.
    pub payment_grace: Duration,
    pub reservation_ttl: Duration,
    pub max_open_orders: usize,
    /// How long before its sale a flash item is listed in Redis.
    pub listing_lead: Duration,
    /// The most that a tier of a store discount may take off.
    pub deepest_store_discount: Percent,
    pub gifts_must_be_listed: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            currency: Currency::CNY,
            order_ttl: Duration::from_mins(15),
            payment_grace: Duration::from_mins(5),
            reservation_ttl: Duration::from_mins(15),
            max_open_orders: 10,
            listing_lead: Duration::from_hours(72),
            deepest_store_discount: Percent(7_000),
            gifts_must_be_listed: true,
        }
    }
}
