//! The settings of the business rules. Only decisions read them, so changing one never changes a replay.

use std::time::Duration;

use jiff::tz::TimeZone;
use tillroll_events::{BusinessRules, Currency, Percent, Zone};

#[derive(Debug, Clone)]
pub struct Settings {
    pub currency: Currency,
    /// The zone of settlement days, subscriptions' periods, and times that are typed without an offset.
    pub zone: TimeZone,
    /// How long a buyer has to pay.
    pub order_ttl: Duration,
    /// How much longer an expired order waits for a provider that will not confirm that its payment is closed.
    pub payment_grace: Duration,
    pub reservation_ttl: Duration,
    pub max_open_orders: usize,
    /// How long before its sale a flash item is listed in Redis.
    pub listing_lead: Duration,
    /// The most that a tier of a store discount may take off.
    pub deepest_store_discount: Percent,
    pub gifts_must_be_listed: bool,
    /// How long a paid, unfulfilled order for goods that are not physical keeps its buyer from ordering them again.
    pub reorder_wait: Duration,
    /// This many expired orders and cancelled flash orders within the window bar a buyer from flash sales.
    pub strikes_to_flag: usize,
    pub strike_window: Duration,
    pub flag_ttl: Duration,
    /// How long before a renewal its buyer is told, up to half a period.
    pub renewal_notice: Duration,
    /// How long after a renewal's first failure each retry comes. After the last retry the subscription lapses.
    pub renewal_retries: Vec<Duration>,
    pub packet_ttl: Duration,
    /// How old a finished order is when it moves from memory to the archive.
    pub archive_after: Duration,
}

impl Settings {
    /// The settings that all nodes of a cluster share through the log. That is all but the currency, which never
    /// changes.
    pub fn rules(&self) -> BusinessRules {
        BusinessRules {
            time_zone: Zone(self.zone.clone()),
            order_ttl: self.order_ttl,
            payment_grace: self.payment_grace,
            reservation_ttl: self.reservation_ttl,
            max_open_orders: self.max_open_orders,
            listing_lead: self.listing_lead,
            deepest_store_discount: self.deepest_store_discount,
            gifts_must_be_listed: self.gifts_must_be_listed,
            reorder_wait: self.reorder_wait,
            strikes_to_flag: self.strikes_to_flag,
            strike_window: self.strike_window,
            flag_ttl: self.flag_ttl,
            renewal_notice: self.renewal_notice,
            renewal_retries: self.renewal_retries.clone(),
            packet_ttl: self.packet_ttl,
            archive_after: self.archive_after,
        }
    }

    pub fn with_rules(&self, rules: BusinessRules) -> Self {
        Self {
            currency: self.currency,
            zone: rules.time_zone.0,
            order_ttl: rules.order_ttl,
            payment_grace: rules.payment_grace,
            reservation_ttl: rules.reservation_ttl,
            max_open_orders: rules.max_open_orders,
            listing_lead: rules.listing_lead,
            deepest_store_discount: rules.deepest_store_discount,
            gifts_must_be_listed: rules.gifts_must_be_listed,
            reorder_wait: rules.reorder_wait,
            strikes_to_flag: rules.strikes_to_flag,
            strike_window: rules.strike_window,
            flag_ttl: rules.flag_ttl,
            renewal_notice: rules.renewal_notice,
            renewal_retries: rules.renewal_retries,
            packet_ttl: rules.packet_ttl,
            archive_after: rules.archive_after,
        }
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            currency: Currency::CNY,
            zone: TimeZone::get("Asia/Shanghai").expect("the zones are built in"),
            order_ttl: Duration::from_mins(15),
            payment_grace: Duration::from_mins(5),
            reservation_ttl: Duration::from_mins(15),
            max_open_orders: 10,
            listing_lead: Duration::from_hours(72),
            deepest_store_discount: Percent(7_000),
            gifts_must_be_listed: true,
            reorder_wait: Duration::from_hours(4),
            strikes_to_flag: 3,
            strike_window: Duration::from_hours(24),
            flag_ttl: Duration::from_hours(24),
            renewal_notice: Duration::from_hours(72),
            renewal_retries: [1, 3, 5].map(|days| Duration::from_hours(24 * days)).into(),
            packet_ttl: Duration::from_hours(24),
            archive_after: Duration::from_hours(24),
        }
    }
}
