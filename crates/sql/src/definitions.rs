//! The tables that scripts define, without a database to keep them in.

use std::path::PathBuf;

use longshore_core::{IoContext, Result};
use longshore_ops::Resources;
use longshore_ops::moving::{Definitions, Languages};
use longshore_store::Database;

use crate::words::Words;
use crate::{Script, Session, Skipped, compile, ddl, utility};

/// These use or place tables, and define none.
const USES: &[&str] = &["SELECT", "INSERT", "UPDATE", "DELETE", "RUNSTATS", "ALTER DATABASE SET"];

/// What a move needs of SQL.
pub const LANGUAGES: Languages = Languages { compile, define };

/// Only definitions are run, so a script cannot load or change anything.
fn define(scripts: &[PathBuf]) -> Result<Definitions> {
    let scratch = tempfile::tempdir().doing("create a folder in", std::env::temp_dir())?;
    let (database, mut session) =
        (Database::open_or_create(scratch.path())?, Session::on(scratch.path(), Resources::default()));
    session.is_forgiving = true;
    for path in scripts {
        let text = longshore_core::read_script(path)?;
        for piece in Script::new(&text) {
            let (schema, place) = (session.schema.clone(), format!("{}, line {}", path.display(), piece.line()));
            let first = longshore_formats::Words::new(piece.text);
            if first.sees(&["CONNECT", "TERMINATE", "DISCONNECT", "ECHO"]) {
                continue;
            }
            if utility::is_one(first, false) || first.sees(USES) {
                session.skipped.push(Skipped::new(format!("the statement at {place}")));
            } else {
                let defined =
                    piece.statement().and_then(|statement| ddl::execute(Words::new(&statement, &schema), &mut session));
                defined.map_err(|error| error.within(place))?;
            }
        }
    }
    let mut skipped = Vec::from_iter(session.skipped.iter().map(Skipped::to_string));
    skipped.extend(database.views()?.iter().map(|view| format!("view {}", view.name)));
    Ok((database.tables()?.iter().map(|name| Ok(database.table(name)?.table)).collect::<Result<_>>()?, skipped))
}
