//! What one partition tells another. The log is the outbox, so a message survives its sender.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    BuyerId, CodeTarget, CouponCode, CouponId, FlashItemId, FlashSaleId, Money, OfferId, OrderId, PartChange,
    Partition, ProductId, ProposalKey, RedPacketId, Route, RunState, SellerId, Units, VenueId,
};

/// Something that holds units or a use for an order until it learns the order's fate.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Holder {
    Seller(SellerId),
    /// A coupon, or a discount with limits.
    Offer(OfferId),
}

impl Holder {
    pub fn route(&self) -> Route {
        match self {
            Self::Seller(seller_id) => seller_id.route(),
            Self::Offer(offer_id) => offer_id.route(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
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
        /// The item and the buyer of a flash order.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        flash: Option<(FlashItemId, BuyerId)>,
    },
    RefundFlashUnits {
        order_id: OrderId,
        item_id: FlashItemId,
        quantity: u64,
    },
    /// A refund gives an offer `amount` back. It says all that a discount needs, which forgets old uses.
    RefundUse {
        order_id: OrderId,
        offer_id: OfferId,
        buyer_id: BuyerId,
        amount: Money,
        /// What the offer still takes off the order. Absent if the use itself goes back.
        left: Option<Money>,
    },
    /// Its order was refunded in full. Only format 1 sent it.
    ReturnCoupon {
        order_id: OrderId,
        coupon_id: CouponId,
    },
    PayShare {
        packet_id: RedPacketId,
        buyer_id: BuyerId,
        amount: Money,
    },
    /// A venue's verdict on a change, for one of its sellers.
    SettleProposal {
        key: ProposalKey,
        adopted: bool,
    },
    NarrowPart {
        venue_id: VenueId,
        seller_id: SellerId,
        changes: Vec<PartChange>,
    },
    /// At least one code, and all of one partition.
    FileCodes {
        target: CodeTarget,
        codes: Vec<CouponCode>,
    },
    /// From a seller to a sale, which answers with [`Message::FollowSale`].
    EnterItem {
        sale_id: FlashSaleId,
        item_id: FlashItemId,
        seller_id: SellerId,
        product_id: ProductId,
    },
    /// From a seller to a sale, when an item has been ended early.
    LeaveSale {
        sale_id: FlashSaleId,
        item_id: FlashItemId,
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
            Self::Restock { seller_id, .. } | Self::NarrowPart { seller_id, .. } => seller_id.route(),
            Self::PayShare { buyer_id, .. } => buyer_id.route(),
            Self::RefundUse { offer_id, .. } => offer_id.route(),
            Self::ReturnCoupon { coupon_id, .. } => coupon_id.route(),
            Self::SettleProposal { key, .. } => key.seller_id.route(),
            Self::FileCodes { codes, .. } => codes.first().map_or(Route::CONTROL, CouponCode::route),
            Self::EnterItem { sale_id, .. } | Self::LeaveSale { sale_id, .. } => sale_id.route(),
            Self::FollowSale { item_id, .. } | Self::RefundFlashUnits { item_id, .. } => item_id.route(),
        }
    }
}

/// Messages are numbered from 1 for each pair of partitions, in the order of their `Sent` events.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[serde(rename = "MailEvent")]
pub enum OutboxEvent {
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
