//! The SQLite catalog. One transaction here is what makes a change visible and durable.

mod rows;
mod seal;

use std::cell::RefCell;
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use longshore_core::{Error, ErrorKind, Result, Table};
use parking_lot::Mutex;
use roaring::RoaringBitmap;
use rusqlite::{Connection, Transaction, TransactionBehavior};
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

/// The catalog inside one transaction, and the ids of the tables that it has changed.
pub struct Session<'a>(Transaction<'a>, RefCell<HashSet<String>>);

type Sql<T> = rusqlite::Result<T>;

impl Catalog {
    /// Opens the catalog, and lays it out if it is new.
    pub fn open(path: &Path) -> Result<Self> {
        let connection = Connection::open(path).and_then(|connection| {
            connection.busy_timeout(PATIENCE)?;
            // Unlike a write-ahead log, this leaves readers nothing to write and nothing to clean up.
            connection
                .execute_batch("PRAGMA journal_mode = TRUNCATE; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")?;
            Ok(connection)
        });
        let catalog =
            Self { connection: Mutex::new(connection.map_err(|error| failure(path, error))?), path: path.to_owned() };
        let version =
            |session: &Session| session.0.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0));
        match catalog.read(version)? {
            0 => catalog.write(|session| {
                if version(session)? == 0 {
                    session.0.execute_batch(LAYOUT)?;
                    session.0.pragma_update(None, "user_version", FORMAT_VERSION)?;
                }
                Ok(Ok(()))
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
        self.connection
            .lock()
            .transaction()
            .and_then(|transaction| work(&Session(transaction, RefCell::default())))
            .map_err(|error| failure(&self.path, error))
    }

    /// Writes a copy of one state to a new file.
    pub fn copy_to(&self, path: &Path) -> Result<()> {
        let name = path.as_os_str().as_encoded_bytes();
        self.connection
            .lock()
            .execute("VACUUM INTO CAST(? AS TEXT)", [name])
            .map(drop)
            .map_err(|error| failure(path, error))
    }

    /// Makes all changes of `work` durable at once, or none if it refuses or fails.
    pub fn write<T>(&self, work: impl FnOnce(&Session) -> Sql<Result<T>>) -> Result<T> {
        let mut connection = self.connection.lock();
        let outcome = connection.transaction_with_behavior(TransactionBehavior::Immediate).and_then(|transaction| {
            let session = Session(transaction, RefCell::default());
            let outcome = work(&session)?;
            if outcome.is_ok() {
                session.seal_touched()?;
                session.0.commit()?;
            }
            Ok(outcome)
        });
        outcome.map_err(|error| failure(&self.path, error))?
    }
}

fn failure(path: &Path, error: rusqlite::Error) -> Error {
    use rusqlite::ErrorCode::{DatabaseCorrupt, NotADatabase, Unknown};
    match error.sqlite_error_code() {
        Some(DatabaseCorrupt | NotADatabase | Unknown) | None => Error::damaged(path, error),
        Some(_) => Error::io(format_args!("use {}", path.display()), std::io::Error::other(error)),
    }
}
