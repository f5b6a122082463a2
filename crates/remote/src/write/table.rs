//! Finding a server's table, and making a new one out of sight.

use longshore_core::{Column, Error, Key, Name, Native, Result, Table, TableName};
use parking_lot::Mutex;

use crate::connection::{Connection, Row, cells};
use crate::read::columns_of;
use crate::{Dialect, Field, Server, postgres};

const STAGING: &str = "longshore_staging_";
const MISSING: [&str; 5] = ["42S02", "42P01", "42704", "3F000", "S0002"];
/// The staging tables of loads that have died. A load holds a lock named for its table while it lives.
/// One may rename its table and let go while this runs, so the name given is the one that was seen, never the table's
/// present one.
const POSTGRES_ABANDONED: &str = "
    SELECT relnamespace::regnamespace::text || '.' || relname FROM pg_catalog.pg_class
    WHERE relname ~ '^longshore_staging_[0-9a-f]{15}$' AND relkind = 'r' AND pg_catalog.pg_has_role(relowner, 'USAGE')
    AND NOT EXISTS (SELECT FROM pg_catalog.pg_locks WHERE locktype = 'advisory'
        AND lpad(to_hex(classid::bigint << 32 | objid::bigint), 15, '0') = right(relname, 15))";
/// Each column's name and type, whether it is computed, and whether other tables inherit from its own.
const POSTGRES_COLUMNS: &str = "
    SELECT attname, CASE typtype WHEN 'd' THEN format_type(typbasetype, typtypmod) ELSE format_type(atttypid, atttypmod) END,
        (attgenerated <> '')::int, (relkind = 'r' AND relhassubclass)::int
    FROM pg_catalog.pg_attribute JOIN pg_catalog.pg_type t ON t.oid = atttypid JOIN pg_catalog.pg_class c ON c.oid = attrelid
    WHERE attrelid = pg_catalog.to_regclass(?)";
const DB2_LENGTHS: &str =
    "SELECT COLNAME, LENGTH FROM SYSCAT.COLUMNS WHERE TYPENAME IN ('CHARACTER', 'VARCHAR', 'CLOB') AND";

/// A table of a live database.
#[derive(Clone, Debug)]
pub struct RemoteTable {
    /// Its name as SQL has it.
    pub sql: String,
    /// The same without the rows of any tables that inherit from it.
    pub own_rows: String,
    /// Its columns.
    pub fields: Vec<Field>,
    /// Its schema and its name as the catalog has them. The first is empty for the current schema.
    pub(crate) labels: [String; 2],
}

/// A new table under another name, until it is whole.
pub(super) struct Staging {
    rename: String,
    /// A connection that says that the load lives.
    holder: Mutex<Option<Box<dyn Connection>>>,
}

