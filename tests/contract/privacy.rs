//! What the tour cannot show: the platform's own offers name many sellers, and a reply that a caller may read can still
//! have fields that it may not.

use crate::support::*;

scenarios!(
    the_platforms_offers_show_a_seller_nothing_of_another on embedded,
    a_buyer_reads_only_what_a_shop_window_shows on embedded,
);

async fn the_platforms_offers_show_a_seller_nothing_of_another(shop: &Shop) {
    join_all(["mug", "cup", "bolt/nut"].map(|product| shop.add_product(product, 20_000, 10))).await;
    let venue = shop.add_venue(venue(), &["mug", "cup"]).await;
    shop.add_to(&venue, json!({"seller_id": "bolt", "product_ids": ["nut"]})).await.created();
    let but_cups = json!({"exclude": {"product_ids": ["acme:cup"]}});
    let everywhere =
        discount("100-10").with("seller_id", Value::Null).with("range", "platform").with("layer", 2);
    let offers = [
        shop.run_discount(everywhere.with("match", but_cups.clone())).await,
        shop.create_discount(venue_discount(&venue, "300-50").with("match", but_cups.clone()))
            .await
            .created(),
        shop.add_coupon(coupon(100).with("match", but_cups.clone())).await,
        shop.add_coupon(coupon(100).with("venue_id", venue.id()).with("match", but_cups)).await,
    ];
    shop.quote_once_applied(&cart("ann", &[("bolt/nut", 1)]), &offers[0]).await;
    shop.storage.wait_for_read_models().await;
    let bolt = shop.as_seller("bolt").await;

    let mut reads =
        vec![bolt.post("/v1/offers", json!({"products": [{"seller_id": "bolt", "product_id": "nut"}]}))];
    for list in ["discounts", "coupons"] {
        reads.extend(
            [format!("/v1/{list}"), format!("/v1/{list}?venue_id={}", venue.id())]
                .map(|path| bolt.get(&path)),
        );
    }
    reads.push(bolt.get(&path_of(&venue, "/products")));
    for promotion in offers.iter().chain([&venue]) {
        reads.push(bolt.get(&path_of(promotion, "")));
        bolt.get(&path_of(promotion, "/events")).await.problem(403);
    }
    let replies = concurrently(reads).await;
    let leaks =
        Vec::from_iter(replies.iter().filter(|reply| reply.status != 200 || reply.body.mentions(SELLER)));
    assert!(leaks.is_empty(), "{leaks:#?}");
}

async fn a_buyer_reads_only_what_a_shop_window_shows(shop: &Shop) {
    shop.add_goods("mug", json!({"name": "Mug", "price": 5_000, "floor_price": 3_217, "initial_stock": 9}))
        .await;
    shop.add_goods("prototype", json!({"name": "Prototype", "price": 5_000, "listed": false})).await;
    shop.paid_order(cart("bob", &[("mug", 2)])).await;
    let list =
        json!({"seller_id": SELLER, "name": "Secret", "prices": [{"product_id": "mug", "price": 3_999}]});
    for hidden in [during(&list, HOUR, 2 * HOUR), during(&list.with("segments", ["staff"]), -60, HOUR)] {
        shop.post("/v1/price-lists", hidden).await.created();
    }
    shop.storage.wait_for_read_models().await;
    let buyer = shop.as_buyer("ann");

    buyer.get(&product_path("prototype")).await.problem(404);
    let listed = buyer.list("/v1/sellers/acme/products").await;
    assert_eq!(listed, [buyer.get(&product_path("mug")).await.ok()]);
    assert_eq!((&listed[0]["floor_price"], listed[0]["stock"].number("sold")), (&Value::Null, 0));

    let products = ["mug", "prototype"].map(|id| json!({"seller_id": SELLER, "product_id": id}));
    let offers = buyer.post("/v1/offers", json!({"products": products})).await.ok();
    assert_fields(&offers["data"][0], json!({"final_price": 5_000, "offers": []}));
    assert!(!offers.mentions("Prototype"), "{offers}");
    let early = cart("ann", &[("mug", 1)]).with("at", seconds_from_now(HOUR + 60));
    buyer.post("/v1/quotes", early).await.problem(403);
    let as_staff = cart("ann", &[("mug", 1)]).with("segments", ["staff"]);
    buyer.post("/v1/quotes", as_staff).await.problem(403);
}
