//! Parses numbers exactly, in the forms that people and spreadsheets write.

use tillroll_events::{Currency, half_width};

use super::report::{ParseError, ParseErrorCode};

/// Excel shows numbers of this size and above with an exponent, and drops the digits that it does not show.
const EXPONENT_THRESHOLD: f64 = 1e11;
const SIGNIFICANT_DIGITS: usize = 15;
const NOT_A_NUMBER: &str = "expected a number such as 1200 or 49.90";

/// What is known of a file's decimal mark. Nothing else says whether `1,234` is above a thousand.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Notation {
    /// A workbook stored the cell as a number, so its point is a decimal point.
    Stored,
    Mark(char),
    /// Spreadsheets separate fields with commas only where the decimal mark is a point.
    CommaSeparated,
    /// Spreadsheets use semicolons where the decimal mark is a comma, but so do some programs that write a point.
    SemicolonSeparated,
    Unknown,
}

impl Notation {
    pub fn of<'a>(numbers: impl Iterator<Item = &'a str>, delimiter: Option<u8>) -> Self {
        let mut marks = numbers.filter_map(|typed| {
            let text = normalized(typed);
            let has_sign_of_point_users = || text.contains(['¥', '元', '£']).then_some('.');
            implied_decimal_mark(parts(&text)?.1).or_else(has_sign_of_point_users)
        });
        match marks.next() {
            Some(first) if marks.all(|mark| mark == first) => Self::Mark(first),
            None if delimiter == Some(b',') => Self::CommaSeparated,
            None if delimiter == Some(b';') => Self::SemicolonSeparated,
            _ => Self::Unknown,
        }
    }
}

/// The symbols that may appear beside an amount of the currency, other than its code.
pub fn currency_symbols(currency: Currency) -> &'static [&'static str] {
    match currency.as_str() {
        "CNY" => &["¥", "元", "RMB", "CN¥", "人民币", "YUAN"],
        "JPY" => &["¥", "円", "JP¥"],
        "EUR" => &["€"],
        "GBP" => &["£"],
        "INR" => &["₹"],
        "KRW" => &["₩"],
        "USD" => &["$", "US$"],
        "HKD" => &["$", "HK$"],
        "TWD" => &["$", "NT$", "元"],
        "AUD" | "CAD" | "MXN" | "NZD" | "SGD" => &["$"],
        _ => &[],
    }
}

/// Rounds to the digits that a spreadsheet shows, which removes floating-point error.
pub fn to_significant_digits(number: f64) -> String {
    let rounded = format!("{number:.*e}", SIGNIFICANT_DIGITS - 1);
    rounded.parse().unwrap_or(number).to_string()
}

/// Parses a number and multiplies it by 10 to the power of `decimals`. One of the `units`, in capitals, may appear on
/// either side.
pub fn read(typed: &str, decimals: u32, units: &[&str], notation: Notation) -> Result<i64, ParseError> {
    let text = normalized(typed);
    let (before, body, after) = parts(&text).ok_or(NOT_A_NUMBER)?;
    let signs = String::from_iter([before, after].concat().chars().filter(|sign| "+-()".contains(*sign)));
    let is_negative = match &*signs {
        "" | "+" => false,
        "-" | "()" => true,
        _ => return Err(NOT_A_NUMBER.into()),
    };
    for unit in [before, after].map(|side| side.trim_matches([' ', '+', '-', '(', ')'])) {
        if !unit.is_empty() && !units.contains(&unit) {
            return Err(format!(
                "{unit:.20} is not this column's unit; write the number alone, in {}",
                units[0]
            )
            .into());
        }
    }

    let mut digits = match body.contains('E') {
        true => without_exponent(body)?,
        false => without_separators(body, decimal_mark(body, decimals, notation)?)?,
    };
    if digits.contains('.') && digits.len() > SIGNIFICANT_DIGITS + 1 {
        digits = to_significant_digits(digits.parse().map_err(|_| NOT_A_NUMBER)?);
    }
    let (whole, fraction) = digits.split_once('.').unwrap_or((&digits, ""));
    let (fraction, width) = (fraction.trim_end_matches('0'), decimals as usize);
    if fraction.len() > width {
        return Err(match width {
            0 => "expected a whole number".into(),
            _ => format!("it has more than {width} decimals; round it").into(),
        });
    }
    let scaled: i64 =
        format!("0{whole}{fraction:0<width$}").parse().map_err(|_| "the number is too large")?;
    Ok(if is_negative { -scaled } else { scaled })
}

