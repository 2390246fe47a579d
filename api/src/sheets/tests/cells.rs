use jiff::civil::date;
use proptest::prelude::*;
use serde_json::{Value, json};
use tillroll_commands::Settings;
use tillroll_events::Money;

use super::{assert_refused, seeded};
use crate::sheets::column::{Form, Locale};
use crate::sheets::export::kept_as_text;
use crate::sheets::number::{self, Notation};
use crate::sheets::report::Cause;
use crate::sheets::sheet::{Cell, Stored, letters};
use crate::sheets::time;

fn read_in(currency: &str, notation: Notation, form: Form, typed: &str) -> Result<Value, String> {
    let settings = Settings { currency: currency.parse().unwrap(), ..Settings::default() };
    let cell = Cell { column: 0, stored: Stored::Text, text: typed.into() };
    form.read(&cell, &Locale { settings: &settings, notation }).map_err(told)
}

fn told(Cause(flaw, detail): Cause) -> String {
    format!("{flaw}: {detail}")
}

fn read(form: Form, typed: &str) -> Result<Value, String> {
    read_in("CNY", Notation::Unknown, form, typed)
}

#[test]
fn amounts_are_read_exactly() {
    for (minor, spellings) in [
        (4_990, "49.9|49.90|49,90|¥49.90|￥ 49.9|49.90元|CNY 49.90|49,9 rmb|４９．９|+49.900000|4.99E+01"),
        (1_999, "19.99|19.989999999999998"),
        (50, ".5|0,5|0.500"),
        (129_900, "1299|1,299.00|1.299,00|1 299|1\u{a0}299,0|1'299.00"),
        (123_456_700, "1,234,567|1.234.567|12,34,567"),
        (10_000_000_000_000i64, "100000000000.00"),
    ] {
        for typed in spellings.split('|') {
            assert_eq!(read(Form::Money, typed), Ok(json!(minor)), "{typed}");
        }
    }
    assert_eq!(read_in("JPY", Notation::Unknown, Form::Money, "1,200円"), Ok(json!(1_200)));
    assert_eq!(read_in("KWD", Notation::CommaSeparated, Form::Money, "4.905"), Ok(json!(4_905)));
    assert_eq!(read_in("EUR", Notation::Unknown, Form::Money, "1.299,50 €"), Ok(json!(129_950)));
}

#[test]
fn the_rest_of_the_file_says_what_a_lone_mark_is() {
    for (others, delimiter, form, typed, expected) in [
        ("49.90", b';', Form::Money, "1,299", Some(129_900)),
        ("49,90", b',', Form::Money, "1.299", Some(129_900)),
        ("49,90", b';', Form::Money, "1,500", None),
        ("12.50", b',', Form::Count, "1.000", None),
        ("¥5", b'\t', Form::Money, "¥1,299", Some(129_900)),
        ("5", b',', Form::Money, "1,299", Some(129_900)),
        ("5", b',', Form::Money, "1.500", None),
        ("5", b';', Form::Money, "1,500", None),
        ("49.90|49,90", b',', Form::Money, "1,500", None),
        ("5", b'\t', Form::Count, "1,200", Some(1_200)),
        ("5", b';', Form::Count, "1.200", Some(1_200)),
        ("5", b';', Form::Count, "1.000", None),
        ("0,5", b';', Form::Count, "1.000", Some(1_000)),
    ] {
        let outcome = read_in("CNY", Notation::of(others.split('|'), Some(delimiter)), form, typed);
        match expected {
            Some(number) => assert_eq!(outcome, Ok(json!(number)), "{typed} beside {others}"),
            None => assert_refused(outcome, "ambiguous_value", typed),
        }
    }
}

