//! The statements that give the live tables the shapes and rows of rebuilt ones.
//!
//! Each table and view is changed in place. Dropping and recreating one would lose its grants and the indexes that
//! others have added, and would fail while someone else's view depends on it.

use std::collections::BTreeMap;

use deadpool_postgres::Transaction;
use tillroll_projections::sql::{Schema, VIEWS, View};
use tokio_postgres::Error;

use crate::read::database::{CHECKPOINTS, SqlCatalog};

/// A row for each column of the named tables and views, with names quoted for use in statements.
const SELECT_SHAPES: &str = "SELECT relname::text, relkind = 'v', quote_ident(conname), quote_ident(attname),
        format_type(atttypid, atttypmod) || coalesce(' COLLATE ' || quote_ident(collname), ''),
        attnotnull, array_position(conkey, attnum)
    FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace JOIN pg_attribute ON attrelid = pg_class.oid
    LEFT JOIN pg_collation ON pg_collation.oid = attcollation
    LEFT JOIN pg_constraint ON conrelid = pg_class.oid AND contype = 'p'
    WHERE nspname = $1::text AND relname::text = ANY($2::text[]) AND attnum > 0 AND NOT attisdropped
    ORDER BY attnum";

/// The shapes of those of our tables and views that exist in a schema, by name.
pub type RelationShapes = BTreeMap<String, RelationShape>;

pub struct RelationShape {
    is_view: bool,
    key_constraint: Option<String>,
    columns: Vec<Column>,
}

#[derive(PartialEq)]
struct Column {
    name: String,
    data_type: String,
    is_required: bool,
    position_in_key: Option<i32>,
}

impl RelationShape {
    fn matching_column(&self, other: &Column) -> Option<&Column> {
        self.columns.iter().find(|own| own.name == other.name && own.data_type == other.data_type)
    }

    /// Whether both have the same columns, in any order.
    fn has_columns_of(&self, other: &Self) -> bool {
        self.columns.len() == other.columns.len()
            && other.columns.iter().all(|each| self.columns.contains(each))
    }

    fn key(&self) -> Vec<&Column> {
        let mut key: Vec<_> = self.columns.iter().filter(|column| column.position_in_key.is_some()).collect();
        key.sort_by_key(|column| column.position_in_key);
        key
    }
}

pub async fn shapes(transaction: &Transaction<'_>, schema: &Schema) -> Result<RelationShapes, Error> {
    let (names, mut shapes) = (Vec::from_iter(SqlCatalog::tables_and_views()), RelationShapes::new());
    for row in transaction.query(SELECT_SHAPES, &[&schema.name, &names]).await? {
        let shape =
            RelationShape { is_view: row.try_get(1)?, key_constraint: row.try_get(2)?, columns: Vec::new() };
        shapes.entry(row.try_get(0)?).or_insert(shape).columns.push(Column {
            name: row.try_get(3)?,
            data_type: row.try_get(4)?,
            is_required: row.try_get(5)?,
            position_in_key: row.try_get(6)?,
        });
    }
    Ok(shapes)
}

/// Migrates format 1's table `discounts`, which this release calls `discount_records` and fronts with a view of the old
/// name. Renaming the table keeps other people's views on it working. The view starts as a plain copy, so that it can
/// be given the table's grants.
pub fn rename_format_1_discounts(schema: &Schema) -> String {
    let [view, table] = ["discounts", "discount_records"].map(|name| schema.qualified(name));
    let old_indexes =
        ["seller_id", "venue_id", "state"].map(|by| schema.qualified(&format!("discounts_{by}_id")));
    let old_indexes = old_indexes.join(", ");
    format!(
        "DO $$ DECLARE reader text; BEGIN
            IF (SELECT relkind FROM pg_class WHERE oid = to_regclass('{view}')) = 'r' THEN
                ALTER TABLE {view} RENAME TO discount_records;
                DROP INDEX IF EXISTS {old_indexes};
                CREATE VIEW {view} AS SELECT * FROM {table};
                FOR reader IN SELECT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
                    FROM pg_class, aclexplode(relacl) WHERE oid = to_regclass('{table}') AND privilege_type = 'SELECT'
                LOOP
                    EXECUTE 'GRANT SELECT ON {view} TO ' || reader;
                END LOOP;
            END IF;
        END $$"
    )
}

pub struct SwitchScript<'a> {
    pub live: &'a SqlCatalog,
    pub old: RelationShapes,
    pub rebuilt: &'a Schema,
    pub new: RelationShapes,
}

