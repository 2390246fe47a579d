//! Names one version of a record, whatever the record's type.

use tillroll_events::{Coupon, Discount, FlashItem, FlashSale, PriceList, Product, Venue, Version};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Revision {
    pub record: String,
    pub version: Version,
}

pub trait Versioned {
    fn revision(&self) -> Revision;
}

impl Versioned for Product {
    fn revision(&self) -> Revision {
        Revision { record: format!("{}:{}", self.seller_id, self.product_id), version: self.version }
    }
}

macro_rules! versioned_by_id {
    ($($record:ty),+) => {$(
        impl Versioned for $record {
            fn revision(&self) -> Revision {
                Revision { record: self.id.to_string(), version: self.version }
            }
        }
    )+};
}

versioned_by_id!(Coupon, Discount, FlashItem, FlashSale, PriceList, Venue);
