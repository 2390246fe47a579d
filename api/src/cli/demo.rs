//! `tillroll demo`: runs the demo on an embedded shop in a folder of its own, audits it, and serves on.

use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::ensure;
use serde_json::json;
use tillroll_infra::Storage;
use tillroll_infra::standard_webhooks::Secret;

use super::flags::{NodeFlags, address};
use super::secrets::{secret, secrets};
use crate::access::new_key;
use crate::app::NodeRole;
use crate::demo::{self, Client};
use crate::http::listen;
use crate::server::{Config, Secrets, Server, stop_signal};

#[derive(clap::Args)]
pub struct Args {
    /// Stop after the audit, instead of serving on
    #[arg(long, env = "TILLROLL_EXIT")]
    exit: bool,
    /// The address to serve HTTP on [default: 127.0.0.1:8080, or a free port if that is taken]
    #[arg(long, env = "TILLROLL_LISTEN", value_name = "ADDR", value_parser = address)]
    listen: Option<SocketAddr>,
    /// Keep the sample shop in this folder [default: a temporary one]
    // No variable: one meant for `serve` would put sample orders into a real shop.
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,
    #[command(flatten)]
    node: NodeFlags,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let loopback = |port| listen(SocketAddr::from(([127, 0, 0, 1], port)));
    let listener = args.listen.map_or_else(|| loopback(8080).or_else(|_| loopback(0)), listen)?;
    let url = format!("http://{}", listener.local_addr()?);
    let temporary = tempfile::Builder::new().prefix("tillroll-demo-").tempdir()?;
    let data_dir = args.data_dir.unwrap_or_else(|| temporary.path().to_owned());

    let given = secrets()?;
    let shown = |given: bool, variable: &str, made: &str| {
        if given { format!("${variable}") } else { made.to_owned() }
    };
    let admin_key = given.admin_key.clone().unwrap_or_else(new_key);
    let sandbox_secret = secret("TILLROLL_SANDBOX_SECRET")?.unwrap_or_else(Secret::generate);
    let admin_key_shown = shown(given.admin_key.is_some(), "TILLROLL_ADMIN_KEY", &admin_key);
    let sandbox_secret_shown = shown(given.sandbox.is_some(), "TILLROLL_SANDBOX_SECRET", &sandbox_secret);
    let sign_in = if given.admin_key.is_some() { String::new() } else { format!("#key={admin_key}") };
    let secrets =
        Secrets { admin_key: Some(admin_key.clone()), sandbox: Some(sandbox_secret.parse()?), ..given };

    let storage = Storage::Embedded { data_dir: data_dir.clone() };
    let config = Config {
        is_demo: true,
        ..args.node.config(storage, secrets, NodeRole::ALL.to_vec(), listener.local_addr()?)?
    };
    let client = Client::new(url.clone(), admin_key, sandbox_secret.parse()?, config.settings.currency)?;
    let today = config.settings.zone().to_datetime(jiff::Timestamp::now()).date();
    let mut server = Server::start(config, listener).await?;
    server.ready().await?;

    demo::run(&client, today).await?;

    let verification = server.read_models.verify(&Default::default()).await?;
    println!("\nThe audit, from a fresh replay of the log\n{verification}");
    ensure!(verification.passed(), "the audit found faults");
    if args.exit {
        return server.run_until(async {}).await;
    }
    let stop = stop_signal()?;
    println!("\nStill serving until Ctrl-C. The API is described at {url}/docs");
    println!("  Console         {url}/console{sign_in}");
    println!("  Admin key       {admin_key_shown}");
    for (title, key) in [
        ("Seller's key", json!({ "role": "seller", "seller_id": "north-peak", "name": "North Peak" })),
        ("Support key", json!({ "role": "support", "name": "Help desk" })),
    ] {
        println!(
            "  {title:<16}{}",
            client.post("/v1/api-keys", key).await?["key"].as_str().unwrap_or_default()
        );
    }
    println!("  Sandbox secret  {sandbox_secret_shown}");
    println!(
        "  Orders          curl -H \"Authorization: Bearer {admin_key_shown}\" '{url}/v1/orders?limit=1'"
    );
    println!("  Events          tillroll events --follow --data-dir {}", data_dir.display());
    server.run_until(stop).await
}
