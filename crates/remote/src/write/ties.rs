//! The foreign keys that tie a live table to others, and emptying it without harm to those.

use longshore_core::{Error, Result};

use super::RemoteTable;
use crate::connection::{Connection, Listing, Row, cells};
use crate::{Dialect, Server, read};

/// Each foreign key's parent, name and definition, and whether its own table is partitioned.
const POSTGRES_KEYS: &str = "
    SELECT nspname, p.relname, quote_ident(conname), pg_get_constraintdef(k.oid), (c.relkind = 'p')::int
    FROM pg_catalog.pg_constraint k JOIN pg_catalog.pg_class c ON c.oid = conrelid JOIN pg_catalog.pg_class p ON p.oid = confrelid
    JOIN pg_catalog.pg_namespace n ON n.oid = p.relnamespace
    WHERE conrelid = pg_catalog.to_regclass(?) AND conparentid = 0 ORDER BY k.oid";
/// Each other table that a DELETE reaches, with a column of its foreign key.
const POSTGRES_REACHED: &str = "
    SELECT nspname, relname, attname FROM pg_catalog.pg_constraint JOIN pg_catalog.pg_class c ON c.oid = conrelid
    JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace JOIN pg_catalog.pg_attribute ON attrelid = conrelid AND attnum = conkey[1]
    WHERE confrelid = pg_catalog.to_regclass(?) AND conrelid <> confrelid AND conparentid = 0 AND confdeltype IN ('c', 'n', 'd')";
/// ODBC's numbers for CASCADE, SET NULL and SET DEFAULT.
const REACHING_RULES: [&str; 3] = ["0", "2", "4"];

/// A table's schema and name as the catalog has them.
pub type Labels = [String; 2];

/// A foreign key of a live table.
pub struct Tie {
    /// The table that it refers to.
    pub parent: Labels,
    /// The statements that drop it and that add it again, where the server gives its whole definition.
    pub lifting: Option<(String, String)>,
}

impl RemoteTable {
    /// Whether it may be that table. A name without a schema may be in any.
    pub fn may_be(&self, [schema, name]: &Labels) -> bool {
        *name == self.labels[1] && (self.labels[0].is_empty() || *schema == self.labels[0])
    }

    /// A listing of foreign keys, which not every driver has.
    fn listed(&self, connection: &mut dyn Connection, listing: Listing) -> Result<Vec<Row>> {
        let schema = self.schema(connection)?;
        match connection.list(listing, &schema, &self.labels[1]) {
            Err(error) if ["IM001", "HYC00"].contains(&error.state()) => Ok(Vec::new()),
            listed => listed,
        }
    }

    /// Its foreign keys.
    pub fn ties(&self, server: &Server) -> Result<Vec<Tie>> {
        let alter = format!("ALTER TABLE {}", self.sql);
        let of_postgres = |[schema, parent, name, definition, is_partitioned]: [&str; 5]| {
            let (definition, later) =
                (definition.trim_end_matches(" NOT VALID"), if is_partitioned == "1" { "" } else { " NOT VALID" });
            let lifting = (
                format!("{alter} DROP CONSTRAINT IF EXISTS {name}"),
                format!("{alter} ADD CONSTRAINT {name} {definition}{later}"),
            );
            Tie { parent: [schema.into(), parent.into()], lifting: Some(lifting) }
        };
        let of_odbc =
            |[_, schema, parent]: [&str; 3]| Tie { parent: [schema.trim_end().into(), parent.into()], lifting: None };
        server.with(|connection| {
            Ok(if server.dialect == Dialect::Postgres {
                connection.query(POSTGRES_KEYS, &[&self.sql])?.iter().map(cells).map(of_postgres).collect()
            } else {
                self.listed(connection, Listing::ForeignKeys)?.iter().map(cells).map(of_odbc).collect()
            })
        })
    }

    /// Refuses if deleting its rows would delete or change those of another table, unless that one is replaced too.
    pub fn check_deletable(&self, server: &Server, is_replaced: &dyn Fn(&Labels) -> bool) -> Result<()> {
        server.with(|connection| self.check_reach(connection, is_replaced))
    }

    fn check_reach(&self, connection: &mut dyn Connection, is_replaced: &dyn Fn(&Labels) -> bool) -> Result<()> {
        let (dialect, owned) =
            (connection.dialect(), |labels: [&str; 3]| labels.map(|label| label.trim_end().to_owned()));
        let of_odbc = |row: &Row| {
            let [_, parent_schema, parent, _, _, schema, child, column, _, _, rule] = cells(row);
            (REACHING_RULES.contains(&rule) && (schema, child) != (parent_schema, parent))
                .then(|| owned([schema, child, column]))
        };
        let reached = match dialect {
            Dialect::Postgres => {
                connection.query(POSTGRES_REACHED, &[&self.sql])?.iter().map(cells).map(owned).collect()
            }
            Dialect::Sqlite if connection.value("PRAGMA foreign_keys", &[])?.as_deref() != Some("1") => Vec::new(),
            _ => self.listed(connection, Listing::Children)?.iter().filter_map(of_odbc).collect(),
        };
        for [schema, child, column] in reached {
            let sql = dialect.labelled(&schema, &child);
            let count = format!("SELECT COUNT(*) FROM {sql} WHERE {} IS NOT NULL", dialect.quoted(&column));
            if !is_replaced(&[schema, child]) && connection.value(&count, &[])?.as_deref() != Some("0") {
                return Err(Error::refused(format!(
                    "replacing the rows of {} would delete or change those of {sql}, by its rule ON DELETE; empty that table or drop its foreign key first",
                    self.sql
                )));
            }
        }
        Ok(())
    }

    /// Removes its rows, within the connection's transaction.
    pub(super) fn empty(&self, connection: &mut dyn Connection, may_cascade: bool) -> Result<()> {
        // TRUNCATE would wait for the query that gives the new rows, and that for the load.
        if connection.dialect() == Dialect::Postgres && !read::is_being_read(connection, &self.sql)? {
            return connection.execute(&format!("TRUNCATE {}", self.own_rows));
        }
        if !may_cascade {
            self.check_reach(connection, &|_| false)?;
        }
        connection.execute(&format!("DELETE FROM {}", self.own_rows))
    }
}
