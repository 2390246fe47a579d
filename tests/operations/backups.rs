//! `tillroll backup` and `tillroll restore`.

use std::cell::{Cell, RefCell};
use std::fs;
use std::io::{Read, Write};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use tempfile::TempDir;

use crate::support::*;

scenarios!(
    a_shop_moves_to_the_other_back_end_and_every_order_reads_the_same,
    a_backup_under_load_restores_to_a_shop_that_passes_verify,
    webhooks_go_on_after_a_restore_and_none_is_sent_again on embedded,
    a_file_that_is_not_a_whole_backup_is_refused_before_anything_is_written on embedded,
    a_backup_replaces_only_a_backup_and_only_when_whole on embedded,
    a_restore_needs_an_empty_log_with_as_many_partitions,
    a_restore_that_did_not_finish_is_neither_served_nor_verified_nor_copied,
);

/// The path of a backup file, alone in its folder.
struct BackupFile {
    folder: TempDir,
    path: String,
}

impl BackupFile {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        Self { path: folder.path().join("shop.backup").display().to_string(), folder }
    }

    async fn of(storage: &Storage) -> Self {
        let file = Self::new();
        file.back_up(storage).await.succeeded();
        file
    }

    async fn back_up(&self, storage: &Storage) -> ProcessOutput {
        storage.run(&["backup", &self.path]).await
    }

    async fn restore(&self, storage: &Storage) -> ProcessOutput {
        storage.run(&["restore", &self.path]).await
    }

    async fn restored(&self, storage: Storage) -> Storage {
        self.restore(&storage).await.succeeded();
        storage
    }
}

async fn sell_a_mug(shop: &Shop) -> Value {
    shop.add_product("mug", 1_000, 50).await;
    shop.paid_order(cart("ann", &[("mug", 2)])).await
}

async fn a_shop_moves_to_the_other_back_end_and_every_order_reads_the_same(shop: &mut Shop) {
    let refunded = sell_a_mug(shop).await;
    shop.refund(&refunded, json!({})).await.created();
    shop.finished_refunds(&refunded, 1).await;
    let item = shop.flash_item(sale(), "phone", 10, 1).await;
    let bought = shop.buy(&item, "bob", 1).key("bobs-key").await.created();
    // Give the log a second epoch, and a foreign record that readers must ignore.
    shop.server.process.kill();
    shop.storage.append(vec![vec![json!({"hello": "there"})]; 4]).await;
    shop.restart(&[]).await;
    let paid = shop.paid_order(cart("cat", &[("mug", 3)]).with("reference", "家\n\"7\"")).await;
    let cancelled = shop.order(cart("dan", &[("mug", 1)])).await.created();
    shop.cancel(&cancelled).await.ok();
    let orders = join_all([&refunded, &bought, &paid, &cancelled].map(|order| shop.reload(order))).await;
    shop.storage.wait_for_read_models().await;
    let (listed, stock) = (shop.list("/v1/orders").await, shop.stock("mug").await);
    shop.server.process.kill();

    let other = if shop.storage.namespace().is_some() { Storage::embedded() } else { Storage::kafka() };
    let other = BackupFile::of(&shop.storage).await.restored(other).await;

    let (old, new) = (shop.storage.records().await, other.records().await);
    let entries = |log: &[Vec<Value>]| -> Vec<Value> {
        log.concat().iter().map(|record| record["data"].clone()).collect()
    };
    assert_eq!(entries(&new), entries(&old), "each entry keeps its place and its number");
    assert_ne!(new[0][0]["claim"]["log"].text("log_id"), old[0][0]["claim"]["log"].text("log_id"));
    shop.storage = other;
    shop.restart(&[]).await;
    for order in &orders {
        assert_eq!(shop.reload(order).await, *order);
    }
    shop.storage.wait_for_read_models().await;
    assert_eq!((shop.list("/v1/orders").await, shop.stock("mug").await), (listed, stock));
    assert_eq!(shop.buy(&item, "bob", 1).key("bobs-key").await.created(), bought);
    shop.pay(&bought).await;
    shop.counts_become(&item, Counts { left: 9, held: 0, sold: 1 }).await;
}

async fn a_backup_under_load_restores_to_a_shop_that_passes_verify(shop: &Shop) {
    const MAX_ORDERS: usize = 5_000;
    const GOODS: [&str; 3] = ["north/mug", "south/cup", "east/jug"];
    for product in GOODS {
        shop.add_product(product, 1_000, 100_000).await;
    }
    let (paid, is_over) = (RefCell::new(Vec::new()), Cell::new(false));
    let keep_buying = async |lane: usize| {
        for buyer in (0..).map(|n| format!("buyer-{lane}-{n}")) {
            if is_over.get() || paid.borrow().len() >= MAX_ORDERS {
                break;
            }
            let order = shop.paid_order(cart(&buyer, &GOODS.map(|product| (product, 1)))).await;
            paid.borrow_mut().push(order);
        }
    };
    let back_up = async {
        let paid_before = eventually(async || paid.borrow().len(), |count| *count >= 30).await;
        let file = BackupFile::of(&shop.storage).await;
        is_over.set(true);
        assert!(paid.borrow().len() > paid_before, "nothing was sold during the backup");
        (file, paid_before)
    };
    let ((file, paid_before), _) = tokio::join!(back_up, join_all((0..8).map(keep_buying)));

    let storage = file.restored(shop.storage.another()).await;

    storage.run(&["verify"]).await.succeeded();
    let restored = Shop::open(storage, &[]).await;
    for order in &paid.into_inner()[..paid_before] {
        assert_eq!(restored.reload(order).await["status"], "paid");
    }
    // Every message that was in transit during the backup is delivered, so each seller's sales match the paid orders.
    restored.storage.wait_for_read_models().await;
    let sold = restored.list("/v1/orders").await.iter().filter(|order| order["status"] == "paid").count();
    for product in GOODS {
        let stock = async || restored.get(&product_path(product)).await.ok()["stock"].number("sold");
        eventually_eq(stock, sold as u64).await;
    }
    restored.storage.run(&["verify"]).await.succeeded();
}

