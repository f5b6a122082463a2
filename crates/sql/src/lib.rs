//! SQL on a Longshore database. Definitions are parsed here, in Db2's dialect, and go straight to
//! the store. Queries are planned and run by DataFusion, and feed the statements that edit rows.

mod connection;
pub mod cursor;
mod ddl;
mod definitions;
mod edit;
mod lexicon;
mod outcome;
mod query;
mod script;
mod utility;
mod words;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

pub use connection::{Connection, Connects};
pub use cursor::Selection;
pub use ddl::Skipped;
pub use definitions::LANGUAGES;
use longshore_core::{Changes, DEFAULT_SCHEMA, Name, Result, SqlCode, TableName};
use longshore_ops::Resources;
use longshore_remote::{Address, Relay};
use longshore_store::{Database, Snapshot};
pub use outcome::{Loaded, Outcome, ResultSink};
use parking_lot::Mutex;
pub use query::{compile, distributed};
pub use script::{Piece, Script, Statement, statements};
pub use utility::messages::clock;
pub use utility::{integrity, zos};
use words::Words;

/// Runs statements on one database at a time. Each commits by itself.
pub struct Session {
    /// Its database, and what has been declared and set on that.
    connection: Connection,
    /// The database that it has while no CONNECT names another.
    home: Option<Address>,
    /// The folder of the present one, which the first CREATE makes.
    database: PathBuf,
    /// The way to a live one, once it has been used.
    relay: Option<Relay>,
    /// Whether that has a transaction that a user has begun.
    in_transaction: bool,
    resources: Resources,
    /// Kept from one query to the next.
    opened: Mutex<Option<Arc<Database>>>,
    /// Started by the first query.
    engine: OnceLock<query::Engine>,
    /// The schema of names that have none.
    schema: Name,
    types: ddl::DistinctTypes,
    /// What statements have defined that Longshore does not have.
    pub skipped: Vec<Skipped>,
    /// The tables among all that it has skipped, whose changes it then skips too.
    skipped_tables: Vec<TableName>,
    /// Whether what cannot be planned or called is skipped too, and not an error.
    pub is_forgiving: bool,
    /// What CONNECT does.
    pub connects: Connects,
    /// Prints a utility's messages, unless it names a file for them.
    pub console: Option<fn(&str)>,
    /// What statements that succeeded have warned of.
    pub warnings: Vec<(SqlCode, String)>,
    /// How statements have read other databases.
    pub notes: Vec<String>,
    /// The values that statements have stored in another form.
    pub changed: Changes,
}

impl Session {
    /// A session that has this database, if any, while it is not connected to another.
    pub fn new(home: Option<Address>, resources: Resources) -> Self {
        let mut session = Self {
            connection: Connection::default(),
            home,
            database: PathBuf::new(),
            relay: None,
            in_transaction: false,
            resources,
            opened: Mutex::new(None),
            engine: OnceLock::new(),
            schema: Name::plain(DEFAULT_SCHEMA),
            types: ddl::DistinctTypes::default(),
            skipped: Vec::new(),
            skipped_tables: Vec::new(),
            is_forgiving: false,
            connects: Connects::Always,
            console: None,
            warnings: Vec::new(),
            notes: Vec::new(),
            changed: Changes::default(),
        };
        session.adopt(Connection::default());
        session
    }

    /// One on the database in a folder.
    pub fn on(folder: &Path, resources: Resources) -> Self {
        Self::new(Some(Address::Folder(folder.into())), resources)
    }

    fn warn(&mut self, code: SqlCode, text: String) {
        self.warnings.push((code, text));
    }

    /// A table of its own database, if both exist.
    fn snapshot(&self, name: &TableName) -> Result<Option<Snapshot>> {
        Database::open(&self.database)?.map_or(Ok(None), |database| database.snapshot(name))
    }

    /// Whether a statement is one of Db2's commands, and not SQL.
    pub fn is_command(&self, piece: &Piece) -> bool {
        utility::is_one(longshore_formats::Words::new(piece.text), self.is_live())
    }

    /// Runs a statement. Any rows that it gives go to `sink`.
    pub fn execute(&mut self, piece: &Piece, sink: &mut dyn ResultSink) -> Result<Outcome> {
        if let Some(text) = piece.echoed() {
            return Ok(Outcome::Done(Some(text.into())));
        } else if self.is_command(piece) {
            self.end_transaction()?;
            return utility::execute(piece, self, sink);
        } else if let Address::Live(..) = self.address()? {
            return self.pass_on(piece.text, sink);
        }
        let (statement, schema) = (&piece.statement()?, self.schema.clone());
        let mut words = Words::new(statement, &schema);
        if piece.is_query() {
            query::execute(statement, self, sink).map(|()| Outcome::Rows)
        } else if words.sees(edit::STARTS) && !words.sees(edit::NOT_STARTS) {
            edit::execute(words, self)
        } else if words.take_any(&["SET INTEGRITY", "SET CONSTRAINTS"]) {
            integrity::set(words, self).map(|said| Outcome::Done(Some(said)))
        } else {
            ddl::execute(words, self).map(Outcome::Done)
        }
    }
}
