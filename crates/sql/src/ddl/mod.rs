//! CREATE and DROP, of tables and schemas.

mod column_type;
mod table;
mod words;

use std::path::Path;

use longshore_core::{Error, Result};
use longshore_store::Database;

use self::words::Words;
use crate::Statement;

/// Runs a statement, and says what it did.
pub fn execute(statement: &Statement, path: &Path) -> Result<String> {
    let mut words = Words::of(statement);
    let creates = words.take("CREATE") || !words.take("DROP");
    let is_table = words.take("TABLE");
    if !is_table && !words.take("SCHEMA") {
        return words.expected("TABLE or SCHEMA");
    }
    let tolerant = words.take(if creates { "IF NOT EXISTS" } else { "IF EXISTS" });
    let existing = || Database::open(path);
    let (what, done) = match (creates, is_table) {
        (true, true) => {
            let table = table::parse(&mut words)?;
            table.validate()?;
            (format!("table {}", table.name), Database::open_or_create(path)?.create_table(&table)?)
        }
        (false, true) => {
            let name = words.table_name()?;
            words.end()?;
            (format!("table {name}"), existing()?.map_or(Ok(false), |database| database.drop_table(&name))?)
        }
        (true, false) => {
            let name = words.name()?;
            if words.take("AUTHORIZATION") {
                words.name()?;
            }
            words.end()?;
            (format!("schema {name}"), Database::open_or_create(path)?.create_schema(&name)?)
        }
        (false, false) => {
            let name = words.name()?;
            words.take("RESTRICT");
            words.end()?;
            (format!("schema {name}"), existing()?.map_or(Ok(false), |database| database.drop_schema(&name))?)
        }
    };
    let (verb, obstacle) = if creates { ("Created", "already exists") } else { ("Dropped", "does not exist") };
    match (done, tolerant) {
        (true, _) => Ok(format!("{verb} {what}")),
        (false, true) => Ok(format!("Skipped: {what} {obstacle}")),
        (false, false) => Err(Error::refused(format!("{what} {obstacle} in {}", path.display()))),
    }
}
