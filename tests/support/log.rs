//! A shop's log, read and written without a server.

use std::sync::Arc;

use serde_json::Value;
use tillroll_events::log::Position;
use tillroll_infra::log::{self, Brokers, Log, NewLog};

use super::{Storage, WAIT_TIMEOUT};

impl Storage {
    /// Opens the log, creating it if it is missing. An embedded log must have no server running on it.
    pub async fn log(&self) -> Arc<dyn Log> {
        self.log_of_partitions(4).await
    }

    pub async fn log_of_partitions(&self, partitions: u16) -> Arc<dyn Log> {
        log::open_or_create(&self.for_infra(), NewLog { partitions, replicas: None, sync: true })
            .await
            .unwrap()
    }

    /// Each partition's records, including those that readers ignore.
    pub async fn records(&self) -> Vec<Vec<Value>> {
        let (log, mut partitions) = (log::open(&self.for_infra()).await.unwrap(), Vec::new());
        for partition in 0..log.partitions() {
            let (end, mut reader) =
                (log.end(partition).await.unwrap(), log.reader(partition, 0).await.unwrap());
            let mut records = Vec::new();
            while (records.len() as i64) < end {
                let stored = reader.next(WAIT_TIMEOUT).await.unwrap();
                records
                    .extend(stored.iter().map(|(_, bytes)| serde_json::from_slice::<Value>(bytes).unwrap()));
            }
            partitions.push(records);
        }
        partitions
    }

    /// Simulates a lost tail: returns the records with one partition truncated before an entry that another partition
    /// cites, and the number of the truncated partition.
    pub async fn records_without_a_cited_tail(&self) -> (Vec<Vec<Value>>, usize) {
        let mut records = self.records().await;
        let cited =
            records.iter().flatten().filter_map(|record| record["data"]["causes"][0].as_str()).next_back();
        let Position { partition, seq } = cited.unwrap().parse().unwrap();
        let cut = &mut records[usize::from(partition)];
        cut.truncate(cut.iter().position(|record| record["data"]["seq"] == seq).unwrap());
        (records, partition.into())
    }

    /// Appends each list to its partition.
    pub async fn append(&self, partitions: Vec<Vec<Value>>) {
        let log = self.log().await;
        for (partition, records) in (0..).zip(partitions).filter(|(_, records)| !records.is_empty()) {
            let records = records.iter().map(|record| (String::new(), record.to_string().into_bytes()));
            log.append(partition, records.collect()).await.unwrap();
        }
    }

    /// Starts a server that must refuse this storage, and returns its output.
    pub async fn refusal_to_serve(&self) -> String {
        super::Server::spawn(self, &[]).process.finish().await.failed()
    }

    pub fn for_infra(&self) -> tillroll_infra::Storage {
        match self {
            Self::Embedded(folder) => tillroll_infra::Storage::Embedded { data_dir: folder.path().into() },
            Self::Kafka(namespace) => tillroll_infra::Storage::Kafka {
                kafka: Brokers { addresses: namespace.kafka.clone(), properties: Vec::new() },
                postgres_url: namespace.postgres.clone(),
                redis_url: namespace.redis.clone(),
                namespace: namespace.name.parse().unwrap(),
            },
        }
    }
}
