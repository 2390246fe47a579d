//! Turning providers on, or failing to.

use super::*;

/// Nothing listens there, and a server that fails to start calls nobody.
const NOWHERE: &str = "http://127.0.0.1:1";

#[tokio::test]
async fn a_missing_or_unusable_setting_stops_the_server_and_is_named_but_not_shown() {
    for dialect in [&Wechat as &dyn Dialect, &Alipay, &Stripe, &Cashier::External] {
        let settings = dialect.settings(NOWHERE);
        for (name, _) in settings.iter().filter(|(name, _)| name.contains("KEY") || name.contains("SECRET")) {
            for wrong in ["", "hunter2!"] {
                let storage = Storage::embedded();
                let mut serve = storage.command(&["serve", "--listen", "127.0.0.1:0"]);
                let complaint = Process::run(serve.envs(settings.clone()).env(name, wrong)).await.failed();
                assert!(complaint.contains(name) && !complaint.contains("hunter2"), "{name}: {complaint}");
            }
        }
    }
    let storage = Storage::embedded();
    let mut in_dollars = storage.command(&["serve", "--listen", "127.0.0.1:0", "--currency", "USD"]);
    assert!(Process::run(in_dollars.envs(Alipay.settings(NOWHERE))).await.failed().contains("only CNY"));
}

#[tokio::test]
async fn notices_are_asked_for_at_the_public_url_and_a_provider_that_is_not_set_up_does_not_exist() {
    let till =
        Till::open(&Wechat, Storage::embedded(), &["--public-url", "https://shop.example/till/"]).await;
    let order = till.order("ann").await;

    let url = "https://shop.example/till/v1/callbacks/wechat";
    assert_eq!(till.start(&order, json!({})).await.created()["callback_url"], url);
    assert_eq!(till.provider.books().calls[0].json()["notify_url"], url);
    for name in ["alipay", "stripe", "external"] {
        till.shop
            .post(&format!("{}/payments", order_path(&order)), json!({"provider": name}))
            .await
            .problem(404);
        till.shop.anonymous().post(&format!("/v1/callbacks/{name}"), json!({})).await.problem(404);
    }
}
