//! What one partition tells another. The log is the outbox, so a message survives its sender.

use serde::{Deserialize, Serialize};

use crate::{FlashItemId, FlashSaleId, OrderId, Partition, ProductId, Route, RunState, SellerId, Units};

/// Something that holds units for an order until it learns the order's fate.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Holder {
    Seller(SellerId),
}

impl Holder {
    pub fn route(&self) -> Route {
        match self {
            Self::Seller(seller_id) => seller_id.route(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Message {
    ConfirmHold {
        order_id: OrderId,
        holder: Holder,
    },
    ReleaseHold {
        order_id: OrderId,
        holder: Holder,
    },
    Restock {
        order_id: OrderId,
        seller_id: SellerId,
        lines: Vec<Units>,
    },
    /// From a seller to a sale, which answers with [`Message::FollowSale`].
    EnterItem {
        sale_id: FlashSaleId,
        item_id: FlashItemId,
        seller_id: SellerId,
        product_id: ProductId,
    },
    /// From a sale to one of its items.
    FollowSale {
        item_id: FlashItemId,
        state: RunState,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        listing_name: Option<String>,
    },
}

impl Message {
    pub fn route(&self) -> Route {
        match self {
            Self::ConfirmHold { holder, .. } | Self::ReleaseHold { holder, .. } => holder.route(),
            Self::Restock { seller_id, .. } => seller_id.route(),
            Self::EnterItem { sale_id, .. } => sale_id.route(),
            Self::FollowSale { item_id, .. } => item_id.route(),
        }
    }
}

/// Messages are numbered from 1 for each pair of partitions, in the order of their `Sent` events.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MailEvent {
    Sent(Message),
    /// The record's other events are this message's effects.
    Received {
        from: Partition,
        number: u64,
    },
    /// The receiver has logged every message up to this number.
    Acknowledged {
        by: Partition,
        number: u64,
    },
}
