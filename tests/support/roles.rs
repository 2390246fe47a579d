//! A client for each role, and tables of what each may do.

use serde_json::{Value, json};

use super::{Client, Fields, Request, SELLER};

pub struct Roles {
    pub seller: Client,
    pub storefront: Client,
    pub support: Client,
    pub buyer: Client,
}

/// An action, the clients that may take it, and the clients that may not.
type Permission<'a> = (&'a dyn Fn(&Client) -> Request, &'a [&'a Client], &'a [&'a Client]);

impl Client {
    pub async fn with_new_key(&self, key: Value) -> Self {
        self.with_bearer(self.post("/v1/api-keys", key).await.created().text("key"))
    }

    /// A client with a new seller's API key.
    pub async fn as_seller(&self, seller: &str) -> Self {
        self.with_new_key(json!({"role": "seller", "seller_id": seller})).await
    }

    /// A client with a new storefront API key.
    pub async fn as_storefront(&self) -> Self {
        self.with_new_key(json!({"role": "storefront"})).await
    }

    pub async fn roles(&self, buyer: &str) -> Roles {
        Roles {
            seller: self.as_seller(SELLER).await,
            storefront: self.as_storefront().await,
            support: self.with_new_key(json!({"role": "support"})).await,
            buyer: self.as_buyer(buyer),
        }
    }

    pub async fn assert_permissions(&self, permissions: &[Permission<'_>]) {
        for (action, allowed, forbidden) in permissions {
            action(&self.anonymous()).await.problem(401);
            for client in *forbidden {
                action(client).await.problem(403);
            }
            for client in *allowed {
                action(client).await.acknowledged();
            }
        }
    }
}
