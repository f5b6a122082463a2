//! The settings of a session and of its database.

use std::time::Duration;

use datafusion::sql::sqlparser::tokenizer::Token;
use longshore_core::{DEFAULT_SCHEMA, Name, Result};
use longshore_store::Database;

use crate::Session;
use crate::connection::SET_SCHEMA;
use crate::words::Words;

/// In Db2 each of these names the user's own schema.
const USUAL_SCHEMA: &[&str] = &["USER", "CURRENT USER", "CURRENT_USER", "SESSION_USER", "SYSTEM_USER", "DEFAULT"];
/// These change where later statements run, which rows they see, or whether they run at all.
const UNHONOURED: &[&str] = &[
    "SET CONNECTION",
    "SET PASSTHRU",
    "SET SEARCH_PATH",
    "SET CURRENT TEMPORAL",
    "SET CURRENT EXPLAIN MODE",
    "SET CURRENT EXPLAIN SNAPSHOT",
];
/// With one of these values they change none of that.
const NEUTRAL: &[&str] = &["NO", "YES", "NULL", "RESET"];

/// Any SET statement but SET INTEGRITY.
pub fn set(mut words: Words, session: &mut Session) -> Result<()> {
    let start = words;
    if words.take_any(SET_SCHEMA) {
        words.take("=");
        let schema = if words.take_any(USUAL_SCHEMA) { Name::plain(DEFAULT_SCHEMA) } else { words.name_or_text()? };
        words.end()?;
        session.schema = schema;
    } else if words.take_any(&["SET CURRENT LOCK TIMEOUT", "SET LOCK TIMEOUT"]) {
        session.connection.lock_timeout = lock_timeout(words)?;
        longshore_store::set_lock_timeout(session.connection.lock_timeout);
    } else if words.take_any(UNHONOURED) {
        words.take("=");
        if !words.take_any(NEUTRAL) {
            return super::unsupported(start, "Longshore cannot run later statements as this setting asks");
        }
        words.end()?;
    } else {
        words.advance();
        words.skip_rest()?;
    }
    Ok(())
}

fn lock_timeout(mut words: Words) -> Result<Option<Duration>> {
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
    words.end()?;
    // -1 has no limit.
    Ok(seconds.map(|seconds| Duration::from_secs(u32::try_from(seconds).unwrap_or(u32::MAX).into())))
}

/// ALTER DATABASE SET, after those words.
pub fn alter_database(mut words: Words, session: &Session) -> Result<String> {
    if words.take("LENIENT") {
        let is_lenient = words.take("ON");
        if !is_lenient && !words.take("OFF") {
            return words.expected("ON or OFF");
        }
        words.end()?;
        Database::open_or_create(&session.database)?.set_lenient(is_lenient)?;
        Ok(format!("Loads are now {} by default", if is_lenient { "lenient" } else { "exact" }))
    } else if words.take("STORAGE") {
        let Some(Token::SingleQuotedString(place)) = words.peek() else {
            return words.expected("a folder or s3://… in single quotes");
        };
        words.advance();
        words.end()?;
        let place = Database::open_or_create(&session.database)?.set_storage(place)?;
        Ok(format!("Tables now keep their files in {}", place.display()))
    } else {
        words.expected("LENIENT or STORAGE")
    }
}
