//! The progress lines, result and errors that an import sends to its client.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tillroll_commands::Refusal;
use tillroll_events::string_enum;

use super::column::reason;
use super::sheet::{Row, column_letters};

const MAX_ERRORS: usize = 1_000;

/// One line of the response. Progress lines come first, and the last line is the result.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ImportLine {
    Progress {
        stage: ImportStage,
        /// How many rows are done. This and `total` are 0 while the file is being read.
        done: u64,
        total: u64,
    },
    Result(ImportReport),
}

string_enum! {
    pub enum ImportStage {
        Reading = "reading",
        Checking = "checking",
        Importing = "importing",
    }
}

string_enum! {
    #[derive(Default)]
    pub enum ImportStatus {
        /// Every row has been imported, or awaits approval.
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
    /// How many non-empty rows are below the header.
    pub rows: usize,
    /// How many rows changed something, or would have in a dry run without errors.
    pub applied: usize,
    /// How many of a seller's rows are, or would be, only applications that an admin has yet to approve. They are not
    /// among `applied` or `unchanged`.
    pub awaiting_approval: usize,
    /// How many rows had already been imported.
    pub unchanged: usize,
    /// How many rows have errors.
    pub failed: usize,
    /// The first 1,000 errors that were found, in row order.
    pub errors: Vec<ImportError>,
    /// Remarks for people: what was left out and why, and what is allowed but probably not meant.
    pub notes: Vec<String>,
    /// The first 20 rows as they were understood, with amounts in minor units.
    pub preview: Vec<Map<String, Value>>,
    /// The log position of the import's writes, to send as `Tillroll-After`.
    pub position: Option<String>,
}

impl ImportReport {
    pub fn add(&mut self, error: ImportError) {
        if self.errors.len() < MAX_ERRORS {
            self.errors.push(error);
        }
    }
}

string_enum! {
    /// The ways in which a file can fail to parse, before any row becomes a request.
    pub enum ParseErrorCode {
        UnreadableFile = "unreadable_file",
        WrongHeader = "wrong_header",
        ShiftedRow = "shifted_row",
        DuplicateRow = "duplicate_row",
        EmptyCell = "empty_cell",
        UnreadableValue = "unreadable_value",
        AmbiguousValue = "ambiguous_value",
        /// A spreadsheet has replaced what was typed with another value.
        MangledValue = "mangled_value",
    }
}

/// An error code, and text that gives the cause and, unless it is obvious, the fix.
#[derive(Debug, PartialEq)]
pub struct ParseError(pub ParseErrorCode, pub String);

impl ParseErrorCode {
    pub fn with_detail(self, detail: impl Into<String>) -> ParseError {
        ParseError(self, detail.into())
    }
}

/// Bare text gets the most common code, `unreadable_value`.
impl<T: Into<String>> From<T> for ParseError {
    fn from(detail: T) -> Self {
        ParseErrorCode::UnreadableValue.with_detail(detail)
    }
}

/// One error in the file, with as much of its location as is known.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct ImportError {
    /// The row's number, as a spreadsheet shows it.
    pub row: Option<u32>,
    /// The cell's address, such as `D5`.
    pub cell: Option<String>,
    /// The column's English name.
    pub column: Option<String>,
    /// The start of what the cell holds.
    pub value: Option<String>,
    /// One of the API's error codes, or `unreadable_file`, `wrong_header`, `shifted_row`, `duplicate_row`,
    /// `empty_cell`, `unreadable_value`, `ambiguous_value` or `mangled_value`.
    pub code: String,
    pub detail: String,
}

impl ImportError {
    pub fn new(code: ParseErrorCode, detail: impl Into<String>) -> Self {
        Self { code: code.to_string(), detail: detail.into(), ..Self::default() }
    }

    pub fn in_row(self, row: &Row) -> Self {
        Self { row: Some(row.number), ..self }
    }

    /// Locates the error in a cell. `sheet_column` is `None` if the sheet lacks the column.
    pub fn at(self, row: &Row, column: &str, sheet_column: Option<u32>) -> Self {
        Self {
            cell: sheet_column.map(|sheet_column| format!("{}{}", column_letters(sheet_column), row.number)),
            column: Some(column.into()),
            value: sheet_column
                .and_then(|sheet_column| row.cell(sheet_column))
                .map(|cell| format!("{:.80}", cell.text)),
            ..self.in_row(row)
        }
    }
}

impl From<Refusal> for ImportError {
    fn from(refusal: Refusal) -> Self {
        Self { code: refusal.code().into(), detail: format!("{:.1000}", reason(refusal)), ..Self::default() }
    }
}

impl fmt::Display for ImportError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let location = [
            self.row.map(|row| format!("row {row}")),
            self.cell.as_ref().map(|cell| format!("cell {cell}")),
            self.column.as_ref().map(|column| format!("column {column}")),
            self.value.as_ref().map(|value| format!("{value:?}")),
        ];
        match Vec::from_iter(location.into_iter().flatten()).join(", ") {
            nowhere if nowhere.is_empty() => formatter.write_str(&self.detail),
            location => write!(formatter, "{location}: {}", self.detail),
        }
    }
}
