//! Finds the header row, which may be below a title, and matches its cells to columns.

use std::collections::HashMap;

use tillroll_events::{Currency, half_width};

use super::column::{COUNT_UNITS, Column, ColumnType};
use super::number::{self, normalized};
use super::report::{ImportError, ImportReport, ParseErrorCode};
use super::sheet::{Row, Sheet, column_letters};

/// How many non-empty rows may be above the header.
const MAX_TITLE_ROWS: usize = 50;
/// A header whose similarity (0 to 1) to a column's name is above this is treated as a typo.
const TYPO_SIMILARITY: f64 = 0.7;
const MAX_NAME_BYTES: usize = 200;

/// Matches header cells to the columns of one kind of file.
pub struct HeaderMatcher<'a> {
    pub columns: &'a [Column],
    by_name: HashMap<String, usize>,
    currency: Currency,
}

/// The text without case, spaces or punctuation.
pub fn folded_name(text: &str) -> String {
    text.chars().map(half_width).filter(|each| each.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

fn names(column: &Column) -> impl Iterator<Item = String> {
    [column.name].into_iter().chain(column.aliases.iter().copied()).map(folded_name)
}

impl<'a> HeaderMatcher<'a> {
    pub fn new(columns: &'a [Column], currency: Currency) -> Self {
        let named = columns
            .iter()
            .enumerate()
            .flat_map(|(index, column)| names(column).zip(std::iter::repeat(index)));
        Self { columns, by_name: named.collect(), currency }
    }

    /// Finds the first row that names every required column, or else the row that names the most. Returns how many
    /// columns the row names, and its index.
    pub fn best_header(&self, sheet: &Sheet) -> (usize, usize) {
        let mut best = (0, 0);
        for (index, row) in sheet.rows.iter().take(MAX_TITLE_ROWS + 1).enumerate() {
            let named = Vec::from_iter(row.cells.iter().filter_map(|cell| self.column_named(&cell.text)));
            if self.columns.iter().enumerate().all(|(at, column)| !column.is_required || named.contains(&at))
            {
                return (named.len(), index);
            }
            if named.len() > best.0 {
                best = (named.len(), index);
            }
        }
        best
    }

    /// Whether the row repeats the header, in either language. A header with other columns does not count, and fails as
    /// a data row.
    pub fn is_repeated_header(&self, sheet_columns: &[Option<u32>], row: &Row) -> bool {
        let named_at = |sheet_column: u32| self.column_named(&row.cell(sheet_column)?.text);
        let named = || row.cells.iter().filter(|cell| self.column_named(&cell.text).is_some()).count();
        sheet_columns.iter().enumerate().all(|(index, sheet_column)| {
            sheet_column.is_none_or(|sheet_column| named_at(sheet_column) == Some(index))
        }) && named() == sheet_columns.iter().flatten().count()
    }

    /// The index of the column that a header cell names. A remark in brackets is ignored only if it cannot change the
    /// meaning, as `(cents)` would.
    fn column_named(&self, header: &str) -> Option<usize> {
        let header = normalized(Some(header).filter(|header| header.len() <= MAX_NAME_BYTES)?);
        let (name, remark) = header.split_once(['(', '[']).unwrap_or((&header, ""));
        let (index, remark) =
            (*self.by_name.get(&folded_name(name))?, remark.trim_matches([' ', ')', ']', '*']));
        let is_harmless = match self.columns[index].column_type {
            _ if ["", "REQUIRED", "OPTIONAL", "必填", "选填"].contains(&remark) => true,
            ColumnType::Money => {
                remark == self.currency.as_str() || number::currency_symbols(self.currency).contains(&remark)
            }
            ColumnType::Count => COUNT_UNITS.contains(&remark),
            ColumnType::Percent => remark == "%",
            _ => false,
        };
        is_harmless.then_some(index)
    }

    /// The index of each column in the sheet, if it is present. Errors go into the report.
    pub fn sheet_columns(&self, header: &Row, report: &mut ImportReport) -> Vec<Option<u32>> {
        let (mut sheet_columns, mut others) = (vec![None; self.columns.len()], Vec::new());
        let error = |column: &Column, sheet_column, detail| {
            ImportError::new(ParseErrorCode::WrongHeader, detail).at(header, column.name, sheet_column)
        };
        for cell in &header.cells {
            let Some(index) = self.column_named(&cell.text) else {
                others.push(cell);
                continue;
            };
            if let Some(first) = sheet_columns[index].replace(cell.column) {
                let detail =
                    format!("column {} has the same meaning; keep one of them", column_letters(first));
                report.add(error(&self.columns[index], Some(cell.column), detail));
            }
        }
        for (column, _) in
            self.columns.iter().zip(&sheet_columns).filter(|(_, sheet_column)| sheet_column.is_none())
        {
            if let Some(alike) =
                others.iter().find(|cell| column.refuses_lookalikes && is_misspelling(&cell.text, column))
            {
                let detail = format!(
                    "if this is {0}, head it {0}; if not, give it a name less like that",
                    column.name
                );
                report.add(error(column, Some(alike.column), detail));
            } else if column.is_required {
                let detail = format!("the header has no column {} ({})", column.name, column.aliases[0]);
                report.add(error(column, None, detail));
            }
        }
        if !others.is_empty() {
            let named = others
                .iter()
                .take(20)
                .map(|cell| format!("{} ({:.40})", column_letters(cell.column), cell.text));
            report.notes.push(format!("Columns that were left out: {}.", Vec::from_iter(named).join(", ")));
        }
        sheet_columns
    }
}

/// Whether the header may be a misspelling of the column. Ignoring such a column would make the import look successful.
fn is_misspelling(header: &str, column: &Column) -> bool {
    let header = folded_name(&header[..header.floor_char_boundary(MAX_NAME_BYTES)]);
    names(column).any(|name| {
        header.contains(&name) || strsim::normalized_damerau_levenshtein(&header, &name) > TYPO_SIMILARITY
    })
}
