//! Which tables and rows are moved or compared, and what they are called on the other side.

use longshore_core::{Error, Name, Result, TableName};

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
    pub(super) fn has(&self, table: &TableName) -> bool {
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

    /// Refuses a choice of nothing, and a part of one that has no effect, as a typing error has.
    pub(super) fn check<'a>(&self, chosen: impl Iterator<Item = &'a TableName> + Clone) -> Result<()> {
        let any = |test: &dyn Fn(&TableName) -> bool| chosen.clone().any(test);
        let mut patterns = self.tables.iter().chain(self.conditions.iter().map(|(pattern, _)| pattern));
        let idle = patterns.find(|pattern| !any(&|table| names(pattern, table))).cloned();
        let idle =
            idle.or(self.schemas.iter().find(|pattern| !any(&|table| fits(pattern, table.schema.spelling()))).cloned());
        match idle.or(self
            .renamed
            .iter()
            .find(|(old, _)| !any(&|table| table.schema.folded() == old.folded()))
            .map(|(old, _)| old.to_string()))
        {
            Some(idle) => Err(Error::refused(format!("no table of the source matches {idle}"))),
            None if !any(&|_| true) => Err(Error::refused("the source has no tables")),
            None => Ok(()),
        }
    }
}
