//! Tests of the drivers against real stores. The log is written by hand, so that it can hold what the API would refuse
//! and can be read in ways that a server would not.

mod coins;
mod edits;
#[allow(dead_code, reason = "the projections' own tests use the rest")]
#[path = "../../../../projections/src/fixtures/mod.rs"]
mod fixtures;
mod offers;

use std::env;

use rdkafka::admin::{AdminClient, AdminOptions};
use tempfile::TempDir;
use tillroll_events::log::{Claim, FORMAT, Identity};
use tillroll_events::{Currency, Money, OrderStatus, Window};
use tillroll_projections::queries::{self, OrderFilter};
use tillroll_projections::{OrderView, Topic};
use tokio::sync::watch;

use self::fixtures::{PARTITIONS, Step, edit, entries, id, name, sample_log, until};
use super::feed::Subscription;
use super::*;
use crate::log::{self, Brokers, NewLog};

struct Shop {
    models: ReadModels,
    written: Vec<Position>,
    _folder: TempDir,
}

impl Shop {
    /// The log is always embedded. The read models are too, unless `stores` names others.
    async fn new(log_number: u8, stores: Option<&Storage>) -> Self {
        let folder = TempDir::new().unwrap();
        let embedded = Storage::Embedded { data_dir: folder.path().into() };
        let log =
            log::open_or_create(&embedded, NewLog { partitions: PARTITIONS, replicas: None, sync: false })
                .await
                .unwrap();
        let identity = Identity { log_id: id(log_number), partitions: PARTITIONS, currency: Currency::CNY };
        let claim = Claim {
            format: FORMAT,
            log: identity,
            epoch: 1,
            writer: 1,
            seen_seq: 0,
            address: String::new(),
            restored_ends: Vec::new(),
        };
        for partition in 0..PARTITIONS {
            log.append(partition, vec![(String::new(), claim.encode())]).await.unwrap();
        }
        let models = ReadModels::open(stores.unwrap_or(&embedded), log).await.unwrap();
        Self { models, written: Vec::new(), _folder: folder }
    }

    /// Appends the steps that the log does not have yet.
    async fn append(&mut self, steps: &[Step]) {
        for (position, entry) in entries(steps).into_iter().skip(self.written.len()) {
            let record = (String::new(), entry.encode());
            self.models.source.log.append(position.partition, vec![record]).await.unwrap();
            self.written.push(position);
        }
    }

    /// Runs the projectors until `verify` finds every store equal to the whole log.
    async fn project(&self) {
        let stop = CancellationToken::new();
        let wait = async {
            let deadline = Instant::now() + Duration::from_secs(60);
            loop {
                let report = self
                    .models
                    .verify(&Progress::default())
                    .await
                    .map_or_else(|error| error.to_string(), |found| found.to_string());
                if report.matches("lag 0").count() == self.models.stores().count() {
                    assert!(!report.contains("DIFFERS"), "{report}");
                    return stop.cancel();
                }
                assert!(Instant::now() < deadline, "{report}");
                sleep(Duration::from_millis(100)).await;
            }
        };
        tokio::join!(self.models.project(PartitionAssignment::All, stop.clone()), wait).0.unwrap();
    }

    async fn orders(&self, filter: OrderFilter, cursor: Option<&str>) -> Page<OrderView> {
        self.models.list(queries::orders(filter), cursor, 1, &self.written).await.unwrap()
    }
}

/// Runs a test on real servers, in a namespace that it deletes after a pass.
async fn on_servers(test: impl AsyncFn(Option<&Storage>)) {
    let address =
        |variable| env::var(variable).unwrap_or_else(|_| panic!("{variable} is not set: use tests/run"));
    let (postgres_url, redis_url) = (address("TILLROLL_POSTGRES"), address("TILLROLL_REDIS"));
    let kafka = Brokers { addresses: address("TILLROLL_KAFKA"), properties: Vec::new() };
    let namespace: crate::Namespace = name(&format!("test_{:016x}", rand::random::<u64>()));
    let (postgres, connection) = tokio_postgres::connect(&postgres_url, tokio_postgres::NoTls).await.unwrap();
    tokio::spawn(connection);
    let mut redis = ::redis::Client::open(&*redis_url).unwrap();
    let admin: AdminClient<_> = kafka.client().create().unwrap();

    test(Some(&Storage::Kafka { kafka, postgres_url, redis_url, namespace: namespace.clone() })).await;

    postgres.batch_execute(&format!("DROP SCHEMA {} CASCADE", namespace.sql_schema())).await.unwrap();
    let keys: Vec<String> = ::redis::Cmd::keys(namespace.redis_key("*")).query(&mut redis).unwrap();
    ::redis::Cmd::del(keys).exec(&mut redis).unwrap();
    let topics: Vec<_> = Topic::ALL.iter().map(|topic| namespace.topic(topic.as_str())).collect();
    admin
        .delete_topics(&Vec::from_iter(topics.iter().map(String::as_str)), &AdminOptions::new())
        .await
        .unwrap();
}

