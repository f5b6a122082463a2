//! SQL on a Longshore database. Definitions are parsed here, in Db2's dialect, and go straight to
//! the store. Queries are planned and run by DataFusion.

mod ddl;
mod export;
mod query;
mod script;
mod words;

use std::collections::HashMap;
use std::path::PathBuf;

use longshore_core::{Batch, Column, ColumnType, DEFAULT_SCHEMA, Name, Result};
use longshore_ops::Resources;
pub use query::compile;
pub use script::{Statement, statements};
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

/// Runs statements on one database. Each commits by itself.
pub struct Session {
    /// The database's folder, which the first CREATE makes.
    database: PathBuf,
    resources: Resources,
    /// The schema of names that have none.
    schema: Name,
    /// What distinct types stand for, by their folded names.
    types: HashMap<String, ColumnType>,
    /// What statements have defined that Longshore does not have.
    pub skipped: Vec<String>,
}

impl Session {
    /// A session on the database in a folder.
    pub fn new(database: PathBuf, resources: Resources) -> Self {
        Self { database, resources, schema: Name::plain(DEFAULT_SCHEMA), types: HashMap::new(), skipped: Vec::new() }
    }

    /// Runs a statement. A query's result goes to `sink`; anything else may say what it did.
    pub fn execute(&mut self, statement: &Statement, sink: &mut dyn ResultSink) -> Result<Option<String>> {
        let schema = self.schema.clone();
        let words = Words::new(statement, &schema);
        if words.sees(&["SELECT", "WITH", "VALUES", "EXPLAIN", "("]) {
            query::execute(statement, self, sink).map(|()| None)
        } else {
            ddl::execute(words, self)
        }
    }
}
