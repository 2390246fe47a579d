//! Builds SQL text. Only declared names go into the text: every value is a parameter.

use super::rows::Action;
use super::{Column, Kind, Table, View, Write};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Postgres,
    Sqlite,
}

/// A place that holds the tables: a PostgreSQL schema, or an attached SQLite database.
#[derive(Debug, Clone)]
pub struct Schema {
    pub dialect: Dialect,
    /// Must be safe between double quotes.
    pub name: String,
}

impl Schema {
    pub fn qualified(&self, name: &str) -> String {
        format!("\"{}\".\"{name}\"", self.name)
    }

    /// Creates the table with its primary key, but without its other indexes.
    pub fn create_table(&self, table: &Table) -> String {
        let define = |column: &Column| {
            let constraint = if column.nullable { "" } else { " NOT NULL" };
            format!("{} {}{constraint}", quoted(column), self.type_of(column.kind))
        };
        let (name, columns, key) =
            (self.qualified(table.name), list(table.columns, define), list(table.key(), quoted));
        let options = self.either("", " STRICT");
        format!("CREATE TABLE {name} ({columns}, PRIMARY KEY ({key})){options};\n")
    }

    /// Creates the indexes that the table lacks.
    pub fn create_indexes(&self, table: &Table) -> String {
        table.indexes.iter().map(|column_indexes| self.create_index(table, column_indexes)).collect()
    }

    fn create_index(&self, table: &Table, column_indexes: &[usize]) -> String {
        let columns: Vec<_> =
            column_indexes.iter().map(|column_index| &table.columns[*column_index]).collect();
        let name = columns.iter().fold(table.name.to_owned(), |name, column| name + "_" + column.name);
        let target = match self.dialect {
            Dialect::Postgres => format!("\"{name}\" ON {}", self.qualified(table.name)),
            Dialect::Sqlite => format!("{} ON \"{}\"", self.qualified(&name), table.name),
        };
        // No query searches for a null, so rows with one are left out of the index.
        let filter = columns.first().filter(|first| first.nullable);
        let filter = filter.map(|first| format!(" WHERE {} IS NOT NULL", quoted(first))).unwrap_or_default();
        format!("CREATE INDEX IF NOT EXISTS {target} ({}){filter};\n", list(columns, quoted))
    }

    /// PostgreSQL needs this to run in a transaction.
    pub fn create_view(&self, view: &View) -> String {
        let search_path = self.either(format!("SET LOCAL search_path = \"{}\"; ", self.name), String::new());
        format!("{search_path}CREATE VIEW {} AS {};\n", self.qualified(view.name), (view.select)(self))
    }

    /// A `COPY` statement, which is PostgreSQL's fastest insert, if the rows are new. It fails if one of them exists
    /// after all.
    pub fn copy(&self, write: &Write) -> Option<String> {
        let (name, columns) = (self.qualified(write.table.name), list(write.table.columns, quoted));
        (write.action == Action::Add).then(|| format!("COPY {name} ({columns}) FROM STDIN (FORMAT binary)"))
    }