pub(super) fn normalized(typed: &str) -> String {
    let normalized = |character| match half_width(character) {
        '￥' => '¥',
        '￡' => '£',
        '−' | '–' => '-',
        '。' => '.',
        '’' => '\'',
        space if space.is_whitespace() => ' ',
        other => other.to_ascii_uppercase(),
    };
    typed.chars().map(normalized).collect()
}

/// Splits the text into a prefix, the digits with their marks, and a suffix.
fn parts(text: &str) -> Option<(&str, &str, &str)> {
    let is_digit = |character: char| character.is_ascii_digit();
    let (first, last) = (text.find(is_digit)?, text.rfind(is_digit)?);
    let start = if text[..first].ends_with(['.', ',']) { first - 1 } else { first };
    Some((&text[..start], &text[start..=last], &text[last + 1..]))
}

/// The decimal mark that the digits imply. `None` if they have no mark, or one that could equally separate thousands.
fn implied_decimal_mark(body: &str) -> Option<char> {
    let at = body.rfind(['.', ','])?;
    let (before, mark, after) = (&body[..at], char::from(body.as_bytes()[at]), &body[at + 1..]);
    if before.contains(mark) {
        return Some(if mark == '.' { ',' } else { '.' });
    }
    let could_be_thousands = (1..=3).contains(&before.len()) && !before.starts_with('0') && after.len() == 3;
    (!could_be_thousands).then_some(mark)
}

fn decimal_mark(body: &str, decimals: u32, notation: Notation) -> Result<char, ParseError> {
    let Some((before, after)) = body.split_once(['.', ',']) else { return Ok('.') };
    let has_comma = body.contains(',');
    // As a count, `1,200` has one reading, and `1,000` has two.
    let has_one_reading = decimals == 0 && after != "000";
    match (implied_decimal_mark(body), notation) {
        (Some(mark), _) => Ok(mark),
        (None, Notation::Stored) => Ok('.'),
        // Nobody writes 1,200 for 1.20, whatever the other cells have.
        (None, Notation::Mark(mark)) if decimals == 3 || !body.contains(mark) => Ok(mark),
        (None, Notation::CommaSeparated) if has_comma || decimals == 3 => Ok('.'),
        (None, _) if has_comma && has_one_reading => Ok('.'),
        (None, Notation::SemicolonSeparated) if has_one_reading => Ok(','),
        _ => Err(ParseErrorCode::AmbiguousValue.with_detail(format!(
            "it is ambiguous, as the file does not settle whether that mark separates thousands or decimals; \
             write {before}{after} if it is thousands, or else {}",
            if decimals == 3 { format!("{before}.{after}0") } else { "write fewer decimals".into() }
        ))),
    }
}

/// Removes the thousands separators, and makes the decimal mark a point.
fn without_separators(body: &str, mark: char) -> Result<String, ParseError> {
    let (whole, fraction) = body.split_once(mark).unwrap_or((body, ""));
    let separator = whole.chars().find(|character| ".,' ".contains(*character));
    let groups = Vec::from_iter(whole.split(separator.unwrap_or(mark)));
    let is_grouped = match &groups[..] {
        // India groups by twos above the thousands.
        [first, middle @ .., last] => {
            let is_even = [2, 3].iter().any(|size| middle.iter().all(|group| group.len() == *size));
            (1..=3).contains(&first.len()) && !first.starts_with('0') && is_even && last.len() == 3
        }
        _ => true,
    };
    let whole = groups.concat();
    let is_digits = whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit());
    if !is_grouped || !is_digits {
        return Err(NOT_A_NUMBER.into());
    }
    Ok(if fraction.is_empty() { whole } else { format!("{whole}.{fraction}") })
}

fn without_exponent(body: &str) -> Result<String, ParseError> {
    match body.replace(',', ".").parse::<f64>() {
        Ok(number) if number < EXPONENT_THRESHOLD => Ok(to_significant_digits(number)),
        Ok(_) => Err(ParseErrorCode::MangledValue
            .with_detail("a spreadsheet has shortened this number and lost digits; write it in full")),
        Err(_) => Err(NOT_A_NUMBER.into()),
    }
}
