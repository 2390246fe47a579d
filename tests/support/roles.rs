//! A client for each role, and tables of what each may do.

use serde_json::json;

use super::{Client, Request, SELLER};

pub struct Roles {
    pub seller: Client,
    pub storefront: Client,
    pub support: Client,
    pub buyer: Client,
}

/// An action, those who may take it, and those who may not.
type Permission<'a> = (&'a dyn Fn(&Client) -> Request, &'a [&'a Client], &'a [&'a Client]);

impl Client {
    pub async fn roles(&self, buyer: &str) -> Roles {
        Roles {
            seller: self.with_new_key(json!({"role": "seller", "seller_id": SELLER})).await,
            storefront: self.with_new_key(json!({"role": "storefront"})).await,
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
