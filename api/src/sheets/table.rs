//! Turns a file's rows into requests, and traces a refusal back to its cell.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value};
use tillroll_commands::{Refusal, Scope, Settings};

use super::column::{Column, ColumnType, Locale, split_labels};
use super::header::{HeaderMatcher, folded_name};
use super::kinds::{ImportRow, SELLER_ID};
use super::number::Notation;
use super::report::{ImportError, ImportReport, ParseError, ParseErrorCode};
use super::sheet::{Cell, CellType, Row, Sheet, column_letters};
use super::{text_file, workbook};
use crate::digest::digest;

const MAX_PREVIEW_ROWS: usize = 20;
/// An id in a list takes many times more memory than its text.
const MAX_LIST_BYTES: usize = 2 << 20;
/// A tag or a segment, too, takes many times more memory than its text.
const MAX_LABELS: usize = 3_000_000;
const TOTALS_LABELS: [&str; 6] = ["total", "totals", "grandtotal", "sum", "合计", "总计"];
const EMPTY_CELL_DETAIL: &str = "the cell is empty; fill it in, or delete the row if it is only a remark";

pub struct Table {
    /// Each column, with its index in the sheet if it is present.
    columns: Vec<(Column, Option<u32>)>,
    header: Row,
    rows: Vec<Row>,
    delimiter: Option<u8>,
    notation: Notation,
}

impl Table {
    /// Returns `None` if the file or its header has an error, and adds the error to the report.
    pub fn open(
        file: &[u8],
        columns: &[Column],
        settings: &Settings,
        scope: &Scope,
        report: &mut ImportReport,
    ) -> Option<Self> {
        let is_implied = |column: &Column| column.name == SELLER_ID.name && scope.seller().is_some();
        let columns =
            Vec::from_iter(columns.iter().map(|each| if is_implied(each) { each.optional() } else { *each }));
        let matcher = HeaderMatcher::new(&columns, settings.currency);
        let sheet = only_sheet(file, &matcher, report)
            .map_err(|cause| report.add(ImportError::new(ParseErrorCode::UnreadableFile, cause)))
            .ok()?;

        let (_, index) = matcher.best_header(&sheet);
        let mut rows = sheet.rows.into_iter().skip(index);
        let header = rows.next()?;
        let sheet_columns = matcher.sheet_columns(&header, report);
        let is_filled =
            |row: &Row| sheet_columns.iter().flatten().any(|sheet_column| row.cell(*sheet_column).is_some());
        let mut rows = Vec::from_iter(
            rows.filter(|row| is_filled(row) && !matcher.is_repeated_header(&sheet_columns, row)),
        );
        let columns = Vec::from_iter(columns.iter().copied().zip(sheet_columns.iter().copied()));
        if let Some(totals) = rows.pop_if(|row| is_totals(row, &columns)) {
            report.notes.push(format!("Row {} has the totals, and was left out.", totals.number));
        }
        let numbers =
            cells_of(ColumnType::is_numeric, &columns, &rows).filter(|cell| cell.cell_type == CellType::Text);
        let notation = Notation::of(numbers.map(|cell| cell.text.as_str()), sheet.delimiter);

        let table = Self { columns, header, rows, delimiter: sheet.delimiter, notation };
        table.check_whole_file(report);
        report.errors.is_empty().then_some(table)
    }

    fn check_whole_file(&self, report: &mut ImportReport) {
        let Self { columns, header, rows, .. } = self;
        let mut cells = rows.iter().flat_map(|row| row.cells.iter().map(move |cell| (row, cell.column)));
        let headed = HashSet::<_>::from_iter(header.cells.iter().map(|cell| cell.column));
        if let Some((row, column)) = cells.find(|(_, column)| !headed.contains(column)) {
            let first = format!("{}{}", column_letters(column), row.number);
            report.notes.push(format!("Cells that have no header were left out, from {first} on."));
        }
        if rows.is_empty() {
            report.add(
                ImportError::new(ParseErrorCode::UnreadableFile, "there are no rows below the header")
                    .in_row(header),
            );
        }
        if cells_of(ColumnType::is_list, columns, rows).map(|cell| cell.text.len()).sum::<usize>()
            > MAX_LIST_BYTES
        {
            let detail =
                format!("A file's lists can have {} MiB together. Send it in parts.", MAX_LIST_BYTES >> 20);
            report.add(ImportError::new(ParseErrorCode::UnreadableFile, detail));
        }
        if cells_of(ColumnType::is_labels, columns, rows).flat_map(|cell| split_labels(&cell.text)).count()
            > MAX_LABELS
        {
            let detail = format!(
                "A file's lists can have {MAX_LABELS} tags, segments, brands and categories. Send it in parts."
            );
            report.add(ImportError::new(ParseErrorCode::UnreadableFile, detail));
        }
    }

