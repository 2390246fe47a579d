//! A frozen shop's gzipped files: its data folder, a backup of its log, and the replies that it gave when frozen.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use tempfile::TempDir;

use crate::support::*;

const FROZEN: &str = "tests/formats/frozen";

pub struct FrozenShop(PathBuf);

impl FrozenShop {
    pub fn all() -> Vec<Self> {
        fs::read_dir(FROZEN).unwrap().map(|folder| Self(folder.unwrap().path())).collect()
    }

    pub fn named(name: &str) -> Self {
        Self(Path::new(FROZEN).join(name))
    }

    /// No server may be running on the data folder.
    pub async fn create(name: &str, storage: &Storage, state: &Value) {
        let Storage::Embedded(data) = storage else { panic!("only an embedded shop has a data folder") };
        let frozen = Self::named(name);
        fs::create_dir(&frozen.0).expect("what is frozen is never replaced");
        fs::create_dir(frozen.0.join("data")).unwrap();
        for file in fs::read_dir(data).unwrap().map(Result::unwrap) {
            let packed = frozen.0.join("data").join(file.file_name()).with_added_extension("gz");
            pack(&packed, &fs::read(file.path()).unwrap());
        }
        pack(&frozen.0.join("state.json.gz"), format!("{state:#}").as_bytes());
        storage.run(&["backup", &frozen.backup()]).await.succeeded();
    }

    /// Unpacks a copy of the data folder, which the test may change.
    pub fn data_folder(&self) -> Storage {
        let copy = TempDir::new().unwrap();
        for file in fs::read_dir(self.0.join("data")).unwrap().map(|file| file.unwrap().path()) {
            fs::write(copy.path().join(file.file_stem().unwrap()), unpack(&file)).unwrap();
        }
        Storage::Embedded(copy)
    }

    pub fn backup(&self) -> String {
        self.0.join("log.backup").display().to_string()
    }

    pub fn state(&self) -> Value {
        serde_json::from_slice(&unpack(&self.0.join("state.json.gz"))).unwrap()
    }
}

fn pack(path: &Path, bytes: &[u8]) {
    let mut file = GzEncoder::new(File::create(path).unwrap(), Compression::best());
    file.write_all(bytes).unwrap();
    file.finish().unwrap();
}

fn unpack(path: &Path) -> Vec<u8> {
    let mut bytes = Vec::new();
    MultiGzDecoder::new(File::open(path).unwrap()).read_to_end(&mut bytes).unwrap();
    bytes
}

/// A resource, or the entries of every page of a list.
pub async fn read_whole(shop: &Shop, path: &str) -> Value {
    let mut reply = shop.get(path).await.ok();
    match reply.get("next_cursor") {
        None => reply,
        Some(Value::Null) => reply["data"].take(),
        Some(_) => shop.list(path).await.into(),
    }
}

/// How many public events the log gives, by type.
pub async fn count_events(storage: &Storage) -> Value {
    let mut counts: BTreeMap<String, u64> = BTreeMap::new();
    for event in json_lines(&storage.run(&["events"]).await.succeeded()) {
        *counts.entry(event.text("type").into()).or_default() += 1;
    }
    json!(counts)
}