async fn on_both_back_ends(test: impl AsyncFn(Option<&Storage>)) {
    test(None).await;
    on_servers(test).await;
}

#[tokio::test]
async fn stores_equal_the_log_across_restarts_and_lists_page_through_them() {
    on_both_back_ends(async |stores| {
        let mut shop = Shop::new(1, stores).await;
        for step in ["place 1", "place 2", "tombstone 3"] {
            shop.append(&until(step)).await;
            shop.project().await;
        }
        assert!(shop.models.verify(&Progress::default()).await.unwrap().passed());

        let of_seller = || OrderFilter { seller_id: Some(name("acme")), ..OrderFilter::default() };
        let first = shop.orders(of_seller(), None).await;
        let second = shop.orders(of_seller(), first.next_cursor.as_deref()).await;
        assert_eq!((first.data[0].id, first.data[0].status), (id(2), OrderStatus::Expired));
        assert_eq!((second.data[0].id, second.next_cursor), (id(1), None));
        assert_eq!(second.data[0].clone().for_seller(&name("acme")).refunded, Money(1_400));

        let history = shop.models.list(queries::order_history(id(2)), Some("0"), 9, &[]).await.unwrap();
        let commands = Vec::from_iter(history.data.iter().map(|event| event.command.as_str()));
        assert_eq!(commands, ["place 2", "expire 2", "pay 2 late", "pay 2 late", "return cash 2"]);
        let refused = shop.models.list(queries::flash_sales(Window::ALWAYS), Some("' OR 1=1"), 1, &[]).await;
        assert!(matches!(refused, Err(ListError::BadCursor)));
    })
    .await;
}

#[tokio::test]
async fn no_stored_text_stops_a_projector() {
    // The text is random, because PostgreSQL compresses an index entry before it measures it.
    let long: String = (0..500).map(|_| format!("{:016x}", rand::random::<u64>())).collect();
    let steps = edit(sample_log(), "add product", "Mug", r"'; DROP TABLE orders; --\u0000");
    let steps = edit(steps, "place 1", "address-1", &format!(r"\u0000{long}"));
    let steps = edit(steps, "pay 1", "trade-1", &format!(r"\u0000{long}"));
    on_both_back_ends(async |stores| {
        let mut shop = Shop::new(1, stores).await;
        shop.append(&steps[..7]).await;
        shop.project().await;
        let filter = OrderFilter { reference: Some(format!("\0{long}")), ..OrderFilter::default() };
        assert_eq!(shop.orders(filter, None).await.data[0].status, OrderStatus::Paid);
        let products =
            shop.models.list(queries::products(name("acme"), None, false), None, 1, &[]).await.unwrap();
        assert_eq!(products.data[0].name, "'; DROP TABLE orders; --\u{fffd}");
    })
    .await;
}

#[tokio::test]
async fn a_stale_projector_changes_nothing() {
    on_both_back_ends(async |stores| {
        let mut shop = Shop::new(1, stores).await;
        shop.append(&until("list item")).await;
        let mut feed = Subscription::new(shop.models.source.feeds().remove(sample_log()[0].partition.into()));
        let stale = feed.next(Cursor::default(), Instant::now() + LIST_TIMEOUT).await.unwrap().unwrap();
        shop.append(&until("place 2")).await;
        shop.project().await;

        for (model, store) in shop.models.stores().filter(|(model, _)| *model != ReadModelKind::Topics) {
            assert!(!store.write(&stale).await.unwrap(), "{model}");
        }
        assert!(shop.models.verify(&Progress::default()).await.unwrap().passed());
    })
    .await;
}