    /// Returns the rows that parse, each with its index. The other rows' errors go into the report.
    pub fn requests<K: ImportRow>(
        &self,
        settings: &Settings,
        scope: &Scope,
        report: &mut ImportReport,
    ) -> Vec<(usize, K)> {
        let locale = Locale { settings, notation: self.notation };
        let (mut requests, mut first_rows) = (Vec::with_capacity(self.rows.len()), HashMap::new());
        for (index, row) in self.rows.iter().enumerate() {
            let request = self.fields(row, &locale, scope).and_then(|fields| {
                let row_key = Value::from_iter(K::KEY_COLUMNS.iter().map(|name| fields.get(*name).cloned()));
                let first =
                    *first_rows.entry(digest(&[row_key.to_string().as_bytes()])).or_insert(row.number);
                if report.preview.len() < MAX_PREVIEW_ROWS {
                    report.preview.push(fields.clone());
                }
                if first != row.number {
                    let error = ImportError::new(
                        ParseErrorCode::DuplicateRow,
                        format!("it is in row {first} too; keep one"),
                    );
                    return Err(vec![error.at(
                        row,
                        K::KEY_COLUMNS[0],
                        self.sheet_column_of(K::KEY_COLUMNS[0]).flatten(),
                    )]);
                }
                K::from_fields(fields).map_err(|refusal| vec![self.error_for(index, refusal)])
            });
            match request {
                Ok(request) => requests.push((index, request)),
                Err(errors) => {
                    report.failed += 1;
                    errors.into_iter().for_each(|error| report.add(error));
                }
            }
        }
        report.rows = self.rows.len();
        requests
    }

    fn fields(
        &self,
        row: &Row,
        locale: &Locale,
        scope: &Scope,
    ) -> Result<Map<String, Value>, Vec<ImportError>> {
        if self.is_shifted(row) {
            let detail = "it has more fields than the header has names; put quotation marks around a cell that \
                holds the delimiter, and end the line where the header ends";
            return Err(vec![ImportError::new(ParseErrorCode::ShiftedRow, detail).in_row(row)]);
        }
        let (mut fields, mut errors) = (Map::new(), Vec::new());
        for (column, sheet_column) in &self.columns {
            let is_seller = column.name == SELLER_ID.name;
            let value = match sheet_column.and_then(|sheet_column| row.cell(sheet_column)) {
                Some(cell) => column.column_type.read(cell, locale).map(Some),
                None if column.is_required => Err(ParseErrorCode::EmptyCell.with_detail(EMPTY_CELL_DETAIL)),
                None => Ok(scope.seller().filter(|_| is_seller).map(|own| own.as_str().into())),
            };
            let mut add_error = |error: ImportError| errors.push(error.at(row, column.name, *sheet_column));
            match value {
                Ok(None) => {}
                Ok(Some(value)) => {
                    let seller_id = || value.as_str()?.parse().ok();
                    if is_seller && let Err(refusal) = scope.check_manages(seller_id().as_ref()) {
                        add_error(refusal.into());
                    }
                    fields.insert(column.name.into(), value);
                }
                Err(ParseError(code, detail)) => add_error(ImportError::new(code, detail)),
            }
        }
        if errors.is_empty() { Ok(fields) } else { Err(errors) }
    }

    /// Whether an unquoted delimiter has pushed the row's cells to the right. A decimal comma can push even an empty
    /// field past the header's end.
    fn is_shifted(&self, row: &Row) -> bool {
        let last = |row: &Row| row.cells.last().map(|cell| cell.column);
        self.delimiter.is_some_and(|delimiter| {
            last(row) > last(&self.header) || delimiter == b',' && row.width > self.header.width
        })
    }

    pub fn error_for(&self, index: usize, refusal: Refusal) -> ImportError {
        let row = &self.rows[index];
        let names = suspect_columns(&refusal);
        let suspects = names.iter().filter_map(|name| Some((name.as_str(), self.sheet_column_of(name)?)));
        let is_empty = |sheet_column: Option<u32>| sheet_column.and_then(|index| row.cell(index)).is_none();
        match suspects.min_by_key(|(_, sheet_column)| is_empty(*sheet_column)) {
            Some((name, sheet_column)) => ImportError::from(refusal).at(row, name, sheet_column),
            None => ImportError { detail: refusal.to_string(), ..ImportError::from(refusal) }.in_row(row),
        }
    }

