//! `tillroll bench`: puts one item on sale at a running server, and rushes it.

mod connection;
mod report;
mod rush;
mod sale;

use anyhow::{Context, ensure};
use reqwest::Url;

pub use report::Report;
pub use rush::{Load, Target};
pub use sale::open_sale;

#[derive(Debug, clap::Args)]
#[command(
    after_help = "Needs TILLROLL_ADMIN_KEY. The sale and its orders stay in the server's log for good."
)]
pub struct Args {
    /// The server to drive, over plain HTTP
    #[arg(long, env = "TILLROLL_URL")]
    url: Url,
    #[command(flatten)]
    load: Load,
    /// Units on sale; with fewer than there are requests, the rest measure refusals
    #[arg(long, env = "TILLROLL_QUANTITY", default_value_t = AMPLE_QUANTITY)]
    quantity: u64,
    /// Print the report as JSON
    #[arg(long, env = "TILLROLL_JSON")]
    json: bool,
}

/// More units than a rush of a few seconds can buy.
pub const AMPLE_QUANTITY: u64 = 1_000_000;

pub async fn run(args: Args) -> anyhow::Result<()> {
    let admin_key = std::env::var("TILLROLL_ADMIN_KEY").context("set TILLROLL_ADMIN_KEY to an admin key")?;
    let target = open_sale(&args.url, &admin_key, args.quantity).await?;
    let report = args.load.rush(&target).await?;
    if args.json {
        println!("{}", serde_json::to_string(&report)?);
    } else {
        print!("{report}");
    }
    ensure!(
        report.broken_connections == 0,
        "{} connections broke or went unanswered",
        report.broken_connections
    );
    Ok(())
}
