//! How each kind of server spells names and types.

use longshore_core::{
    Column, ColumnDefault, ColumnType, DEFAULT_SCHEMA, Error, MAX_VARCHAR_LENGTH, Name, Result, TableName,
};
use longshore_formats::text::{Conventions, Printer, read_value};

/// A kind of server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// PostgreSQL, also through ODBC.
    Postgres,
    /// Db2 for Linux, Unix and Windows.
    Db2,
    /// Db2 for z/OS.
    Db2Zos,
    /// Db2 for i.
    Db2i,
    /// SQLite, where a declared type promises nothing.
    Sqlite,
    /// Any other, with the character that quotes its names.
    Other(char),
}

impl Dialect {
    /// The name under which types carry over as they are.
    pub fn system(self) -> &'static str {
        match self {
            Self::Postgres => "PostgreSQL",
            Self::Db2 => "Db2",
            Self::Db2Zos => "Db2 for z/OS",
            Self::Db2i => "Db2 for i",
            Self::Sqlite => "SQLite",
            Self::Other(_) => "the target",
        }
    }

    /// Whether it is Db2 on any platform.
    pub fn is_db2(self) -> bool {
        matches!(self, Self::Db2 | Self::Db2Zos | Self::Db2i)
    }

    /// A name as the server's catalog would have it.
    pub fn label(self, name: &Name) -> String {
        match self {
            Self::Postgres if *name == Name::plain(name.spelling()) => name.spelling().to_lowercase(),
            _ if self.is_db2() => name.identity(),
            _ => name.spelling().into(),
        }
    }

    /// The other way around.
    pub(crate) fn name_of(self, label: &str) -> Name {
        match self {
            Self::Postgres if label != label.to_lowercase() => Name::quoted(label),
            _ if self.is_db2() => Name::from_catalog(label),
            _ => Name::from_label(label),
        }
    }

    pub(crate) fn quoted(self, label: &str) -> String {
        let quote = if let Self::Other(quote) = self { quote.to_string() } else { "\"".into() };
        format!("{quote}{}{quote}", label.replace(&quote, &quote.repeat(2)))
    }

    /// The SQL for a table that the catalog names, perhaps without a schema.
    pub(crate) fn labelled(self, schema: &str, table: &str) -> String {
        if schema.is_empty() { self.quoted(table) } else { format!("{}.{}", self.quoted(schema), self.quoted(table)) }
    }

    /// The list that selects all columns of a table, and those that `*` leaves out.
    pub(crate) fn select_list(self, table: &str, hidden: impl Iterator<Item = String>) -> String {
        let hidden = String::from_iter(hidden.map(|label| format!(", {}", self.quoted(&label))));
        if hidden.is_empty() { "*".into() } else { format!("{table}.*{hidden}") }
    }

    /// A name for a new object, which the server must not cut.
    pub(crate) fn new_name(self, name: &Name) -> Result<String> {
        let (label, most) = (self.label(name), if self == Self::Postgres { 63 } else { 128 });
        match label.len() <= most {
            true => Ok(self.quoted(&label)),
            false => Err(Error::refused(format!(
                "the name {name} is longer than the {most} bytes that {} keeps",
                self.system()
            ))),
        }
    }

    /// What stands before a table's own name. A table without a schema is in the server's current one.
    pub(crate) fn qualifier(self, name: &TableName) -> String {
        if name.schema == Name::plain(DEFAULT_SCHEMA) {
            String::new()
        } else {
            self.quoted(&self.label(&name.schema)) + "."
        }
    }

    /// The type that a new column gets, unless the driver has to be asked.
    pub(crate) fn declared(self, ty: ColumnType) -> Option<String> {
        use ColumnType::*;
        Some(match (self, ty) {
            (Self::Other(_), _) => return None,
            (Self::Sqlite, SmallInt | Integer | BigInt) => "BIGINT".into(),
            (Self::Sqlite, Real | Double) => "DOUBLE".into(),
            (Self::Sqlite, _) => if ty.is_binary() { "BLOB" } else { "TEXT" }.into(),
            (Self::Postgres, _) if ty.is_binary() => "bytea".into(),
            (Self::Postgres, Double) => "double precision".into(),
            (Self::Postgres, DecFloat { .. }) => "numeric".into(),
            (Self::Postgres, Graphic(n)) => format!("char({n})"),
            (Self::Postgres, Varchar(MAX_VARCHAR_LENGTH) | Clob(_) | DbClob(_)) => "text".into(),
            (Self::Postgres, Vargraphic(n)) => format!("varchar({n})"),
            (Self::Postgres, Time) => "time(0)".into(),
            (Self::Postgres, Timestamp { precision, zoned }) => {
                Timestamp { precision: precision.min(6), zoned }.to_string()
            }
            (Self::Postgres, _) => ty.to_string(),
            (_, Decimal { precision: 32..=34, .. }) if self != Self::Db2i => "DECFLOAT(34)".into(),
            (_, Decimal { precision: 35.., .. }) if self != Self::Db2i => "VARCHAR(41)".into(),
            (Self::Db2Zos | Self::Db2i, Boolean) => "SMALLINT".into(),
            (_, Timestamp { zoned: true, .. }) => "VARCHAR(38)".into(),
            (Self::Db2, Char(n @ ..=63)) => format!("CHAR({n} CODEUNITS32)"),
            (Self::Db2, Char(n @ ..=8168) | Varchar(n @ ..=8168)) => format!("VARCHAR({n} CODEUNITS32)"),
            (Self::Db2i, Char(_) | Varchar(_) | Clob(_)) => Self::Db2Zos.declared(ty)? + " CCSID 1208",
            // A character takes up to four bytes.
            (_, Char(n) | Varchar(n)) => Varchar((4 * n).min(MAX_VARCHAR_LENGTH)).to_string(),
            (_, Clob(n)) => Clob(n.saturating_mul(4).min(longshore_core::MAX_LOB_LENGTH)).to_string(),
            _ => ty.to_string(),
        })
    }

    /// A column's DEFAULT clause, or nothing.
    pub fn default_clause(self, column: &Column) -> String {
        let value = match (&column.default, column.ty) {
            (None, _) => return String::new(),
            (Some(ColumnDefault::Now), ColumnType::Date) => "CURRENT_DATE".into(),
            (Some(ColumnDefault::Now), ColumnType::Time) => "CURRENT_TIME".into(),
            (Some(ColumnDefault::Now), _) => "CURRENT_TIMESTAMP".into(),
            (Some(ColumnDefault::Constant(text)), ty)
                if ty.is_number() && text.parse::<f64>().is_ok_and(f64::is_finite) =>
            {
                text.clone()
            }
            // Only Db2 reads its own spellings of a time.
            (Some(ColumnDefault::Constant(text)), ty) if ty.is_moment() && !self.is_db2() => {
                let iso =
                    read_value(ty, text).ok().and_then(|value| Printer::new(ty, &value, &Conventions::PLAIN).text(0));
                format!("'{}'", iso.as_ref().unwrap_or(text).replace('\'', "''"))
            }
            (Some(ColumnDefault::Constant(text)), ty) => {
                let prefix = match (ty.is_binary(), self) {
                    (true, Self::Postgres) => r"'\x",
                    (true, _) => "X'",
                    _ => "'",
                };
                // Some servers take a backslash for an escape.
                let text = if let Self::Other(_) = self { text.replace('\\', "\\\\") } else { text.clone() };
                format!("{prefix}{}'", text.replace('\'', "''"))
            }
        };
        format!(" DEFAULT {value}")
    }
}
