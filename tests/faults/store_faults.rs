//! Faults of Redis and PostgreSQL, whose contents can all be rebuilt from the log.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use redis::AsyncTypedCommands;

use super::Harness;
use super::nodes::FLASH_NODE;
use crate::support::*;

/// How many archived orders each fault reads.
const SAMPLE: usize = 30;

impl Harness<'_> {
    /// Stops both stores and then a node, so that the node's partitions are taken over without a checkpoint.
    pub async fn stop_redis_and_postgres(&mut self) -> String {
        let archived = self.archived_besides(&BTreeSet::new()).await;
        eventually(async || self.archive_reads(&archived).await, |reads| *reads > 0).await;
        self.services.stop(&["redis", "postgres"]).await;
        let before = self.clients.wait_for_new_orders().await.len();
        let refused = self.read_orders(&archived).await;
        assert!(refused > 0, "no read missed the archive");

        self.nodes.stop(FLASH_NODE).await;
        self.nodes.wait_for_take_over_from(FLASH_NODE).await;
        let after = self.clients.wait_for_new_orders().await.len();
        self.services.start(&["redis", "postgres"]).await;
        self.nodes.replace(FLASH_NODE).await;
        eventually_eq(async || self.read_orders(&archived).await, 0).await;
        format!("{before} orders, a take-over, {after} more orders; {refused} archived ones answered 503")
    }

    pub async fn wipe_redis(&mut self) -> String {
        let keys = async || {
            let mut redis = self.storage.namespace().unwrap().connect_to_redis().await.unwrap();
            BTreeSet::from_iter(redis.keys("*:seckill:stock:*").await.unwrap())
        };
        let lost = eventually(&keys, |keys| !keys.is_empty()).await;
        self.services.wipe(&["redis"]).await;
        self.services.start(&["redis"]).await;
        eventually(keys, |keys| keys.is_superset(&lost)).await;
        format!("the counters of {} flash items were lost and came back", lost.len())
    }

    /// Restores an old copy, which lacks orders that have since been evicted from memory. Clients ask for those orders
    /// from the moment that PostgreSQL starts.
    pub async fn restore_postgres(&mut self) -> String {
        let data = self.services.folder().await.join("postgres/data");
        let copy = data.with_file_name("copy");
        self.services.stop(&["postgres"]).await;
        copy_folder(&data, &copy).await;
        self.services.start(&["postgres"]).await;
        self.storage.sql("CREATE TABLE public.after_the_copy ()").await.unwrap();
        let lost = self.archived_besides(&self.archived().await).await;
        eventually(async || self.archive_reads(&lost).await, |reads| *reads >= SAMPLE as u64).await;

        self.services.stop(&["postgres"]).await;
        std::fs::remove_dir_all(&data).unwrap();
        std::fs::rename(copy, data).unwrap();
        let found_again = eventually_eq(async || self.read_orders(&lost).await, 0);
        tokio::join!(self.services.start(&["postgres"]), found_again);
        assert!(self.storage.sql("TABLE public.after_the_copy").await.is_err(), "the copy is not in use");
        format!("{} archived orders that the copy lacked were read again", lost.len())
    }

    /// Waits for new orders, and then for their rows. Returns how many there were.
    pub async fn orders_reach_sql(&self) -> usize {
        let orders = self.clients.wait_for_new_orders().await;
        let select = format!("SELECT id FROM orders WHERE id IN ('{}')", orders.join("', '"));
        eventually_eq(async || self.storage.sql(&select).await.unwrap_or_default().len(), orders.len()).await
    }

    /// The ids of the orders in the archive.
    async fn archived(&self) -> BTreeSet<String> {
        let schema = format!("{}_state", self.storage.namespace().unwrap().name);
        // A row with a slash in its id holds later changes to an order.
        let select = format!("SELECT id FROM {schema}.archive WHERE id LIKE 'ord%' AND id NOT LIKE '%/%'");
        self.storage.sql(&select).await.unwrap().into_iter().collect()
    }

    /// Waits until a sample of orders outside `known` has been archived, and returns their ids.
    async fn archived_besides(&self, known: &BTreeSet<String>) -> Vec<String> {
        let sample = async || Vec::from_iter(self.archived().await.difference(known).take(SAMPLE).cloned());
        eventually(sample, |sample| sample.len() == SAMPLE).await
    }

    /// Reads the orders, and returns how many reads failed.
    async fn read_orders(&self, ids: &[String]) -> usize {
        let read =
            async |id| self.clients.read(&self.clients.any_node("api"), &format!("/v1/orders/{id}")).await;
        join_all(ids.iter().map(read)).await.into_iter().filter(|status| *status != Some(200)).count()
    }

    /// Reads the orders, and returns how often the archive was asked meanwhile.
    async fn archive_reads(&self, ids: &[String]) -> u64 {
        let so_far = async || {
            let counts = self.nodes.servers.iter().map(|server| server.metric("archive_reads_total"));
            join_all(counts).await.into_iter().flatten().sum::<u64>()
        };
        let before = so_far().await;
        self.read_orders(ids).await;
        so_far().await - before
    }
}

/// Copies a folder with its owner and permissions, which PostgreSQL checks.
async fn copy_folder(from: &Path, to: &Path) {
    Process::run(Command::new("cp").arg("-a").args([from, to])).await.succeeded();
}
