//! Offers: discounts and coupons, the venues that group them, which products they cover, their limits, and pricing.

pub mod coupons;
pub(crate) mod coverage;
pub mod discounts;
pub mod pricing;
pub(crate) mod usage;
pub mod venues;
