//! Finding a server's table, and making a new one out of sight.

use longshore_core::{Column, Error, Key, Name, Native, Result, Table, TableName};

use parking_lot::Mutex;

use crate::connection::{Connection, Row};
use crate::read::columns_of;
use crate::{Dialect, Field, Server};

const STAGING: &str = "longshore_staging_";
const MISSING: [&str; 5] = ["42S02", "42P01", "42704", "3F000", "S0002"];
/// The staging tables of loads that have died. A load holds a lock named for its table while it lives.
const POSTGRES_ABANDONED: &str = "
    SELECT oid::regclass::text FROM pg_catalog.pg_class
    WHERE relname ~ '^longshore_staging_[0-9a-f]{15}$' AND relkind = 'r' AND pg_catalog.pg_has_role(relowner, 'USAGE')
    AND NOT EXISTS (SELECT FROM pg_catalog.pg_locks WHERE locktype = 'advisory'
        AND lpad(to_hex(classid::bigint << 32 | objid::bigint), 15, '0') = right(relname, 15))";
const POSTGRES_COMPUTED: &str =
    "SELECT attname FROM pg_catalog.pg_attribute WHERE attrelid = pg_catalog.to_regclass(?) AND attgenerated <> ''";

/// A table of a live database.
#[derive(Clone, Debug)]
pub struct RemoteTable {
    /// Its name as SQL has it.
    pub sql: String,
    /// Its columns.
    pub fields: Vec<Field>,
    /// Its schema and its name as the catalog has them. The first is empty for the current schema.
    pub(crate) labels: [String; 2],
}

/// A new table under another name, until it is whole.
pub(super) struct Staging {
    /// The statements that complete it and give it its name.
    pub finish: Vec<String>,
    /// A connection that says that the load lives.
    _holder: Mutex<Option<Box<dyn Connection>>>,
}

impl RemoteTable {
    /// The table that a name means, if there is one. A name without quotes also finds one that is spelled as it is.
    pub fn find(server: &Server, name: &TableName) -> Result<Option<Self>> {
        let dialect = server.dialect;
        let exact = TableName { name: Name::quoted(name.name.spelling()), ..name.clone() };
        server.with(|connection| {
            for label in [name, &exact].map(|name| dialect.label(&name.name)) {
                match Self::describe(connection, name, label) {
                    Err(error) if MISSING.contains(&error.state()) || error.to_string().contains("no such table") => {}
                    described => return described.map(Some),
                }
            }
            Ok(None)
        })
    }

    /// The same for one that must exist.
    pub fn existing(server: &Server, name: &TableName) -> Result<Self> {
        Self::find(server, name)?.ok_or_else(|| {
            Error::refused(format!("table {name} does not exist in {}", server.address)).coded(("SQL0204N", "42704"))
        })
    }

    /// The table of this label in the schema of `name`.
    fn describe(connection: &mut dyn Connection, name: &TableName, label: String) -> Result<Self> {
        let dialect = connection.dialect();
        dialect.new_name(&Name::quoted(&label))?;
        let (qualifier, quoted) = (dialect.qualifier(name), dialect.quoted(&label));
        let schema = if qualifier.is_empty() { String::new() } else { dialect.label(&name.schema) };
        let sql = qualifier + &quoted;
        let mut table = Self {
            fields: connection.describe(&format!("SELECT * FROM {sql} WHERE 1 = 0"))?,
            sql,
            labels: [schema, label],
        };
        let facts = match dialect {
            Dialect::Postgres => connection.query(POSTGRES_COMPUTED, &[&table.sql])?,
            Dialect::Db2 => table.ask(
                connection,
                "SELECT COLNAME, LENGTH FROM SYSCAT.COLUMNS WHERE TYPENAME IN ('CHARACTER', 'VARCHAR', 'CLOB') AND",
            )?,
            _ => Vec::new(),
        };
        for fact in facts {
            for field in table.fields.iter_mut().filter(|field| fact[0].as_deref() == Some(&field.label)) {
                match fact.get(1) {
                    Some(bytes) => field.most_bytes = bytes.as_ref().and_then(|bytes| bytes.parse().ok()),
                    None => field.is_computed = true,
                }
            }
        }
        Ok(table)
    }

