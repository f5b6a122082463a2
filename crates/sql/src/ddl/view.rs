//! CREATE VIEW, after those words.

use longshore_core::{Error, Name, Result};
use longshore_store::{Database, View};

use super::Skipped;
use crate::Session;
use crate::query::Relations;
use crate::words::Words;

/// Views are only read, so these have no effect.
const OPTIONS: &[&str] =
    &["WITH CHECK OPTION", "WITH CASCADED CHECK", "WITH LOCAL CHECK", "WITH NO ROW MOVEMENT", "WITH ROW MOVEMENT"];

fn parse(mut words: Words, session: &Session) -> Result<View> {
    let name = words.table_name()?;
    let named = if words.sees(&["("]) { words.list(Words::name)? } else { Vec::new() };
    words.expect("AS")?;
    let sql = words.items(OPTIONS).sql();
    words.skip_rest()?;
    let mut view = View { name, columns: Vec::new(), sources: Vec::new(), sql, default_schema: session.schema.clone() };
    let headings = Relations::new(session)?.try_view(&view)?;
    view.columns =
        if named.is_empty() { headings.iter().map(|heading| Name::from_label(heading)).collect() } else { named };
    let columns = &view.columns;
    match (0..columns.len()).find(|&at| columns[..at].iter().any(|known| known.identity() == columns[at].identity())) {
        Some(again) => Err(Error::refused(format!("the view would have two columns named {}", columns[again]))),
        None if columns.len() != headings.len() => {
            Err(Error::refused(format!("{} columns are named, and the query has {}", columns.len(), headings.len())))
        }
        None if view.sql.contains('*') => Ok(View { sources: headings, ..view }),
        None => Ok(view),
    }
}

pub fn create(mut words: Words, replaces: bool, session: &mut Session) -> Result<Option<String>> {
    let (tolerant, line) = (words.take("IF NOT EXISTS"), words.line());
    match parse(words, session) {
        Ok(view) => {
            let done = Database::open_or_create(&session.database)?.create_view(&view, replaces)?;
            super::outcome(&format!("view {}", view.name), true, done, tolerant, session).map(Some)
        }
        // A script from db2look must not stop at SQL that only Db2 has.
        Err(error) if session.is_forgiving => {
            let cause = error.to_string();
            let (name, cause) = (words.qualified_name()?, cause.lines().next().unwrap_or_default());
            words.skip_rest()?;
            session.skipped.push(Skipped::new(format!("view {name} at line {line} ({cause})")));
            Ok(None)
        }
        Err(error) => Err(error),
    }
}
