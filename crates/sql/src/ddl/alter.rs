//! ALTER TABLE, and unique indexes, which are keys here.

use longshore_core::{Check, Key, Name, Result, Table, TableName};
use longshore_store::{Budget, Database, Snapshot};

use super::column::generated;
use super::constraint::Named;
use super::constraint_names::drop_key;
use super::table::{Definition, new_expressions};
use crate::Session;
use crate::words::Words;

/// Changes that have no counterpart. Each takes the rest of its statement.
const LEFT_OUT: &[&str] = &[
    "ADD VERSIONING",
    "DROP VERSIONING",
    "ADD MATERIALIZED QUERY",
    "ADD QUERY",
    "SET SUMMARY",
    "SET MATERIALIZED QUERY",
    "ADD PARTITION",
    "ADD SECURITY POLICY",
    "ADD RESTRICT ON DROP",
    "ACTIVATE ROW ACCESS CONTROL",
    "ACTIVATE COLUMN ACCESS CONTROL",
];
const WITHOUT_EFFECT: &[&str] = &[
    "DEACTIVATE ROW ACCESS CONTROL",
    "DEACTIVATE COLUMN ACCESS CONTROL",
    "ACTIVATE VALUE COMPRESSION",
    "DEACTIVATE VALUE COMPRESSION",
    "DROP RESTRICT ON DROP",
    "INCLUDE LONGVAR COLUMNS",
    "ACTIVATE NOT LOGGED INITIALLY",
];

fn alter(
    name: &TableName,
    session: &mut Session,
    change: impl FnOnce(&mut Definition) -> Result<()>,
) -> Result<Option<String>> {
    let (database, budget) = (Database::existing(&session.database, name)?.0, session.resources.budget()?);
    database.alter_table(name, budget, |table, old| {
        let mut definition = Definition { table, named: Vec::new(), session };
        change(&mut definition).and_then(|()| definition.resolve())?;
        definition.try_expressions(Some(&old.table))?;
        check_generated(&database, old, table, budget)?;
        longshore_ops::check_added(&database, old, table, budget, crate::compile)
    })?;
    Ok(Some(format!("Altered table {name}")))
}

/// Refuses an expression for a column whose rows have other values, as nothing would compute those again.
fn check_generated(database: &Database, old: &Snapshot, table: &Table, budget: Budget) -> Result<()> {
    for (column, sql) in new_expressions(Some(&old.table), table).into_iter().filter(|_| old.rows() > 0) {
        let condition = format!("{} IS NOT DISTINCT FROM ({sql})", Name::quoted(&column.name.identity()));
        let checks = vec![Check { name: Some(column.name.clone()), condition, enforced: true }];
        let trial = Table { checks, foreign_keys: Vec::new(), ..table.clone() };
        old.check_settled()
            .and_then(|()| longshore_ops::check_added(database, old, &trial, budget, crate::compile))
            .map_err(|error| error.within(format_args!("column {} cannot be generated so", column.name)))?;
    }
    Ok(())
}

/// Returns `None` for a table that was itself skipped.
pub fn table(mut words: Words, session: &mut Session) -> Result<Option<String>> {
    let name = words.table_name()?;
    if session.has_skipped(&name)? {
        return Ok(None);
    }
    alter(&name, session, |definition| {
        if words.peek().is_none() {
            return words.expected("a change, such as ADD PRIMARY KEY");
        }
        while words.peek().is_some() {
            definition.change(&mut words)?;
        }
        Ok(())
    })
}

/// Returns `None` for an index on an expression, on XML or on some rows, which is skipped.
pub fn unique_index(mut words: Words, session: &mut Session) -> Result<Option<String>> {
    words.take("IF NOT EXISTS");
    let (name, table) = (words.table_name()?.name, words.expect("ON").and_then(|()| words.table_name())?);
    let mut listed = words;
    words.parenthesized()?;
    let columns = listed.list(|words| words.name().inspect(|_| _ = words.take_any(&["ASC", "DESC", "RANDOM"])));
    match columns {
        Ok(columns) if !words.sees(&["GENERATE KEY", "WHERE"]) && !session.has_skipped(&table)? => {
            words.skip_rest()?;
            alter(&table, session, |definition| {
                definition.named.push(Named::Index(name, columns));
                Ok(())
            })
        }
        _ => Ok(None),
    }
}

