//! Spreadsheet imports and CSV exports.

mod exports;
mod imports;
