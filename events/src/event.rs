//! Every event that the log can hold.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    AccessEvent, Booking, BuyerEvent, ClaimEvent, ClockEvent, CouponEvent, DiscountEvent, ExceptionEvent,
    FlashEvent, Horizon, MailEvent, Message, OrderEvent, OrderId, PacketEvent, Receipt, RulesEvent, Settled,
    StockEvent, SubscriptionEvent, UsageEvent, VenueEvent, WalletEvent, WebhookEvent,
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    Access(AccessEvent),
    Stock(StockEvent),
    Flash(FlashEvent),
    Discount(DiscountEvent),
    Venue(VenueEvent),
    Claim(ClaimEvent),
    Coupon(CouponEvent),
    Usage(UsageEvent),
    Order(OrderEvent),
    /// No order will ever have this id, so whatever is held under it can go.
    OrderBarred(OrderId),
    Booked(Booking),
    Wallet(WalletEvent),
    Packet(PacketEvent),
    Buyer(BuyerEvent),
    Subscription(SubscriptionEvent),
    Webhook(WebhookEvent),
    Exception(ExceptionEvent),
    Mail(MailEvent),
    Receipt(Receipt),
    Horizon(Horizon),
    Clock(ClockEvent),
    Rules(RulesEvent),
    /// Back from the archive as it left, because this entry changes it.
    Recalled(Box<Settled>),
}

macro_rules! events_from {
    ($($variant:ident($inner:ty),)+) => {$(
        impl From<$inner> for Event {
            fn from(event: $inner) -> Self {
                Self::$variant(event)
            }
        }
    )+};
}

events_from! {
    Access(AccessEvent),
    Stock(StockEvent),
    Flash(FlashEvent),
    Discount(DiscountEvent),
    Venue(VenueEvent),
    Claim(ClaimEvent),
    Coupon(CouponEvent),
    Usage(UsageEvent),
    Order(OrderEvent),
    Booked(Booking),
    Wallet(WalletEvent),
    Packet(PacketEvent),
    Buyer(BuyerEvent),
    Subscription(SubscriptionEvent),
    Webhook(WebhookEvent),
    Exception(ExceptionEvent),
    Mail(MailEvent),
    Receipt(Receipt),
}

impl From<Message> for Event {
    fn from(message: Message) -> Self {
        Self::Mail(MailEvent::Sent(message))
    }
}
