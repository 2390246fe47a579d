//! How each kind of reply is saved in a receipt, and made again for a retry.

use std::collections::BTreeSet;

use tillroll_events::{
    ApiKey, Balance, CodeBatch, CouponCode, CouponState, DiscountState, Endpoint, Exception, FlashItem,
    FlashSale, Money, Order, OrderState, Product, RedPacket, Refund, RefundStatus, Reservation, SavedReply,
    SettledId, Subscription, Venue, WebhookDelivery,
};

use crate::coupons::CouponInUse;
use crate::discounts::DiscountInUse;
use crate::stock::SavedProduct;
use crate::venues::Outcome;
use crate::{Found, Scope, Shop};

/// The reply of a command that takes an idempotency key.
pub trait Saveable: Sized {
    fn save(&self) -> SavedReply;

    /// None if what was saved is another kind of reply. `named` is what the retried command names.
    fn restore(saved: &SavedReply, shop: &Shop, named: &[SettledId]) -> Option<Self>;
}

macro_rules! saved_whole {
    ($($variant:ident($record:ty),)+) => {$(
        impl Saveable for $record {
            fn save(&self) -> SavedReply {
                SavedReply::$variant(Clone::clone(self).into())
            }

            fn restore(saved: &SavedReply, _: &Shop, _: &[SettledId]) -> Option<Self> {
                if let SavedReply::$variant(record) = saved { Some(Self::clone(record)) } else { None }
            }
        }
    )+};
}

saved_whole! {
    Amount(Money),
    ApiKey(ApiKey),
    Balance(Balance),
    CodeBatch(CodeBatch),
    Delivery(WebhookDelivery),
    Endpoint(Endpoint),
    Exception(Exception),
    FlashItem(FlashItem),
    FlashSale(FlashSale),
    Product(Product),
    RedPacket(RedPacket),
    Subscription(Subscription),
    Venue(Venue),
}

impl Saveable for () {
    fn save(&self) -> SavedReply {
        SavedReply::Done
    }

    fn restore(saved: &SavedReply, _: &Shop, _: &[SettledId]) -> Option<Self> {
        (*saved == SavedReply::Done).then_some(())
    }
}

/// The imported codes that were new. To a retry, none is.
impl Saveable for BTreeSet<CouponCode> {
    fn save(&self) -> SavedReply {
        SavedReply::Done
    }

    fn restore(saved: &SavedReply, _: &Shop, _: &[SettledId]) -> Option<Self> {
        (*saved == SavedReply::Done).then(Self::new)
    }
}

impl<T: Saveable> Saveable for Found<T> {
    fn save(&self) -> SavedReply {
        match self {
            Self::New(inner) => inner.save(),
            Self::Existing(inner) => SavedReply::Existing(Box::new(inner.save())),
        }
    }

    fn restore(saved: &SavedReply, shop: &Shop, named: &[SettledId]) -> Option<Self> {
        match saved {
            SavedReply::Existing(inner) => T::restore(inner, shop, named).map(Self::Existing),
            inner => T::restore(inner, shop, named).map(Self::New),
        }
    }
}

/// A retry changes nothing.
impl Saveable for SavedProduct {
    fn save(&self) -> SavedReply {
        self.product.save()
    }

    fn restore(saved: &SavedReply, shop: &Shop, named: &[SettledId]) -> Option<Self> {
        Some(Self { product: Found::restore(saved, shop, named)?, is_changed: false })
    }
}

impl Saveable for CouponInUse {
    fn save(&self) -> SavedReply {
        SavedReply::Coupon(CouponState::of(&self.coupon, self.tally))
    }

    fn restore(saved: &SavedReply, shop: &Shop, _: &[SettledId]) -> Option<Self> {
        let SavedReply::Coupon(then) = saved else { return None };
        Some(Self { coupon: then.rewind(shop.coupons.get(then.id)?), tally: then.tally })
    }
}

impl Saveable for DiscountInUse {
    fn save(&self) -> SavedReply {
        SavedReply::Discount(DiscountState::of(&self.discount, self.tally))
    }

    fn restore(saved: &SavedReply, shop: &Shop, _: &[SettledId]) -> Option<Self> {
        let SavedReply::Discount(then) = saved else { return None };
        let current = &shop.discounts.find(then.id, &Scope::Everyone).ok()?.record;
        Some(Self { discount: then.rewind(current), tally: then.tally })
    }
}

impl Saveable for Outcome {
    fn save(&self) -> SavedReply {
        match self {
            Self::Venue(venue) => venue.save(),
            Self::Discount(discount) => discount.save(),
            Self::Coupon(coupon) => coupon.save(),
        }
    }

    fn restore(saved: &SavedReply, shop: &Shop, named: &[SettledId]) -> Option<Self> {
        (Found::restore(saved, shop, named).map(Self::Venue))
            .or_else(|| Found::restore(saved, shop, named).map(Box::new).map(Self::Discount))
            .or_else(|| CouponInUse::restore(saved, shop, named).map(Box::new).map(Self::Coupon))
    }
}

impl Saveable for Order {
    fn save(&self) -> SavedReply {
        SavedReply::Order(OrderState::of(self))
    }

    fn restore(saved: &SavedReply, shop: &Shop, _: &[SettledId]) -> Option<Self> {
        let SavedReply::Order(then) = saved else { return None };
        Some(then.rewind(shop.orders.get(then.id)?))
    }
}

impl Saveable for Refund {
    fn save(&self) -> SavedReply {
        SavedReply::Refund(self.id)
    }

    fn restore(saved: &SavedReply, shop: &Shop, named: &[SettledId]) -> Option<Self> {
        let (SavedReply::Refund(id), [SettledId::Order(order_id)]) = (saved, named) else { return None };
        let current = shop.orders.get(*order_id)?.refund(*id)?;
        // A refund without cash is finished as it is accepted.
        let status = if current.provider.is_some() { RefundStatus::Pending } else { RefundStatus::Succeeded };
        Some(Self { status, provider_refund_id: None, ..current.clone() })
    }
}

impl Saveable for Reservation {
    fn save(&self) -> SavedReply {
        SavedReply::Reservation { id: self.id, status: self.status }
    }

    fn restore(saved: &SavedReply, shop: &Shop, _: &[SettledId]) -> Option<Self> {
        let SavedReply::Reservation { id, status } = *saved else { return None };
        Some(Self { status, ..shop.inventory.reservation(id)? })
    }
}
