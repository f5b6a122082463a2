//! Statements that change rows. Each becomes a query, or a list of values, and an [`Edit`] that takes its rows.

mod insert;
mod update;

use longshore_core::{Column, Error, MAX_PARTITIONS, Name, Phase, Progress, Result, Table, TableName};
use longshore_ops::{Edit, EditReport, status};
use longshore_remote::Address;
use longshore_store::{Database, DictionaryChoice};

use crate::words::Words;
use crate::{Outcome, Session, compile};

pub const STARTS: &[&str] = &["INSERT", "UPDATE", "DELETE", "TRUNCATE", "REORG TABLE", "RUNSTATS", "REDISTRIBUTE"];
/// These change Db2's own settings.
pub const NOT_STARTS: &[&str] = &[
    "UPDATE SYSSTAT .",
    "UPDATE DB CFG",
    "UPDATE DB CONFIG",
    "UPDATE DB CONFIGURATION",
    "UPDATE DBM CFG",
    "UPDATE DATABASE CONFIGURATION",
    "UPDATE DATABASE MANAGER",
    "UPDATE COMMAND OPTIONS",
];

pub fn execute(mut words: Words, session: &mut Session) -> Result<Outcome> {
    if words.take("INSERT") {
        insert::insert(words, session)
    } else if words.take("UPDATE") {
        update::update(words, session)
    } else if words.take("DELETE") {
        update::delete(words, session)
    } else if words.take("TRUNCATE") {
        words.take("TABLE");
        let name = words.table_name()?;
        let storage = ["DROP STORAGE", "REUSE STORAGE", "IGNORE DELETE TRIGGERS", "RESTRICT WHEN DELETE TRIGGERS"];
        while words.take_any(&storage) || words.take_any(&["CONTINUE IDENTITY", "IMMEDIATE"]) {}
        words.end()?;
        let report = session.edit(&name, true)?.truncate()?;
        Ok(Outcome::Done(Some(session.said("Deleted", &report))))
    } else if words.take("REORG TABLE") {
        let name = words.table_name()?;
        // The other clauses only say how Db2 goes about it.
        let mut ahead = words;
        ahead.items(&["KEEPDICTIONARY"]);
        let choice = if ahead.peek().is_some() { DictionaryChoice::Keep } else { DictionaryChoice::Reset };
        words.skip_rest()?;
        let report =
            session.announced("REORG", &name, |progress| session.edit(&name, false)?.reorganize(choice, progress))?;
        Ok(Outcome::Command("REORG", Some(session.said("Reorganized", &report))))
    } else if words.take("REDISTRIBUTE") {
        words.expect("DATABASE PARTITIONS")?;
        let count = words.number("a number of partitions", 1..=MAX_PARTITIONS as u64)?;
        let (progress, place) = (words.end().map(|()| Progress::default())?, Address::Folder(session.database.clone()));
        let work =
            || longshore_ops::redistribute(&session.database, count as usize, session.resources, compile, &progress);
        let rows = status::announce(
            ("REDISTRIBUTE", format!("REDISTRIBUTE over {count} partitions")),
            (&place, None),
            &progress,
            work,
        )?;
        Ok(Outcome::Command("REDISTRIBUTE", Some(format!("Dealt {} to {count} partitions", counted(rows)))))
    } else {
        words.expect("RUNSTATS ON")?;
        words.take_any(&["TABLE", "VIEW"]);
        let (name, threads) = (words.table_name()?, session.resources.budget()?.threads);
        words.skip_rest()?;
        let (database, _) = Database::existing(&session.database, &name).map_err(|error| match error.code() {
            Some(_) => error.coded(("SQL2306N", "")),
            None => error,
        })?;
        let rows = session.announced("RUNSTATS", &name, |progress| {
            progress.begin(Phase::Analyze);
            database.collect_statistics(&name, threads)
        })?;
        Ok(Outcome::Command("RUNSTATS", Some(format!("Collected statistics on {} of table {name}", counted(rows)))))
    }
}

/// CREATE TABLE AS, once the clauses of `table` have been read. The query gives its columns, under `names` if there are any.
pub fn create_from(
    query: Words,
    names: Vec<Name>,
    has_data: bool,
    define: impl FnOnce(Vec<Column>, &mut Session) -> Result<Table>,
    session: &mut Session,
) -> Result<String> {
    let (mut columns, rows, parcels) = session.rows(&query.rest())?;
    if !names.is_empty() && names.len() != columns.len() {
        return Err(Error::refused(format!("{} columns are named, and the query has {}", names.len(), columns.len())));
    }
    columns.iter_mut().zip(names).for_each(|(column, name)| column.name = name);
    let table = define(columns, session)?;
    let (all, rows) = (Vec::from_iter(0..table.columns.len()), Box::new(rows.take_while(move |_| has_data)));
    let report = Edit::of_new_table(&session.database, table, session.resources, compile)?.insert(
        &all,
        rows,
        if has_data { parcels } else { Vec::new() },
    )?;
    Ok(format!("Created table {} with {}", report.table, counted(report.rows)))
}

pub fn counted(rows: u64) -> String {
    format!("{rows} row{}", if rows == 1 { "" } else { "s" })
}

impl Session {
    fn edit(&self, table: &TableName, may_lose_rows: bool) -> Result<Edit> {
        Edit::begin(&self.database, table, may_lose_rows, self.resources, compile)
    }

    fn announced<T>(&self, kind: &str, table: &TableName, work: impl FnOnce(&Progress) -> T) -> T {
        let (progress, place) = (&Progress::default(), Address::Folder(self.database.clone()));
        status::announce((kind, format!("{kind} TABLE {table}")), (&place, Some(table)), progress, || work(progress))
    }

    fn tell(&mut self, verb: &str, report: &EditReport) -> Outcome {
        Outcome::Changed(report.rows, self.said(verb, report))
    }

    fn said(&mut self, verb: &str, report: &EditReport) -> String {
        self.changed += report.changed;
        let preposition = match verb {
            "Inserted" => "into",
            "Deleted" => "from",
            _ => "of",
        };
        let effects: String = report.effects.iter().map(|effect| format!("; {effect}")).collect();
        format!("{verb} {} {preposition} table {}{effects}", counted(report.rows), report.table)
    }
}

/// The positions of the columns that a statement gives values to.
fn targets(table: &Table, names: &[Name]) -> Result<Vec<usize>> {
    let positions = names.iter().map(|name| table.position(name)).collect::<Result<Vec<_>>>()?;
    match (0..positions.len()).find(|&at| positions[..at].contains(&positions[at])) {
        Some(again) => Err(Error::refused(format!("column {} gets two values", names[again]))),
        None => Ok(positions),
    }
}
