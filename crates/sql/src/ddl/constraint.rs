//! Keys, foreign keys and checks.

use longshore_core::{Check, DeleteRule, Error, ForeignKey, Key, Name, Result, Table, TableName};
use longshore_store::{Database, Reference};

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

    /// Takes the DROP of a constraint, if one comes next.
    pub fn take_dropped(&mut self, words: &mut Words) -> Result<bool> {
        let (old, table) = (&self.table.clone(), &mut *self.table);
        if words.take("DROP PRIMARY KEY") {
            let at = old.keys.iter().position(|key| key.primary);
            let at = at.ok_or_else(|| Error::refused(format!("table {} has no primary key", old.name)))?;
            drop_key(table, at);
            return Ok(true);
        }
        let kinds = ["CONSTRAINT", "CHECK", "FOREIGN KEY", "UNIQUE"];
        let Some(kind) = kinds.into_iter().find(|kind| words.take(&format!("DROP {kind}"))) else { return Ok(false) };
        let name = words.name()?;
        let find = |own: &str, names: Vec<String>| position(&name, &names).filter(|_| kind == own || kind == kinds[0]);
        if let Some(at) = find("CHECK", check_names(old)) {
            remove(&mut table.checks, at, check_names(old), |check| &mut check.name);
        } else if let Some(at) = find("FOREIGN KEY", foreign_key_names(old)) {
            remove(&mut table.foreign_keys, at, foreign_key_names(old), |key| &mut key.name);
        } else if let Some(at) = find("UNIQUE", key_names(old)) {
            drop_key(table, at);
        } else {
            return Err(Error::refused(format!("table {} has no {} {name}", old.name, kind.to_lowercase())));
        }
        Ok(true)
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

fn key_names(table: &Table) -> Vec<String> {
    table.keys.iter().map(|key| table.key_name(key)).collect()
}

fn foreign_key_names(table: &Table) -> Vec<String> {
    table.foreign_keys.iter().map(|key| table.foreign_key_name(key)).collect()
}

fn check_names(table: &Table) -> Vec<String> {
    table.checks.iter().map(|check| table.check_name(check)).collect()
}

/// The place of a name among those that the catalog shows.
fn position(name: &Name, shown: &[String]) -> Option<usize> {
    let exact = shown.iter().position(|own| *own == name.identity());
    exact.or_else(|| shown.iter().position(|own| own.to_uppercase() == name.folded()))
}

/// Keys are left out, as one may be an index, whose name a constraint can share.
fn refuse_taken(table: &Table, name: Option<&Name>) -> Result<()> {
    let taken = [foreign_key_names(table), check_names(table)].concat();
    match name.filter(|name| taken.contains(&name.identity())) {
        Some(name) => Err(Error::refused(format!("table {} already has a constraint {name}", table.name))
            .coded(("SQL0601N", "42710"))),
        None => Ok(()),
    }
}

/// A constraint without a name is called by its place. So that a script can drop several, those that move up are
/// given the names that they have been `shown` with.
fn remove<T>(all: &mut Vec<T>, at: usize, shown: Vec<String>, name: fn(&mut T) -> &mut Option<Name>) {
    for (later, shown) in all.iter_mut().zip(shown).skip(at + 1) {
        name(later).get_or_insert_with(|| Name::from_catalog(&shown));
    }
    all.remove(at);
}

/// Gives a name to each constraint whose place would give it that of another.
fn name_apart(table: &mut Table) {
    let mut shown = [key_names(table), foreign_key_names(table), check_names(table)].concat();
    let (keys, foreign_keys, checks) = (table.keys.iter_mut(), table.foreign_keys.iter_mut(), table.checks.iter_mut());
    let names = keys
        .map(|key| &mut key.name)
        .chain(foreign_keys.map(|key| &mut key.name))
        .chain(checks.map(|check| &mut check.name));
    for (at, name) in names.enumerate().filter(|(_, name)| name.is_none()) {
        while shown.iter().filter(|other| **other == shown[at]).count() > 1 {
            shown[at].push('A');
            *name = Some(Name::from_catalog(&shown[at]));
        }
    }
}

pub fn drop_key(table: &mut Table, at: usize) {
    let shown = key_names(table);
    remove(&mut table.keys, at, shown, |key| &mut key.name);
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
