//! Converts the archive's rows to and from their stored keys and JSON.

use tillroll_commands::runtime::owner::{Archived, RowKey};

use super::store::KeyAndJson;

pub(super) fn name((id, seq): RowKey) -> String {
    if seq == 0 { id.to_string() } else { format!("{id}/{seq}") }
}

pub(super) fn write(row: &Archived) -> KeyAndJson {
    (name(row.key()), serde_json::to_string(row).expect("it has only string keys"))
}

pub(super) fn read((key, json): &KeyAndJson) -> serde_json::Result<Archived> {
    if key.contains('/') {
        serde_json::from_str(json).map(Archived::Changes)
    } else {
        serde_json::from_str(json).map(Archived::Whole)
    }
}
