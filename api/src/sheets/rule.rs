//! Recognises a discount's rule that a spreadsheet has saved as a date. Typed into an ordinary cell, `2-1` becomes the
//! 1st of February or the 2nd of January, by locale, so the rule cannot be recovered.

use super::time::month_number;

/// Whether the text is one of the ways in which spreadsheets write a date.
pub fn is_date(text: &str) -> bool {
    let runs = |is_part: fn(char) -> bool| {
        Vec::from_iter(text.split(|character| !is_part(character)).filter(|run| !run.is_empty()))
    };
    let (numbers, words) = (runs(|character| character.is_ascii_digit()), runs(char::is_alphabetic));
    match (&numbers[..], &words[..]) {
        // The number that stores a date shows once its cell is given another format.
        ([serial], []) => serial.len() == 5 && *serial == text,
        _ if text.contains(['月', '월']) => true,
        _ if !numbers.iter().all(|number| [1, 2, 4].contains(&number.len())) => false,
        // The month's name may be in any language: `1-Feb`, `Mär 99`.
        ([_], [word]) => word.chars().count() >= 3,
        (_, [word]) if month_number(&word.to_uppercase()).is_some() => true,
        _ => is_date_in_digits(text.split([' ', 'T']).next().unwrap_or(text)),
    }
}

fn is_date_in_digits(day: &str) -> bool {
    let is_number = |part: &&str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let is_padded = |part: &&str| part.len() == 2 && part.starts_with('0');
    ['-', '/', '.'].into_iter().any(|separator| {
        let parts = Vec::from_iter(day.trim_end_matches('.').split(separator));
        parts.iter().all(is_number)
            && match parts.len() {
                // `01-02` would pass for a rule, though nobody writes one so.
                2 => separator != '-' || parts.iter().any(is_padded),
                count => count == 3,
            }
    })
}

/// Whether the text is a year and a month, as `1999-10` is for `10-99`. That is also a fair rule about amounts.
pub fn is_year_and_month(text: &str) -> bool {
    let numbers =
        text.split_once('-').and_then(|(year, month)| Some((year.parse().ok()?, month.parse().ok()?)));
    matches!(numbers, Some((1_900..=2_099_u16, 1..=12_u8)))
}
