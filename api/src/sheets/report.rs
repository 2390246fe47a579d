//! What an import tells whoever sent the file.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tillroll_commands::Refusal;
use tillroll_events::words;

use super::column::reason;
use super::sheet::{Row, letters};

const MAX_ERRORS: usize = 1_000;

/// One line of the answer. Any number tell of progress, and the last is the result.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ImportLine {
    Progress {
        stage: ImportStage,
        /// In rows, as is the total. Both are 0 while the file is read.
        done: u64,
        total: u64,
    },
    Result(ImportReport),
}

words! {
    pub enum ImportStage {
        Reading = "reading",
        Checking = "checking",
        Importing = "importing",
    }
}

words! {
    #[derive(Default)]
    pub enum ImportStatus {
        /// Every row is in.
        Imported = "imported",
        /// A dry run found no errors.
        Checked = "checked",
        /// There are errors, and nothing was written.
        #[default]
        Refused = "refused",
        /// The check passed, but not every row could be written.
        Incomplete = "incomplete",
    }
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct ImportReport {
    pub status: ImportStatus,
    /// Those below the header that are not empty.
    pub rows: usize,
    /// The rows that changed something, or in a dry run without errors would.
    pub applied: usize,
    /// The rows that were in already.
    pub unchanged: usize,
    /// The rows that have errors.
    pub failed: usize,
    /// The first 1,000 that were found, in the order of the rows.
    pub errors: Vec<Fault>,
    /// For people: what was left out and why, and what is allowed but probably not meant.
    pub notes: Vec<String>,
    /// The first 20 rows as they were understood, with amounts in minor units.
    pub preview: Vec<Map<String, Value>>,
    /// For `Tillroll-After`.
    pub position: Option<String>,
}

impl ImportReport {
    pub fn add(&mut self, fault: Fault) {
        if self.errors.len() < MAX_ERRORS {
            self.errors.push(fault);
        }
    }
}

words! {
    /// What can be wrong with a file before any of its rows is a request.
    pub enum Flaw {
        UnreadableFile = "unreadable_file",
        WrongHeader = "wrong_header",
        ShiftedRow = "shifted_row",
        DuplicateRow = "duplicate_row",
        EmptyCell = "empty_cell",
        UnreadableValue = "unreadable_value",
        AmbiguousValue = "ambiguous_value",
        /// A spreadsheet has put something else in the place of what was typed.
        MangledValue = "mangled_value",
    }
}

/// A flaw, with its cause and if that is not plain its fix.
#[derive(Debug, PartialEq)]
pub struct Cause(pub Flaw, pub String);

impl Flaw {
    pub fn because(self, detail: impl Into<String>) -> Cause {
        Cause(self, detail.into())
    }
}

/// The usual flaw of a cell.
impl<T: Into<String>> From<T> for Cause {
    fn from(detail: T) -> Self {
        Flaw::UnreadableValue.because(detail)
    }
}

/// The place is given as far as the error has one.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "ImportError")]
pub struct Fault {
    /// As a spreadsheet numbers it.
    pub row: Option<u32>,
    /// Such as `D5`.
    pub cell: Option<String>,
    /// Its English name.
    pub column: Option<String>,
    /// The start of what the cell holds.
    pub value: Option<String>,
    /// That of a problem, or `unreadable_file`, `wrong_header`, `shifted_row`, `duplicate_row`, `empty_cell`,
    /// `unreadable_value`, `ambiguous_value` or `mangled_value`.
    pub code: String,
    pub detail: String,
}

impl Fault {
    pub fn new(flaw: Flaw, detail: impl Into<String>) -> Self {
        Self { code: flaw.to_string(), detail: detail.into(), ..Self::default() }
    }

    pub fn in_row(self, row: &Row) -> Self {
        Self { row: Some(row.number), ..self }
    }

    /// `place` is where the column is in the sheet, if it is there.
    pub fn at(self, row: &Row, column: &str, place: Option<u32>) -> Self {
        Self {
            cell: place.map(|place| format!("{}{}", letters(place), row.number)),
            column: Some(column.into()),
            value: place.and_then(|place| row.cell(place)).map(|cell| format!("{:.80}", cell.text)),
            ..self.in_row(row)
        }
    }
}

impl From<Refusal> for Fault {
    fn from(refusal: Refusal) -> Self {
        Self { code: refusal.code().into(), detail: format!("{:.1000}", reason(refusal)), ..Self::default() }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let place = [
            self.row.map(|row| format!("row {row}")),
            self.cell.as_ref().map(|cell| format!("cell {cell}")),
            self.column.as_ref().map(|column| format!("column {column}")),
            self.value.as_ref().map(|value| format!("{value:?}")),
        ];
        match Vec::from_iter(place.into_iter().flatten()).join(", ") {
            nowhere if nowhere.is_empty() => formatter.write_str(&self.detail),
            place => write!(formatter, "{place}: {}", self.detail),
        }
    }
}
