//! The demo's campaign: a price list, three layers of discounts and a coupon, all on one cart.

use std::time::Duration;

use serde_json::{Value, json};
use tillroll_infra::now;

use super::client::{Client, entries, id, text};

/// Seller, product, name, price and category.
const PRODUCTS: [(&str, &str, &str, u64, &str); 3] = [
    ("hearth", "kettle", "Copper kettle", 20_000, "home/kitchen"),
    ("hearth", "pan", "Frying pan", 12_000, "home/kitchen"),
    ("book-nook", "book", "Noodle cookbook", 6_000, "books"),
];
const COUPON_CODE: &str = "HEARTH20";
/// The price list, the three discounts and the coupon.
const OFFERS: usize = 5;

pub async fn run(shop: &Client) -> anyhow::Result<()> {
    // An earlier run on the same folder has already set the campaign up.
    if !shop.has("/v1/sellers/book-nook/products/book").await? {
        add_products(shop).await?;
        add_offers(shop).await?;
        apply_for_a_tag(shop).await?;
        let has_every_offer = |price: &Value| entries(&price["applied"]).count() == OFFERS;
        let stacked = async || Ok(Some(quote(shop).await?).filter(has_every_offer));
        shop.wait_for("the platform's discounts to reach their sellers", stacked).await?;
    }
    let price = quote(shop).await?;
    println!("\nA whole campaign");
    println!(
        "  A kettle, a pan and a book from two sellers are listed at {}.",
        shop.money(&price["subtotal"])
    );
    for offer in entries(&price["applied"]) {
        let step = match &offer["layer"] {
            Value::Null => format!("The {}", text(&offer["kind"]).replace('_', " ")),
            layer => format!("In layer {layer},"),
        };
        println!("  {step} \"{}\" takes off {}.", text(&offer["name"]), shop.money(&offer["amount"]));
    }
    println!("  With the code {COUPON_CODE}, the cart is quoted at {}.", shop.money(&price["total"]));
    Ok(())
}

async fn quote(shop: &Client) -> anyhow::Result<Value> {
    let lines = PRODUCTS
        .map(|(seller, product, ..)| json!({ "seller_id": seller, "product_id": product, "quantity": 1 }));
    shop.post("/v1/quotes", json!({ "lines": lines, "coupon_codes": [COUPON_CODE] })).await
}

async fn add_products(shop: &Client) -> anyhow::Result<()> {
    for (seller, product, name, price, category) in PRODUCTS {
        let fields = json!({ "name": name, "price": price, "category": category, "initial_stock": 200 });
        shop.put(&format!("/v1/sellers/{seller}/products/{product}"), fields).await?;
    }
    shop.put("/v1/sellers/hearth/shipping", json!({ "fee": 800, "free_over": 19_900 })).await.map(drop)
}

async fn add_offers(shop: &Client) -> anyhow::Result<()> {
    let ends_at = now() + Duration::from_hours(11 * 24);
    let price_list = json!({
        "name": "Kettle sale", "seller_id": "hearth", "starts_at": now(), "ends_at": ends_at,
        "prices": [{ "product_id": "kettle", "price": 18_000 }],
    });
    shop.post("/v1/price-lists", price_list).await?;

    // The range `platform` covers every seller, so a `match` keeps these discounts off the rest of the demo's shop.
    for mut discount in [
        json!({ "name": "Hearth 11.11", "range": "store", "seller_id": "hearth", "type": "spend_save", "rule": "300-30" }),
        json!({
            "name": "11.11 across stores", "range": "platform", "layer": 2, "type": "spend_save", "rule": "300-50",
            "match": { "categories": ["home", "books"] },
        }),
        json!({
            "name": "Book week", "range": "platform", "layer": 3, "type": "spend_percent", "rule": "50-10",
            "match": { "categories": ["books"] },
        }),
    ] {
        (discount["starts_at"], discount["ends_at"]) =
            (json!(now() + Duration::from_hours(1)), json!(ends_at));
        let discount = shop.post("/v1/discounts", discount).await?;
        shop.post(&format!("/v1/discounts/{}/start", id(&discount)?), json!({})).await?;
    }

    let coupon = json!({
        "name": "Hearth coupon", "seller_id": "hearth", "code": COUPON_CODE, "ends_at": ends_at,
        "amount_off": 2_000, "threshold": 30_000, "threshold_on": "item_prices",
    });
    shop.post("/v1/coupons", coupon).await.map(drop)
}

/// A seller's tags need an admin's approval, so this leaves an application for the console to decide.
async fn apply_for_a_tag(shop: &Client) -> anyhow::Result<()> {
    let (seller, product, name, price, _) = PRODUCTS[2];
    let key = shop
        .post("/v1/api-keys", json!({ "role": "seller", "seller_id": seller, "name": "Book Nook" }))
        .await?;
    let fields = json!({ "name": name, "price": price, "tags": ["bestseller"] });
    shop.with_key(text(&key["key"]))
        .put(&format!("/v1/sellers/{seller}/products/{product}"), fields)
        .await
        .map(drop)
}
