//! Definitions, as users type them and as db2look writes them.

mod alter;
mod column;
mod column_type;
mod constraint;
mod constraint_names;
mod default;
mod ranges;
mod settings;
mod skipped;
mod table;
mod view;

use longshore_core::{Error, Result};
use longshore_store::Database;

pub use self::column_type::DistinctTypes;
pub use self::skipped::Skipped;
use crate::Session;
use crate::words::Words;

/// A script that has these relies on what they do, unless it only defines things.
const ROUTINE_CALLS: &[&str] = &["CALL", "BEGIN", "REFRESH TABLE", "!"];
const TRANSACTIONS: &[&str] = &["BEGIN TRANSACTION", "BEGIN WORK", "START TRANSACTION", "SAVEPOINT", "ROLLBACK"];

/// Runs a statement, and says what it did if that is worth a line.
pub fn execute(mut words: Words, session: &mut Session) -> Result<Option<String>> {
    let start = words;
    let done = if words.sees(&["SET"]) {
        return settings::set(words, session).map(|()| None);
    } else if words.take_any(&["COMMIT WORK", "COMMIT TRANSACTION", "COMMIT"]) {
        return words.end().map(|()| None);
    } else if words.take("UPDATE COMMAND OPTIONS") {
        return words.skip_rest().map(|()| None);
    } else if words.sees(TRANSACTIONS) || words.sees(&["BEGIN"]) && words.len() == 1 {
        return unsupported(words, "Longshore has no transactions, as every statement commits by itself");
    } else if words.sees(ROUTINE_CALLS) && !session.is_forgiving {
        return unsupported(words, "Longshore has no routines or summary tables, and only `db2` runs shell commands");
    } else if words.take_any(&["CREATE TABLE", "CREATE OR REPLACE TABLE"]) {
        table::create(words, session)?
    } else if words.take_any(&["CREATE VIEW", "CREATE OR REPLACE VIEW"]) {
        return view::create(words, start.sees(&["CREATE OR"]), session);
    } else if words.take("ALTER TABLE") {
        alter::table(words, session)?
    } else if words.take_any(&["CREATE UNIQUE INDEX", "CREATE UNIQUE WHERE NOT NULL INDEX"]) {
        alter::unique_index(words, session)?
    } else if words.take("DROP INDEX") {
        alter::drop_index(words, session)?
    } else if words.take_any(&["CREATE DISTINCT TYPE", "CREATE TYPE"]) {
        let what = session.types.define(words)?;
        session.skipped.push(Skipped::new(what));
        return Ok(None);
    } else if words.take("ALTER DATABASE SET") {
        Some(settings::alter_database(words, session)?)
    } else if words.sees(&["DROP TABLE", "DROP VIEW", "CREATE SCHEMA", "DROP SCHEMA"]) {
        Some(create_or_drop(words, session)?)
    } else {
        None
    };
    if done.is_none() {
        skipped::skip(start, session)?;
    }
    Ok(done)
}

fn unsupported<T>(words: Words, problem: &str) -> Result<T> {
    words.refuse(problem).map_err(|error| error.coded(("SQL0270N", "42997")))
}

fn create_or_drop(mut words: Words, session: &Session) -> Result<String> {
    let creates = words.take("CREATE") || !words.take("DROP");
    let kind = ["table", "view", "schema"].into_iter().find(|kind| words.take(kind)).unwrap_or_default();
    let tolerant = words.take(if creates { "IF NOT EXISTS" } else { "IF EXISTS" });
    let existing = || Database::open(&session.database);
    let (what, done) = if kind != "schema" {
        let name = words.table_name()?;
        words.end()?;
        let children = match existing()? {
            Some(database) if kind == "view" => database.drop_view(&name)?.then(Vec::new),
            Some(database) => database.drop_table(&name)?,
            None => None,
        };
        let keys = children.iter().flatten().map(|child| format!(", and the foreign key to it of table {child}"));
        (format!("{kind} {name}{}", String::from_iter(keys)), children.is_some())
    } else {
        let name = words.name()?;
        if words.take("AUTHORIZATION") {
            words.name()?;
        }
        words.take_any(&["RESTRICT", "DATA CAPTURE NONE", "DATA CAPTURE CHANGES"]);
        words.end()?;
        let done = match creates {
            true => Database::open_or_create(&session.database)?.create_schema(&name)?,
            false => existing()?.map_or(Ok(false), |database| database.drop_schema(&name))?,
        };
        (format!("schema {name}"), done)
    };
    outcome(&what, creates, done, tolerant, session)
}

/// What to say of a CREATE or a DROP. `tolerant` is its IF EXISTS or IF NOT EXISTS.
fn outcome(what: &str, creates: bool, done: bool, tolerant: bool, session: &Session) -> Result<String> {
    let (verb, obstacle) = if creates { ("Created", "already exists") } else { ("Dropped", "does not exist") };
    match (done, tolerant) {
        (true, _) => Ok(format!("{verb} {what}")),
        (false, true) => Ok(format!("Skipped: {what} {obstacle}")),
        (false, false) => Err(Error::refused(format!("{what} {obstacle} in {}", session.database.display()))
            .coded(if creates { ("SQL0601N", "42710") } else { ("SQL0204N", "42704") })),
    }
}
