//! Discounts, coupons and venues, and the prices that result from them.

mod coupons;
mod discounts;
mod previews;
mod prices;
mod venues;