    /// For PostgreSQL, one statement for all the rows, taking an array for each column. For SQLite, a
    /// statement to run for each row.
    pub fn write(&self, write: &Write) -> String {
        let (name, columns) = (self.qualified(write.table.name), write.columns());
        let (key, rest) = columns.split_at(write.table.key_len.min(columns.len()));
        let (names, key_names) = (list(columns.iter().copied(), quoted), list(key.iter().copied(), quoted));
        let from = |row: &'static str| move |column: &&Column| format!("{row}.{}", quoted(column));
        let assign = |row| list(rest, |column| format!("{} = {}", quoted(column), from(row)(column)));
        let given = match self.dialect {
            Dialect::Postgres => {
                let array =
                    |(column, number): (&&Column, usize)| format!("${number}::{}", array_of(column.kind));
                format!("SELECT * FROM unnest({})", list(columns.iter().zip(1..), array))
            }
            Dialect::Sqlite => format!("SELECT {}", list(1..=columns.len(), |number| self.parameter(number))),
        };
        let change = match write.action {
            Action::Add if self.dialect == Dialect::Sqlite => {
                return format!("INSERT OR REPLACE INTO {name} ({names}) {given}");
            }
            Action::Add | Action::Put => {
                let update = if rest.is_empty() {
                    "NOTHING".into()
                } else {
                    format!("UPDATE SET {}", assign("excluded"))
                };
                // Without a WHERE, SQLite reads the ON as part of a join.
                format!(
                    "INSERT INTO {name} ({names}) SELECT * FROM given WHERE true ON CONFLICT ({key_names}) DO {update}"
                )
            }
            Action::Patch(_) => {
                let (ours, theirs) = (list(key, from("stored")), list(key, from("given")));
                format!(
                    "UPDATE {name} AS stored SET {} FROM given WHERE ({ours}) = ({theirs})",
                    assign("given")
                )
            }
            Action::Delete | Action::Clear => {
                format!("DELETE FROM {name} WHERE ({key_names}) IN (SELECT * FROM given)")
            }
        };
        format!("WITH given ({names}) AS ({given}) {change}")
    }

    /// The table's columns for a `SELECT`, with JSON as text.
    pub(super) fn outputs(&self, table: &Table) -> String {
        list(table.columns, |column| match column.kind {
            Kind::Json => format!("CAST({} AS text)", quoted(column)),
            _ => quoted(column),
        })
    }

    /// An aggregate that makes one JSON array, as text, of a JSON column's values.
    pub(super) fn json_array(&self, column: &Column) -> String {
        match self.dialect {
            Dialect::Postgres => format!("coalesce(json_agg({}), '[]')::text", quoted(column)),
            Dialect::Sqlite => format!("json_group_array(json({}))", quoted(column)),
        }
    }

    /// An expression for a time plus some milliseconds, in the form in which times are stored.
    pub(crate) fn plus_ms(&self, time: &str, ms: &str) -> String {
        match self.dialect {
            Dialect::Postgres => format!("{time} + {ms} * interval '1 millisecond'"),
            Dialect::Sqlite => {
                format!("strftime('%Y-%m-%dT%H:%M:%fZ', {time}, ({ms} / 1000.0) || ' seconds')")
            }
        }
    }

    pub(super) fn parameter(&self, number: usize) -> String {
        format!("{}{number}", self.either('$', '?'))
    }

    fn type_of(&self, kind: Kind) -> &'static str {
        match kind {
            Kind::Integer => self.either("bigint", "INTEGER"),
            // The collation is bytewise, so that ids sort by age whatever the database's locale.
            Kind::Text => self.either("text COLLATE \"C\"", "TEXT"),
            Kind::Boolean => self.either("boolean", "INTEGER"),
            Kind::Time => self.either("timestamptz", "TEXT"),
            // Not `jsonb`, whose parsing would cost as much as the rest of an order's row.
            Kind::Json => self.either("json", "TEXT"),
        }
    }

    fn either<T>(&self, postgres: T, sqlite: T) -> T {
        match self.dialect {
            Dialect::Postgres => postgres,
            Dialect::Sqlite => sqlite,
        }
    }
}

fn array_of(kind: Kind) -> &'static str {
    match kind {
        Kind::Integer => "bigint[]",
        Kind::Text => "text[]",
        Kind::Boolean => "boolean[]",
        Kind::Time => "timestamptz[]",
        Kind::Json => "text[]::json[]",
    }
}

pub(super) fn quoted(column: &Column) -> String {
    format!("\"{}\"", column.name)
}

fn list<T>(items: impl IntoIterator<Item = T>, write: impl FnMut(T) -> String) -> String {
    items.into_iter().map(write).collect::<Vec<_>>().join(", ")
}