/// Returns `None` unless the index is a unique key. That is in the schema of its table.
pub fn drop_index(mut words: Words, session: &mut Session) -> Result<Option<String>> {
    words.take("IF EXISTS");
    let index = words.table_name()?;
    words.skip_rest()?;
    let Some(database) = Database::open(&session.database)? else { return Ok(None) };
    let is_it =
        |key: &Key| !key.primary && key.name.as_ref().is_some_and(|name| name.identity() == index.name.identity());
    let mut tables = database.tables()?;
    let is_elsewhere = |table: &TableName| table.schema.identity() != index.schema.identity();
    tables.sort_by_key(is_elsewhere);
    for name in &tables {
        if !database.snapshot(name)?.is_some_and(|snapshot| snapshot.table.keys.iter().any(is_it)) {
            continue;
        }
        if is_elsewhere(name) {
            let (schema, index) = (&name.schema, &index.name);
            let text = format!("Table {name} keeps its unique index {index}, which DROP INDEX {schema}.{index} drops");
            session.warn(("SQL20271W", "01665"), text);
            return Ok(None);
        }
        return alter(name, session, |definition| {
            if let Some(at) = definition.table.keys.iter().position(is_it) {
                drop_key(definition.table, at);
            }
            Ok(())
        });
    }
    Ok(None)
}

impl Session {
    /// Whether a table is missing because this session has skipped it.
    fn has_skipped(&self, name: &TableName) -> Result<bool> {
        Ok(self.skipped_tables.iter().any(|skipped| skipped.is_same(name)) && self.snapshot(name)?.is_none())
    }
}

impl Definition<'_> {
    fn change(&mut self, words: &mut Words) -> Result<()> {
        let start = *words;
        if self.table.partitioning.is_some() && words.take("ADD PARTITION") {
            super::ranges::add(words, self.table)?;
        } else if words.take_any(LEFT_OUT) {
            self.leave_out(words.since(start));
            words.skip_rest()?;
        } else if words.take_any(WITHOUT_EFFECT) || self.take_dropped(words)? {
        } else if words.take("ADD COLUMN") {
            self.column(words)?;
        } else if words.take("ADD") {
            self.element(words)?;
        } else if words.take_any(&["ALTER FOREIGN KEY", "ALTER CHECK", "ALTER CONSTRAINT"]) {
            self.enforce(&words.name()?, words)?;
        } else if words.take_any(&["ALTER COLUMN", "ALTER"]) {
            let position = self.table.position(&words.name()?)?;
            self.change_column(words, position)?;
        } else if !self.take_clause(words)? {
            return start.expected("ADD, DROP CONSTRAINT or ALTER COLUMN");
        }
        Ok(())
    }

    fn change_column(&mut self, words: &mut Words, position: usize) -> Result<()> {
        let (mut column, start) = (self.table.columns[position].clone(), *words);
        let mut next = None;
        loop {
            if let Some(identity) = column.identity().filter(|_| words.take("RESTART")) {
                next = Some(if words.take("WITH") {
                    words.signed(column.ty.bounds().unwrap_or_default())?
                } else {
                    identity.start
                });
            } else if words.take("SET NOT NULL") {
                column.nullable = false;
            } else if column.identity().is_none()
                && !self.table.keys.iter().any(|key| key.primary && key.columns.contains(&position))
                && words.take("DROP NOT NULL")
            {
                column.nullable = true;
            } else if words.take_any(&["SET DEFAULT", "SET WITH DEFAULT"]) {
                column.default = self.default(words, &column)?;
            } else if words.take("DROP DEFAULT") {
                column.default = None;
            } else if words.take_any(&["DROP IDENTITY", "DROP EXPRESSION", "DROP GENERATED"]) {
                column.generated = None;
            } else if words.sees(&["SET GENERATED"]) {
                words.advance();
                generated(words, &mut column)?;
            } else if words.take("SET IMPLICITLY HIDDEN") {
                column.hidden = true;
            } else if words.take("SET NOT HIDDEN") {
                column.hidden = false;
            } else if words.take_any(&["SET INLINE LENGTH", "SET CACHE"]) {
                words.advance();
            } else if words.len() == start.len() {
                return words.expected("RESTART of an identity, or SET or DROP of a default, NOT NULL or GENERATED");
            } else {
                self.table.columns[position] = column;
                next.inspect(|&next| self.table.set_next_identity(next));
                return Ok(());
            }
        }
    }
}
