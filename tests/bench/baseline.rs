//! The baselines: what a shop might write instead of using Tillroll. Each takes the same request, and checks no API
//! key.

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Result, ensure};
use axum::extract::Path;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::serve::ListenerExt;
use axum::{Json, Router};
use deadpool_postgres::{Manager, Pool};
use redis::aio::MultiplexedConnection;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tillroll_infra::log::Outgoing;
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};

use crate::support::{Namespace, Storage};

pub const CODE: &str = "0123456789abcdef0123456789abcdef";
const UNITS: i64 = 1_000_000_000;
/// About the size of an order's record.
const RECORD_BYTES: usize = 900;

#[derive(clap::Args)]
pub struct Args {
    listen: SocketAddr,
    #[command(subcommand)]
    store: Store,
}

#[derive(clap::Subcommand)]
enum Store {
    Bare,
    Kafka { namespace: String },
    Postgres { url: String, schema: String, pool_size: usize },
    Redis { url: String },
}

#[derive(Deserialize)]
struct Purchase {
    buyer_id: String,
    code: String,
    quantity: i64,
}

#[derive(Serialize)]
struct Order {
    item_id: String,
    buyer_id: String,
    quantity: i64,
}

trait Inventory: Send + Sync + 'static {
    /// Sells the units durably, and returns whether there were enough.
    fn sell(&self, order: &Order) -> impl Future<Output = Result<bool>> + Send;
}

pub async fn serve(Args { listen, store }: Args) -> Result<()> {
    let router = match store {
        Store::Bare => router(Bare),
        Store::Kafka { namespace } => router(OneAppend::open(namespace).await),
        Store::Postgres { url, schema, pool_size } => router(Postgres::open(&url, &schema, pool_size).await?),
        Store::Redis { url } => router(Redis::open(&url).await?),
    };
    let listener = TcpListener::bind(listen).await?.tap_io(|stream| drop(stream.set_nodelay(true)));
    Ok(axum::serve(listener, router.into_make_service()).await?)
}

fn router(inventory: impl Inventory) -> Router {
    let inventory = Arc::new(inventory);
    let purchase = async move |Path(item_id), Json(Purchase { buyer_id, code, quantity })| {
        if code != CODE {
            return refusal(StatusCode::CONFLICT, "wrong_code");
        }
        let order = Order { item_id, buyer_id, quantity };
        match inventory.sell(&order).await {
            Ok(true) => (StatusCode::CREATED, Json(order)).into_response(),
            Ok(false) => refusal(StatusCode::CONFLICT, "not_sold"),
            Err(error) => refusal(StatusCode::INTERNAL_SERVER_ERROR, &format!("{error:#}")),
        }
    };
    Router::new().route("/v1/flash-items/{id}/purchases", post(purchase))
}

fn refusal(status: StatusCode, code: &str) -> Response {
    (status, Json(json!({"code": code}))).into_response()
}

/// Stores nothing, so it shows the upper bound that HTTP and JSON set.
struct Bare;

impl Inventory for Bare {
    async fn sell(&self, _: &Order) -> Result<bool> {
        Ok(true)
    }
}

/// Appends one record for each order to Tillroll's kind of log, in groups as an owner does. It decides nothing, so it
/// shows the upper bound for any design with one append.
struct OneAppend(mpsc::UnboundedSender<(Outgoing, oneshot::Sender<()>)>);

impl OneAppend {
    async fn open(name: String) -> Self {
        // The process that started this one deletes the topic.
        let mut namespace = Namespace::unique();
        (namespace.name, namespace.is_shared) = (name, false);
        let log = Storage::Kafka(namespace).log().await;
        let (sender, mut waiting) = mpsc::unbounded_channel();
        let server = Self(sender);
        tokio::spawn(async move {
            let mut group = Vec::new();
            while waiting.recv_many(&mut group, usize::MAX).await > 0 {
                let (records, replies): (Vec<_>, Vec<_>) = group.drain(..).unzip();
                if log.append(0, records).await.is_ok() {
                    replies.into_iter().for_each(|reply| _ = reply.send(()));
                }
            }
        });
        server
    }
}