#[test]
fn times_are_read_on_the_deployments_clocks() {
    for (instant, spellings) in [
        (
            "2030-11-24T16:00:00Z",
            "2030-11-25|2030/11/25|20301125|2030年11月25日|47812|2030-11-24 24:00|11/25/2030 12:00 AM",
        ),
        (
            "2030-11-25T12:30:00Z",
            "2030-11-25 20:30|2030-11-25T20:30:00|2030.11.25 20：30|25/11/2030 20:30|25-Nov-2030 20:30",
        ),
        (
            "2030-11-25T12:30:00Z",
            "Monday, November 25th, 2030 8:30 pm|2030年11月25日 星期一 下午8点30分|47812,854166667",
        ),
        ("2030-11-25T12:30:00Z", "2030-11-25T12:30:00.000Z|2030-11-25 13:30 +01:00|2030-11-25 12:30 UTC"),
        ("2030-04-03T01:05:00Z", "03.04.2030 9:05|2030/4/3 9:05:00|3 Apr 2030 9:05 AM"),
        ("2030-04-03T16:00:00Z", "04/04/2030"),
    ] {
        for typed in spellings.split('|') {
            assert_eq!(read(Form::Time, typed), Ok(json!(instant)), "{typed}");
        }
    }
}

#[test]
fn other_cells_are_read_as_they_are_meant() {
    let gifts = json!([{"rule": "200-10", "product_ids": ["mug", "cup"]}, {"rule": "300-20", "product_ids": ["bag"]}]);
    for (form, typed, expected) in [
        (Form::Id, "'007", json!("007")),
        (Form::Id, "ＡＢ-12E5", json!("AB-12E5")),
        (Form::Ids, "mug、007， bolt:cup", json!(["mug", "007", "bolt:cup"])),
        (Form::Code, "ab 12", json!("AB12")),
        (Form::Text, "Cafe\u{301}\u{a0}pot", json!("Café pot")),
        (Form::Count, "12.0", json!(12)),
        (Form::Count, "(3)", json!(-3)),
        (Form::Count, "−3 件", json!(-3)),
        (Form::Percent, "12,5 %", json!(12.5)),
        (Form::Word(&[("spend_save", "满减")]), "Spend Save", json!("spend_save")),
        (Form::Word(&[("spend_save", "满减")]), "满减", json!("spend_save")),
        (Form::Gifts, "200-10 = mug, cup；300-20=bag", gifts),
    ] {
        assert_eq!(read(form, typed), Ok(expected), "{typed}");
    }
    assert_eq!([0, 25, 26, 701, 16_383].map(letters), ["A", "Z", "AA", "ZZ", "XFD"]);
}

#[test]
fn what_cannot_be_read_for_sure_is_refused_with_its_cause() {
    for (form, spellings, cause) in [
        (Form::Money, "49.9999|0.001", "more than 2 decimals"),
        (Form::Money, "$49.90|49.90 EUR|1.2万|4990分", "in CNY"),
        (Form::Money, "-1|100000000000.01", "from 0 to 100000000000.00"),
        (Form::Money, "1,23,4|1.2.3|10-20|12 34|--1|free|1,234.5,6", "expected a number"),
        (Form::Count, "1.5", "whole number"),
        (Form::Count, "1.23457E+11", "lost digits"),
        (Form::Count, "99999999999999999999", "too large"),
        (Form::Percent, "0.4", "write 40% or 0.40%"),
        (Form::Id, "1.2E+17|1,2E+17|1E+17", "lost digits"),
        (Form::Id, "1-Mar|Jan-25", "into a date"),
        (Form::Reference, "2.02612E+17", "lost digits"),
        (Form::Text, "Mug,12.50,1\nacme,b,Cup 5", "stray quotation mark"),
        (Form::Time, "2030-11-11 10:00-12:00|Sun. 03/04/2030", "ambiguous_value"),
        (Form::Ids, "mug 1.2E+17", "lost digits"),
        (Form::Code, "A1\nA2", "one code"),
        (Form::Text, "#N/A|#REF!|########", "mangled_value"),
        (Form::Time, "03/04/2030|3-4-2030 10:00", "write 2030-04-03 or 2030-03-04"),
        (Form::Time, "11/12/30|25-Nov-30", "two digits"),
        (Form::Time, "2030-02-30|13/13/2030", "no such day"),
        (Form::Time, "2030-11-25 25:00|2030-11-25 13:00 AM|2030-11-25 PM", "no such time"),
        (Form::Time, "2030-11-25 10:00 CST", "an offset"),
        (Form::Time, "soon|2030|11/25|10:00", "expected a time"),
    ] {
        for typed in spellings.split('|') {
            assert_refused(read(form, typed), cause, typed);
        }
    }
}

