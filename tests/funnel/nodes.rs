//! The funnel on two nodes of one cluster, and without Redis.

use crate::support::*;

const LIMIT: usize = 100;

async fn two_nodes(storage: &Storage, flags: &[&str]) -> ([Server; 2], [Client; 2]) {
    let ((one, at_one), (other, at_other)) =
        tokio::join!(join_cluster(storage, flags), join_cluster(storage, flags));
    tokio::join!(partitions_become(&one, 2), partitions_become(&other, 2));
    ([one, other], [at_one, at_other])
}

/// The total that the nodes have reported to Redis for one kind of limit.
async fn shared_count(namespace: &Namespace, kind: &str) -> usize {
    let sum = "local sum = 0
        for _, key in ipairs(redis.call('KEYS', ARGV[1])) do
            for _, count in ipairs(redis.call('HVALS', key)) do sum = sum + count end
        end
        return sum";
    let (pattern, mut redis) =
        (format!("{}:tillroll:limit:{kind}:*", namespace.name), namespace.connect_to_redis().await.unwrap());
    redis::Script::new(sum).arg(pattern).invoke_async(&mut redis).await.unwrap()
}

async fn admitted(requests: impl IntoIterator<Item = Request>) -> usize {
    let (stopped, others): (Vec<_>, Vec<_>) =
        concurrently(requests).await.into_iter().partition(|reply| reply.status == 429);
    stopped.into_iter().for_each(|reply| drop(reply.refused(429, "rate_limited")));
    others.len()
}

#[tokio::test]
async fn each_limit_holds_across_two_nodes() {
    let (storage, rate) = (Storage::kafka(), format!("{LIMIT}/365d"));
    let flags = ["--ip-limit", &rate, "--buyer-limit", &rate, "--item-limit", &rate];
    let (_servers, nodes) = two_nodes(&storage, &flags).await;
    let key = nodes[0].post("/v1/api-keys", json!({"role": "storefront"})).await.created();
    let fronts = nodes.each_ref().map(|node| node.with_bearer(key.text("key")));
    let item = nodes[0].flash_item(sale().with("quiz_seconds", 0), "phone", 1, 1).await;
    let someone = || format!("buyer-{}", rand::random::<u64>());
    let request = |kind, node: usize| match kind {
        "ip" => fronts[node].ask_quiz(&item, &someone()).header("tillroll-client-ip", "192.0.2.1"),
        "buyer" => fronts[node].ask_quiz(&item, "ann"),
        _ => fronts[node].buy(&item, &someone(), 1),
    };

    for kind in ["ip", "buyer", "item"] {
        let send = |node, count| admitted((0..count).map(move |_| request(kind, node)));
        let shared = async || shared_count(storage.namespace().unwrap(), kind).await;
        assert_eq!(send(0, 60).await, 60);
        eventually_eq(shared, 60).await;
        // A node learns the other nodes' counts once it has seen a tenth of the limit itself.
        for (count, total) in [(10, 70), (1, 71)] {
            send(1, count).await;
            eventually_eq(shared, total).await;
        }
        assert_eq!(send(1, LIMIT).await, LIMIT - 71, "{kind}");
        eventually_eq(shared, LIMIT).await;
        // The first node learns the total with its next report, and has applied it before the report after that.
        for sent in 1..=2 {
            if send(0, 1).await == 1 {
                eventually_eq(shared, LIMIT + sent).await;
            }
        }
        assert_eq!(send(0, LIMIT).await + send(1, LIMIT).await, 0, "{kind}");
    }
}

