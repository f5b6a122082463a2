//! SQL on a Longshore database. Definitions are parsed here, in Db2's dialect, and go straight to
//! the store. Queries are planned and run by DataFusion.

mod ddl;
mod export;
mod query;
mod script;

use std::path::PathBuf;

use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::Token;
use longshore_core::{Batch, Error, Result};
use longshore_ops::Resources;
pub use script::{Statement, statements};

/// Takes a query's result as it arrives.
pub trait ResultSink {
    /// The names of the columns, before any rows.
    fn begin(&mut self, names: &[String]) -> Result<()>;

    /// More rows.
    fn rows(&mut self, batch: &Batch) -> Result<()>;

    /// The result is complete.
    fn end(&mut self) -> Result<()>;
}

/// Runs statements on one database. Each commits by itself.
pub struct Session {
    /// The database's folder, which the first CREATE makes.
    pub database: PathBuf,
    /// Threads and memory for queries.
    pub resources: Resources,
}

impl Session {
    /// Runs a statement. A query's result goes to `sink`; anything else says what it did.
    pub fn execute(&self, statement: &Statement, sink: &mut dyn ResultSink) -> Result<Option<String>> {
        let first = statement.first();
        match &first.token {
            Token::Word(word) if matches!(word.keyword, Keyword::CREATE | Keyword::DROP) => {
                ddl::execute(statement, &self.database).map(Some)
            }
            Token::Word(word)
                if !matches!(word.keyword, Keyword::SELECT | Keyword::WITH | Keyword::VALUES | Keyword::EXPLAIN) =>
            {
                Err(Error::refused(format!(
                    "{word}{} starts no supported statement; those are SELECT, WITH, VALUES, EXPLAIN, CREATE and DROP",
                    first.span.start
                )))
            }
            _ => query::execute(statement, self, sink).map(|()| None),
        }
    }
}
