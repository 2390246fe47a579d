//! Finding the header, under whatever title, and each column in it.

use std::collections::HashMap;

use tillroll_events::{Currency, half_width};

use super::column::{COUNT_UNITS, Column, Form};
use super::number::{self, plain};
use super::report::{Fault, Flaw, ImportReport};
use super::sheet::{Row, Sheet, letters};

/// How many rows that are not empty may stand above it.
const MAX_TITLE: usize = 50;
/// From 0 to 1. A header that is more like a column's name than this is taken for a slip.
const TOO_ALIKE: f64 = 0.7;
const MAX_NAME_BYTES: usize = 200;

/// The columns that a kind of file can have.
pub struct Layout<'a> {
    pub columns: &'a [Column],
    by_name: HashMap<String, usize>,
    currency: Currency,
}

/// Without case, spaces or punctuation.
pub fn folded(text: &str) -> String {
    text.chars().map(half_width).filter(|each| each.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

fn names(column: &Column) -> impl Iterator<Item = String> {
    [column.name].into_iter().chain(column.other_names.iter().copied()).map(folded)
}

impl<'a> Layout<'a> {
    pub fn new(columns: &'a [Column], currency: Currency) -> Self {
        let named = columns
            .iter()
            .enumerate()
            .flat_map(|(index, column)| names(column).zip(std::iter::repeat(index)));
        Self { columns, by_name: named.collect(), currency }
    }

    /// The first row that names every required column, or else the one that names most: how many, and its index.
    pub fn best_header(&self, sheet: &Sheet) -> (usize, usize) {
        let mut best = (0, 0);
        for (index, row) in sheet.rows.iter().take(MAX_TITLE + 1).enumerate() {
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

    /// Whether it is the header again, in either language. One with other columns is not, and fails as a row.
    pub fn repeats(&self, places: &[Option<u32>], row: &Row) -> bool {
        let named_at = |place: u32| self.column_named(&row.cell(place)?.text);
        let named = || row.cells.iter().filter(|cell| self.column_named(&cell.text).is_some()).count();
        places
            .iter()
            .enumerate()
            .all(|(index, place)| place.is_none_or(|place| named_at(place) == Some(index)))
            && named() == places.iter().flatten().count()
    }

    /// A remark in brackets is passed over only if it cannot change the meaning, as `(cents)` would.
    fn column_named(&self, header: &str) -> Option<usize> {
        let header = plain(Some(header).filter(|header| header.len() <= MAX_NAME_BYTES)?);
        let (name, remark) = header.split_once(['(', '[']).unwrap_or((&header, ""));
        let (index, remark) = (*self.by_name.get(&folded(name))?, remark.trim_matches([' ', ')', ']', '*']));
        let is_harmless = match self.columns[index].form {
            _ if ["", "REQUIRED", "OPTIONAL", "必填", "选填"].contains(&remark) => true,
            Form::Money => remark == self.currency.as_str() || number::signs(self.currency).contains(&remark),
            Form::Count => COUNT_UNITS.contains(&remark),
            Form::Percent => remark == "%",
            _ => false,
        };
        is_harmless.then_some(index)
    }

    /// Where each of the columns is in the sheet. What is amiss goes into the report.
    pub fn places(&self, header: &Row, report: &mut ImportReport) -> Vec<Option<u32>> {
        let (mut places, mut others) = (vec![None; self.columns.len()], Vec::new());
        let fault = |column: &Column, place, detail| {
            Fault::new(Flaw::WrongHeader, detail).at(header, column.name, place)
        };
        for cell in &header.cells {
            let Some(index) = self.column_named(&cell.text) else {
                others.push(cell);
                continue;
            };
            if let Some(first) = places[index].replace(cell.column) {
                let detail = format!("column {} has the same meaning; keep one of them", letters(first));
                report.add(fault(&self.columns[index], Some(cell.column), detail));
            }
        }
        for (column, _) in self.columns.iter().zip(&places).filter(|(_, place)| place.is_none()) {
            if let Some(alike) = others.iter().find(|cell| is_alike(&cell.text, column)) {
                let detail = format!(
                    "if this is {0}, head it {0}; if not, give it a name less like that",
                    column.name
                );
                report.add(fault(column, Some(alike.column), detail));
            } else if column.is_required {
                let detail = format!("the header has no column {} ({})", column.name, column.other_names[0]);
                report.add(fault(column, None, detail));
            }
        }
        if !others.is_empty() {
            let named =
                others.iter().take(20).map(|cell| format!("{} ({:.40})", letters(cell.column), cell.text));
            report.notes.push(format!("Columns that were left out: {}.", Vec::from_iter(named).join(", ")));
        }
        places
    }
}

/// Leaving out a misspelt column would pass for an import that went well.
fn is_alike(header: &str, column: &Column) -> bool {
    let header = folded(&header[..header.floor_char_boundary(MAX_NAME_BYTES)]);
    names(column).any(|name| {
        header.contains(&name) || strsim::normalized_damerau_levenshtein(&header, &name) > TOO_ALIKE
    })
}
