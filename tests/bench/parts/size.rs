//! What long histories and long lists cost, and how long another seller's orders wait for them.

use std::cell::Cell;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use tillroll_events::log::Record;
use tillroll_events::{DiscountEvent, Event};
use tillroll_infra::log::Reader;
use tokio::time::sleep;

use crate::deployment::{Deployment, Layout};
use crate::machine::{peak_resident_bytes, reset_peak, resident_bytes, wait_until_idle};
use crate::run::Run;
use crate::support::*;
use crate::table::{MIB, decimal, header, median, ratio, row, whole};

/// Everything shares one partition, so the other seller waits for whatever holds it.
const LAYOUT: Layout = Layout { partitions: 1, ..Layout::PLAIN };
/// Parcels and refunds go to this many orders, so that their memory stands out.
const ORDERS: usize = 10;
const BETWEEN_ORDERS: Duration = Duration::from_millis(10);

#[derive(Clone, Copy)]
enum Work {
    /// Shows how long an order can take on this machine when nothing holds it up.
    Idle,
    Parcels,
    Refunds,
    Claims,
    Listed,
    Covered,
}

const WORKS: [(Work, &str, usize); 6] = [
    (Work::Idle, "None: milliseconds of waiting", 30_000),
    (Work::Parcels, "Parcels on each of 10 orders", 1_000),
    (Work::Refunds, "Refunds of each of 10 orders", 1_000),
    (Work::Claims, "Claims of a coupon that lists 5,000 products", 50_000),
    (Work::Listed, "Products listed in each of 10 discounts and 10 coupons", 10_000),
    (Work::Covered, "Products in a discount that starts and ends", 200_000),
];

/// Seconds, how far the server's memory rose in MiB, and the other seller's slowest order in ms.
type Figures = [f64; 3];

pub async fn measure(run: &Run) -> Result<()> {
    println!(
        "\nEach size runs on a new server with one partition, beside another seller's orders, sent one at a time. \
         Every request has an idempotency key. Memory includes a checkpoint. Time and memory are medians of {}, and the wait is the worst of all.",
        run.options.rounds
    );
    header("Work | Sizes | Seconds | Ratio | MiB | Ratio | Slowest other order, ms");
    for (work, name, large) in WORKS {
        let (mut few, mut many) = (Vec::new(), Vec::new());
        for _ in 0..run.options.rounds.get() {
            few.push(measure_one(run, work, large / 10).await?);
            many.push(measure_one(run, work, large).await?);
        }
        let mut cells = vec![format!("{}, {}", whole((large / 10) as f64), whole(large as f64))];
        for figure in 0..2 {
            let [few, many] = [&few, &many].map(|rounds| median(rounds.iter().map(|round| round[figure])));
            cells.extend([format!("{}, {}", decimal(few, 2), decimal(many, 2)), ratio(many, few)]);
        }
        cells.push(decimal(few.iter().chain(&many).map(|round| round[2]).fold(0.0, f64::max), 1));
        row(name, &cells);
    }
    Ok(())
}

async fn measure_one(run: &Run, work: Work, size: usize) -> Result<Figures> {
    let mut deployment = Deployment::start(Storage::kafka(), LAYOUT, &run.options).await?;
    let subjects = work.prepare(&deployment.admin(), size).await?;
    // A new process has no spare memory from the preparation to draw on.
    deployment.stop().await;
    deployment.add_node().await?;
    let (node, pid) = (&deployment.nodes[0], deployment.pids()[0]);
    let (other, is_done) = (Client::new(node, ADMIN_KEY), Cell::new(false));
    other.add_product("other/cup", 1_000, 1_000_000).await;
    let order_as =
        async |buyer: usize| other.order(cart(&format!("b{buyer}"), &[("other/cup", 1)])).await.created();
    order_as(0).await;
    let log = deployment.storage.log_of_partitions(1).await;
    let mut reader = log.reader(0, log.end(0).await?).await?;
    wait_until_idle(&[pid], run.options.longest_lull).await;

    reset_peak(pid)?;
    let (before, began) = (resident_bytes(pid), Instant::now());
    let working = async {
        let outcome = work.perform(node, &mut *reader, &subjects, size).await;
        is_done.set(true);
        outcome.map(|()| began.elapsed())
    };
    let ordering = async {
        let (mut slowest, mut buyer) = (Duration::ZERO, 0);
        while !is_done.get() {
            let sent = Instant::now();
            buyer += 1;
            order_as(buyer).await;
            slowest = slowest.max(sent.elapsed());
            sleep(BETWEEN_ORDERS).await;
        }
        slowest
    };
    let (took, slowest) = tokio::join!(working, ordering);
    // A checkpoint takes a second copy of the partition, and the smaller size would be over before its first.
    deployment.wait_for_checkpoints().await?;
    let figures =
        [took?.as_secs_f64(), (peak_resident_bytes(pid) - before) / MIB, slowest.as_secs_f64() * 1e3];
    eprintln!("  {size}: {figures:.2?}");
    Ok(figures)
}

