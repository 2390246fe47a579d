//! Stand-ins for the providers, on loopback. They share one set of books, each speaks its provider's dialect,
//! and none uses the shop's own code to sign or to check.

mod alipay;
mod books;
mod cashier;
pub mod keys;
mod stripe;
mod wechat;

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::sync::Arc;

use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use parking_lot::{Mutex, MutexGuard};
use tokio::net::TcpListener;
use tokio::sync::Notify;

pub use self::alipay::Alipay;
pub use self::books::*;
pub use self::cashier::Cashier;
pub use self::stripe::Stripe;
pub use self::wechat::Wechat;
use crate::support::*;

pub type Form = BTreeMap<String, String>;

/// From the shop to its provider.
#[derive(Debug, Clone)]
pub struct Call {
    pub method: Method,
    pub uri: Uri,
    pub headers: HeaderMap,
    pub body: String,
}

impl Call {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    /// The query's parameters and the body's together.
    pub fn form(&self) -> Form {
        serde_urlencoded::from_str(&format!("{}&{}", self.uri.query().unwrap_or_default(), self.body))
            .unwrap()
    }
}

/// From a provider to the shop: an answer or a notice.
#[derive(Clone, Default)]
pub struct Message {
    pub headers: Vec<(&'static str, String)>,
    pub body: String,
}

impl From<Value> for Message {
    fn from(body: Value) -> Self {
        Self { headers: Vec::new(), body: body.to_string() }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Twist {
    None,
    OtherMerchant,
    OtherApp,
    /// One that the shop still lists beside the current one.
    OutgoingKey,
    UnknownKey,
    TenMinutesOld,
}

impl Twist {
    fn signed_at(self) -> i64 {
        unix_now() - if self == Self::TenMinutesOld { 600 } else { 0 }
    }

    fn choose<T>(self, [current, outgoing, unknown]: [T; 3]) -> T {
        match self {
            Self::OutgoingKey => outgoing,
            Self::UnknownKey => unknown,
            _ => current,
        }
    }
}

pub trait Dialect: Sync {
    fn name(&self) -> &'static str;

    /// The variables that turn it on.
    fn settings(&self, url: &str) -> Vec<(&'static str, String)>;

    /// Panics on a call that the provider would not understand or trust.
    fn answer(&self, books: &mut Books, call: &Call) -> (u16, Message);

    /// The buyer's app brings what it was handed, and gets as far as the provider's own screen.
    fn open(&self, books: &mut Books, order: &Value, started: &Value) -> Trade;

    fn payment_notice(&self, trade: &Trade, twist: Twist) -> Message;

    fn refund_notice(&self, refund: &Payback) -> Message;
}

/// It serves until its test's runtime ends.
#[derive(Clone)]
pub struct ProviderServer {
    pub dialect: &'static dyn Dialect,
    pub url: String,
    books: Arc<Mutex<Books>>,
    /// Lets go of the answer that [`Books::holds_next_refund`] held.
    pub release: Arc<Notify>,
}

impl ProviderServer {
    pub async fn start(dialect: &'static dyn Dialect) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let server = Self { dialect, url, books: Arc::default(), release: Arc::default() };
        let serving = server.clone();
        let serve = async move |method: Method, uri: Uri, headers: HeaderMap, body: String| {
            serving.serve(Call { method, uri, headers, body }).await
        };
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(serve)).into_future());
        server
    }

    pub fn books(&self) -> MutexGuard<'_, Books> {
        self.books.lock()
    }

    async fn serve(&self, call: Call) -> Response {
        let ((status, message), is_held) = self.decide(&call);
        if is_held {
            self.release.notified().await;
        }
        let headers = axum::response::AppendHeaders(message.headers);
        (StatusCode::from_u16(status).unwrap(), headers, message.body).into_response()
    }

    fn decide(&self, call: &Call) -> ((u16, Message), bool) {
        let mut books = self.books();
        books.calls.push(call.clone());
        if books.is_stalled {
            return ((504, Message::default()), true);
        }
        if let Some(status) = books.outages.pop_front() {
            // As Stripe's does, a 401 quotes the key.
            let message = if status == 401 { call.header("authorization") } else { "Try later." };
            return (
                (status, json!({"error": {"type": "invalid_request_error", "message": message}}).into()),
                false,
            );
        }
        let refunds = books.refunds.len();
        let answer = self.dialect.answer(&mut books, call);
        (answer, books.refunds.len() > refunds && std::mem::take(&mut books.holds_next_refund))
    }
}
