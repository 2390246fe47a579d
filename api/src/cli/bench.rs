//! `tillroll bench`: rushes one item at a running server, and prints the report.

use std::num::NonZeroU32;
use std::sync::Arc;

use anyhow::{Context, ensure};
use reqwest::Url;

use super::secrets::secret;
use crate::bench::{Load, Pace, Sale};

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
    #[arg(long, env = "TILLROLL_QUANTITY", default_value_t = 1_000_000)]
    quantity: u64,
    /// Purchases a second, which arrive whether or not earlier ones are answered [default: as many as are answered]
    #[arg(long, env = "TILLROLL_RATE")]
    rate: Option<NonZeroU32>,
    /// Print the report as JSON
    #[arg(long, env = "TILLROLL_JSON")]
    json: bool,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let admin_key = secret("TILLROLL_ADMIN_KEY")?.context("set TILLROLL_ADMIN_KEY to an admin key")?;
    let sale = Sale::open(&args.url, &admin_key, args.quantity).await?;
    let pace = args.rate.map_or(Pace::ClosedLoop, Pace::PerSecond);
    let report = args.load.rush(&sale.target, pace, Arc::default()).await;
    let revoked = sale.revoke_key().await;
    let report = report?;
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
    revoked
}
