//! The names of constraints, and dropping one by its name.

use longshore_core::{Error, Name, Result, Table};

use super::table::Definition;
use crate::words::Words;

impl Definition<'_> {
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
}

fn key_names(table: &Table) -> Vec<String> {
    table.keys.iter().map(|key| table.key_name(key)).collect()
}

pub fn foreign_key_names(table: &Table) -> Vec<String> {
    table.foreign_keys.iter().map(|key| table.foreign_key_name(key)).collect()
}

pub fn check_names(table: &Table) -> Vec<String> {
    table.checks.iter().map(|check| table.check_name(check)).collect()
}

/// The place of a name among those that the catalog shows.
pub fn position(name: &Name, shown: &[String]) -> Option<usize> {
    let exact = shown.iter().position(|own| *own == name.identity());
    exact.or_else(|| shown.iter().position(|own| own.to_uppercase() == name.folded()))
}

/// Keys are left out, as one may be an index, whose name a constraint can share.
pub fn refuse_taken(table: &Table, name: Option<&Name>) -> Result<()> {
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
pub fn name_apart(table: &mut Table) {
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
