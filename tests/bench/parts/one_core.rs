//! A purchase with no I/O: its time on one core, and the memory that its open order keeps.

use std::hint::black_box;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::Result;
use tillroll_commands::PartitionState;
use tillroll_events::FlashItem;
use tillroll_events::log::{Cursor, Record};

use crate::deployment::{AMPLE_QUANTITY, PARTITIONS};
use crate::in_memory::InMemory;
use crate::machine::{resident_bytes, run_job};
use crate::run::Run;
use crate::table::{MIB, decimal, header, median, row, whole};

/// As many purchases as a busy server has in flight. Their records are dropped after each batch.
const BATCH: u64 = 256;

pub async fn measure(run: &Run) -> Result<()> {
    let (orders, rounds) = (run.options.open_orders.get(), run.options.rounds.get());
    let times: Vec<_> = (0..rounds).map(|_| (time_purchases(orders), time_records(orders))).collect();
    let purchase = median(times.iter().map(|(purchase, _)| purchase.as_secs_f64()));
    let [decoding, encoding, applying] =
        [0, 1, 2].map(|step| median(times.iter().map(|(_, steps)| steps[step].as_secs_f64())));

    println!("\nMedians of {rounds} rounds of {} purchases, on one thread.", whole(orders as f64));
    header("Work | Microseconds | Purchases a second");
    for (name, seconds) in [
        ("The whole purchase: decide, apply, encode, answer", purchase),
        ("The same less encoding, by subtraction", purchase - encoding),
        ("Encoding its record alone", encoding),
        ("Decoding it alone", decoding),
        ("Applying it alone", applying),
    ] {
        row(name, &[decimal(seconds * 1e6 / orders as f64, 2), whole(orders as f64 / seconds)]);
    }

    // Hash tables grow by doubling, so a single size could give a misleadingly low figure.
    let counts = [2, 3, 4, 5].map(|halves| orders * halves / 2);
    header("Open orders | Growth of resident memory, MiB | Bytes for each");
    for (count, bytes) in counts.into_iter().zip(footprints(&counts).await?) {
        row(&whole(count as f64), &[whole(bytes / MIB), whole(bytes / count as f64)]);
    }
    Ok(())
}

fn shop_with_sale() -> (InMemory, FlashItem) {
    let world = InMemory::new(PARTITIONS, tillroll_infra::now());
    let item = world.open_sale(AMPLE_QUANTITY, world.now() + Duration::from_hours(1));
    (world, item)
}

fn batches(orders: u64) -> impl Iterator<Item = u64> {
    (0..orders).step_by(BATCH as usize).map(move |done| BATCH.min(orders - done))
}

fn buy(world: &InMemory, item: &FlashItem, orders: u64) {
    (0..orders).for_each(|_| drop(black_box(world.buy(item))));
}

fn buy_and_forget_records(world: &InMemory, item: &FlashItem, orders: u64) {
    for batch in batches(orders) {
        buy(world, item, batch);
        black_box(world.take_records());
    }
}

fn time_purchases(orders: u64) -> Duration {
    let ((world, item), began) = (shop_with_sale(), Instant::now());
    buy_and_forget_records(&world, &item, orders);
    began.elapsed()
}

/// Times decoding, encoding and applying the records of this many purchases.
fn time_records(orders: u64) -> [Duration; 3] {
    let (world, item) = shop_with_sale();
    let mut replicas: Vec<_> =
        (0..PARTITIONS).map(|_| (Cursor::default(), PartitionState::new(PARTITIONS))).collect();
    let mut times = [Duration::ZERO; 3];
    for batch in batches(orders) {
        buy(&world, &item, batch);
        for ((cursor, state), records) in replicas.iter_mut().zip(world.take_records()) {
            let mut last = Instant::now();
            let mut lap = |step: usize| times[step] += std::mem::replace(&mut last, Instant::now()).elapsed();
            let mut entries = Vec::new();
            for (_, bytes) in &records {
                if let Some(Record::Data(entry)) = cursor.read(cursor.offset, bytes).expect("a sound log") {
                    entries.push(entry);
                }
            }
            lap(0);
            entries.iter().for_each(|entry| drop(black_box(entry.encode())));
            lap(1);
            entries.iter().for_each(|entry| state.apply(entry));
            lap(2);
        }
    }
    times
}

/// The bytes by which a fresh process has grown when it holds each of these rising counts of open orders.
pub async fn footprints(counts: &[u64]) -> Result<Vec<f64>> {
    let mut command = Command::new(std::env::current_exe()?);
    command.arg("open-orders").args(counts.iter().map(u64::to_string));
    Ok(run_job(command).await?.output.lines().map(str::parse).collect::<Result<_, _>>()?)
}

/// The child process that [`footprints`] starts.
pub fn print_footprints(counts: &[u64]) -> Result<()> {
    let ((world, item), pid) = (shop_with_sale(), std::process::id());
    let (empty, mut placed) = (resident_bytes(pid), 0);
    for &count in counts {
        buy_and_forget_records(&world, &item, count - std::mem::replace(&mut placed, count));
        let bytes = resident_bytes(pid) - empty;
        anyhow::ensure!(bytes.is_finite(), "/proc does not give this process's memory");
        println!("{bytes}");
    }
    Ok(())
}
