//! Spreadsheet imports and CSV exports.

mod campaign;
mod exports;
mod imports;