impl Work {
    /// Returns the paths of what it will act on.
    async fn prepare(self, admin: &Client, size: usize) -> Result<Vec<String>> {
        let products = match self {
            Self::Idle | Self::Parcels | Self::Refunds => 1,
            Self::Claims => 5_000,
            Self::Listed | Self::Covered => size,
        };
        let rows = product_ids(products).into_iter().map(|id| format!("{SELLER},{id},Mug,10.00,1000000\n"));
        let file: String =
            ["seller_id,product_id,name,price,stock\n".into()].into_iter().chain(rows).collect();
        let result = admin.import("products", file).await;
        ensure!(result["status"] == "imported", "the import ended as {result}");

        Ok(match self {
            Self::Parcels | Self::Refunds => {
                let place = async |buyer| {
                    let units = [(&*product_ids(1)[0], 2 * size as i64)];
                    order_path(&admin.paid_order(cart(&format!("a{buyer}"), &units)).await)
                };
                join_all((0..ORDERS).map(place)).await
            }
            Self::Claims => vec![path_of(&admin.add_coupon(listing_coupon(products)).await, "")],
            Self::Idle | Self::Listed => Vec::new(),
            Self::Covered => {
                let ids = product_ids(size);
                let discount = admin.create_discount(discount_on(&[&ids[0]], "100-10")).await.created();
                for some in ids.chunks(10_000) {
                    admin
                        .add_to(&discount, json!({"seller_id": SELLER, "product_ids": some}))
                        .await
                        .acknowledged();
                }
                vec![path_of(&discount, "")]
            }
        })
    }

    async fn perform(
        self,
        node: &Server,
        log: &mut dyn Reader,
        subjects: &[String],
        size: usize,
    ) -> Result<()> {
        match self {
            Self::Idle => sleep(Duration::from_millis(size as u64)).await,
            Self::Parcels | Self::Refunds => {
                let rest = if matches!(self, Self::Parcels) { "shipments" } else { "refunds" };
                for order in subjects.iter().cycle().take(ORDERS * size) {
                    post(node, format!("{order}/{rest}"), units(0, 1).to_string()).await?;
                }
            }
            Self::Claims => {
                let body = |buyer| json!({"buyer_id": format!("a{buyer}")}).to_string();
                let claim = |buyer| post(node, format!("{}/claims", subjects[0]), body(buyer));
                stream::iter(0..size).map(claim).buffer_unordered(8).try_collect::<()>().await?;
            }
            Self::Listed => {
                let listing = discount_on(&[], "100-10").with("product_ids", product_ids(size));
                let coupon = listing_coupon(size).to_string();
                for hour in 1..=10 {
                    let discount = during(&listing, 2 * hour * HOUR, (2 * hour + 1) * HOUR);
                    post(node, "/v1/discounts".into(), discount.to_string()).await?;
                    post(node, "/v1/coupons".into(), coupon.clone()).await?;
                }
            }
            Self::Covered => {
                for verb in ["start", "end"] {
                    post(node, format!("{}/{verb}", subjects[0]), "{}".into()).await?;
                    wait_for_last_slice(&mut *log).await?;
                }
            }
        }
        Ok(())
    }
}

/// The run caches are told of a discount's products in slices, which go on after the request is answered.
async fn wait_for_last_slice(log: &mut dyn Reader) -> Result<()> {
    let is_last = |event: &Event| matches!(event, Event::Discount(DiscountEvent::Covered(slice)) if slice.next_at.is_none());
    let began = Instant::now();
    while began.elapsed() < WAIT_TIMEOUT {
        for (_, bytes) in log.next(WAIT_TIMEOUT).await? {
            if matches!(serde_json::from_slice(&bytes)?, Record::Data(entry) if entry.events.iter().any(is_last))
            {
                return Ok(());
            }
        }
    }
    bail!("the slices did not end")
}

fn product_ids(count: usize) -> Vec<String> {
    (0..count).map(|number| format!("product-{number:06}")).collect()
}

fn listing_coupon(products: usize) -> Value {
    coupon(100).with("seller_id", SELLER).with("product_ids", product_ids(products))
}

/// It does not parse the answer, which would delay the other seller's client on this same thread.
async fn post(node: &Server, path: String, body: String) -> Result<()> {
    let request = node.http.post(format!("{}{path}", node.url)).bearer_auth(ADMIN_KEY);
    let answer = request.header("idempotency-key", rand::random::<u64>()).body(body).send().await?;
    let (status, bytes) = (answer.status(), answer.bytes().await?);
    ensure!(status.is_success(), "{path} answered {}", String::from_utf8_lossy(&bytes));
    Ok(())
}
