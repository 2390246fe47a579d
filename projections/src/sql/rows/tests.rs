use tillroll_events::OrderStatus;

use super::*;
use crate::fixtures::{Step, edits, entries, id, sample_log, until};
use crate::tables::{coupons, discount_records, orders, products, stock_ledger};

fn rows_of(steps: &[Step]) -> Rows {
    let mut rows = Rows::default();
    entries(steps).iter().for_each(|(position, entry)| rows.record(*position, entry));
    rows
}

fn writes_to(table: &Table, rows: Rows) -> Vec<Write> {
    rows.into_writes().into_iter().filter(|write| write.table.name == table.name).collect()
}

fn stored(table: &Table) -> Vec<Vec<Value>> {
    writes_to(table, rows_of(&sample_log())).remove(0).rows
}

#[test]
fn a_row_is_written_once_however_often_a_batch_changes_it() {
    let writes = writes_to(products::TABLE, rows_of(&until("hold 2")));
    let [Write { action: Action::Put, rows, .. }] = &writes[..] else { panic!("expected one put") };
    let stocks: Vec<_> = rows
        .iter()
        .filter_map(|row| products::Row::read(row))
        .map(|row| (row.available, row.reserved))
        .collect();
    assert_eq!(stocks, [(7, 1)]);
}

#[test]
fn patches_to_a_row_of_an_earlier_batch_merge() {
    let writes = writes_to(orders::TABLE, rows_of(&until("refund 1")[5..]));
    let [write] = &writes[..] else { panic!("expected one patch") };
    let columns: Vec<_> = write.columns().iter().map(|column| column.name).collect();
    assert_eq!(columns, ["id", "status", "paid", "refunded", "paid_at"]);
    assert_eq!(write.rows[0][1], Value::Text("refunded".into()));
}

#[test]
fn a_patch_does_not_bring_back_a_deleted_row() {
    let mut rows = rows_of(&until("place 1"));
    rows.delete(orders::key(id(1)));
    rows.patch(orders::key(id(1)), [orders::status(OrderStatus::Paid)]);
    let actions: Vec<_> = writes_to(orders::TABLE, rows).into_iter().map(|write| write.action).collect();
    assert_eq!(actions, [Action::Delete]);
}

#[test]
fn a_return_has_a_ledger_row_of_its_own() {
    let ledger = stored(stock_ledger::TABLE);
    let rows = ledger.iter().filter_map(|row| stock_ledger::Row::read(row));
    assert_eq!(Vec::from_iter(rows.map(|row| (row.quantity, row.state))), [(2, 1), (2, 3), (1, 2)]);
}

#[test]
fn an_edit_deletes_a_discounts_gifts_before_it_writes_its_own() {
    let writes = rows_of(&edits::until("edit discount")).into_writes();
    let gifts = Vec::from_iter(writes.iter().filter(|write| write.table.name == "discount_gifts"));
    let [clear, put] = gifts[..] else { panic!("expected two writes") };
    assert!(clear.goes_first() && !put.goes_first());
    let (id, text) = (edits::edited_discount().id.to_string(), |text: &str| Value::Text(text.into()));
    assert_eq!(clear.rows, [[text(&id)]]);
    assert_eq!(put.rows, [[&id, "2-1", "acme", "pen"].map(text)]);
}

#[test]
fn an_edit_patches_everything_but_the_tally() {
    for (step, table, kept) in [
        ("edit discount", discount_records::TABLE, &["uses", "spent"][..]),
        ("edit coupon", coupons::TABLE, &["issued", "in_use", "spent"]),
    ] {
        let patched = writes_to(table, rows_of(&[edits::until(step).pop().unwrap()])).remove(0).columns();
        let names = table.columns.iter().map(|column| column.name);
        assert_eq!(
            Vec::from_iter(names.filter(|name| patched.iter().all(|column| column.name != *name))),
            kept
        );
    }
}
