//! API keys, degrade switches, and the actor who caused a log entry.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    ApiKeyId, BuyerId, Digest, InvalidText, Provider, SellerId, Timestamp, stored_as_text, string_enum,
};

string_enum! {
    pub enum Role {
        Admin = "admin",
        Seller = "seller",
        Storefront = "storefront",
        Support = "support",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ApiKey {
    pub id: ApiKeyId,
    pub role: Role,
    pub seller_id: Option<SellerId>,
    pub name: Option<String>,
    /// The key itself is random and long, so a fast hash protects it as well as a slow one.
    pub secret_hash: Digest,
    pub revoked_at: Option<Timestamp>,
}

string_enum! {
    /// A kind of work that an operator can shed at run time.
    pub enum Switch {
        Listings = "listings",
        Quotes = "quotes",
        Exports = "exports",
        NewOrders = "new_orders",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AccessEvent {
    KeyIssued(ApiKey),
    KeyRevoked { key_id: ApiKeyId },
    Switched { switch: Switch, shed: bool },
}

/// Who caused a log entry.
#[derive(Clone, PartialEq, Eq)]
pub enum Actor {
    /// The holder of the admin key that the server was started with.
    Admin,
    Key(ApiKeyId),
    /// A buyer's own app, with a token from the shop's login.
    Buyer(BuyerId),
    Provider(Provider),
    /// A timer, or a message from another partition.
    System,
}

impl fmt::Display for Actor {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Admin => formatter.write_str("admin"),
            Self::Key(key_id) => write!(formatter, "key:{key_id}"),
            Self::Buyer(buyer_id) => write!(formatter, "buyer:{buyer_id}"),
            Self::Provider(provider) => write!(formatter, "provider:{provider}"),
            Self::System => formatter.write_str("system"),
        }
    }
}

impl FromStr for Actor {
    type Err = InvalidText;

    fn from_str(text: &str) -> Result<Self, InvalidText> {
        match text.split_once(':').unwrap_or((text, "")) {
            ("admin", "") => Ok(Self::Admin),
            ("key", key_id) => key_id.parse().map(Self::Key),
            ("buyer", buyer_id) => buyer_id.parse().map(Self::Buyer),
            ("provider", provider) => provider.parse().map(Self::Provider),
            ("system", "") => Ok(Self::System),
            _ => Err(InvalidText("admin, system, or a key, buyer or provider with its id")),
        }
    }
}

stored_as_text!(Actor, "description": "`admin`, `system`, `key:ID`, `buyer:ID` or `provider:NAME`");
