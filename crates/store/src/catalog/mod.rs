//! The SQLite catalog. One transaction here is what makes a change visible and durable.

mod rows;
mod seal;

use std::cell::RefCell;
use std::collections::HashSet;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::time::Duration;

use longshore_core::{Error, ErrorKind, Result, Table};
use parking_lot::Mutex;
use roaring::RoaringBitmap;
use rusqlite::types::{FromSql, FromSqlError};
use rusqlite::{Connection, Params, Row, Transaction, TransactionBehavior};
use serde::{Deserialize, Serialize};

use crate::dictionary::table::DictionaryInfo;
use crate::keys::RunInfo;
use crate::segment::SegmentInfo;
use crate::{FORMAT_VERSION, Standing};

/// How long to wait for another process's transaction. None of them holds the catalog for long.
const PATIENCE: Duration = Duration::from_secs(120);

const LAYOUT: &str = "
    CREATE TABLE schemas (identity TEXT PRIMARY KEY, name TEXT NOT NULL) WITHOUT ROWID;
    CREATE TABLE settings (name TEXT PRIMARY KEY, value NOT NULL) WITHOUT ROWID;
    CREATE TABLE tables (
        id TEXT PRIMARY KEY, folded TEXT NOT NULL, name TEXT NOT NULL, definition TEXT NOT NULL,
        dictionary TEXT, next_row INTEGER NOT NULL DEFAULT 0, standing TEXT, seal INTEGER);
    CREATE INDEX tables_by_name ON tables (folded);
    CREATE TABLE links (parent TEXT NOT NULL, child TEXT NOT NULL, PRIMARY KEY (parent, child)) WITHOUT ROWID;
    CREATE INDEX links_by_child ON links (child);
    CREATE TABLE views (name TEXT PRIMARY KEY, definition TEXT NOT NULL) WITHOUT ROWID;
    CREATE TABLE loads (
        id INTEGER PRIMARY KEY AUTOINCREMENT, table_id TEXT NOT NULL, committed TEXT NOT NULL, source TEXT NOT NULL);
    CREATE TABLE unfinished (id TEXT NOT NULL UNIQUE, load TEXT NOT NULL);
    CREATE TABLE segments (
        table_id TEXT NOT NULL, first_row INTEGER NOT NULL, file TEXT NOT NULL, dictionary TEXT,
        row_count INTEGER NOT NULL, bytes INTEGER NOT NULL, load_id INTEGER NOT NULL, deleted BLOB,
        PRIMARY KEY (table_id, first_row)) WITHOUT ROWID;
    CREATE TABLE runs (
        table_id TEXT NOT NULL, position INTEGER NOT NULL, key INTEGER NOT NULL, file TEXT NOT NULL,
        entries INTEGER NOT NULL, bytes INTEGER NOT NULL, PRIMARY KEY (table_id, position)) WITHOUT ROWID;";

/// Everything the catalog says of one table.
pub struct TableState {
    pub table: Table,
    pub dictionary: Option<DictionaryInfo>,
    /// The number that the next row gets. Numbers are never used twice.
    pub next_row: u64,
    pub segments: Vec<SegmentState>,
    /// Oldest first.
    pub runs: Vec<RunInfo>,
    pub standing: Standing,
    /// The ids of the tables whose enforced foreign keys refer to it.
    pub children: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct SegmentState {
    pub info: SegmentInfo,
    pub first_row: u64,
    pub load: u64,
    pub deleted: RoaringBitmap,
}

impl TableState {
    pub fn empty(table: Table) -> Self {
        let (segments, runs, standing, children) = Default::default();
        Self { table, dictionary: None, next_row: 0, segments, runs, standing, children }
    }

    /// Whether the table has no files.
    pub fn is_empty(&self) -> bool {
        self.segments.is_empty() && self.runs.is_empty() && self.dictionary.is_none()
    }

    /// Every file that the table needs.
    pub fn files(self) -> HashSet<String> {
        let of_segments =
            self.segments.into_iter().flat_map(|segment| [Some(segment.info.file), segment.info.dictionary]).flatten();
        of_segments
            .chain(self.runs.into_iter().map(|run| run.file))
            .chain(self.dictionary.map(|dictionary| dictionary.file))
            .collect()
    }
}

pub struct Catalog {
    path: PathBuf,
    connection: Mutex<Connection>,
}

/// The catalog inside one transaction.
pub struct Session<'a> {
    transaction: Transaction<'a>,
    /// The ids of the tables that it has changed.
    touched: RefCell<HashSet<String>>,
}

/// Why a transaction has ended without effect.
pub enum Failure {
    Sqlite(rusqlite::Error),
    /// What is wrong with the catalog's contents.
    Damage(String),
    Refusal(Error),
}

pub type Sql<T> = Result<T, Failure>;

impl Failure {
    pub fn refused(reason: impl Display) -> Self {
        Self::Refusal(Error::refused(reason))
    }

    fn damage(problem: impl Display) -> Self {
        Self::Damage(problem.to_string())
    }