    /// The outer `None` means that this kind has no such column, and the inner one that the sheet lacks it.
    fn sheet_column_of(&self, name: &str) -> Option<Option<u32>> {
        self.columns.iter().find(|(column, _)| column.name == name).map(|(_, sheet_column)| *sheet_column)
    }
}

fn cells_of<'a>(
    is_wanted: fn(ColumnType) -> bool,
    columns: &'a [(Column, Option<u32>)],
    rows: &'a [Row],
) -> impl Iterator<Item = &'a Cell> {
    let sheet_columns = columns
        .iter()
        .filter_map(move |(column, sheet_column)| sheet_column.filter(|_| is_wanted(column.column_type)));
    sheet_columns.flat_map(move |sheet_column| rows.iter().filter_map(move |row| row.cell(sheet_column)))
}

/// Whether the row is a totals line. A row that could be a request never counts as one.
fn is_totals(row: &Row, columns: &[(Column, Option<u32>)]) -> bool {
    let is_missing =
        |sheet_column: &Option<u32>| sheet_column.and_then(|sheet_column| row.cell(sheet_column)).is_none();
    row.cells.first().is_some_and(|cell| TOTALS_LABELS.contains(&&*folded_name(&cell.text)))
        && columns.iter().any(|(column, sheet_column)| column.is_required && is_missing(sheet_column))
}

/// Reads the file, and returns the only sheet that has the header.
fn only_sheet(file: &[u8], matcher: &HeaderMatcher, report: &mut ImportReport) -> Result<Sheet, String> {
    let score = |sheet: &Sheet| matcher.best_header(sheet).0;
    let mut sheets =
        workbook::read(file).unwrap_or_else(|| text_file::read(file, score).map(|sheet| vec![sheet]))?;
    sheets.retain(|sheet| !sheet.rows.is_empty());
    let best = sheets.iter().map(score).max().ok_or("The file is empty.")?;
    let required =
        Vec::from_iter(matcher.columns.iter().filter(|column| column.is_required).map(|column| column.name));
    if best == 0 {
        return Err(format!(
            "The file has no header. It needs a row with the columns {}.",
            required.join(", ")
        ));
    }
    let (mut matching, others): (Vec<_>, Vec<_>) =
        sheets.into_iter().partition(|sheet| score(sheet) >= best.min(required.len()));
    let names = |sheets: &[Sheet]| {
        Vec::from_iter(sheets.iter().map(|sheet| format!("{:.40}", sheet.name))).join(", ")
    };
    if matching.len() > 1 {
        return Err(format!("Several sheets have the header: {}. Hide all but one.", names(&matching)));
    }
    if !others.is_empty() {
        report.notes.push(format!("Sheets that were left out: {}.", names(&others)));
    }
    Ok(matching.remove(0))
}

/// The columns that may have caused the refusal. The error points at the first one that the row has filled in, or else
/// at the first that this kind has.
fn suspect_columns(refusal: &Refusal) -> Vec<String> {
    let names: &[&str] = match refusal {
        Refusal::InvalidRequest { field, .. } => {
            // The field `match.exclude.brands` is the column `exclude_brands`.
            let flat = field.trim_start_matches("match.").replace("exclude.", "exclude_");
            match flat.split(['.', '[']).next().unwrap_or(field) {
                "product_ids" => &["product_ids", "product_id"],
                name => return vec![name.into()],
            }
        }
        Refusal::InvalidRule { .. } | Refusal::DiscountTooDeep { .. } => &["rule"],
        Refusal::InvalidGift { .. } => &["gifts"],
        Refusal::OutOfStock { .. } => &["quantity", "add"],
        Refusal::DiscountOverlap { .. } => &["product_id", "starts_at"],
        Refusal::UnknownProduct { .. } | Refusal::ProductDelisted { .. } | Refusal::AlreadyInSale { .. } => {
            &["product_id", "product_ids"]
        }
        Refusal::NotFound { resource, .. } | Refusal::WrongState { resource, .. }
            if resource == "product" =>
        {
            &["product_id"]
        }
        Refusal::NotFound { .. } | Refusal::WrongState { .. } => &["sale_id", "venue_id", "coupon_id"],
        Refusal::Forbidden { .. } => &["sale_id", "venue_id", "coupon_id", "layer", "range"],
        _ => &[],
    };
    names.iter().map(ToString::to_string).collect()
}
