//! Changes to rows, with only the net change kept for each.

use std::collections::BTreeMap;

use tillroll_events::log::{Entry, Position};

use super::{Cell, Column, Key, Kind, TABLES, Table, TableRow, Value};
use crate::origin::Origin;
use crate::tables;

/// What some entries do to the tables. For a projector they are a batch, and these are its writes. For
/// `verify` they are the whole log, and these are what the tables should hold.
#[derive(Default)]
pub struct Rows(BTreeMap<&'static str, BTreeMap<Vec<Value>, Change>>);

enum Change {
    /// The values that follow the key.
    Put(Vec<Value>),
    Patch(BTreeMap<usize, Value>),
    Delete,
}

/// One statement's worth of changes.
pub struct Write {
    pub(super) table: &'static Table,
    pub(super) action: Action,
    /// Each has a value for each of [`Write::columns`].
    pub rows: Vec<Vec<Value>>,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Action {
    Put,
    /// Of the columns at these places.
    Patch(Vec<usize>),
    Delete,
}

impl Write {
    /// The key's columns, then those that are set.
    pub fn columns(&self) -> Vec<&'static Column> {
        let Self { table, action, .. } = self;
        match action {
            Action::Put => table.columns.iter().collect(),
            Action::Patch(places) => {
                table.key().iter().chain(places.iter().map(|at| &table.columns[*at])).collect()
            }
            Action::Delete => table.key().iter().collect(),
        }
    }
}

impl Rows {
    pub fn record(&mut self, position: Position, entry: &Entry) {
        for (origin, event) in Origin::of_each(position, entry) {
            tables::project(self, origin, event);
        }
    }

    pub(crate) fn put<R: TableRow>(&mut self, row: R) {
        let mut rest = row.write();
        let key = rest.drain(..R::TABLE.key_len).collect();
        self.of::<R>().insert(key, Change::Put(rest));
    }

    /// Changes nothing if there is no such row.
    pub(crate) fn patch<R: TableRow>(&mut self, key: Key<R>, cells: impl IntoIterator<Item = Cell<R>>) {
        let cells = cells.into_iter().map(|Cell(place, value, _)| (place, value));
        match self.of::<R>().entry(key.0).or_insert_with(|| Change::Patch(BTreeMap::new())) {
            Change::Put(rest) => cells.for_each(|(place, value)| rest[place - R::TABLE.key_len] = value),
            Change::Patch(earlier) => earlier.extend(cells),
            Change::Delete => {}
        }
    }

    pub(crate) fn delete<R: TableRow>(&mut self, key: Key<R>) {
        self.of::<R>().insert(key.0, Change::Delete);
    }

    fn of<R: TableRow>(&mut self) -> &mut BTreeMap<Vec<Value>, Change> {
        self.0.entry(R::TABLE.name).or_default()
    }

    /// A row is in one write only, so they can run in any order.
    pub fn into_writes(mut self) -> Vec<Write> {
        let mut writes = Vec::new();
        for &table in TABLES {
            let mut by_action = BTreeMap::<_, Vec<_>>::new();
            for (mut row, change) in self.0.remove(table.name).unwrap_or_default() {
                let (action, rest) = match change {
                    Change::Put(rest) => (Action::Put, rest),
                    Change::Patch(cells) => {
                        let (places, rest) = cells.into_iter().unzip();
                        (Action::Patch(places), rest)
                    }
                    Change::Delete => (Action::Delete, Vec::new()),
                };
                row.extend(rest);
                by_action.entry(action).or_default().push(row);
            }
            writes.extend(by_action.into_iter().map(|(action, rows)| Write { table, action, rows }));
        }
        writes
    }

    /// Names every way in which a table's `stored` rows differ from these, and forgets the table.
    pub fn differences(&mut self, table: &Table, stored: Vec<Vec<Value>>) -> Vec<String> {
        let name = |key: &[Value]| {
            let parts: Vec<_> = key.iter().map(Value::to_string).collect();
            format!("{} ({})", table.name, parts.join(", "))
        };
        let mut expected = self.0.remove(table.name).unwrap_or_default();
        let mut differences = Vec::new();
        for row in &stored {
            let (key, found) = row.split_at(table.key_len);
            let Some(Change::Put(rest)) = expected.remove(key) else {
                differences.push(format!("{} is not in the log", name(key)));
                continue;
            };
            for ((column, found), due) in table.columns[table.key_len..].iter().zip(found).zip(&rest) {
                if !is_same(column.kind, found, due) {
                    differences.push(format!("{} has {} = {found}, not {due}", name(key), column.name));
                }
            }
        }
        let missing = expected.iter().filter(|(_, change)| matches!(change, Change::Put(_)));
        differences.extend(missing.map(|(key, _)| format!("{} is missing", name(key))));
        differences
    }
}

/// PostgreSQL keeps what JSON means, not how it was spelt.
fn is_same(kind: Kind, found: &Value, due: &Value) -> bool {
    let meaning = |value: &Value| serde_json::from_str::<serde_json::Value>(value.as_text()?).ok();
    found == due || kind == Kind::Json && meaning(found).is_some_and(|found| Some(found) == meaning(due))
}

#[cfg(test)]
mod tests;
