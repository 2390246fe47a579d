//! The folders of `commands` and `api` import each other only in the order that the architecture page shows.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

/// The folder that holds every noun's state, and the one that only tests use.
const EXEMPT: [&str; 2] = ["state", "testing"];

#[test]
fn a_folder_imports_only_folders_below_it() {
    for root in ["commands/src", "api/src"] {
        let depths = documented_depths(root);
        let folders = source_folders(root);
        assert_eq!(BTreeSet::from_iter(depths.keys()), BTreeSet::from_iter(folders.keys()), "in {root}");

        for (folder, path) in &folders {
            for file in files_under(path) {
                for imported in imported_names(&fs::read_to_string(&file).unwrap()) {
                    let is_below = depths.get(&imported).is_none_or(|depth| *depth > depths[folder]);
                    assert!(imported == *folder || is_below, "{} imports {imported}", file.display());
                }
            }
        }
    }
}

/// Each folder's line in the page's diagram of that crate.
fn documented_depths(root: &str) -> BTreeMap<String, usize> {
    let page = fs::read_to_string("docs/architecture.md").unwrap();
    let lines =
        page.lines().skip_while(|line| *line != root).skip(1).map_while(|line| line.strip_prefix("  "));
    let names = lines.map(|line| line.split("  ").next().unwrap().split(' ')).enumerate();
    names.flat_map(|(depth, names)| names.map(move |name| (name.to_owned(), depth))).collect()
}

fn source_folders(root: &str) -> BTreeMap<String, PathBuf> {
    let paths = fs::read_dir(root).unwrap().map(|entry| entry.unwrap().path());
    let named = paths.map(|path| (path.file_stem().unwrap().to_str().unwrap().to_owned(), path));
    named.filter(|(name, _)| !["lib", "main"].contains(&&**name) && !EXEMPT.contains(&&**name)).collect()
}

/// The Rust files that are not tests.
fn files_under(path: &Path) -> Vec<PathBuf> {
    let name = path.file_name().unwrap().to_str().unwrap();
    match fs::read_dir(path) {
        _ if name.trim_end_matches(".rs").ends_with("tests") => Vec::new(),
        Ok(entries) => entries.flat_map(|entry| files_under(&entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(name.ends_with(".rs").then(|| path.to_owned())),
    }
}

/// The names that follow `crate::` outside a file's tests, as in `crate::orders::…` and `crate::{Saga, flash}`.
fn imported_names(source: &str) -> Vec<String> {
    let code = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let is_separator = |character: char| !character.is_alphanumeric() && character != '_';
    let paths = code.split("crate::").skip(1).map(|rest| match rest.strip_prefix('{') {
        Some(group) => group.split(';').next().unwrap(),
        None => rest.split(is_separator).next().unwrap(),
    });
    paths.flat_map(|path| path.split(is_separator)).map(String::from).collect()
}
