//! The steps for a live target.

use longshore_core::Result;
use longshore_remote::{Dialect, Sequence, Server};

use super::adapt::changed;
use super::{Moved, Plan, Work};
use crate::integrity::plan::components;
use crate::moving::MoveRequest;

impl Plan {
    fn add_statements(
        &mut self,
        kind: &'static str,
        subject: &[usize],
        statements: Vec<(String, bool)>,
        needs: Vec<usize>,
    ) -> Option<usize> {
        self.definitions.extend(statements.iter().map(|(sql, _)| sql.clone()));
        (!statements.is_empty()).then(|| self.add(kind, subject, Work::Statements(statements), needs))
    }

    pub(super) fn for_server(
        &mut self,
        server: &Server,
        sequences: Vec<Sequence>,
        request: &MoveRequest,
    ) -> Result<()> {
        let (dialect, parents) = (server.dialect, self.parents());
        let mut first = Vec::from_iter(
            self.tables.iter().flat_map(|moved| &moved.found.foreign_keys).map(|(drop, _)| (drop.clone(), false)),
        );
        for sequence in sequences {
            match dialect.add_sequence(&sequence)? {
                Some(sql) => first.push((sql, true)),
                None => self.left_out.push(format!("sequence {}", sequence.name)),
            }
        }
        let first = Vec::from_iter(self.add_statements("prepare", &[], first, Vec::new()));
        let (mut loads, mut keyed) = (vec![None; self.tables.len()], vec![0; self.tables.len()]);
        // Where foreign keys stay in force, parents are loaded first.
        for at in components(&Vec::from_iter(parents.iter().map(Vec::as_slice))).concat() {
            let waits = self.tables[at].found.exists && dialect != Dialect::Postgres;
            let earlier = parents[at].iter().filter_map(|&parent| loads[parent]).filter(|_| waits);
            let load = self.add("load", &[at], Work::Load(at), first.iter().copied().chain(earlier).collect());
            loads[at] = Some(load);
            let keys = self.define(server, at)?;
            keyed[at] = self.add_statements("keys", &[at], keys, vec![load]).unwrap_or(load);
        }
        for at in 0..self.tables.len() {
            let (rules, mut last) = (self.rules(dialect, at)?, keyed[at]);
            if self.tables[at].table.identity().is_some() {
                last = self.add("identity", &[at], Work::Identity(at), vec![last]);
            }
            let needs = parents[at].iter().map(|&parent| keyed[parent]).chain([last]).collect();
            if let Some(added) = self.add_statements("constraints", &[at], rules, needs) {
                last = added;
                (dialect == Dialect::Postgres).then(|| self.add("check", &[at], Work::Check(vec![at]), vec![added]));
            }
            let analyze = Vec::from_iter(dialect.analyze(&self.tables[at].table.name)?.map(|sql| (sql, true)));
            (!analyze.is_empty()).then(|| self.add("statistics", &[at], Work::Statements(analyze), vec![last]));
        }
        self.add_verifying(&Vec::from_iter(loads.into_iter().flatten()), request);
        Ok(())
    }

    /// Notes a new table's definition, and returns the statements for its keys, indexes and defaults.
    fn define(&mut self, server: &Server, at: usize) -> Result<Vec<(String, bool)>> {
        let (Moved { source, table, found }, dialect, mut statements) = (&self.tables[at], server.dialect, Vec::new());
        if found.exists {
            return Ok(statements);
        }
        let columns = server.define_columns(table, &source.natives)?.join(",\n  ");
        self.definitions.push(format!("CREATE TABLE {} (\n  {columns}\n)", dialect.table(&table.name)?));
        let labels = table.columns.iter().map(|column| dialect.label(&column.name));
        self.changes.extend(changed(source, table, labels.zip(server.types_for(table, &source.natives)?)));
        let mut add = |sql: Option<String>, is_optional: bool, what: String| match sql {
            Some(sql) => statements.push((sql, is_optional)),
            None => self.left_out.push(format!("{what} of table {}", source.table.name)),
        };
        table
            .keys
            .iter()
            .try_for_each(|key| dialect.add_key(table, key).map(|sql| add(sql, false, table.key_definition(key))))?;
        source.indexes.iter().try_for_each(|index| {
            dialect.add_index(table, index).map(|sql| add(sql, true, format!("index {}", index.name)))
        })?;
        for (column, sql) in &source.native_defaults {
            add(dialect.set_default(&table.name, column, sql)?, true, format!("the default {sql} of column {column}"));
        }
        Ok(statements)
    }

    /// The statements for a table's foreign keys and checks.
    fn rules(&mut self, dialect: Dialect, at: usize) -> Result<Vec<(String, bool)>> {
        let Moved { source, table, found } = &self.tables[at];
        let mut statements = Vec::from_iter(found.foreign_keys.iter().map(|(_, add)| (add.clone(), false)));
        // What such a key refers to may be gone by now.
        statements.extend(found.still_dropped.iter().map(|(_, add)| (add.clone(), true)));
        let keys = table.foreign_keys.iter().map(|key| (dialect.add_foreign_key(table, key), false));
        let checks = table.checks.iter().map(|check| (dialect.add_check(table, check), true));
        for ((sql, is_optional), rule) in keys.chain(checks).zip(table.rules()).filter(|_| !found.exists) {
            match sql? {
                Some(sql) => statements.push((sql, is_optional)),
                None => self.left_out.push(format!("{rule} of table {}", source.table.name)),
            }
        }
        Ok(statements)
    }
}
