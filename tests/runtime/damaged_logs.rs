//! A server refuses a log that has lost records or is set to lose them, and says why.

use std::process::Command;

use rdkafka::admin::{AdminOptions, AlterConfig, NewPartitions, ResourceSpecifier};
use rdkafka::{Offset, TopicPartitionList};
use rlimit::Resource;

use crate::support::*;

/// Storage on which an order was paid, and whose server has stopped gracefully.
async fn used(storage: Storage) -> Storage {
    let mut shop = Shop::open(storage, &[]).await;
    shop.add_product("mug", 1_000, 5).await;
    shop.paid_order(cart("ann", &[("mug", 1)])).await;
    shop.server.process.terminate();
    shop.server.process.finish().await.succeeded();
    shop.storage
}

async fn on_both(test: impl AsyncFn(Storage)) {
    tokio::join!(async { test(used(Storage::embedded()).await).await }, async {
        test(used(Storage::kafka()).await).await
    });
}

fn topic_of(storage: &Storage) -> (&Namespace, String) {
    let namespace = storage.namespace().unwrap();
    (namespace, format!("{}.tillroll.log", namespace.name))
}

#[tokio::test]
async fn a_topic_that_is_compacted_or_has_finite_retention_is_refused() {
    let storage = used(Storage::kafka()).await;
    let (namespace, topic) = topic_of(&storage);
    let admin = namespace.kafka_admin().unwrap();
    for (name, value) in
        [("cleanup.policy", "compact"), ("retention.ms", "604800000"), ("retention.bytes", "1000000000")]
    {
        let settings =
            AlterConfig::new(ResourceSpecifier::Topic(&topic)).set("retention.ms", "-1").set(name, value);
        admin.alter_configs([&settings], &AdminOptions::new()).await.unwrap().remove(0).unwrap();
        let setting = async || {
            let described =
                admin.describe_configs([&ResourceSpecifier::Topic(&topic)], &AdminOptions::new()).await;
            described.unwrap().remove(0).unwrap().get(name).unwrap().value.clone().unwrap()
        };
        eventually_eq(setting, value).await;

        assert_contains_all(&storage.refusal_to_serve().await, &[&topic, &format!("{name}={value}")]);
    }
}

#[tokio::test]
async fn a_topic_with_another_partition_count_is_refused() {
    let storage = used(Storage::kafka()).await;
    let (namespace, topic) = topic_of(&storage);
    let (admin, more) = (namespace.kafka_admin().unwrap(), NewPartitions::new(&topic, 6));
    admin.create_partitions([&more], &AdminOptions::new()).await.unwrap().remove(0).unwrap();
    let count = async || {
        admin.inner().fetch_metadata(Some(&topic), WAIT_TIMEOUT).unwrap().topics()[0].partitions().len()
    };
    eventually_eq(count, 6).await;

    assert_contains_all(&storage.refusal_to_serve().await, &["made with 4 partitions and now has 6"]);
}

#[tokio::test]
async fn a_log_that_has_lost_its_head_is_refused() {
    on_both(async |storage| {
        let partition = storage.records().await.iter().rposition(|records| records.len() > 1).unwrap();
        if let Storage::Embedded(folder) = &storage {
            let log = open_sqlite(folder, "log.sqlite").unwrap();
            log.execute("DELETE FROM records WHERE partition = ?1 AND offset = 0", [partition as u16])
                .unwrap();
        } else {
            let ((namespace, topic), mut head) = (topic_of(&storage), TopicPartitionList::new());
            head.add_partition_offset(&topic, partition as i32, Offset::Offset(1)).unwrap();
            namespace.kafka_admin().unwrap().delete_records(&head, &AdminOptions::new()).await.unwrap();
        }

        assert_contains_all(
            &storage.refusal_to_serve().await,
            &[&format!("partition {partition}"), "head was deleted"],
        );
    })
    .await;
}

#[tokio::test]
async fn a_log_that_has_lost_a_tail_that_another_partition_cites_is_refused() {
    on_both(async |storage| {
        let (copy, (records, partition)) = (storage.another(), storage.records_without_a_cited_tail().await);
        copy.append(records).await;

        assert_contains_all(
            &copy.refusal_to_serve().await,
            &[&format!("partition {partition}"), "tail was lost"],
        );
    })
    .await;
}

