//! Tests of the real `tillroll` binary, from outside. `tests/run` starts the services that they need.

mod support;

mod access;
mod archive;
mod backups;
mod bad_input;
mod cluster;
mod command_line;
mod coupons;
mod crashes;
mod damaged_logs;
mod discounts;
mod flash_sales;
mod fulfilment;
mod funnel;
mod funnel_nodes;
mod idempotency;
mod money_access;
mod operations;
mod orders;
mod payments;
mod prices;
mod promotion_models;
mod providers;
mod read_models;
mod recovery;
mod refunds;
mod rush;
mod secure_connections;
mod settlement;
mod simulator;
mod stock;
mod suppliers;
mod venues;
mod wallets;
mod webhooks;
