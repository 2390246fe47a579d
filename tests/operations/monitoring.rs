//! What an operator sees: roles, health, metrics, logs, and services that cannot be reached.

use crate::support::*;

scenarios!(
    health_metrics_and_logs_are_there_for_machines_to_read,
    a_server_does_only_the_work_of_its_roles with ["--roles", "api,flash"],
    a_projector_on_its_own_fills_the_read_models_of_another_server on kafka with ["--roles", "api,flash"],
);

async fn health_metrics_and_logs_are_there_for_machines_to_read(shop: &Shop) {
    shop.anonymous().get("/healthz").await.ok();
    shop.anonymous().get("/readyz").await.ok();
    shop.add_product("mug", 1_000, 5).await;
    let order = shop.paid_order(cart("ann", &[("mug", 1)])).await;

    eventually_eq(async || shop.server.projection_lag().await, Some(0)).await;
    let metrics = shop.get("/metrics").await.ok();
    assert!(metrics.mentions("# TYPE tillroll_projection_lag_records gauge"), "{metrics}");
    assert!(!metrics.mentions(order.id()), "an id in a label would make a series for each order");

    let log = json_lines(&shop.server.process.stderr());
    assert!(!log.is_empty());
    for line in log {
        assert!(line["timestamp"].is_string() && line.text("level") != "ERROR", "{line}");
    }
}

async fn a_server_does_only_the_work_of_its_roles(shop: &mut Shop) {
    let item = shop.flash_item(sale(), "phone", 10, 1).await;
    shop.buy(&item, "ann", 1).await.created();

    shop.restart(&["--roles", "flash"]).await;
    shop.buy(&item, "bob", 1).await.created();
    shop.get(&product_path("phone")).await.problem(404);

    shop.restart(&["--roles", "api"]).await;
    shop.buy(&item, "cat", 1).await.problem(404);
    assert_eq!(shop.stock("phone").await, available(0).in_flash_sales(8).reserved(2));
    assert!(shop.storage.sql_snapshot().await.values().all(Vec::is_empty), "no projector has run");

    shop.restart(&[]).await;
    shop.list_of(2, "/v1/orders").await;
}

async fn a_projector_on_its_own_fills_the_read_models_of_another_server(shop: &Shop) {
    shop.add_product("mug", 1_000, 5).await;
    let before = shop.order(cart("ann", &[("mug", 1)])).await.created();

    let mut projector = Server::spawn(&shop.storage, &["--roles", "projector"]);
    projector.wait_for("/healthz").await;
    let after = shop.order(cart("bob", &[("mug", 1)])).await.created();

    assert_eq!(ids(&shop.list_of(2, "/v1/orders").await), ids([&before, &after]));
    Client::new(&projector, ADMIN_KEY).order(cart("cat", &[("mug", 1)])).await.problem(404);
}

#[tokio::test]
async fn a_service_that_cannot_be_reached_is_named_with_its_address() {
    let start_without = async |service: &str, scheme: &str| {
        let (namespace, closed) = (Namespace::unique(), free_address().to_string());
        let unreachable = format!("{scheme}{closed}");
        let mut flags = namespace.flags();
        let flag = flags.iter().position(|flag| flag.strip_prefix("--") == Some(service)).unwrap();
        flags[flag + 1] = &unreachable;
        let server =
            Process::spawn(tillroll().args(["serve", "--listen", &free_address().to_string()]).args(flags));

        let names_it = |line: &str| line.to_lowercase().contains(service) && line.contains(&closed);
        let log = eventually(async || server.stderr(), |log| log.lines().any(names_it)).await;
        assert!(!log.contains("hush-hush"), "the password is in the log: {log}");
    };
    tokio::join!(
        start_without("kafka", ""),
        start_without("redis", "redis://:hush-hush@"),
        start_without("postgres", "postgres://tillroll:hush-hush@"),
    );
}
