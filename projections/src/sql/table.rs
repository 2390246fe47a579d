//! How a table is declared.

use std::marker::PhantomData;

use super::{Field, Kind, Schema, Value};

#[derive(Debug)]
pub struct Table {
    pub name: &'static str,
    /// The primary key's columns come first.
    pub columns: &'static [Column],
    pub key_len: usize,
    /// Each SQL index, as the positions of its columns in `columns`.
    pub indexes: &'static [&'static [usize]],
}

#[derive(Debug)]
pub struct Column {
    pub name: &'static str,
    pub kind: Kind,
    pub nullable: bool,
}

pub struct View {
    pub name: &'static str,
    /// The view's `SELECT`. It must name tables without their schema, and must not use another view.
    pub select: fn(&Schema) -> String,
}

impl Column {
    /// A column that is named like a Rust keyword is declared as `r#type`.
    pub(crate) const fn of<T: Field>(identifier: &'static str) -> Self {
        let name =
            if let [b'r', b'#', ..] = identifier.as_bytes() { identifier.split_at(2).1 } else { identifier };
        Self { name, kind: T::KIND, nullable: T::NULLABLE }
    }
}

impl Table {
    pub fn key(&self) -> &[Column] {
        &self.columns[..self.key_len]
    }

    /// A readable name for the row that starts with this key.
    pub fn name_of(&self, row: &[Value]) -> String {
        let parts: Vec<_> = row.iter().take(self.key_len).map(Value::to_string).collect();
        format!("{} ({})", self.name, parts.join(", "))
    }
}

pub(crate) trait TableRow: Sized {
    const TABLE: &'static Table;

    fn write(self) -> Vec<Value>;

    fn read(values: &[Value]) -> Option<Self>;
}

/// The primary key of a row of type `R`.
pub(crate) struct Key<R>(pub Vec<Value>, pub PhantomData<R>);

/// The index of a column of `R`, and a value for it.
pub(crate) struct Cell<R>(pub usize, pub Value, pub PhantomData<R>);

/// Declares a table as a module that holds its `TABLE`, its `Row`, a function `key`, and a function for
/// each column that makes a [`Cell`]. A misspelt column or a value of the wrong type does not compile.
macro_rules! table {
    ($(#[$about:meta])* $name:ident {
        key { $($(#[$key_about:meta])* $key:ident: $key_type:ty,)+ }
        columns { $($(#[$column_about:meta])* $column:ident: $type:ty,)* }
        indexes { $(($($indexed:ident),+),)* }
    }) => {
        $(#[$about])*
        #[allow(dead_code, reason = "few columns are patched or searched")]
        pub(crate) mod $name {
            use super::*;

            pub(crate) struct Row {
                $($(#[$key_about])* pub $key: $key_type,)+
                $($(#[$column_about])* pub $column: $type,)*
            }

            pub(crate) fn key($($key: $key_type),+) -> $crate::sql::Key<Row> {
                $crate::sql::Key(vec![$($crate::sql::Field::write($key)),+], std::marker::PhantomData)
            }

            pub(crate) const TABLE: &$crate::sql::Table = &$crate::sql::Table {
                name: stringify!($name),
                columns: COLUMNS,
                key_len: [$(ColumnIndex::$key),+].len(),
                indexes: &[$(&[$(ColumnIndex::$indexed as usize),+]),*],
            };

            $crate::sql::table!(@columns $($key: $key_type,)+ $($column: $type,)*);
        }
    };
    (@columns $($column:ident: $type:ty,)+) => {
        use $crate::sql::{Cell, Column, Field, Table, TableRow, Value};

        #[allow(non_camel_case_types)]
        pub(crate) enum ColumnIndex {
            $($column,)+
        }

        const COLUMNS: &[Column] = &[$(Column::of::<$type>(stringify!($column))),+];

        $(pub(crate) fn $column(value: $type) -> Cell<Row> {
            Cell(ColumnIndex::$column as usize, Field::write(value), std::marker::PhantomData)
        })+

        impl TableRow for Row {
            const TABLE: &'static Table = TABLE;

            fn write(self) -> Vec<Value> {
                vec![$(Field::write(self.$column)),+]
            }

            fn read(values: &[Value]) -> Option<Self> {
                Some(Self { $($column: Field::read(values.get(ColumnIndex::$column as usize)?)?),+ })
            }
        }
    };
}
pub(crate) use table;
