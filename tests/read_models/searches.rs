//! The reads that the console depends on: who is calling, searches, spans of time and live figures.

use crate::support::*;

scenarios!(
    a_caller_learns_who_it_is with ["--currency", "JPY", "--time-zone", "Asia/Tokyo"],
    a_span_lists_what_overlaps_it,
    sellers_products_venues_and_batches_can_be_found,
    a_sale_shows_its_items_and_live_figures,
);

async fn a_caller_learns_who_it_is(shop: &mut Shop) {
    let Roles { seller, buyer, .. } = shop.roles("ann").await;
    let me = async |client: &Client| client.get("/v1/me").await.ok();

    let deployment = json!({"zone": "Asia/Tokyo", "currency": "JPY", "minor_digits": 0, "demo": false});
    assert_fields(&me(shop).await, deployment.with("role", "admin").with("actor", "admin"));
    assert_fields(&me(&seller).await, json!({"role": "seller", "seller_id": SELLER, "buyer_id": null}));
    assert_fields(&me(&buyer).await, json!({"role": "buyer", "seller_id": null, "buyer_id": "ann"}));

    shop.add_product("mug", 500, 1).await;
    let order = shop.order(cart("ann", &[("mug", 1)])).await.created();
    shop.post_empty(&format!("/demo/orders/{}/pay", order.id())).await.problem(404);
}

async fn a_span_lists_what_overlaps_it(shop: &mut Shop) {
    for (path, body) in
        [("/v1/discounts", discount("100-10")), ("/v1/venues", venue()), ("/v1/flash-sales", sale())]
    {
        for (name, from, until) in [("early", "01", "03"), ("late", "03", "09")] {
            let timed = body
                .with("starts_at", format!("2090-01-{from} 00:00:00"))
                .with("ends_at", format!("2090-01-{until} 00:00:00"));
            shop.post(path, timed.with("name", name)).await.created();
        }
        shop.list_of(2, path).await;
        for (span, names) in [
            ("from=2090-01-02&to=2090-01-04", json!(["late", "early"])),
            ("from=2090-01-03", json!(["late"])),
            ("to=2090-01-03", json!(["early"])),
            ("from=2090-01-04&to=2090-01-05", json!(["late"])),
            ("from=2090-01-09", json!([])),
        ] {
            assert_eq!(
                column(&shop.list(&format!("{path}?{span}&limit=1")).await, "name"),
                names,
                "{path}?{span}"
            );
        }
        shop.get(&format!("{path}?from=2090-01-04&to=2090-01-04")).await.refused(422, "invalid_request");
    }
}

async fn sellers_products_venues_and_batches_can_be_found(shop: &mut Shop) {
    let seller = shop.as_seller(SELLER).await;
    for (product, name) in
        [("mug", "Tea MUG 茶杯"), ("a_b", "50% off!"), ("axb", "500 ml"), ("Bolt/nut", "Nut")]
    {
        shop.put(&product_path(product), json!({"name": name, "price": 100})).await.created();
    }
    shop.list_of(3, "/v1/sellers/acme/products").await;
    assert_eq!(ids(&shop.list_of(2, "/v1/sellers?limit=1").await), ["Bolt", SELLER]);
    assert_eq!(ids(&shop.list("/v1/sellers?q=bOL").await), ["Bolt"]);
    assert_eq!(ids(&seller.list("/v1/sellers").await), [SELLER]);
    for (text, found) in
        [("tea m", "mug"), ("茶", "mug"), ("A_B", "a_b"), ("0%", "a_b"), ("!", "a_b"), ("' OR '1'='1", "")]
    {
        let query = serde_urlencoded::to_string([("q", text)]).unwrap();
        let products = shop.list(&format!("/v1/sellers/acme/products?{query}")).await;
        assert_eq!(
            String::from_iter(products.iter().map(|product| product.text("product_id"))),
            found,
            "{text}"
        );
    }

    let store_venue = |seller: &str| venue().with("kind", "store").with("seller_id", seller);
    let venues = [store_venue(SELLER), venue(), store_venue("Bolt")];
    let venues = join_all(venues.map(async |venue| shop.post("/v1/venues", venue).await.created())).await;
    shop.list_of(3, "/v1/venues").await;
    assert_eq!(ids(&seller.list("/v1/venues").await), ids(&venues[..2]));
    assert_eq!(ids(&seller.list("/v1/venues?seller_id=acme").await), ids(&venues[..1]));

    let mut batches = Vec::new();
    for count in [2, 3] {
        let path = path_of(&shop.add_coupon(coupon(500).with("seller_id", "Bolt")).await, "/code-batches");
        let first = shop.post(&path, json!({"count": count})).await.created();
        let second = shop.post(&path, json!({"count": 1})).await.created();
        batches.push((path, [first, second]));
    }
    for (path, made) in batches {
        assert_eq!(ids(&shop.list(&path).await), ids(&made));
        seller.get(&path).await.problem(404);
    }
}

