//! ALTER TABLE, and unique indexes, which are keys here.

use longshore_core::{Error, Key, Name, Result, TableName};
use longshore_store::Database;

use super::column::generated;
use super::constraint::Named;
use super::table::Definition;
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
        longshore_ops::check_added(&database, old, table, budget, crate::compile)
    })?;
    Ok(Some(format!("Altered table {name}")))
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

/// Returns `None` for an index on an expression or on XML, which is skipped.
pub fn unique_index(mut words: Words, session: &mut Session) -> Result<Option<String>> {
    let (name, table) = (words.table_name()?.name, words.expect("ON").and_then(|()| words.table_name())?);
    let columns = words.list(|words| words.name().inspect(|_| _ = words.take_any(&["ASC", "DESC", "RANDOM"])));
    match columns {
        Ok(columns) if !words.sees(&["GENERATE KEY"]) && !session.has_skipped(&table)? => {
            alter(&table, session, |definition| {
                definition.named.push(Named::Key(
                    Key { name: Some(name), primary: false, columns: Vec::new(), enforced: true },
                    columns,
                ));
                Ok(())
            })
        }
        _ => Ok(None),
    }
}

/// Returns `None` unless the index is a unique key.
pub fn drop_index(mut words: Words, session: &mut Session) -> Result<Option<String>> {
    let (index, Some(database)) = (words.table_name()?, Database::open(&session.database)?) else { return Ok(None) };
    let is_it =
        |key: &Key| !key.primary && key.name.as_ref().is_some_and(|name| name.identity() == index.name.identity());
    for name in database.tables()?.iter().filter(|table| table.schema.identity() == index.schema.identity()) {
        if database.snapshot(name)?.is_some_and(|snapshot| snapshot.table.keys.iter().any(is_it)) {
            return alter(name, session, |definition| {
                definition.table.keys.retain(|key| !is_it(key));
                Ok(())
            });
        }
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
        } else if words.take_any(WITHOUT_EFFECT) {
        } else if words.take("ADD COLUMN") {
            self.column(words)?;
        } else if words.take("ADD") {
            self.element(words)?;
        } else if words.take("DROP PRIMARY KEY") {
            self.table.keys.retain(|key| !key.primary);
        } else if words.take_any(&["DROP CONSTRAINT", "DROP FOREIGN KEY", "DROP UNIQUE", "DROP CHECK"]) {
            self.drop_constraint(&words.name()?)?;
        } else if words.take_any(&["ALTER FOREIGN KEY", "ALTER CHECK", "ALTER CONSTRAINT"]) {
            self.enforce(&words.name()?, words)?;
        } else if words.take_any(&["ALTER COLUMN", "ALTER"]) {
            let position = self.table.position(&words.name()?)?;
            self.change_column(words, position)?;
        } else if self.clause(words).is_err() {
            return start.expected("ADD, DROP CONSTRAINT or ALTER COLUMN");
        }
        Ok(())
    }

    fn drop_constraint(&mut self, name: &Name) -> Result<()> {
        let (old, stays) = (self.table.clone(), |own: String| name.find_in([Name::quoted(&own)].iter()).is_none());
        let (table, before) = (&mut *self.table, old.keys.len() + old.rules().count());
        table.keys.retain(|key| stays(old.key_name(key)));
        table.foreign_keys.retain(|key| stays(old.foreign_key_name(key)));
        table.checks.retain(|check| stays(old.check_name(check)));
        match table.keys.len() + table.rules().count() < before {
            true => Ok(()),
            false => Err(Error::refused(format!("table {} has no constraint {name}", table.name))),
        }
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
            } else if words.take_any(&["SET IMPLICITLY HIDDEN", "SET NOT HIDDEN"]) {
                column.hidden = !words.since(start).to_uppercase().ends_with("NOT HIDDEN");
            } else if words.take_any(&["SET INLINE LENGTH", "SET CACHE"]) {
                words.advance();
            } else if words.since(start).is_empty() {
                return words.expected("RESTART of an identity, or SET or DROP of a default, NOT NULL or GENERATED");
            } else {
                self.table.columns[position] = column;
                next.inspect(|&next| self.table.set_next_identity(next));
                return Ok(());
            }
        }
    }
}