#[test]
fn exported_text_stays_text() {
    for (text, written) in [
        ("=1+1", "'=1+1"),
        ("+86 10", "'+86 10"),
        ("-2", "'-2"),
        (" @SUM(A1)", " '@SUM(A1)"),
        ("\t=1", "'\t'=1"),
        ("a;=1", "a;'=1"),
        ("007", "007\t"),
        ("4200001234203011111234567890", "4200001234203011111234567890\t"),
        ("1E5", "1E5\t"),
        ("Mar-1", "Mar-1\t"),
        ("true", "true\t"),
        ("a1", "a1"),
        ("张三 a=b", "张三 a=b"),
    ] {
        assert_eq!(kept_as_text(text), written);
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn an_amount_survives_every_spelling_and_a_workbooks_floats(
        minor in (0..=Money::LIMIT.0, 0..13u32).prop_map(|(minor, cut)| minor / 10i64.pow(cut)),
        marks in prop::sample::select(&[("", "."), (",", "."), (".", ","), ("\u{202f}", ","), ("'", ".")][..]),
        sign in "(¥|CNY )?",
    ) {
        let mut whole = (minor / 100).to_string();
        (1..whole.len()).rev().skip(2).step_by(3).for_each(|at| whole.insert_str(at, marks.0));
        let typed = format!("{sign}{whole}{}{:02}", marks.1, minor % 100);
        prop_assert_eq!(read(Form::Money, &typed), Ok(json!(minor)));
        let stored = number::significant(minor as f64 * 0.01);
        prop_assert_eq!(read_in("CNY", Notation::Stored, Form::Money, &stored), Ok(json!(minor)));
    }

    #[test]
    fn a_time_is_read_right_or_called_ambiguous(days in 36_526..60_000i64, minutes in 0..1_440i64) {
        let meant = date(1899, 12, 30).at(0, 0, 0, 0) + jiff::SignedDuration::from_mins(days * 1_440 + minutes);
        let expected = Ok(meant.strftime("%F %T").to_string());
        for format in ["%FT%T", "%Y/%-m/%-d %-H:%M", "%d.%m.%Y %R", "%a, %b %-d %Y %I:%M %p", "%Y年%-m月%-d日%H时%M分"] {
            prop_assert_eq!(&time::read(&meant.strftime(format).to_string()), &expected);
        }
        prop_assert_eq!(&time::read(&(days as f64 + minutes as f64 / 1_440.0).to_string()), &expected);
        for format in ["%d/%m/%Y %R", "%m/%d/%Y %R"] {
            let outcome = time::read(&meant.strftime(format).to_string());
            match meant.day() <= 12 && meant.day() != meant.month() {
                true => assert_refused(outcome.map_err(told), "ambiguous_value", format),
                false => prop_assert_eq!(&outcome, &expected),
            }
        }
    }

    #[test]
    fn no_cell_panics_and_every_refusal_has_a_cause(typed in "([0-9]{1,12}|[-+.,:/ 'Ee()%=;]|[¥年月日点T]|AM|Nov|\\PC){0,12}") {
        for form in [Form::Id, Form::Ids, Form::Code, Form::Money, Form::Count, Form::Percent, Form::Time, Form::Gifts] {
            prop_assert!(read(form, &typed).err().is_none_or(|cause| cause.len() > 30));
        }
    }

    #[test]
    fn no_exported_text_starts_a_formula_wherever_it_is_split(text in "[-=+@;\t\n a1\"]{0,12}") {
        let kept = kept_as_text(&text);
        prop_assert!(kept.split([';', '\t', '\n']).all(|cell| !cell.trim_start().starts_with(['=', '+', '-', '@'])));
        prop_assert!(kept.replace('\'', "").starts_with(&text));
    }
}
