//! Changes to rows, with only the net change kept for each.

use std::collections::{BTreeMap, BTreeSet};
use std::marker::PhantomData;

use tillroll_events::log::{Entry, Position};

use super::{Cell, Column, Key, TABLES, Table, TableRow, Value};
use crate::origin::Origin;
use crate::tables;

/// The net effect of some entries on the tables.
#[derive(Default)]
pub struct Rows {
    changes: BTreeMap<&'static str, BTreeMap<Vec<Value>, Change>>,
    /// For each table, the values of its first column whose stored rows are deleted before the changes are made.
    cleared: BTreeMap<&'static str, BTreeSet<Value>>,
}

enum Change {
    /// The values that follow the key.
    Put(Vec<Value>),
    /// Like `Put`, for a row that no earlier entry has written.
    Add(Vec<Value>),
    Patch(BTreeMap<usize, Value>),
    Delete,
}

/// One statement's worth of changes.
pub struct Write {
    pub table: &'static Table,
    pub(super) action: Action,
    /// Each row has a value for each of [`Write::columns`].
    pub rows: Vec<Vec<Value>>,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Action {
    /// Deletes every row that has this value in the first column.
    Clear,
    Add,
    Put,
    /// Sets the columns at these indexes.
    Patch(Vec<usize>),
    Delete,
}

impl Write {
    /// Whether the write must finish before those that follow it. The others can run in any order.
    pub fn goes_first(&self) -> bool {
        self.action == Action::Clear
    }

    /// The key's columns, then those that are set.
    pub fn columns(&self) -> Vec<&'static Column> {
        let Self { table, action, .. } = self;
        match action {
            Action::Add | Action::Put => table.columns.iter().collect(),
            Action::Patch(column_indexes) => {
                table.key().iter().chain(column_indexes.iter().map(|at| &table.columns[*at])).collect()
            }
            Action::Delete => table.key().iter().collect(),
            Action::Clear => table.columns.iter().take(1).collect(),
        }
    }
}

impl Rows {
    pub fn record(&mut self, position: Position, entry: &Entry) {
        for (origin, event) in Origin::of_each(position, entry) {
            tables::project(self, origin, event);
        }
        tables::project_changes(self, position, entry);
    }

    pub(crate) fn put<R: TableRow>(&mut self, row: R) {
        self.set(row, Change::Put);
    }

    /// A cheaper [`Rows::put`], for a row that is written whole only once.
    pub(crate) fn add<R: TableRow>(&mut self, row: R) {
        self.set(row, Change::Add);
    }

    fn set<R: TableRow>(&mut self, row: R, change: fn(Vec<Value>) -> Change) {
        let mut rest = row.write();
        let key = rest.drain(..R::TABLE.key_len).collect();
        self.of::<R>().insert(key, change(rest));
    }

    /// Changes nothing if there is no such row.
    pub(crate) fn patch<R: TableRow>(&mut self, key: Key<R>, cells: impl IntoIterator<Item = Cell<R>>) {
        let cells = cells.into_iter().map(|Cell(column_index, value, _)| (column_index, value));
        match self.of::<R>().entry(key.0).or_insert_with(|| Change::Patch(BTreeMap::new())) {
            Change::Put(rest) | Change::Add(rest) => {
                cells.for_each(|(column_index, value)| rest[column_index - R::TABLE.key_len] = value)
            }
            Change::Patch(earlier) => earlier.extend(cells),
            Change::Delete => {}
        }
    }

    /// Patches every column but those at the indexes `kept`.
    pub(crate) fn patch_all_but<R: TableRow>(&mut self, kept: &[usize], row: R) {
        let mut rest = row.write();
        let key = Key::<R>(rest.drain(..R::TABLE.key_len).collect(), PhantomData);
        let cells = (R::TABLE.key_len..).zip(rest).filter(|(column_index, _)| !kept.contains(column_index));
        self.patch(key, cells.map(|(column_index, value)| Cell(column_index, value, PhantomData)));
    }

    /// Deletes every row that has this value in its first column, including those that earlier batches wrote.
    pub(crate) fn clear<R: TableRow>(&mut self, Cell(column_index, value, _): Cell<R>) {
        assert_eq!(column_index, 0, "rows are cleared by their first column");
        let changes = self.of::<R>();
        let keys = changes.range(vec![value.clone()]..).map(|(key, _)| key).take_while(|key| key[0] == value);
        for key in Vec::from_iter(keys.cloned()) {
            changes.remove(&key);
        }
        self.cleared.entry(R::TABLE.name).or_default().insert(value);
    }

    pub(crate) fn delete<R: TableRow>(&mut self, key: Key<R>) {
        self.of::<R>().insert(key.0, Change::Delete);
    }

    fn of<R: TableRow>(&mut self) -> &mut BTreeMap<Vec<Value>, Change> {
        self.changes.entry(R::TABLE.name).or_default()
    }

    /// Each row is in only one write, apart from those that [go first](Write::goes_first).
    pub fn into_writes(mut self) -> Vec<Write> {
        let mut writes = Vec::new();
        for &table in TABLES {
            let mut by_action = BTreeMap::<_, Vec<_>>::new();
            if let Some(values) = self.cleared.remove(table.name) {
                by_action.insert(Action::Clear, values.into_iter().map(|value| vec![value]).collect());
            }
            for (key, change) in self.changes.remove(table.name).unwrap_or_default() {
                let (action, mut row) = match change {
                    Change::Add(rest) => (Action::Add, rest),
                    Change::Put(rest) => (Action::Put, rest),
                    Change::Patch(cells) => {
                        let (column_indexes, rest) = cells.into_iter().unzip();
                        (Action::Patch(column_indexes), rest)
                    }
                    Change::Delete => (Action::Delete, Vec::new()),
                };
                // The row's vector still has the capacity that its key took, so this does not reallocate.
                row.splice(..0, key);
                by_action.entry(action).or_default().push(row);
            }
            writes.extend(by_action.into_iter().map(|(action, rows)| Write { table, action, rows }));
        }
        writes
    }
}

#[cfg(test)]
mod tests;
