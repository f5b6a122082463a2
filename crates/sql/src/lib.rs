//! SQL on a Longshore database. Definitions are parsed here, in Db2's dialect, and go straight to
//! the store. Queries are planned and run by DataFusion, and feed the statements that edit rows.

pub mod cursor;
mod ddl;
mod definitions;
mod edit;
mod export;
mod query;
mod script;
mod utility;
mod words;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

pub use cursor::Selection;
pub use definitions::LANGUAGES;
use longshore_core::{Batch, Changes, Column, ColumnType, DEFAULT_SCHEMA, Name, Result, SqlCode};
use longshore_ops::{LoadReport, LoadRequest, Resources};
use longshore_store::Database;
use parking_lot::Mutex;
pub use query::compile;
pub use script::{Statement, is_complete, statements};
pub use utility::integrity;
use words::Words;

/// Takes a query's result as it arrives.
pub trait ResultSink {
    /// The columns, before any rows.
    fn begin(&mut self, columns: &[Column]) -> Result<()>;

    /// More rows.
    fn rows(&mut self, batch: &Batch) -> Result<()>;

    /// The result is complete.
    fn end(&mut self) -> Result<()>;
}

/// A LOAD statement that has run.
pub struct Loaded {
    /// What it asked for.
    pub request: LoadRequest,
    /// What became of that.
    pub report: LoadReport,
    /// The file that its messages are to be added to.
    pub messages: Option<PathBuf>,
}

/// Runs statements on one database. Each commits by itself.
pub struct Session {
    /// The database's folder, which the first CREATE makes.
    database: PathBuf,
    resources: Resources,
    /// Kept from one query to the next.
    opened: Mutex<Option<Arc<Database>>>,
    /// Started by the first query.
    engine: OnceLock<query::Engine>,
    /// The schema of names that have none.
    schema: Name,
    /// What distinct types stand for, by their folded names.
    types: HashMap<String, ColumnType>,
    /// The declared cursors, by their folded names.
    cursors: HashMap<String, utility::cursors::Declared>,
    /// What statements have defined that Longshore does not have.
    pub skipped: Vec<String>,
    /// Whether a view or a check that cannot be planned is skipped too, and not an error.
    pub is_forgiving: bool,
    /// What statements that succeeded have warned of.
    pub warnings: Vec<(SqlCode, String)>,
    /// How statements have read other databases.
    pub notes: Vec<String>,
    /// What LOAD statements have done.
    pub loads: Vec<Loaded>,
    /// The values that statements have stored in another form.
    pub changed: Changes,
}

impl Session {
    /// A session on the database in a folder.
    pub fn new(database: PathBuf, resources: Resources) -> Self {
        let (opened, engine, types, cursors, skipped, is_forgiving, warnings, notes, loads, changed) =
            Default::default();
        let schema = Name::plain(DEFAULT_SCHEMA);
        Self {
            database,
            resources,
            opened,
            engine,
            schema,
            types,
            cursors,
            skipped,
            is_forgiving,
            warnings,
            notes,
            loads,
            changed,
        }
    }

    fn warn(&mut self, code: SqlCode, text: String) {
        self.warnings.push((code, text));
    }

    /// Runs a statement. A query's result goes to `sink`; anything else may say what it did.
    pub fn execute(&mut self, statement: &Statement, sink: &mut dyn ResultSink) -> Result<Option<String>> {
        let schema = self.schema.clone();
        let mut words = Words::new(statement, &schema);
        if let Some(text) = &statement.utility {
            utility::execute(text, self)
        } else if words.sees(&["SELECT", "WITH", "VALUES", "EXPLAIN", "("]) {
            query::execute(statement, self, sink).map(|()| None)
        } else if words.sees(edit::STARTS) && !words.sees(edit::NOT_STARTS) {
            edit::execute(words, self).map(Some)
        } else if words.take_any(&["SET INTEGRITY", "SET CONSTRAINTS"]) {
            integrity::set(words, self).map(Some)
        } else {
            ddl::execute(words, self)
        }
    }
}