    /// Completes a query on Db2's SYSCAT with the condition for this table, and runs it.
    pub(super) fn ask(&self, connection: &mut dyn Connection, query: &str) -> Result<Vec<Row>> {
        let schema = match &*self.labels[0] {
            "" => connection.value("SELECT CURRENT SCHEMA FROM SYSIBM.SYSDUMMY1", &[])?.unwrap_or_default(),
            own => own.into(),
        };
        connection.query(&format!("{query} TABSCHEMA = ? AND TABNAME = ?"), &[schema.trim_end(), &self.labels[1]])
    }

    /// Its columns as a load sees them. Each takes NULL, as only the server knows its defaults.
    pub fn columns(&self) -> Vec<Column> {
        columns_of(&self.fields).into_iter().map(|column| Column { nullable: true, ..column }).collect()
    }

    /// Creates a table under another name. Where `natives` are of the same kind of server, columns keep their types.
    pub(super) fn stage(server: &Server, table: &Table, natives: &[Native]) -> Result<(Self, Staging)> {
        let (dialect, id) = (server.dialect, fastrand::u64(..1 << 60));
        let (label, own_name) =
            (dialect.label(&Name::plain(format!("{STAGING}{id:015x}"))), dialect.new_name(&table.name.name)?);
        let (qualifier, mut connection) = (dialect.qualifier(&table.name), server.take()?);
        let mut parts = Vec::new();
        for (position, column) in table.columns.iter().enumerate() {
            let native = natives
                .get(position)
                .filter(|native| dialect == Dialect::Postgres && native.system == dialect.system());
            let declared = match native {
                Some(native)
                    if connection
                        .value("SELECT pg_catalog.to_regtype(?)::text", &[&native.sql])
                        .is_ok_and(|found| found.is_some()) =>
                {
                    Some(native.sql.clone())
                }
                _ => connection.declared(column.ty)?,
            };
            let declared = declared.ok_or_else(|| {
                Error::refused(format!("the target has no type for column {}, which is {}", column.name, column.ty))
            })?;
            let not_null = if column.nullable { "" } else { " NOT NULL" };
            parts.push(format!(
                "{} {declared}{not_null}{}",
                dialect.new_name(&column.name)?,
                dialect.default_clause(column)
            ));
        }
        let key = |key: &Key| {
            let names = key
                .columns
                .iter()
                .map(|&column| dialect.new_name(&table.columns[column].name))
                .collect::<Result<Vec<_>>>()?;
            let name = dialect.new_name(&Name::plain(format!(
                "{}_{}",
                table.name.name.spelling(),
                if key.primary { "pkey".into() } else { table.key_name(key) }
            )));
            let name = name.map(|name| format!("CONSTRAINT {name} ")).unwrap_or_default();
            Ok(format!("{name}{} ({})", if key.primary { "PRIMARY KEY" } else { "UNIQUE" }, names.join(", ")))
        };
        parts.extend(table.enforced_keys().map(|(_, own)| key(own)).collect::<Result<Vec<_>>>()?);
        if dialect == Dialect::Postgres {
            for abandoned in connection.query(POSTGRES_ABANDONED, &[])?.into_iter().flatten().flatten() {
                drop(connection.execute(&format!("DROP TABLE {abandoned}")));
            }
            connection.execute(&format!("SELECT pg_catalog.pg_advisory_lock({id})"))?;
            if let Some(schema) = qualifier.strip_suffix('.')
                && connection.value("SELECT pg_catalog.to_regnamespace(?)::text", &[schema])?.is_none()
            {
                connection
                    .execute(&format!("CREATE SCHEMA IF NOT EXISTS {}", dialect.new_name(&table.name.schema)?))?;
            }
        }
        let sql = qualifier + &dialect.quoted(&label);
        connection
            .execute(&format!("CREATE TABLE {sql} ({})", parts.join(", ")))
            .map_err(|error| error.within(format_args!("cannot create table {}", table.name)))?;
        let rename = if dialect.is_db2() {
            format!("RENAME TABLE {sql} TO {own_name}")
        } else {
            format!("ALTER TABLE {sql} RENAME TO {own_name}")
        };
        let staged = Self::describe(&mut *connection, &table.name, label)
            .inspect_err(|_| drop(connection.execute(&format!("DROP TABLE {sql}"))))?;
        let holder = if dialect == Dialect::Postgres { Some(connection) } else { (server.give(connection), None).1 };
        Ok((staged, Staging { finish: vec![rename], _holder: holder.into() }))
    }
}