async fn webhooks_go_on_after_a_restore_and_none_is_sent_again(shop: &mut Shop) {
    let mut receiver = shop.add_receiver(&["order.paid"]).await;
    receiver.respond_with(204, json!({}));
    let before = sell_a_mug(shop).await;
    shop.list_of(1, "/v1/webhook-deliveries?status=delivered").await;
    shop.server.process.kill();

    shop.storage = BackupFile::of(&shop.storage).await.restored(Storage::embedded()).await;
    shop.restart(&[]).await;

    let after = shop.paid_order(cart("ann", &[("mug", 1)])).await;
    let subjects: Vec<_> =
        receiver.webhooks(2).await.iter().map(|webhook| webhook.json()["subject"].clone()).collect();
    assert_eq!(subjects, [before.id(), after.id()]);
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

async fn a_file_that_is_not_a_whole_backup_is_refused_before_anything_is_written(shop: &Shop) {
    sell_a_mug(shop).await;
    let file = BackupFile::of(&shop.storage).await;
    let (whole, mut text) = (fs::read(&file.path).unwrap(), String::new());
    GzDecoder::new(&whole[..]).read_to_string(&mut text).unwrap();
    let mut flipped = whole.clone();
    flipped[whole.len() - 6] ^= 1;

    for (bytes, complaint) in [
        (Vec::new(), "is cut short"),
        (whole[..whole.len() / 2].to_vec(), "is cut short"),
        (whole[..whole.len() - 1].to_vec(), "is cut short"),
        (gzip(&text[..text.rfind("sha256").unwrap()]), "is cut short"),
        (flipped, "is damaged or was altered"),
        (gzip(&text.replace("1000", "1001")), "its checksum does not match"),
        (gzip(&text.repeat(2)), "its checksum does not match"),
        (gzip(&text.replace("\n3 ", "\n4 ")), "a line names no partition"),
        (gzip(&text.replace(r#""tillroll_backup":1"#, r#""tillroll_backup":2"#)), "upgrade Tillroll"),
        (gzip(&text.replace(r#""log_format":"#, r#""log_format":9"#)), "upgrade Tillroll"),
        (gzip("id,name\n"), "is not a Tillroll backup"),
        (text.into_bytes(), "is not a Tillroll backup"),
    ] {
        fs::write(&file.path, bytes).unwrap();
        let target = Storage::embedded();
        assert_contains_all(&file.restore(&target).await.failed(), &[&file.path, complaint]);
        assert_contains_all(&target.run(&["verify"]).await.failed(), &["there is no log"]);
    }
}

async fn a_backup_replaces_only_a_backup_and_only_when_whole(shop: &Shop) {
    sell_a_mug(shop).await;
    let file = BackupFile::new();
    fs::write(&file.path, "my notes").unwrap();
    assert_contains_all(&file.back_up(&shop.storage).await.failed(), &["is not replaced"]);
    assert_eq!(fs::read(&file.path).unwrap(), b"my notes");

    fs::remove_file(&file.path).unwrap();
    file.back_up(&shop.storage).await.succeeded();
    let first = fs::read(&file.path).unwrap();
    let broken = Storage::embedded();
    broken.append(shop.storage.records_without_a_cited_tail().await.0).await;
    assert_contains_all(&file.back_up(&broken).await.failed(), &["the tail was lost"]);
    assert_eq!(fs::read(&file.path).unwrap(), first);

    shop.order(cart("bob", &[("mug", 1)])).await.created();
    file.back_up(&shop.storage).await.succeeded();
    assert!(fs::read(&file.path).unwrap().len() > first.len());
    assert_eq!(fs::read_dir(&file.folder).unwrap().count(), 1, "an unfinished file was left behind");
}

async fn a_restore_needs_an_empty_log_with_as_many_partitions(shop: &mut Shop) {
    sell_a_mug(shop).await;
    shop.server.process.kill();
    let (file, narrow) = (BackupFile::of(&shop.storage).await, shop.storage.another());
    narrow.log_of_partitions(2).await;

    assert_contains_all(&file.restore(&shop.storage).await.failed(), &["is not empty"]);
    assert_contains_all(&file.restore(&narrow).await.failed(), &["has 4 partitions", "has 2"]);
}

async fn a_restore_that_did_not_finish_is_neither_served_nor_verified_nor_copied(shop: &Shop) {
    sell_a_mug(shop).await;
    let file = BackupFile::of(&shop.storage).await;
    let mut records = file.restored(shop.storage.another()).await.records().await;
    // Imitate a restore that was killed just before its last record.
    records[3].pop().unwrap();
    let half = shop.storage.another();
    half.append(records).await;

    for refusal in [
        half.refusal_to_serve().await,
        half.run(&["verify"]).await.failed(),
        file.back_up(&half).await.failed(),
        file.restore(&half).await.failed(),
    ] {
        assert_contains_all(&refusal, &["restore", "has not finished", "partition 3"]);
    }
}