#[tokio::test]
async fn a_node_projects_its_share_and_follows_it_as_it_changes() {
    on_both_back_ends(async |stores| {
        let mut shop = Shop::new(1, stores).await;
        shop.append(&until("place 2")).await;
        let ends = shop.models.source.ends().await.unwrap();
        let ((assign, assigned), stop) = (watch::channel([1].into()), CancellationToken::new());
        let stores_reach = async |offsets: [i64; 2]| {
            for (model, store) in shop.models.stores() {
                // `Topics::status` is avoided, because it would disturb the running projector.
                let status = async || match &shop.models.topics {
                    Some(topics) if model == ReadModelKind::Topics => topics.status_without_side_effects().await,
                    _ => store.status().await,
                };
                while !matches!(status().await, Ok(StoreStatus::At(at)) if at.iter().map(|at| at.offset).eq(offsets))
                {
                    sleep(Duration::from_millis(100)).await;
                }
            }
        };
        let watch = async {
            stores_reach([0, ends[1]]).await;
            assign.send_replace([0].into());
            stores_reach([ends[0], ends[1]]).await;
            stop.cancel();
        };
        let both =
            async { tokio::join!(shop.models.project(PartitionAssignment::Assigned(assigned), stop.clone()), watch).0 };
        timeout(Duration::from_secs(60), both).await.unwrap().unwrap();
    })
    .await;
}

#[tokio::test]
async fn the_stores_of_another_log_are_replaced_but_its_topics_are_not() {
    on_servers(async |stores| {
        let (mut old, mut new) = (Shop::new(1, stores).await, Shop::new(2, stores).await);
        old.append(&until("place 2")).await;
        old.project().await;
        new.append(&until("add product")).await;
        let foreign = async || {
            new.models.verify(&Progress::default()).await.unwrap().to_string().matches("another log").count()
        };
        assert_eq!(foreign().await, 3);

        let stop = CancellationToken::new();
        let wait = async {
            while foreign().await > 1 {
                sleep(Duration::from_millis(100)).await;
            }
            stop.cancel();
        };
        let both = async { tokio::join!(new.models.project(PartitionAssignment::All, stop.clone()), wait).0 };
        timeout(Duration::from_secs(60), both).await.unwrap().unwrap();
        assert_eq!(new.orders(OrderFilter::default(), None).await.data, []);
        let refusal =
            new.models.rebuild(ReadModelKind::Topics, &Progress::default()).await.unwrap_err().to_string();
        assert!(refusal.contains("only to new or empty topics"), "{refusal}");
    })
    .await;
}

#[tokio::test]
async fn someone_elses_table_is_not_dropped_and_what_is_left_of_ours_is() {
    on_servers(async |stores| {
        let Some(Storage::Kafka { postgres_url, namespace, .. }) = stores else { unreachable!() };
        let client = crate::postgres::Server::new(postgres_url, 1).unwrap().client().await.unwrap();
        let (shop, schema) = (Shop::new(1, stores).await, namespace.sql_schema());
        let theirs = format!("CREATE SCHEMA {schema}; CREATE TABLE {schema}.orders (theirs text)");
        client.batch_execute(&theirs).await.unwrap();

        for outcome in [
            shop.models.sql.create().await,
            shop.models.rebuild(ReadModelKind::Sql, &Progress::default()).await,
        ] {
            let refusal = outcome.unwrap_err().to_string();
            assert!(refusal.contains("(orders)") && refusal.contains("--namespace"), "{refusal}");
        }

        client.batch_execute(&format!("DROP TABLE {schema}.orders")).await.unwrap();
        shop.project().await;
        let half = format!("DROP TABLE {schema}.checkpoints, {schema}.orders CASCADE");
        client.batch_execute(&half).await.unwrap();
        shop.project().await;
    })
    .await;
}

#[tokio::test]
async fn a_rebuild_needs_no_server_and_an_embedded_shop_has_only_sql() {
    on_both_back_ends(async |stores| {
        let mut shop = Shop::new(1, stores).await;
        shop.append(&until("place 2")).await;
        for model in [ReadModelKind::Sql, ReadModelKind::Sql, ReadModelKind::Redis, ReadModelKind::Topics] {
            let outcome = shop.models.rebuild(model, &Progress::default()).await;
            if stores.is_some() || model == ReadModelKind::Sql {
                outcome.unwrap();
            } else {
                assert!(outcome.unwrap_err().to_string().contains("its only read model is sql"));
            }
        }
        let verification = shop.models.verify(&Progress::default()).await.unwrap();
        assert!(verification.passed());
        assert_eq!(verification.to_string().matches("lag 0").count(), shop.models.stores().count());
    })
    .await;
}

#[tokio::test]
async fn a_model_that_has_not_looked_does_not_pass_for_caught_up() {
    let (mut registry, mut metrics) = (Registry::default(), String::new());
    Shop::new(1, None).await.models.register_metrics(&mut registry);
    prometheus_client::encoding::text::encode(&mut metrics, &registry).unwrap();
    assert!(metrics.contains(r#"projection_lag_records{model="sql",partition="1"} 1"#), "{metrics}");
}
