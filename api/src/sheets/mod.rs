//! Spreadsheets in and out.
//!
//! A file becomes a `sheet` of cells (`text_file`, `workbook`). Its `header` says which `column` each cell is
//! in, and the column's form makes the cell a field as the API takes it (`number`, `time`). A `table` holds the
//! rows as the requests of one of the `kinds`, which `import` checks and then carries out.

mod column;
mod export;
mod header;
mod import;
mod kinds;
mod number;
mod report;
mod sheet;
mod table;
mod template;
#[cfg(test)]
mod tests;
mod text_file;
mod time;
mod turns;
mod workbook;

pub use self::export::{CsvWriter, Field};
pub use self::import::{IMPORTERS, Import};
pub use self::kinds::ImportKind;
pub use self::report::{ImportLine, ImportReport, ImportStatus};
pub use self::template::{Language, SheetFormat, template};
pub use self::turns::ImportTurn;

pub const MAX_FILE_BYTES: usize = 64 << 20;
