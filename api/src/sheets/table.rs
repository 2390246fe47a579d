//! A file's rows as requests, and the way back from a refusal to its cell.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value};
use tillroll_commands::{Refusal, Scope, Settings};

use super::column::{Column, Form, Locale};
use super::header::{Layout, folded};
use super::kinds::{Kind, SELLER_ID};
use super::number::Notation;
use super::report::{Cause, Fault, Flaw, ImportReport};
use super::sheet::{Cell, Row, Sheet, Stored, letters};
use super::{text_file, workbook};
use crate::digest::digest;

const ROWS_PREVIEWED: usize = 20;
/// An id in a list takes many times more memory than its text.
const MAX_LIST_BYTES: usize = 2 << 20;
const TOTALS: [&str; 6] = ["total", "totals", "grandtotal", "sum", "合计", "总计"];
const IS_EMPTY: &str = "the cell is empty; fill it in, or delete the row if it is only a remark";

pub struct Table {
    /// Each with its place in the sheet, if it is there.
    columns: Vec<(Column, Option<u32>)>,
    header: Row,
    rows: Vec<Row>,
    delimiter: Option<u8>,
    notation: Notation,
}

impl Table {
    /// None if the file or its header has an error, which is then in the report.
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
        let layout = Layout::new(&columns, settings.currency);
        let sheet = only_sheet(file, &layout, report)
            .map_err(|cause| report.add(Fault::new(Flaw::UnreadableFile, cause)))
            .ok()?;

        let (_, index) = layout.best_header(&sheet);
        let mut rows = sheet.rows.into_iter().skip(index);
        let header = rows.next()?;
        let places = layout.places(&header, report);
        let is_filled = |row: &Row| places.iter().flatten().any(|place| row.cell(*place).is_some());
        let mut rows = Vec::from_iter(rows.filter(|row| is_filled(row) && !layout.repeats(&places, row)));
        let columns = Vec::from_iter(columns.iter().copied().zip(places.iter().copied()));
        if let Some(totals) = rows.pop_if(|row| is_totals(row, &columns)) {
            report.notes.push(format!("Row {} has the totals, and was left out.", totals.number));
        }
        let numbers = cells_of(Form::is_numeric, &columns, &rows).filter(|cell| cell.stored == Stored::Text);
        let notation = Notation::of(numbers.map(|cell| cell.text.as_str()), sheet.delimiter);

        let table = Self { columns, header, rows, delimiter: sheet.delimiter, notation };
        table.check_as_a_whole(report);
        report.errors.is_empty().then_some(table)
    }

    fn check_as_a_whole(&self, report: &mut ImportReport) {
        let Self { columns, header, rows, .. } = self;
        let mut cells = rows.iter().flat_map(|row| row.cells.iter().map(move |cell| (row, cell.column)));
        let headed = HashSet::<_>::from_iter(header.cells.iter().map(|cell| cell.column));
        if let Some((row, column)) = cells.find(|(_, column)| !headed.contains(column)) {
            let first = format!("{}{}", letters(column), row.number);
            report.notes.push(format!("Cells that have no header were left out, from {first} on."));
        }
        if rows.is_empty() {
            report.add(Fault::new(Flaw::UnreadableFile, "there are no rows below the header").in_row(header));
        }
        if cells_of(Form::is_list, columns, rows).map(|cell| cell.text.len()).sum::<usize>() > MAX_LIST_BYTES
        {
            let detail =
                format!("A file's lists can have {} MiB together. Send it in parts.", MAX_LIST_BYTES >> 20);
            report.add(Fault::new(Flaw::UnreadableFile, detail));
        }
    }

    /// The rows that can be read, each with its index. The others' errors go into the report.
    pub fn requests<K: Kind>(
        &self,
        settings: &Settings,
        scope: &Scope,
        report: &mut ImportReport,
    ) -> Vec<(usize, K)> {
        let locale = Locale { settings, notation: self.notation };
        let (mut requests, mut first_rows) = (Vec::with_capacity(self.rows.len()), HashMap::new());
        for (index, row) in self.rows.iter().enumerate() {
            let request = self.fields(row, &locale, scope).and_then(|fields| {
                let subject = Value::from_iter(K::SUBJECT.iter().map(|name| fields.get(*name).cloned()));
                let first =
                    *first_rows.entry(digest(&[subject.to_string().as_bytes()])).or_insert(row.number);
                if report.preview.len() < ROWS_PREVIEWED {
                    report.preview.push(fields.clone());
                }
                if first != row.number {
                    let fault = Fault::new(Flaw::DuplicateRow, format!("it is in row {first} too; keep one"));
                    return Err(vec![fault.at(row, K::SUBJECT[0], self.place_of(K::SUBJECT[0]).flatten())]);
                }
                K::from_fields(fields).map_err(|refusal| vec![self.fault(index, refusal)])
            });
            match request {
                Ok(request) => requests.push((index, request)),
                Err(faults) => {
                    report.failed += 1;
                    faults.into_iter().for_each(|fault| report.add(fault));
                }
            }
        }
        report.rows = self.rows.len();
        requests
    }

    fn fields(&self, row: &Row, locale: &Locale, scope: &Scope) -> Result<Map<String, Value>, Vec<Fault>> {
        if self.is_shifted(row) {
            let detail = "it has more fields than the header has names; put quotation marks around a cell that \
                holds the delimiter, and end the line where the header ends";
            return Err(vec![Fault::new(Flaw::ShiftedRow, detail).in_row(row)]);
        }
        let (mut fields, mut faults) = (Map::new(), Vec::new());
        for (column, place) in &self.columns {
            let is_seller = column.name == SELLER_ID.name;
            let value = match place.and_then(|place| row.cell(place)) {
                Some(cell) => column.form.read(cell, locale).map(Some),
                None if column.is_required => Err(Flaw::EmptyCell.because(IS_EMPTY)),
                None => Ok(scope.seller().filter(|_| is_seller).map(|own| own.as_str().into())),
            };
            let mut blame = |fault: Fault| faults.push(fault.at(row, column.name, *place));
            match value {
                Ok(None) => {}
                Ok(Some(value)) => {
                    let seller_id = || value.as_str()?.parse().ok();
                    if is_seller && let Err(refusal) = scope.check_manages(seller_id().as_ref()) {
                        blame(refusal.into());
                    }
                    fields.insert(column.name.into(), value);
                }
                Err(Cause(flaw, detail)) => blame(Fault::new(flaw, detail)),
            }
        }
        if faults.is_empty() { Ok(fields) } else { Err(faults) }
    }

    /// By a stray delimiter. A bare decimal comma can push even an empty field out.
    fn is_shifted(&self, row: &Row) -> bool {
        let last = |row: &Row| row.cells.last().map(|cell| cell.column);
        self.delimiter.is_some_and(|delimiter| {
            last(row) > last(&self.header) || delimiter == b',' && row.width > self.header.width
        })
    }

    pub fn fault(&self, index: usize, refusal: Refusal) -> Fault {
        let row = &self.rows[index];
        let blamed = blamed_columns(&refusal).into_iter().find_map(|name| Some((name, self.place_of(name)?)));
        match blamed {
            Some((name, place)) => Fault::from(refusal.clone()).at(row, name, place),
            None => Fault { detail: refusal.to_string(), ..Fault::from(refusal) }.in_row(row),
        }
    }

    /// None if the kind has no such column.
    fn place_of(&self, name: &str) -> Option<Option<u32>> {
        self.columns.iter().find(|(column, _)| column.name == name).map(|(_, place)| *place)
    }
}

