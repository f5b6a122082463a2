//! Db2's commands, which are not SQL. Each only builds a request.

pub mod cursors;
mod databases;
mod export;
pub mod integrity;
mod listing;
mod load;
pub mod messages;
mod watch;
pub mod zos;

use std::path::PathBuf;

use longshore_core::{Error, Result};
use longshore_formats::{Format, Options, Words};
use longshore_remote::Dialect;

use crate::{Outcome, Piece, ResultSink, Session};

const COMMANDS: &[&str] = &[
    "LOAD",
    "IMPORT",
    "EXPORT",
    "DECLARE",
    "CATALOG",
    "UNCATALOG",
    "CONNECT",
    "DISCONNECT",
    "TERMINATE",
    "LIST",
    "DESCRIBE",
    "GET CONNECTION STATE",
];
const ADMIN_CMD: &[&str] = &["CALL SYSPROC . ADMIN_CMD", "CALL ADMIN_CMD"];
/// These are SQL to a live database.
const OF_FOLDERS: &[&str] = &["CREATE DATABASE", "CREATE DB", "DROP DATABASE", "DROP DB"];
/// These are SQL to a Longshore database.
const UPKEEP: &[&str] = &["RUNSTATS", "REORG"];
const LOOK_ALIKES: &[&str] =
    &["DECLARE GLOBAL TEMPORARY", "IMPORT FOREIGN", "CREATE DATABASE PARTITION", "DROP DATABASE PARTITION"];

/// Whether some words start a command.
pub fn is_one(words: Words, is_live: bool) -> bool {
    [COMMANDS, ADMIN_CMD, if is_live { UPKEEP } else { OF_FOLDERS }].iter().any(|starts| words.sees(starts))
        && !words.sees(LOOK_ALIKES)
}

/// Runs one.
pub fn execute(piece: &Piece, session: &mut Session, sink: &mut dyn ResultSink) -> Result<Outcome> {
    let text = piece.placed();
    let mut words = Words::new(&text);
    if words.take_any(ADMIN_CMD) {
        return call(words, piece, session, sink);
    } else if words.take("LOAD QUERY") {
        return watch::load_query(words, session);
    } else if words.take("LIST UTILITIES") {
        return watch::list_utilities(words, session);
    } else if words.sees(UPKEEP) {
        return keep_up(words, session, sink);
    }
    let said = |name, text| Outcome::Command(name, Some(text));
    match words.advance().to_uppercase().as_str() {
        "LOAD" => load::load("LOAD", words, session),
        "IMPORT" => load::load("IMPORT", words, session),
        "EXPORT" => export::export(words, session),
        "DECLARE" => cursors::declare(words, session).map(|()| Outcome::Done(None)),
        "LIST" => listing::list(words, session, sink),
        "DESCRIBE" => listing::describe(words, session, sink),
        "CATALOG" => databases::catalog(words).map(|text| said("CATALOG", text)),
        "UNCATALOG" => databases::uncatalog(words).map(|text| said("UNCATALOG", text)),
        "GET" => databases::describe(session),
        verb @ ("CREATE" | "DROP") => databases::define(verb == "CREATE", words, piece.line(), session),
        verb => databases::change_connection(verb, words, session),
    }
}

/// ADMIN_CMD. Db2 itself gets it as it is, since its files are then the server's.
fn call(mut words: Words, piece: &Piece, session: &mut Session, sink: &mut dyn ResultSink) -> Result<Outcome> {
    if session.server()?.is_some_and(|server| server.dialect.is_db2()) {
        return session.pass_on(piece.text, sink);
    }
    let command =
        words.expect("(").and_then(|()| words.quoted("'").map_or_else(|| words.expected("a command in quotes"), Ok))?;
    words.expect(")").and_then(|()| words.end())?;
    if !Words::new(&command).sees(&["LOAD", "IMPORT", "EXPORT", "RUNSTATS", "REORG", "DESCRIBE"]) {
        return Err(Error::refused("ADMIN_CMD runs LOAD, IMPORT, EXPORT, RUNSTATS, REORG and DESCRIBE")
            .coded(longshore_core::SYNTAX));
    }
    let console = session.console.take();
    let outcome = session.execute(&piece.with_text(&command), sink);
    session.console = console;
    let counters = match outcome.as_ref() {
        Ok(Outcome::Loaded(loaded)) => loaded.counters(),
        Ok(Outcome::Exported(report)) => vec![("exported", report.rows)],
        _ => return outcome.map(|outcome| Outcome::Called(outcome.into())),
    };
    let mut cells = Vec::from_iter(
        counters.iter().map(|(name, count)| (format!("#ROWS_{}", name.to_uppercase()), Some(count.to_string()))),
    );
    let of_load =
        ["#ROWS_PARTITIONED", "#NUM_AGENTINFO_ENTRIES"].into_iter().filter(|_| Words::new(&command).sees(&["LOAD"]));
    cells.extend(of_load.chain(["MSG_RETRIEVAL", "MSG_REMOVAL"]).map(|heading| (heading.into(), None)));
    let (headings, row): (Vec<_>, Vec<_>) = cells.into_iter().unzip();
    listing::show(&headings, &[row], sink)?;
    outcome.map(|outcome| Outcome::Called(outcome.into()))
}

/// RUNSTATS or REORG on a live database, whose server has its own way.
fn keep_up(mut words: Words, session: &mut Session, sink: &mut dyn ResultSink) -> Result<Outcome> {
    let (text, dialect) = (words.rest(), session.relay()?.server.dialect);
    let name = if words.take("RUNSTATS ON TABLE") { "RUNSTATS" } else { "REORG" };
    let sql = match dialect {
        Dialect::Db2 => Some(format!("CALL SYSPROC.ADMIN_CMD('{}')", text.replace('\'', "''"))),
        _ if name == "RUNSTATS" => dialect.analyze(&words.table_in(&session.schema)?)?,
        _ => None,
    };
    let sql = sql.ok_or_else(|| Error::refused(format!("{} has no counterpart of this command", dialect.system())))?;
    session.pass_on(&sql, sink).map(|_| Outcome::Command(name, None))
}

/// Names of files or folders, with commas between them.
fn paths(words: &mut Words) -> Result<Vec<PathBuf>> {
    let mut paths = vec![words.path()?.into()];
    while words.take(",") {
        paths.push(words.path()?.into());
    }
    Ok(paths)
}

fn file_type(words: &mut Words, expected: &str) -> Result<Format> {
    let format = words.peek().parse().or_else(|_| words.expected(expected))?;
    words.advance();
    Ok(format)
}

/// Takes the modifiers up to the next of some clauses.
fn modify(format: &mut Options, words: &mut Words, clauses: &[&str]) -> Result<()> {
    format.modify_each(std::iter::from_fn(|| (!words.is_done() && !words.sees(clauses)).then(|| words.run())).collect())
}
