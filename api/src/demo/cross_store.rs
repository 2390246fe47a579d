//! The demo's cross-store discount: one threshold over two sellers, and a price that explains itself.

use std::time::Duration;

use serde_json::{Value, json};
use tillroll_infra::now;

use super::client::{Client, entries, id, text};

const BUYER: &str = "tea-lover";
/// Seller, product, name and price.
const PRODUCTS: [(&str, &str, &str, u64); 2] =
    [("tea-house", "oolong", "Oolong tea", 18_000), ("kiln", "cups", "Two cups", 12_000)];

pub async fn run(shop: &Client) -> anyhow::Result<()> {
    for (seller, product, name, price) in PRODUCTS {
        let path = format!("/v1/sellers/{seller}/products/{product}");
        shop.put(&path, json!({ "name": name, "price": price })).await?;
        shop.post(&format!("{path}/stock"), json!({ "set_available": 100 })).await?;
    }
    // An earlier run on the same folder may have left the discount running.
    let discount = match running_discount(shop).await? {
        Some(discount) => discount,
        None => open_venue(shop).await?,
    };
    println!("\nA cross-store discount");
    println!(
        "  Two sellers are in a platform venue with the spend-and-save tiers {}.",
        text(&discount["rule"])
    );

    let coupon = json!({ "name": "20 off 280", "amount_off": 2_000, "threshold": 28_000 });
    let coupon = shop.post("/v1/coupons", coupon).await?;
    shop.post(&format!("/v1/coupons/{}/claims", id(&coupon)?), json!({ "buyer_id": BUYER })).await?;
    let lines = PRODUCTS
        .map(|(seller, product, ..)| json!({ "seller_id": seller, "product_id": product, "quantity": 1 }));
    let mut cart = json!({ "buyer_id": BUYER, "lines": lines, "coupon_codes": [coupon["id"]] });
    let quote = shop.post("/v1/quotes", cart.clone()).await?;
    print_price_breakdown(shop, &quote);

    cart["expected_total"] = quote["total"].clone();
    let order = shop.post("/v1/orders", cart).await?;
    shop.notify_paid(&order).await?;
    println!("  The buyer ordered at the quoted {}, and paid.", shop.money(&order["total"]));
    Ok(())
}

/// The discount that a listing page would show on all of the products.
async fn running_discount(shop: &Client) -> anyhow::Result<Option<Value>> {
    let products =
        PRODUCTS.map(|(seller, product, ..)| json!({ "seller_id": seller, "product_id": product }));
    let offers = shop.post("/v1/offers", json!({ "products": products })).await?;
    let discount = &offers["data"][0]["discount"];
    let is_on_all = entries(&offers["data"]).all(|offer| offer["discount"]["id"] == discount["id"]);
    Ok((is_on_all && discount.is_object()).then(|| discount.clone()))
}

async fn open_venue(shop: &Client) -> anyhow::Result<Value> {
    let ends_at = now() + Duration::from_hours(24);
    let venue = json!({ "name": "Tea week", "kind": "platform", "starts_at": now(), "ends_at": ends_at });
    let venue = shop.post("/v1/venues", venue).await?;
    let product_ids = PRODUCTS.map(|(seller, product, ..)| format!("{seller}:{product}"));
    shop.post(&format!("/v1/venues/{}/products", id(&venue)?), json!({ "product_ids": product_ids })).await?;
    let discount = json!({
        "name": "Tea week", "venue_id": venue["id"], "range": "venue",
        "type": "spend_save", "rule": "300-50,500-100", "platform_funded_percent": 40,
    });
    shop.post("/v1/discounts", discount).await?;
    shop.wait_for("the discount to reach its sellers", async || running_discount(shop).await).await
}

fn print_price_breakdown(shop: &Client, price: &Value) {
    for line in entries(&price["lines"]) {
        let funded: i64 =
            entries(&line["shares"]).filter_map(|share| share["platform_funded"].as_i64()).sum();
        let sellers_part = line["discount"].as_i64().unwrap_or_default() - funded;
        println!(
            "  {}: {} less {}, of which {} bears {} and the platform {}.",
            text(&line["product_id"]),
            shop.money(&line["unit_price"]),
            shop.money(&line["discount"]),
            text(&line["seller_id"]),
            shop.money(&sellers_part.into()),
            shop.money(&funded.into()),
        );
    }
    for offer in entries(&price["applied"]) {
        let next = &offer["next_tier"];
        println!(
            "  Together they reach {}. The next tier, {}, is {} away.",
            text(&offer["rule"]),
            text(&next["rule"]),
            shop.money(&next["short_by"]),
        );
    }
    for offer in entries(&price["not_applied"]) {
        println!(
            "  The coupon \"{}\" was refused. {} They are {} short.",
            text(&offer["name"]),
            text(&offer["detail"]),
            shop.money(&offer["next_tier"]["short_by"]),
        );
    }
}