    /// As an error about the catalog in a file.
    fn at(self, path: &Path) -> Error {
        use rusqlite::ErrorCode::{DatabaseCorrupt, NotADatabase, Unknown};
        match self {
            Self::Sqlite(error) => match error.sqlite_error_code() {
                Some(DatabaseCorrupt | NotADatabase | Unknown) | None => Error::damaged(path, error),
                Some(_) => Error::io(format_args!("use {}", path.display()), std::io::Error::other(error)),
            },
            Self::Damage(problem) => Error::damaged(path, problem),
            Self::Refusal(error) => error,
        }
    }
}

impl From<rusqlite::Error> for Failure {
    fn from(error: rusqlite::Error) -> Self {
        Self::Sqlite(error)
    }
}

impl From<FromSqlError> for Failure {
    fn from(error: FromSqlError) -> Self {
        Self::damage(error)
    }
}

impl<'a> Session<'a> {
    fn begin(connection: &'a mut Connection, behavior: TransactionBehavior) -> Sql<Self> {
        Ok(Self { transaction: connection.transaction_with_behavior(behavior)?, touched: RefCell::default() })
    }

    /// What `read` makes of each row of a query.
    fn all<T>(&self, query: &str, parameters: impl Params, read: impl FnMut(&Row) -> Sql<T>) -> Sql<Vec<T>> {
        self.transaction.prepare_cached(query)?.query_and_then(parameters, read)?.collect()
    }

    /// The values of a query of one column.
    fn list<T: FromSql>(&self, query: &str, parameters: impl Params) -> Sql<Vec<T>> {
        self.all(query, parameters, |row| Ok(row.get(0)?))
    }

    /// Returns the number of rows that a statement has changed.
    fn count(&self, statement: &str, parameters: impl Params) -> Sql<usize> {
        Ok(self.transaction.prepare_cached(statement)?.execute(parameters)?)
    }

    fn run(&self, statement: &str, parameters: impl Params) -> Sql<()> {
        self.count(statement, parameters).map(drop)
    }

    fn version(&self) -> Sql<u32> {
        Ok(self.transaction.pragma_query_value(None, "user_version", |row| row.get(0))?)
    }
}

/// SQLite would take a relative path that starts with `file:` for a URI.
fn literal(path: &Path) -> PathBuf {
    Path::new(".").join(path)
}

impl Catalog {
    /// Opens the catalog, and lays it out if it is empty. That is damage if the database `has_files`.
    pub fn open(path: &Path, has_files: impl FnOnce() -> bool) -> Result<Self> {
        let connection = Connection::open(literal(path)).and_then(|connection| {
            connection.busy_timeout(PATIENCE)?;
            connection.set_prepared_statement_cache_capacity(64);
            // Unlike a write-ahead log, this leaves readers nothing to write and nothing to clean up.
            connection
                .execute_batch("PRAGMA journal_mode = TRUNCATE; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")?;
            Ok(connection)
        });
        let connection = Mutex::new(connection.map_err(|error| Failure::Sqlite(error).at(path))?);
        let catalog = Self { connection, path: path.to_owned() };
        match catalog.read(|session| session.version())? {
            0 => catalog.write(|session| {
                if session.version()? == 0 {
                    if has_files() {
                        return Err(Failure::damage("it is empty, although there are tables beside it"));
                    }
                    session.transaction.execute_batch(LAYOUT)?;
                    session.transaction.pragma_update(None, "user_version", FORMAT_VERSION)?;
                }
                Ok(())
            })?,
            1..=FORMAT_VERSION => {}
            found => {
                return Err(ErrorKind::NewerFormat { path: path.to_owned(), found, supported: FORMAT_VERSION }.into());
            }
        }
        Ok(catalog)
    }

    /// Runs queries that all see one state.
    pub fn read<T>(&self, work: impl FnOnce(&Session) -> Sql<T>) -> Result<T> {
        let mut connection = self.connection.lock();
        let outcome = Session::begin(&mut connection, TransactionBehavior::Deferred).and_then(|session| work(&session));
        outcome.map_err(|failure| failure.at(&self.path))
    }

    /// Writes a copy of one state to a new file.
    pub fn copy_to(&self, path: &Path) -> Result<()> {
        let name = literal(path).into_os_string().into_encoded_bytes();
        let copied = self.connection.lock().execute("VACUUM INTO CAST(? AS TEXT)", [name]);
        copied.map(drop).map_err(|error| Failure::Sqlite(error).at(path))
    }

    /// Makes all changes of `work` durable at once, or none if it fails.
    pub fn write<T>(&self, work: impl FnOnce(&Session) -> Sql<T>) -> Result<T> {
        let mut connection = self.connection.lock();
        let outcome = Session::begin(&mut connection, TransactionBehavior::Immediate).and_then(|session| {
            let outcome = work(&session)?;
            session.seal_touched()?;
            session.transaction.commit()?;
            Ok(outcome)
        });
        outcome.map_err(|failure| failure.at(&self.path))
    }
}
