//! An empty sheet of each kind.

use rust_xlsxwriter::{DataValidation, Format, Workbook, XlsxError};
use tillroll_events::words;

use super::column::{Column, Form};
use super::export::CsvWriter;
use super::kinds::ImportKind;

const LAST_ROW: u32 = (1 << 20) - 1;

words! {
    #[derive(Default)]
    pub enum Language {
        #[default]
        English = "en",
        Chinese = "zh",
    }
}

words! {
    #[derive(Default)]
    pub enum SheetFormat {
        #[default]
        Csv = "csv",
        Xlsx = "xlsx",
    }
}

impl Language {
    fn choose(self, english: &'static str, chinese: &'static str) -> &'static str {
        if self == Self::Chinese { chinese } else { english }
    }

    fn header(self, column: &Column) -> &'static str {
        self.choose(column.name, column.other_names[0])
    }
}

pub fn template(kind: ImportKind, language: Language, format: SheetFormat) -> Vec<u8> {
    match format {
        SheetFormat::Csv => CsvWriter::header(kind.columns().iter().map(|column| language.header(column))),
        SheetFormat::Xlsx => workbook(kind.columns(), language).expect("a template is within Excel's limits"),
    }
}

/// Its columns are formatted so that Excel leaves ids and rules as they are typed.
fn workbook(columns: &[Column], language: Language) -> Result<Vec<u8>, XlsxError> {
    let mut book = Workbook::new();
    let sheet = book.add_worksheet().set_freeze_panes(1, 0)?;
    for (column, place) in columns.iter().zip(0..) {
        let format = match column.form {
            Form::Time => "yyyy-mm-dd hh:mm:ss",
            form if form.is_numeric() => "General",
            _ => "@",
        };
        sheet.set_column_format(place, &Format::new().set_num_format(format))?.set_column_width(place, 24)?;
        sheet.write_string_with_format(0, place, language.header(column), &Format::new().set_bold())?;
        if let Form::Word(words) = column.form {
            let choices = Vec::from_iter(words.iter().map(|(word, chinese)| language.choose(word, chinese)));
            let list = DataValidation::new().allow_list_strings(&choices)?;
            sheet.add_data_validation(1, place, LAST_ROW, place, &list)?;
        }
    }
    book.save_to_buffer()
}
