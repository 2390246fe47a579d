//! The demo's flash sale: a rush, payments, a hold that goes back on sale, and a refund.

use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};
use tillroll_infra::now;

use super::client::{Client, id};

const UNITS: usize = 100;
const BUYERS: usize = 2_000;
const CONNECTIONS: usize = 200;
const PRODUCT: &str = "/v1/sellers/tea-house/products/teapot";

pub async fn run(shop: &Client) -> anyhow::Result<()> {
    let item = open_sale(shop).await?;
    let item_path = format!("/v1/flash-items/{}", id(&item)?);
    let buy = async |buyer: usize| {
        let purchase = json!({ "buyer_id": format!("buyer-{buyer}"), "code": item["code"], "quantity": 1 });
        shop.try_post(&format!("{item_path}/purchases"), purchase).await
    };

    let started = Instant::now();
    let outcomes: Vec<_> =
        stream::iter(0..BUYERS).map(buy).buffer_unordered(CONNECTIONS).try_collect().await?;
    let sold_out =
        outcomes.iter().filter(|outcome| outcome.as_ref().is_err_and(|no| no["code"] == "sold_out")).count();
    let mut orders: Vec<Value> = outcomes.into_iter().flatten().collect();
    let (winners, took) = (orders.len(), started.elapsed());
    println!(
        "  {BUYERS} buyers rushed it in {took:.0?}: {winners} got an order, and {sold_out} were told sold_out."
    );
    ensure!(winners == UNITS, "{UNITS} units made {winners} orders");

    let cancelled = orders.pop().context("nobody won")?;
    shop.post(&format!("/v1/orders/{}/cancel", id(&cancelled)?), json!({})).await?;
    orders.push(buy(BUYERS).await?.ok().context("a cancelled unit did not go back on sale")?);
    println!("  One winner cancelled. The unit went back on sale, and a latecomer got it.");

    let notices = orders.iter().flat_map(|order| [order; 3]).map(|order| shop.notify_paid(order));
    stream::iter(notices).buffer_unordered(CONNECTIONS).try_collect::<()>().await?;
    let paid = shop.get(&item_path).await?;
    println!("  Every winner paid. Each notice came three times, and {} units were sold.", paid["sold"]);

    refund(shop, &orders[0]).await?;
    let stock = &shop.get(PRODUCT).await?["stock"];
    println!(
        "  The teapot's stock: {} available, {} reserved, {} sold.",
        stock["available"], stock["reserved"], stock["sold"]
    );
    Ok(())
}

async fn open_sale(shop: &Client) -> anyhow::Result<Value> {
    let product = shop.put(PRODUCT, json!({ "name": "Clay teapot", "price": 29_900 })).await?;
    shop.post(&format!("{PRODUCT}/stock"), json!({ "set_available": 500 })).await?;
    let window =
        json!({ "name": "Midnight teapots", "starts_at": now(), "ends_at": now() + Duration::from_hours(2) });
    let sale = shop.post("/v1/flash-sales", window).await?;
    let new_item = json!({ "seller_id": "tea-house", "product_id": "teapot", "price": 9_900, "quantity": UNITS, "limit_per_buyer": 1 });
    let item = shop.post(&format!("/v1/flash-sales/{}/items", id(&sale)?), new_item).await?;
    println!("A flash sale");
    println!(
        "  {UNITS} teapots at {} instead of {}, one for each buyer.",
        shop.money(&item["price"]),
        shop.money(&product["price"])
    );
    Ok(item)
}

async fn refund(shop: &Client, order: &Value) -> anyhow::Result<()> {
    let refunds = format!("/v1/orders/{}/refunds", id(order)?);
    shop.post(&refunds, json!({})).await?;
    let finished = async || {
        let refund = shop.get(&refunds).await?["data"][0].take();
        Ok((refund["status"] == "succeeded").then_some(refund))
    };
    let cash = shop.money(&shop.wait_for("the sandbox to finish the refund", finished).await?["cash"]);
    println!("  Order {} was refunded {cash}, and its unit went back to stock.", id(order)?);
    Ok(())
}
