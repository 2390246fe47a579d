//! The stable interfaces as they were last accepted, so that none changes unnoticed.

use crate::support::*;

const WIDEST_LINE: usize = 160;

/// Compares with the file, or writes it under `tests/run --renew`.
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

/// JSON in which whatever is short has one line, so that a diff is easy to read.
pub fn laid_out(value: &Value) -> String {
    let (open, parts, close): (_, Vec<_>, _) = match value {
        _ if value.to_string().len() <= WIDEST_LINE => return format!("{value}\n"),
        Value::Object(fields) => (
            '{',
            fields.iter().map(|(name, value)| format!("{}: {}", json!(name), laid_out(value))).collect(),
            '}',
        ),
        Value::Array(entries) => ('[', entries.iter().map(laid_out).collect(), ']'),
        _ => return format!("{value}\n"),
    };
    let parts: Vec<_> = parts.iter().map(|part| part.trim_end().replace('\n', "\n  ")).collect();
    format!("{open}\n  {}\n{close}\n", parts.join(",\n  "))
}
