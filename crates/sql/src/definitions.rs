//! The tables that scripts define, without a database to keep them in.

use std::path::PathBuf;

use longshore_core::{IoContext, Result};
use longshore_ops::Resources;
use longshore_ops::moving::{Definitions, Languages};
use longshore_store::Database;

use crate::words::Words;
use crate::{Session, compile, ddl, statements};

/// What a move needs of SQL.
pub const LANGUAGES: Languages = Languages { compile, define };

/// Only definitions are run, so a script cannot load or change anything.
fn define(scripts: &[PathBuf]) -> Result<Definitions> {
    let scratch = tempfile::tempdir().doing("create a folder in", std::env::temp_dir())?;
    let (database, mut session) =
        (Database::open_or_create(scratch.path())?, Session::new(scratch.path().into(), Resources::default()));
    session.is_forgiving = true;
    for path in scripts {
        let text = std::fs::read_to_string(path).doing("read", path)?;
        for statement in
            statements(text.trim_start_matches('\u{FEFF}')).map_err(|error| error.within(path.display()))?
        {
            let (schema, place) = (session.schema.clone(), format!("{}, line {}", path.display(), statement.line()));
            let words = Words::new(&statement, &schema);
            if statement.utility.is_some()
                || words.sees(&["SELECT", "INSERT", "UPDATE", "DELETE", "RUNSTATS", "EXPORT", "IMPORT"])
            {
                session.skipped.push(format!("the statement at {place}"));
            } else {
                ddl::execute(words, &mut session).map_err(|error| error.within(place))?;
            }
        }
    }
    session.skipped.extend(database.views()?.iter().map(|view| format!("view {}", view.name)));
    Ok((database.tables()?.iter().map(|name| Ok(database.table(name)?.table)).collect::<Result<_>>()?, session.skipped))
}