async fn a_sale_shows_its_items_and_live_figures(shop: &mut Shop) {
    let seller = shop.as_seller(SELLER).await;
    let phone = shop.flash_item(sale(), "phone", 2, 1).await;
    shop.add_product("bolt/drill", 20_000, 5).await;
    let drill = shop.add_item(&phone.sale_path, sale_item("bolt/drill", 5, 1)).await;
    shop.pay(&shop.buy(&phone, "ann", 1).await.created()).await;
    shop.buy(&phone, "ann", 1).await.refused(409, "buyer_limit_reached");
    winners(
        concurrently((0..6).map(|number| shop.buy(&phone, &format!("buyer-{number}"), 1))).await,
        "sold_out",
    );
    shop.buy(&drill, "bob", 1).await.created();
    shop.counts_become(&phone, Counts { left: 0, held: 1, sold: 1 }).await;

    let items = format!("{}/items?limit=1", phone.sale_path);
    let each = [shop.get(&phone.path).await.ok(), shop.get(&drill.path).await.ok()];
    assert_eq!(shop.list(&items).await, each);
    assert_eq!(seller.list(&items).await, each[..1]);

    let live = format!("{}/live", phone.sale_path);
    let refusals = json!({"sold_out": 5, "buyer_limit_reached": 1});
    let whole = json!({"left": 4, "held": 2, "sold": 1, "orders": 3, "refusals": refusals});
    assert_fields(&shop.get(&live).await.ok(), whole.clone());
    assert_fields(&seller.get(&live).await.ok(), whole.with("left", 0).with("held", 1).with("orders", 2));
    let of_drill = format!("{live}?item_id={}", each[1].id());
    assert_fields(
        &shop.get(&of_drill).await.ok(),
        json!({"left": 4, "sold": 0, "orders": 1, "refusals": {}}),
    );
    seller.get(&of_drill).await.problem(404);
    shop.get(&of_drill.replace(&phone.sale_path, &shop.add_sale(sale()).await)).await.problem(404);

    let caught_up =
        if shop.storage.namespace().is_some() { json!({"sql": 0, "redis": 0}) } else { json!({"sql": 0}) };
    eventually_eq(async || shop.get(&live).await.ok()["projection_lag"].take(), caught_up).await;
}

#[tokio::test]
async fn the_demo_has_a_shop_to_show_and_lets_a_page_pay() {
    let storage = Storage::embedded();
    let server = Server::demo(&storage).await;
    let shop = Client::new(&server, ADMIN_KEY);

    assert!(server.process.stdout().contains(&format!("{}/console\n", server.url)));
    assert_eq!(shop.get("/v1/me").await.ok()["demo"], true);
    for (path, least) in [
        ("sellers", 5),
        ("discounts", 8),
        ("venues", 2),
        ("coupons", 3),
        ("exceptions", 1),
        ("flagged-buyers", 1),
    ] {
        eventually(async || shop.list(&format!("/v1/{path}")).await, |all| all.len() >= least).await;
    }
    let sales = shop.list_of(5, "/v1/flash-sales").await;
    assert_eq!(column(&sales[..2], "status"), json!(["scheduled", "running"]));
    assert_eq!(sales[1]["quiz_seconds"], 2);

    let order = shop.order(cart("ann", &[("kiln/bowl", 1)])).await.created();
    let pay = format!("/demo/orders/{}/pay", order.id());
    shop.as_buyer("bob").post_empty(&pay).await.problem(404);
    for _ in 0..2 {
        assert_fields(
            &shop.as_buyer("ann").post_empty(&pay).await.ok(),
            json!({"status": "paid", "paid": 8_800}),
        );
    }
}
