//! Importing spreadsheets into a shop.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use super::{ADMIN_KEY, Client, Server, json_lines, tillroll};

impl Client {
    /// Imports the file, and returns the final result. `kind` may end in a query string.
    pub async fn import(&self, kind: &str, file: impl Into<Vec<u8>>) -> Value {
        let lines = self.post_raw(&format!("/v1/imports/{kind}"), file).await.ok();
        json_lines(lines.as_str().unwrap()).pop().unwrap()
    }
}

impl Server {
    /// `tillroll import` against this server, as its admin.
    pub fn import_command(&self, kind: &str, file: &Path) -> Command {
        let mut command = tillroll();
        command
            .args(["import", kind])
            .arg(file)
            .args(["--url", &self.url])
            .env("TILLROLL_ADMIN_KEY", ADMIN_KEY);
        command
    }
}