impl Inventory for OneAppend {
    async fn sell(&self, order: &Order) -> Result<bool> {
        let (mut record, (reply, appended)) = (serde_json::to_vec(order)?, oneshot::channel());
        record.resize(RECORD_BYTES, b' ');
        self.0.send(((order.buyer_id.clone(), record), reply))?;
        appended.await?;
        Ok(true)
    }
}

/// A guarded update of the hot row and a ledger insert, in one prepared statement.
struct Postgres(Pool);

impl Postgres {
    async fn open(url: &str, schema: &str, pool_size: usize) -> Result<Self> {
        let mut config: tokio_postgres::Config = url.parse()?;
        config.options(format!("-c search_path={schema} -c synchronous_commit=on"));
        let pool = Pool::builder(Manager::new(config, tokio_postgres::NoTls)).max_size(pool_size).build()?;
        let client = pool.get().await?;
        ensure!(
            client.query_one("SHOW fsync", &[]).await?.get::<_, &str>(0) == "on",
            "PostgreSQL has fsync off"
        );
        let tables = format!(
            "CREATE SCHEMA {schema};
             CREATE TABLE stock (item_id text PRIMARY KEY, units_left bigint NOT NULL);
             CREATE TABLE ledger (
                 item_id text, buyer_id text, quantity bigint NOT NULL, sold_at timestamptz NOT NULL DEFAULT now(),
                 PRIMARY KEY (item_id, buyer_id)
             );
             INSERT INTO stock VALUES ('hot', {UNITS})"
        );
        client.batch_execute(&tables).await?;
        Ok(Self(pool))
    }
}

impl Inventory for Postgres {
    async fn sell(&self, order: &Order) -> Result<bool> {
        const SELL: &str = "
            WITH taken AS (
                UPDATE stock SET units_left = units_left - $3 WHERE item_id = $1 AND units_left >= $3
                RETURNING item_id
            )
            INSERT INTO ledger (item_id, buyer_id, quantity) SELECT item_id, $2, $3 FROM taken";
        let client = self.0.get().await?;
        let statement = client.prepare_cached(SELL).await?;
        Ok(client.execute(&statement, &[&order.item_id, &order.buyer_id, &order.quantity]).await? == 1)
    }
}

/// The buyer check, the decrement and a stream append in one script. Calls are pipelined on one connection,
/// so that many share a sync.
struct Redis {
    connection: MultiplexedConnection,
    script: redis::Script,
}

impl Redis {
    async fn open(url: &str) -> Result<Self> {
        const SELL: &str = "
            local stock, buyers, orders, buyer, quantity = KEYS[1], KEYS[2], KEYS[3], ARGV[1], ARGV[2]
            if tonumber(redis.call('GET', stock)) < tonumber(quantity) then return 0 end
            if redis.call('SADD', buyers, buyer) == 0 then return 0 end
            redis.call('DECRBY', stock, quantity)
            redis.call('XADD', orders, '*', 'buyer', buyer, 'quantity', quantity)
            return 1";
        let config = redis::AsyncConnectionConfig::new().set_response_timeout(None);
        let mut connection =
            redis::Client::open(url)?.get_multiplexed_async_connection_with_config(&config).await?;
        redis::cmd("SET").arg("stock:hot").arg(UNITS).exec_async(&mut connection).await?;
        Ok(Self { connection, script: redis::Script::new(SELL) })
    }
}

impl Inventory for Redis {
    async fn sell(&self, order: &Order) -> Result<bool> {
        let mut call = self.script.prepare_invoke();
        for kind in ["stock", "buyers", "orders"] {
            call.key(format!("{kind}:{}", order.item_id));
        }
        Ok(call.arg(&order.buyer_id).arg(order.quantity).invoke_async(&mut self.connection.clone()).await?)
    }
}
