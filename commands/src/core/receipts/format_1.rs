//! Reads the receipts of format 1, which hold each command's whole reply as JSON.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use tillroll_events::{
    ApiKey, Balance, CodeBatch, Coupon, CouponSnapshot, Discount, DiscountSnapshot, Endpoint, Exception,
    FlashItem, FlashSale, Money, Order, Product, RedPacket, Refund, Reservation, SavedReply, Subscription,
    Tally, Venue, WebhookDelivery,
};

use super::Saveable;

// These four are format 1's shapes, kept apart so that today's replies can change.

#[derive(Deserialize)]
enum Found<T> {
    New(T),
    Existing(T),
}

#[derive(Deserialize)]
struct CouponInUse {
    coupon: Coupon,
    tally: Tally,
}

#[derive(Deserialize)]
struct DiscountInUse {
    discount: Discount,
    tally: Tally,
}

#[derive(Deserialize)]
enum VenueOutcome {
    Venue(Found<Venue>),
    Discount(Box<Found<DiscountInUse>>),
    Coupon(Box<CouponInUse>),
}

impl<T> Found<T> {
    fn save(&self, save: impl Fn(&T) -> SavedReply) -> SavedReply {
        match self {
            Self::New(inner) => save(inner),
            Self::Existing(inner) => SavedReply::Existing(Box::new(save(inner))),
        }
    }
}

impl CouponInUse {
    fn save(&self) -> SavedReply {
        SavedReply::Coupon(CouponSnapshot::of(&self.coupon, self.tally))
    }
}

impl DiscountInUse {
    fn save(&self) -> SavedReply {
        SavedReply::Discount(DiscountSnapshot::of(&self.discount, self.tally))
    }
}

impl VenueOutcome {
    fn save(&self) -> SavedReply {
        match self {
            Self::Venue(venue) => venue.save(Venue::save),
            Self::Discount(discount) => discount.save(DiscountInUse::save),
            Self::Coupon(coupon) => coupon.save(),
        }
    }
}

/// `command` is the name in the receipt's entry.
pub fn read_format_1_reply(command: &str, json: &str) -> Option<SavedReply> {
    fn read<T: DeserializeOwned>(json: &str, save: impl Fn(&T) -> SavedReply) -> Option<SavedReply> {
        serde_json::from_str(json).ok().as_ref().map(save)
    }
    match command {
        "SetSwitch" | "ClearFlag" | "AdoptCodes" => Some(SavedReply::Done),
        "IssueKey" | "RevokeKey" => read(json, ApiKey::save),
        "PutProduct" => read(json, |found: &Found<_>| found.save(Product::save)),
        "AdjustStock" => read(json, Product::save),
        "ReserveStock" | "SettleReservation" => read(json, Reservation::save),
        "CreateFlashSale" | "SteerFlashSale" => read(json, FlashSale::save),
        "AddFlashItem" | "SteerFlashItem" | "RaiseFlashQuantity" => read(json, FlashItem::save),
        "CreateDiscount" | "AddProduct" => read(json, |found: &Found<_>| found.save(DiscountInUse::save)),
        "StartActivity" | "SteerDiscount" | "RaiseLimits" | "RemoveProduct" => {
            read(json, DiscountInUse::save)
        }
        "CreateVenue" | "EndVenue" | "WithdrawProduct" => read(json, Venue::save),
        "CommitVenueChange" => read(json, VenueOutcome::save),
        "CreateCoupon" | "SteerCoupon" | "RaiseCoupon" | "ClaimCoupon" => read(json, CouponInUse::save),
        "MakeCodes" | "SteerCodeBatch" => read(json, CodeBatch::save),
        "CancelOrder" | "StartPayment" | "ShipOrder" => read(json, Order::save),
        "Refund" => read(json, Refund::save),
        "RetryException" | "ResolveException" => read(json, Exception::save),
        "CreditWallet" => read(json, Balance::save),
        "SendPacket" => read(json, RedPacket::save),
        "ClaimPacket" => read(json, Money::save),
        "CancelSubscription" | "SetMandate" => read(json, Subscription::save),
        "AddEndpoint" | "SwitchEndpoint" => read(json, Endpoint::save),
        "Redeliver" => read(json, WebhookDelivery::save),
        _ => None,
    }
}
