//! What a live database has: its tables with their keys, and what else there is.

mod odbc;
mod pending;
mod postgres;

use longshore_core::{
    Column, ColumnDefault, ColumnType, DEFAULT_SCHEMA, Identity, Name, Native, Result, Table, TableName,
};
use longshore_formats::text::read_value;

pub use self::pending::Pending;
use crate::connection::cells;
use crate::{Dialect, Server};

/// A table as its database has it.
#[derive(Clone, Debug)]
pub struct Described {
    /// Its definition.
    pub table: Table,
    /// What a query names it by.
    pub sql: String,
    /// The type of each column there.
    pub natives: Vec<Native>,
    /// Its size in bytes, roughly.
    pub bytes: u64,
    /// Its indexes that are no keys.
    pub indexes: Vec<Index>,
    /// The defaults that only PostgreSQL understands, each with the name of its column.
    pub native_defaults: Vec<(Name, String)>,
    /// Whether row-level security keeps rows from this user.
    pub hides_rows: bool,
}

/// A sequence of PostgreSQL.
#[derive(Clone, Debug)]
pub struct Sequence {
    /// Its name.
    pub name: TableName,
    /// The type of its numbers.
    pub ty: String,
    /// Its bounds, its step and its position.
    pub numbers: Identity,
}

/// An index.
#[derive(Clone, Debug)]
pub struct Index {
    /// Its name.
    pub name: Name,
    /// Whether it is unique.
    pub is_unique: bool,
    /// Its columns, or none if it is of more than those.
    pub columns: Vec<usize>,
    /// What follows the table's name in PostgreSQL's statement for it.
    pub native: Option<String>,
}

/// Some tables of a database.
#[derive(Debug, Default)]
pub struct Inventory {
    /// The tables.
    pub tables: Vec<Described>,
    /// The sequences that are not their identities.
    pub sequences: Vec<Sequence>,
    /// What else their schemas have, and what their definitions do not say.
    pub others: Vec<String>,
}

/// Says which tables, and other objects, are wanted.
pub type Wanted<'a> = &'a dyn Fn(&TableName) -> bool;

impl Described {
    /// A table of which no more is known.
    pub fn new(table: Table, bytes: u64) -> Self {
        let (sql, natives, indexes, native_defaults) = Default::default();
        Self { table, sql, natives, bytes, indexes, native_defaults, hides_rows: false }
    }

    /// The list that selects its columns, of which the hidden ones are the last.
    pub fn select_list(&self, dialect: Dialect) -> String {
        let hidden = self.table.columns.iter().filter(|column| column.hidden);
        dialect.select_list(&self.sql, hidden.map(|column| dialect.label(&column.name)))
    }
}

impl Server {
    /// Reads the catalog.
    pub fn inventory(&self, is_wanted: Wanted) -> Result<Inventory> {
        self.with(|connection| {
            if self.dialect == Dialect::Postgres {
                postgres::read(connection, is_wanted)
            } else {
                odbc::read(connection, is_wanted)
            }
        })
    }
}

fn table_name(dialect: Dialect, schema: &str, name: &str) -> TableName {
    let is_default = schema.is_empty() || dialect == Dialect::Postgres && schema == "public";
    TableName {
        schema: if is_default { Name::plain(DEFAULT_SCHEMA) } else { dialect.name_of(schema) },
        name: dialect.name_of(name),
    }
}

/// A default that is the current time or a constant of the column's type, perhaps with a cast after it.
fn default_of(column: &Column, sql: &str) -> Option<ColumnDefault> {
    let is_now = match &*sql.to_uppercase().replace(' ', "_") {
        "CURRENT_DATE" => column.ty == ColumnType::Date,
        "CURRENT_TIME" => column.ty == ColumnType::Time,
        "NOW()" | "CURRENT_TIMESTAMP" | "LOCALTIMESTAMP" => column.ty.is_moment(),
        _ => false,
    };
    if is_now {
        return Some(ColumnDefault::Now);
    }
    let constant = sql.rsplit_once("::").filter(|(_, ty)| !ty.contains('\'')).map_or(sql, |(constant, _)| constant);
    let text = match constant.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\'')) {
        Some(inside) if !inside.replace("''", "").contains('\'') => inside.replace("''", "'"),
        None if column.ty.length().is_none() => constant.into(),
        _ => return None,
    };
    read_value(column.ty, &text).is_ok().then_some(ColumnDefault::Constant(text))
}
