//! xlsx, read a cell at a time, so that a cell far from the others costs no more than any other.

use std::collections::{HashMap, HashSet};
use std::fmt::Display;
use std::io::{self, Cursor, Read};
use std::panic;

use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx};

use super::sheet::{Cell, MAX_CELLS, Room, Sheet, Stored};
use super::{number, time};

const MAX_UNPACKED_BYTES: u64 = 256 << 20;
/// A style takes many times more memory than the text that describes it.
const MAX_STYLE_BYTES: u64 = 4 << 20;
/// From the first day of Excel's usual calendar to that of its other one.
const DAYS_TO_1904: f64 = 1_462.0;

type Book<'a> = Xlsx<Cursor<&'a [u8]>>;

/// None if the file is not a workbook of any sort. Hidden sheets are left out.
pub fn read(bytes: &[u8]) -> Option<Result<Vec<Sheet>, String>> {
    if bytes.starts_with(b"\xD0\xCF\x11\xE0") {
        return Some(Err(
            "This is an xls workbook, or one with a password. Save it as xlsx, without one.".into()
        ));
    }
    // The reader's sums overflow on some places that no real sheet has.
    let guarded =
        || panic::catch_unwind(|| sheets(bytes)).unwrap_or_else(|_| Err(damaged("it is out of shape")));
    bytes.starts_with(b"PK\x03\x04").then(guarded)
}

fn damaged(cause: impl Display) -> String {
    format!("The file is damaged, or is not an xlsx workbook: {cause}. Save it again as xlsx or CSV.")
}

fn sheets(bytes: &[u8]) -> Result<Vec<Sheet>, String> {
    let largest_part = largest_part(bytes)?;
    let mut book = Book::new(Cursor::new(bytes)).map_err(damaged)?;
    let shown = book.sheets_metadata().iter();
    let shown =
        shown.filter(|sheet| sheet.visible == SheetVisible::Visible && sheet.typ == SheetType::WorkSheet);
    let names = Vec::from_iter(shown.map(|sheet| sheet.name.clone()));
    // All of them could name the same part.
    if names.len() as u64 * largest_part > 4 * MAX_UNPACKED_BYTES {
        return Err("The workbook has too many sheets for its size. Save the one to import by itself.".into());
    }
    let mut room = Room::default();
    names.into_iter().map(|name| sheet(&mut book, name, &mut room)).collect()
}

/// In bytes, if the whole is not too large. It unpacks them all, since the sizes that a zip states need not be true.
fn largest_part(bytes: &[u8]) -> Result<u64, String> {
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(damaged)?;
    let (mut left, mut largest) = (MAX_UNPACKED_BYTES, 0);
    for index in 0..archive.len() {
        let part = archive.by_index(index).map_err(damaged)?;
        let is_styles = part.name_raw().to_ascii_lowercase().ends_with(b"styles.xml");
        let most = if is_styles { left.min(MAX_STYLE_BYTES) } else { left };
        let size = io::copy(&mut part.take(most + 1), &mut io::sink()).map_err(damaged)?;
        if size > most {
            return Err(format!(
                "A workbook can unpack to {} MiB, and its styles to {} MiB. Save it as CSV, or send it in parts.",
                MAX_UNPACKED_BYTES >> 20,
                MAX_STYLE_BYTES >> 20
            ));
        }
        (left, largest) = (left - size, largest.max(size));
    }
    Ok(largest)
}

fn sheet(book: &mut Book, name: String, room: &mut Room) -> Result<Sheet, String> {
    let uncalculated = formulas_without_results(book, &name).map_err(damaged)?;
    let merged = book.merge_cells_by_sheet_name(&name).map_err(damaged)?;
    let last_rows: HashMap<_, _> = merged.into_iter().map(|range| (range.start, range.end.0)).collect();
    let days_late = if book.has_1904_epoch() { DAYS_TO_1904 } else { 0.0 };

    // A cell that is merged downwards stands in each of its rows, up to the last.
    let mut spanning: HashMap<u32, (u32, Cell)> = HashMap::new();
    let mut cells = book.worksheet_cells_reader(&name).map_err(damaged)?;
    let mut sheet = Sheet { name, ..Sheet::default() };
    while let Some((stored, style)) = cells.next_cell_with_style_id().map_err(damaged)? {
        let (row, column) = stored.get_position();
        let format = cells.styles().get(style).and_then(|style| style.number_format.as_ref());
        let (kind, text) = match uncalculated.contains(&(row, column)) {
            true => (Stored::Formula, "=".into()),
            false => content(stored.get_value(), format.map_or("", |format| &format.format_code), days_late),
        };
        let Some(cell) = Cell::new(column, kind, &text) else {
            room.count_text(&text)?;
            continue;
        };

        let number = row.saturating_add(1);
        if sheet.rows.last().is_none_or(|last| last.number != number) {
            spanning.retain(|_, (last_row, _)| row <= *last_row);
            spanning.values().try_for_each(|(_, above)| room.put(&mut sheet, number, 0, above.clone()))?;
        }
        if spanning.contains_key(&column) {
            continue;
        }
        if let Some(last_row) = last_rows.get(&(row, column)) {
            spanning.insert(column, (*last_row, cell.clone()));
        }
        room.put(&mut sheet, number, 0, cell)?;
    }
    Ok(sheet)
}

