//! JSON over HTTP, with replies that can be asserted on.

use std::fmt;

use futures_util::future::LocalBoxFuture;
use reqwest::header::HeaderMap;
use reqwest::{Method, RequestBuilder};
use serde_json::Value;

use super::{Fields, Server, assert_documented};

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    url: String,
    bearer: Option<String>,
}

impl Client {
    pub fn new(server: &Server, bearer: &str) -> Self {
        Self { http: server.http.clone(), url: server.url.clone(), bearer: Some(bearer.to_owned()) }
    }

    pub fn with_bearer(&self, bearer: &str) -> Self {
        Self { bearer: Some(bearer.to_owned()), ..self.clone() }
    }

    pub fn anonymous(&self) -> Self {
        Self { bearer: None, ..self.clone() }
    }

    pub fn get(&self, path: &str) -> Request {
        self.request(Method::GET, path)
    }

    pub fn delete(&self, path: &str) -> Request {
        self.request(Method::DELETE, path)
    }

    pub fn put(&self, path: &str, body: Value) -> Request {
        Request(self.request(Method::PUT, path).0.json(&body))
    }

    pub fn patch(&self, path: &str, body: Value) -> Request {
        Request(self.request(Method::PATCH, path).0.json(&body))
    }

    pub fn post(&self, path: &str, body: Value) -> Request {
        self.post_raw(path, body.to_string())
    }

    /// Sends any bytes with a JSON content type.
    pub fn post_raw(&self, path: &str, body: impl Into<Vec<u8>>) -> Request {
        Request(self.post_empty(path).0.header("content-type", "application/json").body(body.into()))
    }

    /// A POST without a body, such as a cancellation.
    pub fn post_empty(&self, path: &str) -> Request {
        self.request(Method::POST, path)
    }

    /// Returns the entries of every page of a list.
    pub async fn list(&self, path: &str) -> Vec<Value> {
        let separator = if path.contains('?') { '&' } else { '?' };
        let mut page = self.get(path).await.ok();
        let mut entries = page.list("data").to_vec();
        while let Some(cursor) = page["next_cursor"].as_str() {
            let query = serde_urlencoded::to_string([("cursor", cursor)]).unwrap();
            page = self.get(&format!("{path}{separator}{query}")).await.ok();
            entries.extend_from_slice(page.list("data"));
        }
        entries
    }

    pub fn request(&self, method: Method, path: &str) -> Request {
        let request = self.http.request(method, format!("{}{path}", self.url));
        Request(match &self.bearer {
            Some(bearer) => request.bearer_auth(bearer),
            None => request,
        })
    }
}

/// A request that is sent when it is awaited.
#[must_use]
pub struct Request(RequestBuilder);

impl Request {
    pub fn header(self, name: &str, value: &str) -> Self {
        Self(self.0.header(name, value))
    }

    pub fn body(self, body: String) -> Self {
        Self(self.0.body(body))
    }

    pub fn key(self, idempotency_key: &str) -> Self {
        self.header("idempotency-key", idempotency_key)
    }

    pub fn new_key(self) -> Self {
        self.key(&format!("{:x}", rand::random::<u64>()))
    }

    /// Sends the request, and returns an error instead of panicking if the connection fails.
    pub async fn try_send(self) -> reqwest::Result<Reply> {
        let (http, request) = self.0.build_split();
        let request = request?;
        let (method, path) = (request.method().clone(), request.url().path().to_owned());
        let response = http.execute(request).await?;
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let text = response.text().await?;
        let body = serde_json::from_str(&text).unwrap_or(Value::String(text));
        let reply = Reply { request_line: format!("{method} {path}"), status, headers, body };
        assert_documented(&method, &path, &reply);
        Ok(reply)
    }
}

impl IntoFuture for Request {
    type Output = Reply;
    type IntoFuture = LocalBoxFuture<'static, Reply>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async { self.try_send().await.expect("the server should answer") })
    }
}

/// Sends all the requests concurrently.
pub async fn concurrently(requests: impl IntoIterator<Item = Request>) -> Vec<Reply> {
    futures_util::future::join_all(requests.into_iter().map(Request::into_future)).await
}

/// Returns the created resources, and asserts that every other reply is a 409 with this code.
#[track_caller]
pub fn winners(replies: Vec<Reply>, code_for_losers: &str) -> Vec<Value> {
    let (won, lost): (Vec<_>, Vec<_>) = replies.into_iter().partition(|reply| reply.status == 201);
    for reply in lost {
        reply.refused(409, code_for_losers);
    }
    won.into_iter().map(|reply| reply.body).collect()
}

#[must_use]
pub struct Reply {
    request_line: String,
    pub status: u16,
    headers: HeaderMap,
    /// The parsed JSON, or a string if the body was not JSON.
    pub body: Value,
}

impl Reply {
    #[track_caller]
    pub fn ok(self) -> Value {
        self.with_status(200)
    }

    #[track_caller]
    pub fn created(self) -> Value {
        self.with_status(201)
    }

    #[track_caller]
    pub fn accepted(self) -> Value {
        self.with_status(202)
    }

    #[track_caller]
    pub fn acknowledged(self) {
        assert!((200..300).contains(&self.status), "expected 2xx: {self:?}");
    }

    /// Asserts that the reply is an RFC 9457 problem with this status, and returns the problem.
    #[track_caller]
    pub fn problem(self, status: u16) -> Value {
        assert_eq!(self.status, status, "{self:?}");
        assert_eq!(self.header("content-type"), Some("application/problem+json"), "{self:?}");
        assert!(self.body["code"].is_string() && self.body["detail"].is_string(), "{self:?}");
        self.body
    }

    #[track_caller]
    pub fn refused(self, status: u16, code: &str) -> Value {
        assert_eq!(self.body["code"], code, "{self:?}");
        self.problem(status)
    }

    /// Asserts a problem with any 4xx status. Use this where the contract names no particular status.
    #[track_caller]
    pub fn rejected(self) -> Value {
        let status = self.status;
        assert!((400..500).contains(&status), "expected 4xx: {self:?}");
        self.problem(status)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    #[track_caller]
    fn with_status(self, status: u16) -> Value {
        assert_eq!(self.status, status, "{self:?}");
        self.body
    }
}

impl fmt::Debug for Reply {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} answered {} {}", self.request_line, self.status, self.body)
    }
}