#[tokio::test]
async fn the_quiz_the_gate_and_the_switches_are_the_same_on_two_nodes() {
    let storage = Storage::kafka();
    let (servers, nodes) = two_nodes(&storage, &[]).await;
    let [one, other] = &nodes;
    let item = one.flash_item(sale().with("quiz_seconds", 0), "phone", 2, 2).await;

    let quiz = solve_quiz(&one.ask_quiz(&item, "ann").await.ok());
    let attempts =
        concurrently(nodes.iter().cycle().take(10).map(|node| node.buy_with(&item, "ann", &quiz))).await;
    let orders = winners(attempts, "quiz_failed");
    assert_eq!(orders.len(), 1);

    other.buy_with(&item, "bob", &solve_quiz(&one.ask_quiz(&item, "bob").await.ok())).await.created();
    for (server, node) in servers.iter().zip(&nodes) {
        for buyer in ["cat", "dan"] {
            node.buy(&item, buyer, 1).await.refused(409, "sold_out");
        }
        assert_eq!(server.funnel_refusals("gate").await, 1);
    }
    one.cancel(&orders[0]).await.ok();
    one.counts_become(&item, Counts { left: 1, held: 1, sold: 0 }).await;
    let quiz = solve_quiz(&one.ask_quiz(&item, "cat").await.ok());
    let won = one.buy_with(&item, "cat", &quiz).key("won").await.created();
    // The other node's gate has been shut all along.
    assert_eq!(other.buy_with(&item, "cat", &quiz).key("won").await.created(), won);

    one.set_switch("new_orders", true).await.ok();
    eventually_eq(async || other.buy(&item, "dan", 1).await.body["code"].clone(), "degraded").await;
    other.pay(&won).await;
    storage.run(&["verify"]).await.succeeded();
}

#[tokio::test]
async fn the_live_figures_are_the_whole_clusters_at_any_node() {
    let storage = Storage::kafka();
    let (mut servers, nodes) = two_nodes(&storage, &[]).await;
    let item = nodes[0].flash_item(sale(), "phone", 6, 1).await;
    for (number, node) in nodes.iter().cycle().take(10).enumerate() {
        let _ = node.buy(&item, &format!("buyer-{number}"), 1).await;
    }
    let live = async |node: usize| nodes[node].get(&format!("{}/live", item.sale_path)).await.ok();
    let whole = json!({"orders": 6, "refusals": {"sold_out": 4}, "all_nodes": true});
    let becomes_whole = async |node| {
        let is_whole = |seen: &Value| seen["orders"] == 6 && seen["refusals"] == whole["refusals"];
        eventually(async || live(node).await, is_whole).await;
    };

    tokio::join!(becomes_whole(0), becomes_whole(1));
    assert_eq!(live(0).await["counted_since"], live(1).await["counted_since"]);

    storage.namespace().unwrap().delete_keys().await.unwrap();
    becomes_whole(0).await;

    servers[1].process.terminate();
    servers[1].process.finish().await.succeeded();
    assert_fields(&live(0).await, whole);
}

#[tokio::test]
async fn counts_and_limits_go_on_without_redis() {
    let (services, mut namespace) = (Services::new(1), Namespace::unique());
    services.start(&["redis"]).await;
    namespace.redis = services.redis_url();
    let shop = Shop::open(Storage::Kafka(namespace), &["--buyer-limit", "3/365d"]).await;
    let (item, front) = (shop.flash_item(sale(), "phone", 10, 9).await, shop.as_storefront().await);
    let from_redis = async || {
        shop.units_left(&item).await;
        shop.server.metric("count_loads_total{source=\"redis\"}").await.unwrap()
    };
    eventually(from_redis, |loads| *loads > 0).await;

    services.wipe(&["redis"]).await;
    assert_eq!(admitted((0..9).map(|_| front.buy(&item, "ann", 1))).await, 3);
    eventually_eq(async || shop.units_left(&item).await, 7).await;
    let live = shop.get(&format!("{}/live", item.sale_path)).await.ok();
    assert_fields(&live, json!({"orders": 3, "all_nodes": false}));

    let before = from_redis().await;
    services.start(&["redis"]).await;
    eventually(from_redis, |loads| *loads > before).await;
    assert_eq!(shop.units_left(&item).await, 7);
    eventually_eq(async || shared_count(shop.storage.namespace().unwrap(), "buyer").await, 3).await;
}
