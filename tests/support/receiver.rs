//! Someone else's server on loopback, to which the shop sends webhooks: a subscriber or a supplier.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::process::Command;
use std::sync::Arc;

use axum::Json;
use axum::http::{HeaderMap, StatusCode};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::net::TcpSocket;
use tokio::sync::{OwnedRwLockWriteGuard, RwLock};

use super::{Client, Finished, Process, eventually};

#[derive(Debug, Clone)]
pub struct Hook {
    headers: BTreeMap<String, String>,
    pub body: String,
}

impl Hook {
    pub fn id(&self) -> &str {
        &self.headers["webhook-id"]
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    /// Gives it to the official Python library, which `tests/run` installs.
    pub async fn verify(&self, secret: &str) -> Finished {
        let program = "import json, sys, standardwebhooks\n\
                       secret, body, headers = sys.argv[1:]\n\
                       standardwebhooks.Webhook(secret).verify(body, json.loads(headers))";
        let headers = json!(self.headers).to_string();
        Process::run(Command::new("python3").args(["-c", program, secret, &self.body, &headers])).await
    }
}

#[derive(Default)]
struct Desk {
    answer: (StatusCode, Json<Value>),
    hooks: Vec<Hook>,
}

/// It serves until its test's runtime ends.
pub struct Receiver {
    /// As it was created, with its secret.
    pub endpoint: Value,
    /// Bound and not yet listening, so connections are refused and nobody else can take the port.
    unopened: Option<TcpSocket>,
    desk: Arc<Mutex<Desk>>,
    /// Each answer waits for it.
    gate: Arc<RwLock<()>>,
}

impl Receiver {
    /// From now on. The first answer brings it up.
    pub fn answer(&mut self, status: u16, body: Value) {
        self.desk.lock().answer = (StatusCode::from_u16(status).unwrap(), Json(body));
        let Some(socket) = self.unopened.take() else { return };
        let (desk, gate) = (self.desk.clone(), self.gate.clone());
        let receive = async move |headers: HeaderMap, body: String| {
            let headers =
                headers.iter().map(|(name, value)| (name.to_string(), value.to_str().unwrap().into()));
            let answer = {
                let mut desk = desk.lock();
                desk.hooks.push(Hook { headers: headers.collect(), body });
                desk.answer.clone()
            };
            drop(gate.read().await);
            answer
        };
        let routes = axum::Router::new().route("/hooks", axum::routing::post(receive));
        tokio::spawn(axum::serve(socket.listen(128).unwrap(), routes).into_future());
    }

    /// It takes posts in and answers none, until this is dropped.
    pub async fn hang(&self) -> OwnedRwLockWriteGuard<()> {
        self.gate.clone().write_owned().await
    }

    /// All that it has been sent, once that is at least `count`.
    #[track_caller]
    pub fn hooks(&self, count: usize) -> impl Future<Output = Vec<Hook>> {
        eventually(async || self.desk.lock().hooks.clone(), move |hooks| hooks.len() >= count)
    }
}

impl Client {
    /// Adds an endpoint whose server is down until it is told what to answer.
    pub async fn add_receiver(&self, event_types: &[&str]) -> Receiver {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
        let url = format!("http://{}/hooks", socket.local_addr().unwrap());
        let new = json!({"url": url, "event_types": event_types});
        let endpoint = self.post("/v1/webhook-endpoints", new).await.created();
        Receiver { endpoint, unopened: Some(socket), desk: Arc::default(), gate: Arc::default() }
    }
}
