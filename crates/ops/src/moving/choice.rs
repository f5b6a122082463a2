//! Which tables and rows are moved or compared, and what they are called on the other side.

use std::cell::RefCell;

use longshore_core::{Error, Name, Result, TableName};
use longshore_remote::Inventory;

use super::{Languages, Place};

/// A user's choice. A pattern has `*` and `?`, and matches in any case.
#[derive(Clone, Debug, Default)]
pub struct Choice {
    /// Patterns for schemas. With none, all are chosen.
    pub schemas: Vec<String>,
    /// Patterns for tables, with their schemas or without. With none, all are chosen.
    pub tables: Vec<String>,
    /// Patterns for tables to leave out.
    pub excluded: Vec<String>,
    /// Schemas, each with its name in the target.
    pub renamed: Vec<(Name, Name)>,
    /// Patterns for tables, each with a condition that their rows must satisfy.
    pub conditions: Vec<(String, String)>,
}

fn fits(pattern: &str, text: &str) -> bool {
    let text = Vec::from_iter(text.to_uppercase().chars());
    // Which beginnings of the text the pattern so far matches.
    let mut matched = Vec::from_iter((0..=text.len()).map(|length| length == 0));
    for wanted in pattern.to_uppercase().chars() {
        let before = matched.clone();
        matched[0] &= wanted == '*';
        for (at, &own) in text.iter().enumerate() {
            matched[at + 1] = if wanted == '*' {
                matched[at] || before[at + 1]
            } else {
                before[at] && (wanted == '?' || wanted == own)
            };
        }
    }
    matched[text.len()]
}

fn names(pattern: &str, table: &TableName) -> bool {
    fits(pattern, table.name.spelling())
        || pattern.contains('.') && fits(pattern, &format!("{}.{}", table.schema.spelling(), table.name.spelling()))
}

impl Choice {
    fn has(&self, table: &TableName) -> bool {
        (self.schemas.is_empty() || self.schemas.iter().any(|pattern| fits(pattern, table.schema.spelling())))
            && (self.tables.is_empty() || self.tables.iter().any(|pattern| names(pattern, table)))
            && !self.excluded.iter().any(|pattern| names(pattern, table))
    }

    pub(super) fn target_name(&self, table: &TableName) -> TableName {
        let renamed = self.renamed.iter().find(|(old, _)| old.folded() == table.schema.folded());
        TableName { schema: renamed.map_or(&table.schema, |(_, new)| new).clone(), name: table.name.clone() }
    }

    pub(super) fn condition(&self, table: &TableName) -> Option<String> {
        let own = self
            .conditions
            .iter()
            .filter(|(pattern, _)| names(pattern, table))
            .map(|(_, condition)| format!("({condition})"));
        own.reduce(|all, next| format!("{all} AND {next}"))
    }

    /// What it chooses of a source. It refuses to choose nothing, and a part that has no effect, as a typing error has.
    pub(super) fn apply(&self, source: &Place, languages: Languages) -> Result<Inventory> {
        let unused = RefCell::new(Vec::from_iter(&self.excluded));
        let is_wanted = |table: &TableName| {
            unused.borrow_mut().retain(|pattern| !names(pattern, table));
            self.has(table)
        };
        let inventory = source.inventory(&is_wanted, languages)?;
        let none = |test: &dyn Fn(&TableName) -> bool| !inventory.tables.iter().any(|own| test(&own.table.name));
        let tables = self.tables.iter().chain(self.conditions.iter().map(|(pattern, _)| pattern));
        let tables = tables.filter(|pattern| none(&|table| names(pattern, table)));
        let schemas = self.schemas.iter().filter(|pattern| none(&|table| fits(pattern, table.schema.spelling())));
        let renamed = self.renamed.iter().filter(|(old, _)| none(&|table| table.schema.folded() == old.folded()));
        let idle =
            tables.chain(schemas).chain(unused.take()).cloned().chain(renamed.map(|(old, _)| old.to_string())).next();
        match idle {
            Some(idle) => Err(Error::refused(format!("no table of the source matches {idle}"))),
            None if inventory.tables.is_empty() => Err(Error::refused("the source has no tables")),
            None => Ok(inventory),
        }
    }
}
