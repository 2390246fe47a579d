//! Sets up the item to be rushed, through the public API.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jiff::{SignedDuration, Timestamp};
use reqwest::{Method, Url};
use serde_json::{Value, json};

use super::Target;

const SELLER: &str = "bench";

pub struct Sale {
    pub target: Target,
    admin: Admin,
    key_path: String,
}

impl Sale {
    /// Adds a new product and opens a sale of all its units, one to a buyer. Purchases are made with a new
    /// storefront key, because an admin's would skip the rate limits.
    pub async fn open(url: &Url, admin_key: &str, quantity: u64) -> Result<Self> {
        ensure!(url.scheme() == "http", "the load generator speaks plain HTTP, so it cannot drive {url}");
        // The rush goes straight to the server, so a proxy here would only hide that it cannot.
        let http = reqwest::Client::builder().no_proxy().timeout(Duration::from_secs(30)).build()?;
        let admin = Admin { http, url: url.clone(), key: admin_key.to_owned() };

        let product_id = format!("item-{:08x}", rand::random::<u32>());
        let product = json!({"name": "Benchmark item", "price": 19_900, "initial_stock": quantity});
        admin.call(Method::PUT, &format!("sellers/{SELLER}/products/{product_id}"), Some(product)).await?;

        // The sale starts an hour in the past, in case the server's clock is behind ours.
        let starts_at = Timestamp::now() - SignedDuration::from_hours(1);
        let ends_at = starts_at + SignedDuration::from_hours(24);
        let sale = json!({"name": "Benchmark", "starts_at": format!("{starts_at:.0}"), "ends_at": format!("{ends_at:.0}")});
        let sale = admin.call(Method::POST, "flash-sales", Some(sale)).await?;

        let item = json!({
            "seller_id": SELLER, "product_id": product_id, "price": 9_900, "quantity": quantity, "limit_per_buyer": 1,
        });
        let items_path = format!("flash-sales/{}/items", text(&sale, "id")?);
        let item = admin.call(Method::POST, &items_path, Some(item)).await?;
        let item_path = format!("flash-items/{}", text(&item, "id")?);
        let item = admin.call(Method::GET, &item_path, None).await?;

        let key = json!({"role": "storefront", "name": "Benchmark"});
        let key = admin.call(Method::POST, "api-keys", Some(key)).await?;
        let target = Target {
            url: admin.resolve(&format!("{item_path}/purchases"))?,
            bearer: text(&key, "key")?.to_owned(),
            code: text(&item, "code")?.to_owned(),
        };
        Ok(Self { target, admin, key_path: format!("api-keys/{}", text(&key, "id")?) })
    }

    pub async fn revoke_key(self) -> Result<()> {
        self.admin.call(Method::DELETE, &self.key_path, None).await.map(drop)
    }
}

struct Admin {
    http: reqwest::Client,
    url: Url,
    key: String,
}

impl Admin {
    fn resolve(&self, path: &str) -> Result<Url> {
        Ok(Url::parse(&format!("{}/v1/{path}", self.url.as_str().trim_end_matches('/')))?)
    }

    async fn call(&self, method: Method, path: &str, body: Option<Value>) -> Result<Value> {
        let url = self.resolve(path)?;
        let mut request = self.http.request(method.clone(), url.clone()).bearer_auth(&self.key);
        if let Some(body) = body {
            request = request.json(&body);
        }
        let response = request.send().await.with_context(|| format!("cannot reach {url}"))?;
        let status = response.status();
        ensure!(status.is_success(), "{method} {url} answered {status}: {}", response.text().await?);
        Ok(response.json().await?)
    }
}

fn text<'a>(reply: &'a Value, field: &str) -> Result<&'a str> {
    reply[field].as_str().with_context(|| format!("the server's reply has no {field}: {reply}"))
}
