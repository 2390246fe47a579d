//! The steps that scenarios about discounts, venues and coupons share.

use serde_json::{Value, json};

use super::{Client, Fields, Request, SELLER, eventually, eventually_eq, path_of, seconds_from_now};

pub const HOUR: i64 = 3_600;

/// A copy of `body` with a start and an end, given in seconds from now.
pub fn during(body: &Value, from: i64, until: i64) -> Value {
    body.with("starts_at", seconds_from_now(from)).with("ends_at", seconds_from_now(until))
}

/// A store-wide discount that starts in an hour and lasts an hour.
pub fn discount(rule: &str) -> Value {
    let body =
        json!({"seller_id": SELLER, "name": "Autumn", "range": "store", "type": "spend_save", "rule": rule});
    during(&body, HOUR, 2 * HOUR)
}

pub fn discount_on(products: &[&str], rule: &str) -> Value {
    discount(rule).with("range", "store_products").with("product_ids", products)
}

/// A platform venue that is open now.
pub fn venue() -> Value {
    during(&json!({"name": "Double Eleven", "kind": "platform"}), -60, 3 * HOUR)
}

pub fn venue_discount(venue: &Value, rule: &str) -> Value {
    json!({"venue_id": venue["id"], "name": "Across stores", "range": "venue", "type": "spend_save", "rule": rule})
}

/// A platform coupon.
pub fn coupon(amount_off: u64) -> Value {
    json!({"name": "Welcome", "amount_off": amount_off})
}

impl Client {
    pub fn create_discount(&self, discount: Value) -> Request {
        self.post("/v1/discounts", discount)
    }

    /// Creates the discount and starts it early.
    pub async fn run_discount(&self, discount: Value) -> Value {
        self.post_action(&self.create_discount(discount).await.created(), "start").await.ok()
    }

    pub async fn add_venue(&self, venue: Value, products: &[&str]) -> Value {
        let venue = self.post("/v1/venues", venue).await.created();
        self.add_to(&venue, json!({"seller_id": SELLER, "product_ids": products})).await.created();
        venue
    }

    pub async fn add_coupon(&self, coupon: Value) -> Value {
        self.post("/v1/coupons", coupon).await.created()
    }

    /// Adds products to a discount's list or to a venue.
    pub fn add_to(&self, promotion: &Value, products: Value) -> Request {
        self.post(&path_of(promotion, "/products"), products)
    }

    pub fn post_action(&self, promotion: &Value, verb: &str) -> Request {
        self.post_empty(&path_of(promotion, &format!("/{verb}")))
    }

    pub fn claim(&self, coupon: &Value, buyer: &str) -> Request {
        self.post(&path_of(coupon, "/claims"), json!({"buyer_id": buyer}))
    }

    pub async fn quote(&self, cart: Value) -> Value {
        self.post("/v1/quotes", cart).await.ok()
    }

    #[track_caller]
    pub fn total_becomes(&self, cart: &Value, total: u64) -> impl Future<Output = u64> {
        eventually_eq(async move || self.quote(cart.clone()).await.number("total"), total)
    }

    /// Waits until a quote applies the offer. A venue's sellers learn of a change shortly after it is acknowledged.
    #[track_caller]
    pub fn quote_once_applied(&self, cart: &Value, offer: &Value) -> impl Future<Output = Value> {
        eventually(
            async move || self.quote(cart.clone()).await,
            move |price| price["applied"].mentions(offer.id()),
        )
    }
}