fn cells_of<'a>(
    is_wanted: fn(Form) -> bool,
    columns: &'a [(Column, Option<u32>)],
    rows: &'a [Row],
) -> impl Iterator<Item = &'a Cell> {
    let places = columns.iter().filter_map(move |(column, place)| place.filter(|_| is_wanted(column.form)));
    places.flat_map(move |place| rows.iter().filter_map(move |row| row.cell(place)))
}

/// A row that could be a request is never taken for the totals.
fn is_totals(row: &Row, columns: &[(Column, Option<u32>)]) -> bool {
    let is_missing = |place: &Option<u32>| place.and_then(|place| row.cell(place)).is_none();
    row.cells.first().is_some_and(|cell| TOTALS.contains(&&*folded(&cell.text)))
        && columns.iter().any(|(column, place)| column.is_required && is_missing(place))
}

/// The one sheet that has the header.
fn only_sheet(file: &[u8], layout: &Layout, report: &mut ImportReport) -> Result<Sheet, String> {
    let fit = |sheet: &Sheet| layout.best_header(sheet).0;
    let mut sheets =
        workbook::read(file).unwrap_or_else(|| text_file::read(file, fit).map(|sheet| vec![sheet]))?;
    sheets.retain(|sheet| !sheet.rows.is_empty());
    let best = sheets.iter().map(fit).max().ok_or("The file is empty.")?;
    let required =
        Vec::from_iter(layout.columns.iter().filter(|column| column.is_required).map(|column| column.name));
    if best == 0 {
        return Err(format!(
            "The file has no header. It needs a row with the columns {}.",
            required.join(", ")
        ));
    }
    let (mut fitting, others): (Vec<_>, Vec<_>) =
        sheets.into_iter().partition(|sheet| fit(sheet) >= best.min(required.len()));
    let names = |sheets: &[Sheet]| {
        Vec::from_iter(sheets.iter().map(|sheet| format!("{:.40}", sheet.name))).join(", ")
    };
    if fitting.len() > 1 {
        return Err(format!("Several sheets have the header: {}. Hide all but one.", names(&fitting)));
    }
    if !others.is_empty() {
        report.notes.push(format!("Sheets that were left out: {}.", names(&others)));
    }
    Ok(fitting.remove(0))
}

/// The first of these that the kind has is the one to mend.
fn blamed_columns(refusal: &Refusal) -> Vec<&str> {
    match refusal {
        Refusal::InvalidRequest { field, .. } => match field.split(['.', '[']).next().unwrap_or(field) {
            "product_ids" => vec!["product_ids", "product_id"],
            field => vec![field],
        },
        Refusal::InvalidRule { .. } | Refusal::DiscountTooDeep { .. } => vec!["rule"],
        Refusal::InvalidGift { .. } => vec!["gifts"],
        Refusal::OutOfStock { .. } => vec!["quantity", "add"],
        Refusal::DiscountOverlap { .. } => vec!["product_id", "starts_at"],
        Refusal::UnknownProduct { .. } | Refusal::ProductDelisted { .. } | Refusal::AlreadyInSale { .. } => {
            vec!["product_id", "product_ids"]
        }
        Refusal::NotFound { resource, .. } | Refusal::WrongState { resource, .. }
            if resource == "product" =>
        {
            vec!["product_id"]
        }
        Refusal::NotFound { .. } | Refusal::WrongState { .. } | Refusal::Forbidden { .. } => {
            vec!["sale_id", "venue_id", "coupon_id"]
        }
        _ => Vec::new(),
    }
}
