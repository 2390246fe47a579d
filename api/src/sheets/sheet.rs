//! The cells of a file that are not empty, as text, and where a spreadsheet shows them.

use compact_str::CompactString;

use super::MAX_FILE_BYTES;

const MAX_ROWS: usize = 1 << 20;
/// As in Excel.
const MAX_CELL: usize = 32_767;
const MAX_COLUMNS: usize = 1_000;
pub const MAX_CELLS: usize = 6_000_000;
const MAX_TEXT_BYTES: usize = 2 * MAX_FILE_BYTES;

/// What a workbook says of a cell. A text file says nothing, so there all is text.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Stored {
    Text,
    /// Its text has a decimal point, whatever the sheet shows.
    Number,
    /// A number that the sheet shows with characters that are no part of it, as in `SKU-007`.
    DressedNumber,
    Time,
    /// A formula that was saved without its result.
    Formula,
}

#[derive(Debug, Clone)]
pub struct Cell {
    /// From 0.
    pub column: u32,
    pub stored: Stored,
    pub text: CompactString,
}

#[derive(Debug)]
pub struct Row {
    /// From 1.
    pub number: u32,
    pub cells: Vec<Cell>,
    /// How many fields its line has, empty ones too. It is 0 in a workbook.
    pub width: u32,
}

#[derive(Debug, Default)]
pub struct Sheet {
    /// Empty for a text file.
    pub name: String,
    pub delimiter: Option<u8>,
    pub rows: Vec<Row>,
}

impl Cell {
    /// None if it has nothing but spaces and characters that show as nothing.
    pub fn new(column: u32, stored: Stored, text: &str) -> Option<Self> {
        let is_blank = |character: char| {
            character.is_whitespace() || matches!(character, '\0' | '\u{1a}' | '\u{200b}' | '\u{feff}')
        };
        let text = text.trim_matches(is_blank);
        (!text.is_empty()).then(|| Self { column, stored, text: text.into() })
    }
}

impl Row {
    pub fn cell(&self, column: u32) -> Option<&Cell> {
        self.cells.iter().find(|cell| cell.column == column)
    }
}

/// Bounds what is kept of one file, which in a workbook can be far more than the file's size.
#[derive(Default)]
pub struct Room {
    rows: usize,
    cells: usize,
    bytes: usize,
}

impl Room {
    /// Cells come row by row.
    pub fn put(&mut self, sheet: &mut Sheet, number: u32, width: u32, cell: Cell) -> Result<(), String> {
        if cell.text.chars().count() > MAX_CELL {
            let place = letters(cell.column);
            return Err(format!(
                "Cell {place}{number} has over {MAX_CELL} characters. Is a quotation mark left open?"
            ));
        }
        self.cells += 1;
        self.count_text(&cell.text)?;
        match sheet.rows.last_mut() {
            Some(row) if row.number == number && row.cells.len() == MAX_COLUMNS => return Err(too_large()),
            Some(row) if row.number == number => row.cells.push(cell),
            last => {
                last.into_iter().for_each(|row| row.cells.shrink_to_fit());
                self.rows += 1;
                sheet.rows.push(Row { number, cells: vec![cell], width });
            }
        }
        if self.rows > MAX_ROWS || self.cells > MAX_CELLS { Err(too_large()) } else { Ok(()) }
    }

    pub fn count_text(&mut self, text: &str) -> Result<(), String> {
        self.bytes += text.len();
        if self.bytes > MAX_TEXT_BYTES { Err(too_large()) } else { Ok(()) }
    }
}

pub fn too_large() -> String {
    format!(
        "A file can have {MAX_ROWS} rows, {MAX_COLUMNS} columns, {MAX_CELLS} cells and {} MiB of text. \
         Send it in parts.",
        MAX_TEXT_BYTES >> 20
    )
}

/// `A` for 0, and `AA` for 26.
pub fn letters(column: u32) -> String {
    let before = if column < 26 { String::new() } else { letters(column / 26 - 1) };
    format!("{before}{}", char::from(b'A' + (column % 26) as u8))
}
