use tillroll_events::log::Identity;
use tillroll_events::{Currency, LogId, Timestamp};

use super::store::{self, Checkpoint, CheckpointVersion};
use crate::Storage;
use crate::log::Brokers;

#[tokio::test]
async fn a_checkpoint_replaces_only_the_one_that_it_was_made_from() {
    let folder = tempfile::tempdir().unwrap();
    let on_postgres = Storage::Kafka {
        kafka: Brokers { addresses: String::new(), properties: Vec::new() },
        postgres_url: std::env::var("TILLROLL_POSTGRES").expect("TILLROLL_POSTGRES is set by tests/run"),
        redis_url: String::new(),
        namespace: format!("test_{:016x}", rand::random::<u64>()).parse().unwrap(),
    };
    for storage in [Storage::Embedded { data_dir: folder.path().into() }, on_postgres] {
        let (store, log_id) = (store::open(&storage).unwrap(), LogId::first_created_at(Timestamp::MIN));
        store.prepare(Identity { log_id, partitions: 1, currency: Currency::CNY }).await.unwrap();
        let save = async |from, watermark, content: &str| {
            let replaces = CheckpointVersion { log_id: log_id.to_string(), watermark: from };
            let keys = ["id", "id/7", "id0"].map(String::from).to_vec();
            let (state, records) = (content.into(), (keys, vec![content.into(); 3]));
            store.save(Checkpoint { partition: 0, replaces, watermark, state, records }).await.unwrap()
        };

        assert!(save(0, 5, "first").await);
        assert!(!save(0, 9, "from an older one").await);
        assert!(!save(7, 9, "from one that was lost").await);

        let (version, mut rows) = store.fetch(0, vec!["id".into()]).await.unwrap();
        rows.sort();
        assert_eq!(
            (version.watermark, rows),
            (5, ["id", "id/7"].map(|key| (key.into(), "first".into())).to_vec())
        );
        assert_eq!(store.fetch(0, vec!["other".into()]).await.unwrap().1, []);
        assert_eq!(store.load(0).await.unwrap().1, b"first");
        store.delete_all().await.unwrap();
    }
}
