//! The rest of the demo's shop, so that every page of the console has something to show.

use std::time::Duration;

use jiff::ToSpan;
use jiff::civil::Date;
use serde_json::{Value, json};
use tillroll_infra::now;

use super::client::{Client, id};

/// Seller, product, name, price and stock.
const GOODS: [(&str, &str, &str, u64, u64); 16] = [
    ("tea-house", "longjing", "Longjing green tea 龙井", 16_800, 240),
    ("tea-house", "puer", "Aged pu'er cake 普洱", 42_000, 60),
    ("tea-house", "kettle", "Gooseneck kettle", 25_900, 180),
    ("kiln", "bowl", "Celadon bowl 青瓷碗", 8_800, 320),
    ("kiln", "vase", "Crackle-glaze vase", 36_000, 25),
    ("kiln", "plates", "Four dinner plates", 21_600, 0),
    ("north-peak", "tent", "Two-person tent", 89_900, 150),
    ("north-peak", "jacket", "Rain jacket", 45_900, 210),
    ("north-peak", "lamp", "Head lamp", 12_900, 400),
    ("north-peak", "bottle", "Steel bottle", 5_900, 500),
    ("paper-lane", "notebook", "Dotted notebook", 3_900, 900),
    ("paper-lane", "pen", "Fountain pen", 19_800, 260),
    ("paper-lane", "ink", "Blue-black ink", 4_500, 340),
    ("sound-room", "headphones", "Wireless headphones", 69_900, 300),
    ("sound-room", "speaker", "Pocket speaker", 24_900, 220),
    ("sound-room", "cable", "Braided cable", 2_900, 800),
];

/// `today` is the date in the deployment's time zone.
pub async fn fill(shop: &Client, today: Date) -> anyhow::Result<()> {
    // An earlier run on the same folder has already created everything. Only the sales, which end soon, are repeated.
    if !shop.has("/v1/sellers/sound-room/products/album").await? {
        add_products(shop).await?;
        plan_promotions(shop, today).await?;
        place_orders(shop).await?;
        flag_a_buyer(shop).await?;
    }
    let quiz = json!({ "name": "Sound check", "quiz_seconds": 2 });
    let items = [("sound-room:headphones", 39_900, 30), ("sound-room:speaker", 12_900, 20)];
    open_sale(shop, quiz, Duration::ZERO, &items).await?;
    let items = [("north-peak:tent", 49_900, 10), ("tea-house:kettle", 12_900, 25)];
    open_sale(shop, json!({ "name": "Base camp" }), Duration::from_mins(5), &items).await?;
    Ok(())
}

async fn add_products(shop: &Client) -> anyhow::Result<()> {
    for (seller, product, name, price, stock) in GOODS {
        let fields = json!({ "name": name, "price": price, "initial_stock": stock });
        shop.put(&format!("/v1/sellers/{seller}/products/{product}"), fields).await?;
    }
    for (product, name, kind, price) in [
        ("album", "Night Ferry, the album", "virtual", 2_500),
        ("club", "Listening club", "subscription", 1_500),
    ] {
        let fields = json!({ "name": name, "kind": kind, "price": price });
        shop.put(&format!("/v1/sellers/sound-room/products/{product}"), fields).await?;
    }
    Ok(())
}

async fn plan_promotions(shop: &Client, today: Date) -> anyhow::Result<()> {
    let create = async |path: &str, from: i64, until: i64, mut fields: Value| {
        for (field, days) in [("starts_at", from), ("ends_at", until)] {
            fields[field] = today.saturating_add(days.days()).at(10, 0, 0, 0).to_string().into();
        }
        shop.post(path, fields).await
    };
    let discount =
        async |seller: &str, name: &str, kind: &str, rule: &str, days: [i64; 2], mut more: Value| {
            more["range"] = if more["product_ids"].is_null() { "store" } else { "store_products" }.into();
            for (field, text) in [("seller_id", seller), ("name", name), ("type", kind), ("rule", rule)] {
                more[field] = text.into();
            }
            anyhow::Ok(format!(
                "/v1/discounts/{}",
                id(&create("/v1/discounts", days[0], days[1], more).await?)?
            ))
        };

    let gifts = json!({ "gifts": [{ "rule": "600-80", "product_ids": ["bottle"] }], "budget": 2_000_000 });
    let trail = discount("north-peak", "Trail season", "spend_save", "300-30,600-80", [1, 6], gifts).await?;
    let desk =
        discount("paper-lane", "Fresh pages", "quantity_percent", "3-10,5-20", [1, 4], json!({})).await?;
    let vases = json!({ "product_ids": ["vase", "bowl"] });
    let glaze = discount("kiln", "Seconds shelf", "spend_percent", "200-15", [1, 3], vases).await?;
    for path in [&trail, &desk, &glaze] {
        shop.post(&format!("{path}/start"), json!({})).await?;
    }
    shop.post(&format!("{glaze}/pause"), json!({})).await?;
    let teas = json!({ "product_ids": ["longjing", "puer"], "max_uses_per_buyer": 2 });
    discount("tea-house", "Spring picking 春茶", "every_spend_save", "200-20", [2, 7], teas).await?;
    discount("sound-room", "Loud weekend", "spend_percent", "200-10,600-15", [3, 5], json!({})).await?;
    discount("paper-lane", "Back to school", "spend_save", "100-15", [16, 22], json!({})).await?;

    let venue =
        create("/v1/venues", 8, 13, json!({ "name": "Home festival 家居节", "kind": "platform" })).await?;
    let enrolled =
        json!({ "product_ids": ["kiln:bowl", "kiln:vase", "tea-house:kettle", "sound-room:speaker"] });
    shop.post(&format!("/v1/venues/{}/products", id(&venue)?), enrolled).await?;
    let across = json!({
        "name": "Home festival", "venue_id": venue["id"], "range": "venue",
        "type": "every_spend_save", "rule": "300-40", "platform_funded_percent": 50,
    });
    shop.post("/v1/discounts", across).await?;
    create("/v1/flash-sales", 9, 10, json!({ "name": "Festival rush" })).await?;

    let welcome = json!({ "name": "Welcome", "amount_off": 1_000, "threshold": 5_000, "code": "WELCOME", "limit_per_buyer": 1 });
    shop.post("/v1/coupons", welcome).await?;
    let flyer = json!({ "name": "Trail flyer", "seller_id": "north-peak", "percent_off": 10, "max_off": 5_000, "total": 500 });
    let batches = format!("/v1/coupons/{}/code-batches", id(&shop.post("/v1/coupons", flyer).await?)?);
    for count in [200, 50] {
        shop.post(&batches, json!({ "count": count })).await?;
    }
    Ok(())
}

