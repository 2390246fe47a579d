//! Price lists, discounts, coupons and venues, and the prices that result from them.

mod applications;
mod campaign;
mod coupons;
mod discounts;
mod edits;
mod previews;
mod prices;
mod venues;
mod warnings;
