//! Settings that would lose or leak data are refused, with their cause.

use rdkafka::admin::{AdminOptions, NewTopic, TopicReplication};

use crate::support::*;

scenarios!(
    a_token_for_any_audience_is_refused_unless_one_is_set on embedded,
    a_token_must_name_the_audience_that_is_set on embedded with ["--jwt-audience", "shop"],
);

async fn status_with_audience(shop: &Shop, audience: Option<Value>) -> u16 {
    let mut claims = json!({"sub": "ann", "exp": unix_now() + 3_600});
    claims.as_object_mut().unwrap().extend(audience.map(|audience| ("aud".into(), audience)));
    shop.with_bearer(&jwt(JWT_SECRET, "HS256", claims)).get("/v1/me").await.status
}

async fn a_token_for_any_audience_is_refused_unless_one_is_set(shop: &Shop) {
    assert_eq!(status_with_audience(shop, None).await, 200);
    assert_eq!(status_with_audience(shop, Some(json!("forum"))).await, 401);
}

async fn a_token_must_name_the_audience_that_is_set(shop: &Shop) {
    for (audience, status) in [
        (Some(json!("shop")), 200),
        (Some(json!(["forum", "shop"])), 200),
        (Some(json!("forum")), 401),
        (Some(json!([])), 401),
        (None, 401),
    ] {
        assert_eq!(status_with_audience(shop, audience.clone()).await, status, "{audience:?}");
    }
}

#[tokio::test]
async fn a_secret_of_ours_needs_24_bytes() {
    let text = |bytes| "s".repeat(bytes);
    let signing = |bytes| format!("whsec_{}", openssl::base64::encode_block(text(bytes).as_bytes()));
    let secrets = |bytes| {
        [
            ("TILLROLL_ADMIN_KEY", text(bytes)),
            ("TILLROLL_JWT_SECRET", text(bytes)),
            ("TILLROLL_CLUSTER_SECRET", text(bytes)),
            ("TILLROLL_SANDBOX_SECRET", signing(bytes)),
            ("TILLROLL_EXTERNAL_SECRET", format!("{} {}", signing(32), signing(bytes))),
        ]
    };
    let (storage, cashier) = (Storage::embedded(), format!("http://{}", free_address()));
    let serve = || {
        let mut command = storage.command(&["serve", "--external-url", &cashier]);
        command.envs(secrets(24));
        command
    };

    for (name, short) in secrets(23) {
        let refusal = Server::launch(serve().env(name, &short)).process.finish().await.failed();
        assert_contains_all(&refusal, &[name, "at least 24 bytes"]);
        assert!(!refusal.contains(&short), "{refusal}");
    }
    Server::launch(&mut serve()).wait_for("/readyz").await;
}

#[tokio::test]
async fn a_log_is_neither_made_nor_served_with_fewer_replicas_than_are_asked_for() {
    let storage = Storage::kafka();
    let refusal = async || Server::spawn(&storage, &["--replicas", "4"]).process.finish().await.failed();

    assert_contains_all(&refusal().await, &["needs 4 replicas", "--replicas"]);
    assert_contains_all(&storage.run(&["verify"]).await.failed(), &["has no topic"]);

    storage.log().await;
    assert_contains_all(&refusal().await, &["replication factor", "--replicas is 4", "min.insync.replicas"]);
}

#[tokio::test]
async fn a_log_that_was_made_unsynced_is_served_only_by_those_who_ask_for_that() {
    let storage = Storage::kafka();
    drop(Server::start(&storage, &["--sync-log", "false"]).await);

    assert_contains_all(
        &storage.refusal_to_serve().await,
        &["--add-config flush.messages=1", "--sync-log false"],
    );
}

#[tokio::test]
async fn a_log_that_allows_an_unclean_election_is_refused() {
    let storage = Storage::kafka();
    let namespace = storage.namespace().unwrap();
    let name = format!("{}.tillroll.log", namespace.name);
    let topic = NewTopic::new(&name, 4, TopicReplication::Fixed(1))
        .set("retention.ms", "-1")
        .set("flush.messages", "1")
        .set("unclean.leader.election.enable", "true");
    let admin = namespace.kafka_admin().unwrap();
    admin.create_topics([&topic], &AdminOptions::new()).await.unwrap().remove(0).unwrap();

    assert_contains_all(&storage.refusal_to_serve().await, &["unclean.leader.election.enable=true"]);
}
