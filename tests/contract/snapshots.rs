//! The stable interfaces as they were last accepted, so that none changes unnoticed.

use crate::support::*;

const WIDEST_LINE: usize = 160;

/// Removes descriptions and examples, which are not part of the contract.
fn without_prose(mut schema: Value) -> String {
    fn strip(value: &mut Value) {
        match value {
            Value::Object(fields) => {
                // Keep a field that is named `description`: its value is a schema, not a string.
                let is_prose = |name: &str, value: &Value| {
                    value.is_string() && ["description", "summary"].contains(&name)
                };
                fields
                    .retain(|name, value| !is_prose(name, value) && !["example", "info"].contains(&&**name));
                fields.values_mut().for_each(strip);
            }
            Value::Array(entries) => entries.iter_mut().for_each(strip),
            _ => {}
        }
    }
    strip(&mut schema);
    format_json(&schema)
}

async fn printed_without_prose(command: &str) -> String {
    without_prose(serde_json::from_str(&Process::run(tillroll().arg(command)).await.succeeded()).unwrap())
}

#[tokio::test]
async fn the_routes_are_as_accepted() {
    assert_unchanged("tests/contract/snapshots/openapi.json", &printed_without_prose("openapi").await);
}

#[tokio::test]
async fn the_public_events_are_as_accepted() {
    assert_unchanged("tests/contract/snapshots/events.json", &printed_without_prose("schemas").await);
}

#[test]
fn the_stored_records_are_as_accepted() {
    let schema = schemars::schema_for!(tillroll_events::log::Record).to_value();
    assert_unchanged("tests/contract/snapshots/log.json", &without_prose(schema));
}

#[tokio::test]
async fn the_tables_are_as_accepted() {
    let shop = Shop::open(Storage::embedded(), &[]).await;
    shop.storage.wait_for_read_models().await;
    let query = "SELECT t.name || '.' || c.name FROM sqlite_schema t, pragma_table_info(t.name) c
        WHERE t.type IN ('table', 'view') AND t.name NOT LIKE 'sqlite%' ORDER BY t.name, c.cid";
    let columns = shop.storage.sql(query).await.unwrap();
    assert_unchanged("tests/contract/snapshots/columns.txt", &(columns.join("\n") + "\n"));
}

#[tokio::test]
async fn the_command_line_is_as_accepted() {
    let help = async |arguments: &[&str]| Process::run(tillroll().args(arguments)).await.succeeded();
    let mut pages = vec![help(&["--help"]).await];
    let listed = pages[0].lines().skip_while(|line| *line != "Commands:").skip(1);
    let commands: Vec<_> =
        listed.map_while(|line| line.split_whitespace().next()).map(String::from).collect();
    assert!(commands.contains(&"serve".into()), "{commands:?}");
    for command in commands.iter().filter(|command| *command != "help") {
        pages.push(help(&[command, "-h"]).await);
    }
    assert_unchanged("tests/contract/snapshots/command-line.txt", &pages.join("\n----\n\n"));
}

/// Compares the text with the file, or writes the file under `tests/run --renew`.
pub fn assert_unchanged(file: &str, text: &str) {
    if std::env::var_os("TILLROLL_RENEW").is_some() {
        return std::fs::write(file, text).unwrap();
    }
    let accepted = std::fs::read_to_string(file).unwrap_or_default();
    let same = accepted.lines().zip(text.lines()).take_while(|(old, new)| old == new).count();
    let from_there = |text: &str| text.lines().skip(same).take(5).collect::<Vec<_>>().join("\n");
    assert!(
        accepted == text,
        "{file} is out of date from line {}. It has:\n{}\nand would now have:\n{}\n\
         Run `tests/run --renew`, and make sure from the diff that nothing a caller relies on is gone or changed.",
        same + 1,
        from_there(&accepted),
        from_there(text),
    );
}

/// Formats JSON with each short value on one line, so that a diff is easy to read.
pub fn format_json(value: &Value) -> String {
    let (open, parts, close): (_, Vec<_>, _) = match value {
        _ if value.to_string().len() <= WIDEST_LINE => return format!("{value}\n"),
        Value::Object(fields) => (
            '{',
            fields.iter().map(|(name, value)| format!("{}: {}", json!(name), format_json(value))).collect(),
            '}',
        ),
        Value::Array(entries) => ('[', entries.iter().map(format_json).collect(), ']'),
        _ => return format!("{value}\n"),
    };
    let parts: Vec<_> = parts.iter().map(|part| part.trim_end().replace('\n', "\n  ")).collect();
    format!("{open}\n  {}\n{close}\n", parts.join(",\n  "))
}