#[tokio::test]
async fn a_log_that_was_recreated_is_refused_until_a_backup_is_restored_to_it() {
    on_both(async |storage| {
        let backup = tempfile::NamedTempFile::new().unwrap();
        let backup = backup.path().to_str().unwrap();
        storage.run(&["backup", backup]).await.succeeded();
        match &storage {
            Storage::Embedded(folder) => {
                let files =
                    ["log.sqlite", "log.sqlite-wal", "log.sqlite-shm"].map(|name| folder.path().join(name));
                files.iter().filter(|file| file.exists()).try_for_each(std::fs::remove_file).unwrap();
            }
            Storage::Kafka(namespace) => namespace.delete_topics(|_| true).await.unwrap(),
        }

        assert_contains_all(&storage.refusal_to_serve().await, &["recreated"]);

        storage.run(&["restore", backup]).await.succeeded();
        let shop = Shop::open(storage, &[]).await;
        // Until each store has been rebuilt, `verify` says that the store belongs to another log.
        eventually(async || shop.storage.run(&["verify"]).await, ProcessOutput::has_succeeded).await;
        shop.storage.wait_for_read_models().await;
        assert_eq!(shop.list_of(1, "/v1/orders").await[0]["status"], "paid");
    })
    .await;
}

/// Appends a record as a later release might, and returns the server's refusal to start. `write` makes the record from
/// the partition's last claim and the next entry's number.
async fn refusal_after(storage: &Storage, write: impl Fn(&Value, u64) -> Value) -> String {
    let records = storage.records().await.remove(2);
    let claim = &records.iter().rfind(|record| record["claim"].is_object()).unwrap()["claim"];
    let seq = records.iter().filter_map(|record| record["data"]["seq"].as_u64()).max().unwrap_or(0);
    storage.append(vec![Vec::new(), Vec::new(), vec![write(claim, seq + 1)]]).await;
    storage.refusal_to_serve().await
}

#[tokio::test]
async fn a_log_in_a_format_from_the_future_is_refused() {
    let later = |claim: &Value, _| json!({"claim": claim.with("format", 99).with("epoch", claim.number("epoch") + 1)});
    on_both(async |storage| {
        assert_contains_all(
            &refusal_after(&storage, later).await,
            &["partition 2", "later release", "format 99", "upgrade Tillroll"],
        );
    })
    .await;
}

#[tokio::test]
async fn an_event_from_the_future_is_refused() {
    let later = |claim: &Value, seq: u64| json!({"data": {"epoch": claim["epoch"], "writer": claim["writer"], "seq": seq, "events": [{"teleported": {}}]}});
    on_both(async |storage| {
        assert_contains_all(
            &refusal_after(&storage, later).await,
            &["partition 2", "cannot be read", "teleported"],
        );
    })
    .await;
}

/// Imitates a full disk by setting the server's file size limit to zero, which also blocks its own output.
#[tokio::test]
async fn a_full_disk_refuses_writes_loses_nothing_and_is_used_again_once_it_has_room() {
    let storage = Storage::embedded();
    let serve = storage.command(&["serve"]);
    let mut shell = Command::new("sh");
    // Ignore SIGXFSZ, which would kill the process, whereas a full disk only fails the write.
    shell.args(["-c", r#"trap '' XFSZ; exec "$0" "$@""#]).arg(serve.get_program()).args(serve.get_args());
    shell.env_clear();
    let mut server = Server::launch(&mut shell);
    server.wait_for("/readyz").await;
    let (client, pid) = (Client::new(&server, ADMIN_KEY), server.process.id() as i32);
    let allow = |bytes| rlimit::prlimit(pid, Resource::FSIZE, Some((bytes, rlimit::INFINITY)), None).unwrap();
    let order_for = |buyer: &str| client.order(cart(buyer, &[("mug", 1)])).key(buyer);
    client.add_product("mug", 1_000, 50).await;
    let paid = client.paid_order(cart("ann", &[("mug", 1)])).await;
    let mut orders = vec![client.reload(&paid).await];
    client.stock_becomes("mug", available(49).sold(1)).await;

    allow(0);
    let buyers = ["bob", "cat"];
    for buyer in buyers {
        order_for(buyer).await.problem(503);
    }
    client.get("/healthz").await.ok();

    allow(rlimit::INFINITY);
    for buyer in buyers {
        orders.push(eventually(async || order_for(buyer).await, |reply| reply.status != 503).await.created());
    }
    server.process.kill();
    let shop = Shop::open(storage, &[]).await;
    for order in &orders {
        assert_eq!(shop.reload(order).await, *order);
    }
    shop.stock_becomes("mug", available(47).reserved(2).sold(1)).await;
    shop.storage.run(&["verify"]).await.succeeded();
}
