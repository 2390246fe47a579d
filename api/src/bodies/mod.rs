//! The request bodies that both a route and an import read.

mod discount;
mod flash_item;
mod products;

pub use self::discount::{DiscountLimits, NewDiscount};
pub use self::flash_item::NewFlashItem;
pub use self::products::{ProductIds, product_names};
