//! The demo's story: a sample shop that is driven over HTTP, as any client would drive it.

mod campaign;
mod client;
mod cross_store;
mod flash_sale;
mod sample_shop;

use jiff::civil::Date;

pub use self::client::Client;

pub async fn run(client: &Client, today: Date) -> anyhow::Result<()> {
    flash_sale::run(client).await?;
    cross_store::run(client).await?;
    campaign::run(client).await?;
    sample_shop::fill(client, today).await
}
