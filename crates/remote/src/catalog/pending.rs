//! Constraints that a live database has not checked: PostgreSQL's NOT VALID ones, and Db2's pending tables.

use std::collections::HashMap;

use longshore_core::{Error, Result, TableName};

use crate::connection::{Connection, cells};
use crate::{Dialect, Server};

const POSTGRES_TABLES: &str = "
    SELECT nspname, relname, greatest(reltuples, 0)::bigint, pg_table_is_visible(c.oid)::int
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE EXISTS (SELECT FROM pg_constraint WHERE conrelid = c.oid AND NOT convalidated) ORDER BY 1, 2";
/// Each with the query for the keys of the rows that violate it.
const POSTGRES_CONSTRAINTS: &str = "
    SELECT quote_ident(conname), CASE contype WHEN 'f' THEN (
        SELECT format('SELECT row(%1$s)::text FROM %2$s c WHERE row(%1$s) IS NOT NULL AND NOT EXISTS (SELECT FROM %3$s p WHERE (%4$s) = (%1$s))',
            string_agg(format('c.%I', a.attname), ', ' ORDER BY place), conrelid::regclass, confrelid::regclass,
            string_agg(format('p.%I', b.attname), ', ' ORDER BY place))
        FROM unnest(conkey, confkey) WITH ORDINALITY k (own, theirs, place)
        JOIN pg_attribute a ON a.attrelid = conrelid AND a.attnum = own JOIN pg_attribute b ON b.attrelid = confrelid AND b.attnum = theirs)
    ELSE (SELECT format('SELECT row(%s)::text FROM %s WHERE NOT (%s)', string_agg(quote_ident(attname), ', '), conrelid::regclass, pg_get_expr(conbin, conrelid))
        FROM pg_attribute WHERE attrelid = conrelid AND attnum = ANY (conkey)) END
    FROM pg_constraint WHERE conrelid = to_regclass(?) AND NOT convalidated ORDER BY oid";
const DB2_TABLES: &str = "SELECT TABSCHEMA, TABNAME, CARD, CASE WHEN TABSCHEMA = CURRENT SCHEMA THEN 1 ELSE 0 END FROM SYSCAT.TABLES WHERE STATUS = 'C' ORDER BY 1, 2";
const DB2_REFERENCES: &str = "SELECT TABSCHEMA, TABNAME, REFTABSCHEMA, REFTABNAME FROM SYSCAT.REFERENCES";

/// A check joins in this memory, and compiling it takes longer than that saves. What a DBA has set stays.
const POSTGRES_TUNING: &str =
    "SELECT pg_catalog.set_config(name, CASE name WHEN 'jit' THEN 'off' ELSE '256MB' END, false)
    FROM pg_catalog.pg_settings WHERE name IN ('jit', 'maintenance_work_mem') AND source = 'default'";

/// A table with constraints to check.
pub struct Pending {
    /// Its name.
    pub name: TableName,
    /// Whether that means it also without the schema.
    pub is_visible: bool,
    /// Its rows, roughly.
    pub rows: u64,
    /// The positions, in the same list, of the tables that must be checked before it or with it.
    pub parents: Vec<usize>,
}

fn validate_in_postgres(connection: &mut dyn Connection, table: &str) -> Result<Vec<String>> {
    connection.execute(POSTGRES_TUNING)?;
    let mut violations = Vec::new();
    for [name, query] in connection.query(POSTGRES_CONSTRAINTS, &[table])?.iter().map(cells) {
        match connection.execute(&format!("ALTER TABLE {table} VALIDATE CONSTRAINT {name}")) {
            Err(error) if error.state().starts_with("23") => {
                let found = connection.query(
                    &format!("SELECT k, sum(count(*)) OVER () FROM ({query}) v (k) GROUP BY k ORDER BY k LIMIT 5"),
                    &[],
                )?;
                let (samples, count) = (
                    Vec::from_iter(found.iter().map(|row| cells::<1>(row)[0])),
                    found.first().map_or("some", |row| cells::<2>(row)[1]),
                );
                violations.push(format!(
                    "{count} of the rows of {table} violate {name}, which stays NOT VALID; for example {}",
                    samples.join(", ")
                ));
            }
            outcome => outcome?,
        }
    }
    Ok(violations)
}

impl Server {
    /// The tables with constraints to check.
    pub fn pending(&self) -> Result<Vec<Pending>> {
        let (dialect, mut tables) = (self.dialect, Vec::new());
        let (listed, references) = self.with(|connection| match dialect {
            Dialect::Postgres => Ok((connection.query(POSTGRES_TABLES, &[])?, Vec::new())),
            Dialect::Db2 => Ok((connection.query(DB2_TABLES, &[])?, connection.query(DB2_REFERENCES, &[])?)),
            _ => {
                Err(Error::refused("constraints can be checked in PostgreSQL, and in Db2 for Linux, Unix and Windows"))
            }
        })?;
        let named = |schema: &str, name: &str| TableName {
            schema: dialect.name_of(schema.trim_end()),
            name: dialect.name_of(name),
        };
        for [schema, name, rows, is_visible] in listed.iter().map(cells) {
            tables.push(Pending {
                name: named(schema, name),
                is_visible: is_visible == "1",
                rows: rows.parse().unwrap_or(0),
                parents: Vec::new(),
            });
        }
        let positions: HashMap<_, _> = tables.iter().map(|table| table.name.identity()).zip(0..).collect();
        for [schema, name, parent_schema, parent] in references.iter().map(cells) {
            let position = |schema: &str, name| positions.get(&named(schema, name).identity()).copied();
            position(schema, name)
                .zip(position(parent_schema, parent))
                .inspect(|&(child, parent): &(usize, usize)| tables[child].parents.push(parent));
        }
        Ok(tables)
    }

    /// Checks what is unchecked in some tables. A violation removes nothing, and is the error.
    pub fn validate(&self, names: &[TableName]) -> Result<()> {
        let tables = names.iter().map(|name| self.dialect.table(name)).collect::<Result<Vec<_>>>()?;
        if self.dialect != Dialect::Postgres {
            return self.execute(&format!("SET INTEGRITY FOR {} IMMEDIATE CHECKED", tables.join(", ")));
        }
        let violations = self
            .with(|connection| {
                tables.iter().map(|table| validate_in_postgres(connection, table)).collect::<Result<Vec<_>>>()
            })?
            .concat();
        if violations.is_empty() { Ok(()) } else { Err(Error::refused(violations.join("\n  "))) }
    }
}
