//! Runs the tour as each kind of caller, and checks every status against the table in `access.txt`.

use std::cell::RefCell;
use std::collections::BTreeSet;

use reqwest::Method;
use serde_json::Map;

use super::{examples, tour};
use crate::support::*;

/// The tour needs one cancelled order to be enough to flag a buyer.
pub const FLAGS: [&str; 2] = ["--strikes-to-flag", "1"];
/// This buyer and [`SELLER`] own the resources in the tour.
pub const BUYER: &str = "ann";

scenarios!(
    as_the_admin_which_gives_the_examples on embedded with super::FLAGS,
    as_the_seller with super::FLAGS,
    as_a_storefront on embedded with super::FLAGS,
    as_support on embedded with super::FLAGS,
    as_the_buyer on embedded with super::FLAGS,
    with_no_key on embedded with super::FLAGS,
    as_another_seller with super::FLAGS,
    as_another_buyer with super::FLAGS,
);

async fn as_the_admin_which_gives_the_examples(shop: &Shop) {
    examples::check(walk(shop, "admin", shop.admin()).await);
}

async fn as_the_seller(shop: &Shop) {
    walk(shop, "seller", shop.roles(BUYER).await.seller).await;
}

async fn as_a_storefront(shop: &Shop) {
    walk(shop, "storefront", shop.roles(BUYER).await.storefront).await;
}

async fn as_support(shop: &Shop) {
    walk(shop, "support", shop.roles(BUYER).await.support).await;
}

async fn as_the_buyer(shop: &Shop) {
    walk(shop, "buyer", shop.as_buyer(BUYER)).await;
}

async fn with_no_key(shop: &Shop) {
    walk(shop, "nobody", shop.anonymous()).await;
}

async fn as_another_seller(shop: &Shop) {
    walk(shop, "other-seller", shop.with_new_key(json!({"role": "seller", "seller_id": "bolt"})).await).await;
}

async fn as_another_buyer(shop: &Shop) {
    walk(shop, "other-buyer", shop.as_buyer("bob")).await;
}

/// Takes the tour as the caller of one of the table's columns. Returns each operation's request and reply.
pub async fn walk(shop: &Shop, column: &str, caller: Client) -> Map<String, Value> {
    let table = std::fs::read_to_string("tests/contract/access.txt").unwrap();
    let lines = table.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let mut rows: Vec<Vec<_>> = lines.map(|line| line.split_whitespace().collect()).collect();
    let place = rows.remove(0).iter().position(|heading| *heading == column).unwrap();
    let expected = rows.iter().map(|row| (row[0], row[place])).collect();
    let walk = Walk { shop, column, caller, expected, seen: RefCell::default(), faults: RefCell::default() };

    tour::take(&walk).await;

    let (seen, mut faults) = (walk.seen.take(), walk.faults.take());
    let documented: BTreeSet<_> = Operation::all().map(|operation| operation.name()).collect();
    let toured: BTreeSet<_> = seen.keys().map(String::as_str).collect();
    let tabled: BTreeSet<_> = rows.iter().map(|row| row[0]).collect();
    faults.extend(documented.difference(&toured).map(|name| format!("{name} is not in the tour")));
    faults.extend(
        documented
            .symmetric_difference(&tabled)
            .map(|name| format!("{name} is in only one of access.txt and the document")),
    );
    assert!(faults.is_empty(), "as {column}:\n{}", faults.join("\n"));
    seen
}

pub struct Walk<'a> {
    /// The admin's client, for set-up requests that are not checked against the table.
    pub shop: &'a Shop,
    pub column: &'a str,
    caller: Client,
    /// Each operation's expected outcome: `ok`, or a status.
    expected: Vec<(&'a str, &'a str)>,
    seen: RefCell<Map<String, Value>>,
    faults: RefCell<Vec<String>>,
}

impl Walk<'_> {
    /// Waits until a list has entries, because otherwise another party's empty page would prove nothing.
    pub async fn get(&self, target: &str) -> Value {
        let has_entries = |reply: &Reply| reply.body["data"] != json!([]);
        eventually(async || self.shop.get(target).await, has_entries).await.ok();
        self.step(Method::GET, target, None, &[]).await
    }

    pub async fn post(&self, target: &str, body: Value) -> Value {
        self.step(Method::POST, target, Some(body), &[]).await
    }

    pub async fn post_empty(&self, target: &str) -> Value {
        self.step(Method::POST, target, None, &[]).await
    }

    pub async fn put(&self, target: &str, body: Value) -> Value {
        self.step(Method::PUT, target, Some(body), &[]).await
    }

    pub async fn patch(&self, target: &str, body: Value) -> Value {
        self.step(Method::PATCH, target, Some(body), &[]).await
    }

    pub async fn delete(&self, target: &str) -> Value {
        self.step(Method::DELETE, target, None, &[]).await
    }

    /// Sends one request, and checks its outcome. A body that is a string is sent unchanged.
    ///
    /// If the caller is refused, the admin sends the same request. That proves the request valid, and lets the tour go
    /// on.
    pub async fn step(
        &self,
        method: Method,
        target: &str,
        body: Option<Value>,
        headers: &[(&str, String)],
    ) -> Value {
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let operation = Operation::of(&method, path).unwrap_or_else(|| panic!("{method} {path} is no route"));
        let text = body.as_ref().map(|body| body.as_str().map_or_else(|| body.to_string(), String::from));
        let send = |client: &Client| {
            let request = client.request(method.clone(), target).body(text.clone().unwrap_or_default());
            headers.iter().fold(request, |request, (name, value)| request.header(name, value))
        };

        let mut reply = send(&self.caller).await;
        self.check_outcome(&operation, body.as_ref().unwrap_or(&Value::Null), &reply);
        if reply.status >= 300 {
            reply = send(self.shop).await;
            assert!(reply.status < 300, "{reply:?}");
        }

        let mut parameters: Vec<(String, String)> = serde_urlencoded::from_str(query).unwrap();
        let others = operation
            .ids_in(path)
            .unwrap()
            .into_iter()
            .chain(headers.iter().map(|(name, value)| (*name, &**value)));
        parameters.extend(others.map(|(name, value)| (name.into(), value.into())));
        let example = json!({
            "parameters": Value::from_iter(parameters), "request": body, "status": reply.status, "reply": reply.body,
        });
        self.seen.borrow_mut().entry(operation.name()).or_insert(example);
        reply.body
    }

    fn check_outcome(&self, operation: &Operation, request: &Value, reply: &Reply) {
        let name = operation.name();
        let Some((_, expected)) = self.expected.iter().find(|(each, _)| *each == name) else { return };
        let outcome = if reply.status < 300 { "ok".to_owned() } else { reply.status.to_string() };
        let shows_the_shop = outcome == "ok" && operation.entry["security"].is_array();
        let hidden = match self.column {
            "other-seller" => Some(SELLER),
            "other-buyer" => Some(BUYER),
            _ => None,
        };
        let is_shown = |party: &str| shows_the_shop && names(&reply.body, party) && !names(request, party);
        if outcome != *expected {
            self.faults.borrow_mut().push(format!("{name} should be {expected}, but {reply:?}"));
        } else if hidden.is_some_and(is_shown) {
            self.faults.borrow_mut().push(format!("{name} shows another party's things: {reply:?}"));
        }
    }
}

/// Whether the body has the party's id as a whole word. A generated id may contain it by chance.
fn names(body: &Value, party: &str) -> bool {
    body.to_string()
        .replace("\\n", " ")
        .split(|letter: char| !letter.is_alphanumeric())
        .any(|word| word == party)
}
