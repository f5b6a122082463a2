//! Keys, foreign keys and checks.

use longshore_core::{Check, DeleteRule, Error, ForeignKey, Key, Name, Result, Table, TableName};
use longshore_store::{Database, Reference};

use super::constraint_names::{check_names, foreign_key_names, name_apart, position, refuse_taken};
use super::table::Definition;
use crate::words::Words;

/// A constraint whose columns are still names, as it may stand before them.
pub enum Named {
    Key(Key, Vec<Name>),
    /// A unique index.
    Index(Name, Vec<Name>),
    Foreign(ForeignKey, Vec<Name>),
}

pub const STARTS: &[&str] = &["CONSTRAINT", "PRIMARY KEY", "UNIQUE (", "FOREIGN KEY", "CHECK ("];

impl Definition<'_> {
    /// A constraint of the table or, with `column`, of that column.
    pub fn constraint(&mut self, words: &mut Words, column: Option<&Name>) -> Result<()> {
        let mut name = words.take("CONSTRAINT").then(|| words.name()).transpose()?;
        let own_columns =
            |words: &mut Words| column.map_or_else(|| words.list(Words::name), |column| Ok(vec![column.clone()]));
        let (start, primary) = (*words, words.take("PRIMARY KEY"));
        if primary || words.take("UNIQUE") {
            let mut ahead = *words;
            if column.is_none() && ahead.parenthesized()?.to_uppercase().ends_with("WITHOUT OVERLAPS") {
                *words = ahead;
                self.leave_out(words.since(start));
                is_enforced(words);
                return Ok(());
            }
            let columns = own_columns(words)?;
            self.named
                .push(Named::Key(Key { name, primary, columns: Vec::new(), enforced: is_enforced(words) }, columns));
        } else if words.take("CHECK") {
            refuse_taken(self.table, name.as_ref())?;
            self.table.checks.push(Check { name, condition: words.parenthesized()?, enforced: is_enforced(words) });
        } else {
            if column.is_none() {
                words.expect("FOREIGN KEY")?;
                name = if words.sees(&["("]) { name } else { Some(words.name()?) };
            }
            let (columns, parent) =
                (own_columns(words)?, words.expect("REFERENCES").and_then(|()| words.table_name())?);
            let (parent_columns, mut on_delete) =
                (if words.sees(&["("]) { words.list(Words::name)? } else { Vec::new() }, DeleteRule::NoAction);
            while let Some(event) = ["ON DELETE", "ON UPDATE"].into_iter().find(|event| words.take(event)) {
                use DeleteRule::*;
                let rules =
                    [("NO ACTION", NoAction), ("RESTRICT", Restrict), ("CASCADE", Cascade), ("SET NULL", SetNull)];
                match rules.into_iter().find(|(phrase, _)| words.take(phrase)) {
                    Some((_, rule)) if event == "ON DELETE" => on_delete = rule,
                    Some((_, NoAction | Restrict)) => {}
                    Some((phrase, _)) => self.leave_out(format!("{event} {phrase}")),
                    None => return words.expected("NO ACTION, RESTRICT, CASCADE or SET NULL"),
                }
            }
            let key = ForeignKey {
                name,
                columns: Vec::new(),
                parent,
                parent_columns,
                on_delete,
                enforced: is_enforced(words),
            };
            self.named.push(Named::Foreign(key, columns));
        }
        Ok(())
    }

    /// ALTER FOREIGN KEY and ALTER CHECK, after the constraint's name.
    pub fn enforce(&mut self, name: &Name, words: &mut Words) -> Result<()> {
        let (table, says) = (self.table.clone(), words.sees(&["ENFORCED", "NOT ENFORCED"]));
        let wanted = is_enforced(words);
        if let Some(at) = position(name, &foreign_key_names(&table)) {
            let key = &mut self.table.foreign_keys[at];
            key.enforced = if says { wanted } else { key.enforced };
            return check_parent(&table, key, &self.session.database);
        }
        let at = position(name, &check_names(&table));
        let check = &mut self.table.checks
            [at.ok_or_else(|| Error::refused(format!("table {} has no constraint {name}", table.name)))?];
        check.enforced = if says { wanted } else { check.enforced };
        Ok(())
    }

    /// Adds the constraints that were waiting for their columns.
    pub fn resolve(&mut self) -> Result<()> {
        let table = &mut *self.table;
        self.named.sort_by_key(|named| matches!(named, Named::Foreign(..)));
        for named in self.named.drain(..) {
            match named {
                Named::Key(key, names) => {
                    let columns = positions(table, &names)?;
                    add_key(table, Key { columns, ..key });
                }
                Named::Index(name, names) => {
                    let columns = positions(table, &names)?;
                    // As in Db2, a key's own index serves, and DROP INDEX must not take that away.
                    match table.keys.iter_mut().find(|known| known.columns == columns) {
                        Some(known) => known.enforced = true,
                        None => table.keys.push(Key { name: Some(name), primary: false, columns, enforced: true }),
                    }
                }
                Named::Foreign(key, names) => {
                    let mut key = ForeignKey { columns: positions(table, &names)?, ..key };
                    refuse_taken(table, key.name.as_ref())?;
                    check_parent(table, &mut key, &self.session.database)?;
                    table.foreign_keys.push(key);
                }
            }
        }
        name_apart(table);
        Ok(())
    }
}

/// db2look writes a key's index before the key, which then takes its place.
fn add_key(table: &mut Table, key: Key) {
    for &column in &key.columns {
        table.columns[column].nullable &= !key.primary;
    }
    match table.keys.iter_mut().find(|known| known.columns == key.columns && !(known.primary && key.primary)) {
        Some(known) if known.primary => known.enforced |= key.enforced,
        Some(known) => {
            let name = key.name.or(known.name.take().filter(|_| key.primary));
            *known = Key { name, enforced: known.enforced || key.enforced, ..key };
        }
        None => table.keys.push(key),
    }
}

pub fn positions(table: &Table, names: &[Name]) -> Result<Vec<usize>> {
    names.iter().map(|name| table.position(name)).collect()
}

/// Refuses an enforced key that cannot be checked, and gives its parent the name that that was declared with.
fn check_parent(child: &Table, key: &mut ForeignKey, database: &std::path::Path) -> Result<()> {
    if !key.enforced {
        return Ok(());
    }
    if key.on_delete == DeleteRule::SetNull && !key.columns.iter().any(|&column| child.columns[column].nullable) {
        return Err(Error::refused(format!(
            "ON DELETE SET NULL needs a column that takes NULL among ({})",
            child.column_list(&key.columns)
        )));
    }
    let is_own = |name: &TableName| {
        name.schema.folded() == child.name.schema.folded() && name.name.folded() == child.name.name.folded()
    };
    let parent = match Database::existing(database, &key.parent) {
        _ if key.parent.is_same(&child.name) => child.clone(),
        Ok((_, parent)) if !parent.table.name.is_same(&child.name) => parent.table,
        Err(error) if !is_own(&key.parent) => return Err(error),
        _ => child.clone(),
    };
    Reference::new(child, key, &parent).map(|_| key.parent = parent.name)
}

fn is_enforced(words: &mut Words) -> bool {
    let enforced = words.take("ENFORCED") || !words.take("NOT ENFORCED");
    while words.take_any(&["TRUSTED", "NOT TRUSTED", "ENABLE QUERY OPTIMIZATION", "DISABLE QUERY OPTIMIZATION"]) {}
    enforced
}
