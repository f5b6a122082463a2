//! Definitions, as users type them and as db2look writes them.

mod alter;
mod column;
mod column_type;
mod constraint;
mod ranges;
mod skipped;
mod table;
mod view;

use std::time::Duration;

use datafusion::sql::sqlparser::tokenizer::Token;
use longshore_core::{Error, Result};
use longshore_store::Database;

use crate::Session;
use crate::connection::SET_SCHEMA;
use crate::words::Words;

/// These only steer Db2 itself. Every statement commits by itself.
const WITHOUT_EFFECT: [&str; 4] = ["COMMIT", "SET", "UPDATE COMMAND OPTIONS", "ECHO"];
/// A script that has these relies on what they do.
const ACTIONS: [&str; 5] = ["CALL", "BEGIN", "REFRESH TABLE", "ROLLBACK", "!"];

/// Runs a statement, and says what it did if that is worth a line.
pub fn execute(mut words: Words, session: &mut Session) -> Result<Option<String>> {
    let start = words;
    let done = if words.take_any(SET_SCHEMA) {
        words.take("=");
        session.schema = words.name_or_text()?;
        return words.end().map(|()| None);
    } else if words.take_any(&["SET CURRENT LOCK TIMEOUT", "SET LOCK TIMEOUT"]) {
        words.take("=");
        let seconds = if words.take("NOT WAIT") {
            Some(0)
        } else if words.take("NULL") {
            None
        } else if words.take("WAIT") && words.peek().is_none() {
            Some(-1)
        } else {
            Some(words.signed((-1, 32_767))?)
        };
        session.connection.lock_timeout = seconds.map(|seconds| Duration::from_secs((seconds as u32).into()));
        longshore_store::set_lock_timeout(session.connection.lock_timeout);
        return words.end().map(|()| None);
    } else if words.sees(&WITHOUT_EFFECT) {
        return Ok(None);
    } else if words.sees(&ACTIONS) && !session.is_forgiving {
        let refusal = words.refuse("Longshore has no routines, and every statement commits by itself");
        return refusal.map_err(|error| error.coded(("SQL0270N", "42997")));
    } else if words.take("CREATE TABLE") {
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
        let name = words.table_name()?.name;
        let base = words.expect("AS").and_then(|()| column_type::parse(&mut words, &session.types));
        session.skipped.push(
            base.as_ref()
                .map_or(format!("type {name}"), |base| format!("distinct type {name}, whose columns are {base}")),
        );
        session.types.extend(base.ok().map(|base| (name.folded(), base)));
        return Ok(None);
    } else if words.take("ALTER DATABASE SET LENIENT") {
        let lenient = words.take("ON");
        if !lenient {
            words.expect("OFF")?;
        }
        words.end().and_then(|()| Database::open_or_create(&session.database)?.set_lenient(lenient))?;
        Some(format!("Loads are now {} by default", if lenient { "lenient" } else { "exact" }))
    } else if words.take("ALTER DATABASE SET STORAGE") {
        let Some(Token::SingleQuotedString(place)) = words.peek() else {
            return words.expected("a folder or s3://… in single quotes");
        };
        words.advance();
        words.end()?;
        let place = Database::open_or_create(&session.database)?.set_storage(place)?;
        Some(format!("Tables now keep their files in {}", place.display()))
    } else if words.sees(&["DROP TABLE", "DROP VIEW", "CREATE SCHEMA", "DROP SCHEMA"]) {
        Some(create_or_drop(words, session)?)
    } else {
        None
    };
    if done.is_none() {
        session.skipped.push(skipped::describe(start)?);
    }
    Ok(done)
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