/// Programs that write workbooks leave the sums to whoever opens them, and store nothing or 0 meanwhile.
fn formulas_without_results(book: &mut Book, name: &str) -> Result<HashSet<(u32, u32)>, calamine::XlsxError> {
    let mut cells = book.worksheet_cells_reader(name)?;
    let (mut empty, mut zeros, mut is_calculated) = (HashSet::new(), Vec::new(), false);
    while let Some(cell) = cells.next_cell_with_formula_metadata()? {
        match cell.value {
            _ if cell.formula.is_none() || empty.len() + zeros.len() > MAX_CELLS => {}
            DataRef::Empty => _ = empty.insert(cell.pos),
            DataRef::Float(0.0) => zeros.push(cell.pos),
            _ => is_calculated = true,
        }
    }
    empty.extend(zeros.into_iter().filter(|_| !is_calculated));
    Ok(empty)
}

fn content(value: &DataRef, format: &str, days_late: f64) -> (Stored, String) {
    match value {
        DataRef::Int(whole) => as_shown(*whole as f64, format),
        DataRef::Float(number) => as_shown(*number, format),
        DataRef::String(text) => (Stored::Text, text.clone()),
        DataRef::SharedString(text) => (Stored::Text, (*text).into()),
        DataRef::Bool(truth) => (Stored::Text, truth.to_string().to_uppercase()),
        DataRef::DateTime(serial) => (Stored::Time, time::of_serial(serial.as_f64() + days_late)),
        DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => (Stored::Time, text.clone()),
        DataRef::Error(error) => (Stored::Text, error.to_string()),
        DataRef::Empty => (Stored::Text, String::new()),
    }
}

/// A format can be all that gives an id its leading zeros, an amount its unit, or makes 0.4 a percentage.
fn as_shown(number: f64, format: &str) -> (Stored, String) {
    // Excel allows no longer format.
    let (pattern, literals) = pattern_and_literals(&format[..format.floor_char_boundary(255)]);
    let digits = number::significant(number);
    if pattern.contains('%') {
        (Stored::Number, format!("{}%", number::significant(number * 100.0)))
    } else if !literals.trim().is_empty() || pattern.contains("E+") {
        (Stored::DressedNumber, literals.replace([' ', '-', '+', '(', ')'], "") + &digits)
    } else if pattern.bytes().all(|byte| byte == b'0') && number >= 0.0 {
        (Stored::Number, format!("{digits:0>width$}", width = pattern.len()))
    } else {
        (Stored::Number, digits)
    }
}

/// Of the format for positive numbers: what stands for the digits, and the text that is shown with them.
fn pattern_and_literals(format: &str) -> (String, String) {
    let (mut pattern, mut literals, mut rest) = (String::new(), String::new(), format.chars());
    while let Some(character) = rest.next() {
        match character {
            ';' => break,
            '"' => literals.extend(rest.by_ref().take_while(|each| *each != '"')),
            '\\' => literals.extend(rest.next()),
            // Padding.
            '_' | '*' => _ = rest.next(),
            // A colour or a locale, which may name a currency: `[$€-407]`.
            '[' => {
                let inside = String::from_iter(rest.by_ref().take_while(|each| *each != ']'));
                literals.extend(inside.strip_prefix('$').and_then(|locale| locale.split('-').next()));
            }
            '-' | '¥' | '￥' | '€' | '£' => literals.push(character),
            ' ' => {}
            _ => pattern.push(character),
        }
    }
    (pattern, literals)
}
