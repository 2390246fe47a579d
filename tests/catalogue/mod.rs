//! Products and their stock.

mod stock;
