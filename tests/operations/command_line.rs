//! The commands besides `serve`, `verify` and `rebuild`.

use crate::support::*;

scenarios!(
    events_prints_the_log_or_a_part_of_it,
    bench_counts_orders_apart_from_refusals on embedded,
    openapi_prints_the_document_that_the_server_serves on embedded,
);

async fn events_prints_the_log_or_a_part_of_it(shop: &Shop) {
    shop.add_product("mug", 1_000, 5).await;
    let anns = shop.paid_order(cart("ann", &[("mug", 1)])).await;
    let bobs = shop.order(cart("bob", &[("mug", 1)])).await.created();
    let events = async |filter: &[&str]| {
        Value::from(json_lines(&shop.storage.run(&[&["events"], filter].concat()).await.succeeded()))
    };

    for filter in [&[][..], &["--since", &seconds_from_now(-3_600)]] {
        let all = events(filter).await;
        assert!(all.mentions(anns.id()) && all.mentions(bobs.id()), "{all}");
    }
    let one = events(&["--order", anns.id()]).await;
    assert!(one.mentions(payment_of(&anns).text("transaction_id")) && !one.mentions(bobs.id()), "{one}");
    assert_eq!(events(&["--since", &seconds_from_now(3_600)]).await, json!([]));

    let follower = Process::spawn(&mut shop.storage.command(&["events", "--follow"]));
    eventually(async || follower.stdout(), |printed| printed.contains(bobs.id())).await;
    let cats = shop.order(cart("cat", &[("mug", 1)])).await.created();
    eventually(async || follower.stdout(), |printed| printed.contains(cats.id())).await;
}

async fn bench_counts_orders_apart_from_refusals(shop: &Shop) {
    let bench = async |key| {
        let mut command = tillroll();
        command.args(["bench", "--url", &shop.server.url, "--json"]).env("TILLROLL_ADMIN_KEY", key);
        Process::run(command.args(["--connections", "8", "--duration", "3s", "--quantity", "5"])).await
    };

    let report: Value = serde_json::from_str(&bench(ADMIN_KEY).await.succeeded()).unwrap();

    assert_fields(&report, json!({"connections": 8, "orders": 5, "broken_connections": 0}));
    assert_eq!(report["refusals"].as_object().unwrap().keys().collect::<Vec<_>>(), ["sold_out"]);
    shop.list_of(5, "/v1/orders").await;
    let keys = shop.list("/v1/api-keys").await;
    assert!(
        matches!(&keys[..], [key] if key["role"] == "storefront" && key["revoked_at"].is_string()),
        "{keys:?}"
    );
    assert!(bench("not-the-key").await.failed().contains("401"));
}

async fn openapi_prints_the_document_that_the_server_serves(shop: &Shop) {
    assert_eq!(*DOCUMENT, shop.anonymous().get("/openapi.json").await.ok());
}

#[tokio::test]
async fn schemas_prints_json_schemas_of_the_public_events() {
    let printed = Process::run(tillroll().arg("schemas")).await.succeeded();

    let schemas: Value = serde_json::from_str(&printed).unwrap();
    for expected in ["$schema", "order.placed", "order.paid", "amount_due"] {
        assert!(schemas.mentions(expected), "{expected} is not in the schemas");
    }
}

#[tokio::test]
async fn the_demo_runs_a_sale_through_to_a_refund_with_no_service_and_can_be_run_again() {
    let folder = tempfile::tempdir().unwrap();
    for _ in 0..2 {
        let mut demo = tillroll();
        demo.args(["demo", "--exit"]).env("TILLROLL_LISTEN", free_address().to_string()).current_dir(&folder);
        demo.args(["--data-dir", "shop"]);

        let story = Process::run(&mut demo).await.succeeded().to_lowercase();

        for step in [
            "flash",
            "paid",
            "refund",
            "kiln bears 12.00 cny and the platform 8.00",
            "500-100, is 200.00 cny away",
            "30.00 cny short",
            "audit",
        ] {
            assert!(story.contains(step), "nothing about {step} in: {story}");
        }
    }
}

#[tokio::test]
async fn verify_says_which_flag_to_check_where_there_is_no_log() {
    for (storage, flag) in [(Storage::embedded(), "--data-dir"), (Storage::kafka(), "--namespace")] {
        assert_contains_all(&storage.run(&["verify"]).await.failed(), &[&format!("check {flag}")]);
    }
}

#[tokio::test]
async fn the_stores_urls_can_come_from_files() {
    let shop = Shop::open(Storage::kafka(), &[]).await;
    let (namespace, folder) = (shop.storage.namespace().unwrap(), tempfile::tempdir().unwrap());
    let mut verify = tillroll();
    verify.args(["verify", "--namespace", &namespace.name, "--kafka", &namespace.kafka]);
    for (variable, url) in
        [("TILLROLL_POSTGRES_FILE", &namespace.postgres), ("TILLROLL_REDIS_FILE", &namespace.redis)]
    {
        std::fs::write(folder.path().join(variable), url).unwrap();
        verify.env(variable, folder.path().join(variable));
    }
    Process::run(&mut verify).await.succeeded();
}