async fn place_orders(shop: &Client) -> anyhow::Result<()> {
    let place = async |buyer: &str, products: &[(&str, u64)], mut cart: Value| {
        let line = |&(name, quantity): &(&str, u64)| of_product(name, json!({ "quantity": quantity }));
        (cart["buyer_id"], cart["lines"]) = (buyer.into(), products.iter().map(line).collect());
        cart["provider"] = "sandbox".into();
        shop.post("/v1/orders", cart).await
    };
    let act = async |order: &Value, action: &str, body: Value| {
        shop.post(&format!("/v1/orders/{}/{action}", id(order)?), body).await
    };
    let first_line = |quantity: u64| json!([{ "line": 0, "quantity": quantity }]);

    let cancelled = place("browser", &[("kiln:vase", 1)], json!({})).await?;
    act(&cancelled, "cancel", json!({})).await?;

    let mut short = place("typo", &[("sound-room:speaker", 1)], json!({})).await?;
    short["amount_due"] = 2_490.into();
    shop.notify_paid(&short).await?;

    shop.notify_paid(
        &place("listener", &[("sound-room:album", 1), ("sound-room:club", 1)], json!({})).await?,
    )
    .await?;

    let shipped =
        place("brewer", &[("tea-house:longjing", 2)], json!({ "shipping": { "tea-house": 800 } })).await?;
    shop.notify_paid(&shipped).await?;
    let parcel = json!({ "lines": first_line(2), "carrier": "Post", "tracking_number": "PT20481123" });
    act(&shipped, "shipments", parcel).await?;

    shop.post("/v1/buyers/writer/wallets/coins/credits", json!({ "amount": 5_000 })).await?;
    let returned =
        place("writer", &[("paper-lane:notebook", 4), ("paper-lane:pen", 1)], json!({ "coins": 2_000 }))
            .await?;
    shop.notify_paid(&returned).await?;
    act(&returned, "refunds", json!({ "lines": first_line(1) })).await?;

    let kit = [("north-peak:jacket", 1), ("north-peak:lamp", 2), ("paper-lane:ink", 1)];
    let cart = json!({ "coupon_codes": ["WELCOME"], "shipping": { "north-peak": 1_200 }, "reference": "address-17" });
    shop.notify_paid(&place("hiker", &kit, cart).await?).await
}

/// Three cancelled flash orders get a buyer flagged, unless the demo was given other rules.
async fn flag_a_buyer(shop: &Client) -> anyhow::Result<()> {
    let (sale, items) = open_sale(
        shop,
        json!({ "name": "Cable clearance" }),
        Duration::ZERO,
        &[("sound-room:cable", 900, 50)],
    )
    .await?;
    let purchases = format!("/v1/flash-items/{}/purchases", id(&items[0])?);
    let purchase = json!({ "buyer_id": "no-show", "code": items[0]["code"], "quantity": 1 });
    for _ in 0..3 {
        if let Ok(order) = shop.try_post(&purchases, purchase.clone()).await? {
            shop.post(&format!("/v1/orders/{}/cancel", id(&order)?), json!({})).await?;
        }
    }
    shop.post(&format!("{sale}/end"), json!({})).await.map(drop)
}

/// Each item is a product, its price and its quantity. Returns the sale's path, and the items.
async fn open_sale(
    shop: &Client,
    mut sale: Value,
    wait: Duration,
    items: &[(&str, u64, u64)],
) -> anyhow::Result<(String, Vec<Value>)> {
    let starts_at = now() + wait;
    (sale["starts_at"], sale["ends_at"]) = (json!(starts_at), json!(starts_at + Duration::from_hours(6)));
    let path = format!("/v1/flash-sales/{}", id(&shop.post("/v1/flash-sales", sale).await?)?);
    let mut added = Vec::new();
    for &(name, price, quantity) in items {
        let stock = format!("/v1/sellers/{}/stock", name.replace(':', "/products/"));
        shop.post(&stock, json!({ "add": quantity })).await?;
        let item = of_product(name, json!({ "price": price, "quantity": quantity, "limit_per_buyer": 2 }));
        added.push(shop.post(&format!("{path}/items"), item).await?);
    }
    Ok((path, added))
}

/// Adds the ids of `seller:product` to the fields.
fn of_product(name: &str, mut fields: Value) -> Value {
    for (field, id) in ["seller_id", "product_id"].into_iter().zip(name.split(':')) {
        fields[field] = id.into();
    }
    fields
}