impl Staging {
    /// Gives the table its name.
    pub fn finish(&self, server: &Server) -> Result<()> {
        server.execute(&self.rename)?;
        if let Some(mut holder) = self.holder.lock().take()
            && holder.execute("SELECT pg_catalog.pg_advisory_unlock_all()").is_ok()
        {
            server.give(holder);
        }
        Ok(())
    }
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
            own_rows: sql.clone(),
            sql,
            labels: [schema, label],
        };
        if dialect == Dialect::Postgres {
            for [label, native, is_computed, has_heirs] in
                connection.query(POSTGRES_COLUMNS, &[&table.sql])?.iter().map(cells)
            {
                if has_heirs == "1" {
                    table.own_rows = format!("ONLY {}", table.sql);
                }
                let Some(field) = table.fields.iter_mut().find(|field| field.label == label) else { continue };
                if field.is_foreign {
                    // ODBC's driver does not say how many digits such a type keeps.
                    *field = Field { odbc: field.odbc, ..postgres::types::field(label.into(), native.into()) };
                }
                field.is_computed = is_computed == "1";
            }
        } else if dialect == Dialect::Db2 {
            for [label, bytes] in table.ask(connection, DB2_LENGTHS)?.iter().map(cells) {
                if let Some(field) = table.fields.iter_mut().find(|field| field.label == label) {
                    field.most_bytes = bytes.parse().ok();
                }
            }
        }
        Ok(table)
    }

    /// Its schema as the catalog has it, or nothing if that is not known.
    pub(super) fn schema(&self, connection: &mut dyn Connection) -> Result<String> {
        match &*self.labels[0] {
            "" if connection.dialect().is_db2() => connection.db2_schema(),
            own => Ok(own.into()),
        }
    }

    /// Completes a query on Db2's SYSCAT with the condition for this table, and runs it.
    pub(super) fn ask(&self, connection: &mut dyn Connection, query: &str) -> Result<Vec<Row>> {
        let schema = self.schema(connection)?;
        connection.query(&format!("{query} TABSCHEMA = ? AND TABNAME = ?"), &[&schema, &self.labels[1]])
    }

    /// Its columns as a load sees them. Each takes NULL, as only the server knows its defaults.
    pub fn columns(&self) -> Vec<Column> {
        columns_of(&self.fields).into_iter().map(|column| Column { nullable: true, ..column }).collect()
    }

    /// Creates a table under another name.
    pub(super) fn stage(server: &Server, table: &Table, natives: &[Native]) -> Result<(Self, Staging)> {
        let (dialect, id) = (server.dialect, fastrand::u64(..1 << 60));
        let (label, own_name) =
            (dialect.label(&Name::plain(format!("{STAGING}{id:015x}"))), dialect.new_name(&table.name.name)?);
        let mut parts = server.define_columns(table, natives)?;
        // Names of keys may have to differ throughout a schema.
        parts.extend(
            table.enforced_keys().map(|(_, key)| dialect.key_clause(table, &Key { name: None, ..key.clone() })),
        );
        let (qualifier, mut connection) = (dialect.qualifier(&table.name), server.take()?);
        if dialect == Dialect::Postgres {
            for abandoned in connection.query(POSTGRES_ABANDONED, &[])?.into_iter().flatten().flatten() {
                drop(connection.execute(&format!("DROP TABLE IF EXISTS {abandoned}")));
            }
            connection.execute(&format!("SELECT pg_catalog.pg_advisory_lock({id})"))?;
            if let Some(schema) = qualifier.strip_suffix('.')
                && connection.value("SELECT pg_catalog.to_regnamespace(?)::text", &[schema])?.is_none()
            {
                // Another load may have made it just now.
                let created = connection.execute(&format!("CREATE SCHEMA {}", dialect.new_name(&table.name.schema)?));
                created
                    .or_else(|error| if ["23505", "42P06"].contains(&error.state()) { Ok(()) } else { Err(error) })?;
            }
        }
        let sql = qualifier + &dialect.quoted(&label);
        // Autovacuum would read the rows as they arrive, and then keep the renaming waiting.
        let options = if dialect == Dialect::Postgres { " WITH (autovacuum_enabled = false)" } else { "" };
        connection
            .execute(&format!("CREATE TABLE {sql} ({}){options}", parts.join(", ")))
            .map_err(|error| error.within(format_args!("cannot create table {}", table.name)))?;
        let rename = if dialect.is_db2() {
            format!("RENAME TABLE {sql} TO {own_name}")
        } else if dialect == Dialect::Postgres {
            format!("ALTER TABLE {sql} RESET (autovacuum_enabled); ALTER TABLE {sql} RENAME TO {own_name}")
        } else {
            format!("ALTER TABLE {sql} RENAME TO {own_name}")
        };
        let staged = Self::describe(&mut *connection, &table.name, label)
            .inspect_err(|_| drop(connection.execute(&format!("DROP TABLE {sql}"))))?;
        let holder = if dialect == Dialect::Postgres { Some(connection) } else { (server.give(connection), None).1 };
        Ok((staged, Staging { rename, holder: holder.into() }))
    }
}