impl SwitchScript<'_> {
    /// Returns the script, to run in one transaction. Readers keep seeing the old rows meanwhile, unless a table's
    /// shape must change.
    pub fn script(&self) -> String {
        let is_unchanged = |name| self.kept(name).is_some_and(|old| old.has_columns_of(&self.new[name]));
        let is_reshaping = !SqlCatalog::tables().all(is_unchanged);
        let mut script = String::new();
        if self.old.contains_key(CHECKPOINTS) {
            let mode = if is_reshaping { "ACCESS EXCLUSIVE" } else { "EXCLUSIVE" };
            script += &format!("LOCK {} IN {mode} MODE;", self.live.checkpoints());
        }
        if is_reshaping {
            script.extend(VIEWS.iter().filter_map(|view| self.detach_view(view.name)));
        }
        script
            .extend(self.old.keys().filter(|name| self.kept(name).is_none()).map(|name| self.drop_old(name)));
        script.extend(SqlCatalog::tables().filter(|name| !is_unchanged(name)).map(|name| self.reshape(name)));
        // The checkpoints are copied last, or a projector waiting for them would mistake this for a frozen writer.
        script
            .extend(Vec::from_iter(SqlCatalog::tables()).into_iter().rev().map(|name| self.copy_rows(name)));
        script += &self.live.create_indexes();
        script += &format!("SET LOCAL search_path = \"{}\";", self.live.schema.name);
        script.extend(VIEWS.iter().map(|view| self.replace_view(view)));
        script
    }

    /// Returns the live table or view, if it can take the new shape. PostgreSQL only lets a view gain columns.
    fn kept(&self, name: &str) -> Option<&RelationShape> {
        let (old, new) = (self.old.get(name)?, &self.new[name]);
        let only_gains = old.columns.iter().all(|column| new.matching_column(column).is_some());
        (old.is_view == new.is_view && (only_gains || !old.is_view)).then_some(old)
    }

    /// There is no `CASCADE`, which would also drop other people's views.
    fn drop_old(&self, name: &str) -> String {
        let kind = if self.old[name].is_view { "VIEW" } else { "TABLE" };
        format!("DROP {kind} {};", self.live.schema.qualified(name))
    }

    /// Makes one of our views depend on no table, so that it does not stop their columns from changing.
    fn detach_view(&self, name: &str) -> Option<String> {
        let old = self.old.get(name).filter(|old| old.is_view)?;
        let blanks = list(&old.columns, |column| format!("NULL::{} AS {}", column.data_type, column.name));
        Some(format!("CREATE OR REPLACE VIEW {} AS SELECT {blanks};", self.live.schema.qualified(name)))
    }

    /// Gives the live table its new shape, and leaves it empty.
    fn reshape(&self, name: &str) -> String {
        let (table, new) = (self.live.schema.qualified(name), &self.new[name]);
        let Some(old) = self.kept(name) else {
            return format!("CREATE TABLE {table} (LIKE {} INCLUDING ALL);", self.rebuilt.qualified(name));
        };
        let (mut changes, has_new_key) = (Vec::new(), old.key() != new.key());
        if let Some(constraint) = old.key_constraint.as_ref().filter(|_| has_new_key) {
            changes.push(format!("DROP CONSTRAINT {constraint}"));
        }
        for column in old.columns.iter().filter(|column| new.matching_column(column).is_none()) {
            changes.push(format!("DROP COLUMN {}", column.name));
        }
        for column @ Column { name, data_type, is_required, .. } in &new.columns {
            if old.matching_column(column).is_none() {
                changes.push(format!("ADD COLUMN {name} {data_type}"));
            }
            changes
                .push(format!("ALTER COLUMN {name} {} NOT NULL", if *is_required { "SET" } else { "DROP" }));
        }
        if has_new_key {
            changes.push(format!("ADD PRIMARY KEY ({})", list(new.key(), |column| column.name.clone())));
        }
        let alterations: String =
            changes.iter().map(|change| format!("ALTER TABLE {table} {change};")).collect();
        format!("TRUNCATE {table}; {alterations}")
    }

    /// Writes only the rows that differ. They are compared as text, because `json` has no equality.
    fn copy_rows(&self, name: &str) -> String {
        let (live, rebuilt, shape) =
            (self.live.schema.qualified(name), self.rebuilt.qualified(name), &self.new[name]);
        let of = |table: &'static str| move |column: &Column| format!("{table}.{}", column.name);
        let same_key =
            format!("({}) = ({})", list(shape.key(), of("live")), list(shape.key(), of("rebuilt")));
        let (live_row, rebuilt_row) = (list(&shape.columns, of("live")), list(&shape.columns, of("rebuilt")));
        let names = list(&shape.columns, |column| column.name.clone());
        format!(
            "DELETE FROM {live} AS live WHERE NOT EXISTS (SELECT FROM {rebuilt} AS rebuilt
                WHERE {same_key} AND ROW({live_row})::text = ROW({rebuilt_row})::text);
             INSERT INTO {live} ({names}) SELECT {names} FROM {rebuilt} AS rebuilt
                WHERE NOT EXISTS (SELECT FROM {live} AS live WHERE {same_key});"
        )
    }

    /// The view's existing columns keep their positions, and new ones follow.
    fn replace_view(&self, view: &View) -> String {
        let (schema, old) = (&self.live.schema, self.kept(view.name));
        let is_new = |column: &&Column| old.is_none_or(|old| old.matching_column(column).is_none());
        let columns =
            old.iter().flat_map(|old| &old.columns).chain(self.new[view.name].columns.iter().filter(is_new));
        let (name, names) = (schema.qualified(view.name), list(columns, |column| column.name.clone()));
        format!(
            "CREATE OR REPLACE VIEW {name} AS SELECT {names} FROM ({}) AS declared;",
            (view.select)(schema)
        )
    }
}

fn list<'a>(columns: impl IntoIterator<Item = &'a Column>, write: impl Fn(&Column) -> String) -> String {
    columns.into_iter().map(write).collect::<Vec<_>>().join(", ")
}
