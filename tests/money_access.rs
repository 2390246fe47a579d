//! Nobody can spend, ship or read another party's coins, orders and subscriptions.

use crate::support::*;

scenarios!(another_partys_money_is_out_of_reach);

async fn another_partys_money_is_out_of_reach(shop: &Shop) {
    shop.add_product("mug", 1_000, 5).await;
    shop.add_goods("album", goods("virtual", 500)).await;
    shop.add_goods("club", goods("subscription", 1_500)).await;
    shop.credit("ann", 500).await.created();
    let order = shop.paid_order(cart("ann", &[("mug", 1)])).await;
    let club = shop.subscribe("ann", "club").await;
    let gift = shop.send_packet(packet(100, 10, "equal")).await;
    let bob = shop.as_buyer("bob");
    let bolt = shop.as_seller("bolt").await;

    for request in [
        bob.get("/v1/buyers/ann"),
        bob.get(&wallet_path("ann")),
        bob.get(&format!("{}/ledger", wallet_path("ann"))),
        bob.get("/v1/buyers/ann/subscriptions"),
        bob.order(cart("ann", &[("album", 1)]).with("coins", 500)),
        bob.order(cart("bob", &[("album", 1), ("mug", 1)])),
        bob.order(cart("bob", &[("album", 1)]).with("shipping", json!({SELLER: 1}))),
        bob.post("/v1/red-packets", packet(500, 1, "equal").with("sender_id", "ann")),
        bob.claim(&gift, "ann"),
    ] {
        request.await.problem(403);
    }
    for request in [
        bob.get(&format!("{}/shipments", order_path(&order))),
        bob.get(&path_of(&club, "")),
        bob.steer(&club, "cancel"),
        bob.delete(&path_of(&club, "/mandate")),
        bolt.get(&format!("{}/shipments", order_path(&order))),
        bolt.ship(&order, units(0, 1)),
        bolt.get(&path_of(&club, "")),
    ] {
        request.await.problem(404);
    }

    assert_eq!(shop.get(&path_of(&club, "")).await.ok(), club);
    assert_eq!(shop.coins("ann").await, Coins { balance: 500, held: 0 });
    shop.stock_becomes("mug", available(4).sold(1)).await;
}
