//! Writing a live table, so that a failure leaves it as it was.
//!
//! A new table is filled under another name, on any number of connections, and renamed when it is whole.
//! One that exists changes in one transaction, or through one LOAD that is terminated if it fails.

mod isolate;
mod table;
mod ties;

use std::path::PathBuf;
use std::sync::Arc;

use longshore_core::{Batch, Error, Native, Result, Table};
use parking_lot::Mutex;

pub use self::isolate::Refusal;
use self::isolate::{isolate, misfits};
pub use self::table::RemoteTable;
use self::table::Staging;
pub use self::ties::{Labels, Tie};
use crate::connection::Connection;
use crate::{Dialect, Field, Server};

/// How to write a live table.
#[derive(Clone, Debug, Default)]
pub struct Writing {
    /// Whether its rows give way to the new ones.
    pub replaces: bool,
    /// Whether deleting them may reach other tables, as those are replaced too.
    pub may_cascade: bool,
    /// Whether a table that exists may be written on several connections, each of which commits as it goes.
    pub commits_parts: bool,
    /// How to use Db2's LOAD, unless it is not to be used.
    pub load: Option<Db2Load>,
}

/// The options of Db2's LOAD.
#[derive(Clone, Debug, Default)]
pub struct Db2Load {
    /// The file for its messages.
    pub messages: PathBuf,
    /// The server's folder for a copy, without which the load is not recoverable.
    pub copy_to: Option<String>,
    /// The CLI's number for KEEPDICTIONARY, RESETDICTIONARY or RESETDICTIONARYONLY.
    pub dictionary: Option<usize>,
}

enum Route {
    /// Each attempt is a transaction of its own, on any connection.
    Parts,
    /// Each attempt is a savepoint of one transaction.
    Whole(Box<dyn Connection>),
    /// Nothing is sent yet, and LOAD can be used if the rows have every column.
    Undecided(Db2Load),
    /// A LOAD, and the rows that it has got.
    Load(Box<dyn Connection>, u64, PathBuf),
    Ended,
}

/// A table that is being written. Dropped before its commit, it undoes what it can.
pub struct Sink {
    server: Arc<Server>,
    /// The table, under the name that it has meanwhile.
    pub table: RemoteTable,
    staging: Option<Staging>,
    writing: Writing,
    /// Whether rows may be sent side by side and in any order.
    pub is_parallel: bool,
    route: Mutex<Route>,
    /// The connection that parts take turns on if the server allows no other.
    reserve: Mutex<Option<Box<dyn Connection>>>,
    notes: Mutex<Vec<String>>,
}

impl Sink {
    fn new(
        server: &Arc<Server>,
        table: RemoteTable,
        staging: Option<Staging>,
        writing: &Writing,
        is_parallel: bool,
    ) -> Self {
        let (route, notes) = (Mutex::new(Route::Ended), Mutex::default());
        Self {
            server: server.clone(),
            table,
            staging,
            writing: writing.clone(),
            is_parallel: is_parallel && server.dialect != Dialect::Sqlite,
            route,
            reserve: Mutex::default(),
            notes,
        }
    }

    /// Begins a table that the commit brings into sight. With keys it takes its rows in order, so that the earlier of two stays.
    pub fn into_new(server: &Arc<Server>, table: &Table, natives: &[Native], writing: &Writing) -> Result<Self> {
        let ((staged, staging), has_keys) =
            (RemoteTable::stage(server, table, natives)?, table.enforced_keys().next().is_some());
        let sink = Self::new(server, staged, Some(staging), writing, !has_keys);
        sink.begin(has_keys.then_some("the table has a key")).map(|()| sink)
    }

    /// Begins to change one that exists.
    pub fn into_existing(server: &Arc<Server>, table: RemoteTable, writing: &Writing) -> Result<Self> {
        let obstacle = |connection: &mut dyn Connection| {
            let keys = table
                .ask(connection, "SELECT 1 FROM SYSCAT.INDEXES WHERE UNIQUERULE <> 'D' AND INDEXTYPE <> 'CPMA' AND")?;
            let rules = table.ask(connection, "SELECT 1 FROM SYSCAT.TABCONST WHERE ENFORCED = 'Y' AND")?;
            let has_rows = writing.replaces
                && connection.value(&format!("SELECT 1 FROM {} FETCH FIRST 1 ROW ONLY", table.sql), &[])?.is_some();
            let obstacles = [
                (keys.len() + rules.len() > 0, "the table has enforced constraints"),
                (has_rows, "a LOAD REPLACE that fails leaves the table empty"),
            ];
            Ok(obstacles.into_iter().find(|(holds, _)| *holds).map(|(_, obstacle)| obstacle))
        };
        let may_load = server.dialect == Dialect::Db2 && writing.load.is_some();
        let obstacle = if may_load && !writing.commits_parts { server.with(obstacle)? } else { None };
        let sink = Self::new(server, table, None, writing, writing.commits_parts);
        sink.begin(obstacle).map(|()| sink)
    }

    fn begin(&self, obstacle: Option<&str>) -> Result<()> {
        *self.route.lock() = match (self.writing.load.clone().filter(|_| self.server.dialect == Dialect::Db2), obstacle)
        {
            (Some(options), None) => Route::Undecided(options),
            (Some(_), Some(obstacle)) => self.fall_back(obstacle)?,
            (None, _) => self.by_inserts()?,
        };
        Ok(())
    }

    fn fall_back(&self, cause: impl std::fmt::Display) -> Result<Route> {
        self.notes.lock().push(format!("Inserted, and not loaded through Db2's LOAD, as {cause}"));
        self.by_inserts()
    }

    fn by_inserts(&self) -> Result<Route> {
        let (is_whole, mut connection) = (self.staging.is_none() && !self.writing.commits_parts, self.server.take()?);
        connection.begin()?;
        if self.server.dialect == Dialect::Postgres {
            connection.execute("SET CONSTRAINTS ALL IMMEDIATE")?;
        }
        if self.writing.replaces && self.staging.is_none() {
            self.table.empty(&mut *connection, self.writing.may_cascade)?;
        }
        if is_whole {
            return Ok(Route::Whole(connection));
        }
        connection.end(true)?;
        *self.reserve.lock() = Some(connection);
        Ok(Route::Parts)
    }

    fn by_load(&self, options: &Db2Load, fields: &[&Field]) -> Result<Route> {
        if fields.len() < self.table.fields.len() {
            return self.fall_back("the input lacks a column");
        }
        let mut connection = self.server.take()?;
        match connection.begin_load(&self.table.sql, fields, self.writing.replaces || self.staging.is_some(), options) {
            Ok(()) => Ok(Route::Load(connection, 0, options.messages.clone())),
            Err(error) => (drop(connection), self.fall_back(error)).1,
        }
    }

    /// Sends rows that have the types of some columns. Returns those that are not in the table.
    pub fn send(&self, columns: &[usize], batch: &Batch) -> Result<Vec<Refusal>> {
        let given = Vec::from_iter((0..columns.len()).filter(|&at| !self.table.fields[columns[at]].is_computed));
        let (fields, batch) =
            (Vec::from_iter(given.iter().map(|&at| &self.table.fields[columns[at]])), batch.project(&given));
        let mut refusals = misfits(&batch, &fields);
        let rows = Vec::from_iter(
            (0..batch.rows).filter(|row| refusals.binary_search_by_key(row, |refusal| refusal.row).is_err()),
        );
        let batch = batch.without(refusals.iter().map(|refusal| refusal.row))?;
        let refused = self
            .insert(&fields, &batch)
            .map_err(|error| error.within(format_args!("cannot write to {}", self.server.address)))?;
        refusals.extend(refused.into_iter().map(|refusal| Refusal { row: rows[refusal.row], ..refusal }));
        refusals.sort_by_key(|refusal| refusal.row);
        Ok(refusals)
    }

    fn insert(&self, fields: &[&Field], batch: &Batch) -> Result<Vec<Refusal>> {
        let (mut route, dialect) = (self.route.lock(), self.server.dialect);
        let insert = |connection: &mut dyn Connection, rows: std::ops::Range<usize>| {
            connection.insert(&self.table.sql, fields, &batch.slice(rows.start, rows.len()))
        };
        if let Route::Undecided(options) = &*route {
            *route = self.by_load(options, fields)?;
        }
        match &mut *route {
            Route::Load(..) if fields.len() < self.table.fields.len() => {
                Err(Error::refused("a later input lacks a column, and LOAD needs them all"))
            }
            Route::Load(connection, sent, _) => {
                insert(&mut **connection, 0..batch.rows).map(|()| (*sent += batch.rows as u64, Vec::new()).1)
            }
            Route::Whole(connection) => isolate(batch, |rows| {
                connection.execute(if dialect.is_db2() {
                    "SAVEPOINT longshore ON ROLLBACK RETAIN CURSORS"
                } else {
                    "SAVEPOINT longshore"
                })?;
                let outcome = insert(&mut **connection, rows);
                // Where the savepoint is gone, so are the earlier rows.
                let undone =
                    outcome.as_ref().err().map(|_| connection.execute("ROLLBACK TO SAVEPOINT longshore")).transpose();
                match (undone.and_then(|_| connection.execute("RELEASE SAVEPOINT longshore")), outcome) {
                    (Err(_), Err(cause)) => Err(Error::refused(cause)),
                    (Err(error), _) if !matches!(dialect, Dialect::Other(_)) => Err(Error::refused(error)),
                    (_, outcome) => outcome,
                }
            }),
            _ => {
                drop(route);
                self.on_any_connection(|connection| {
                    isolate(batch, |rows| {
                        connection.begin()?;
                        if dialect == Dialect::Postgres && self.staging.is_some() {
                            // The commit of the renaming puts all earlier ones on disk.
                            connection.execute("SET LOCAL synchronous_commit = off")?;
                        }
                        let outcome = insert(connection, rows);
                        let ended = connection.end(outcome.is_ok());
                        outcome.and(ended)
                    })
                })
            }
        }
    }

    fn on_any_connection<T>(&self, work: impl FnOnce(&mut dyn Connection) -> Result<T>) -> Result<T> {
        let mut reserve = match self.reserve.try_lock() {
            Some(reserve) => reserve,
            None => match self.server.take() {
                Ok(mut connection) => return work(&mut *connection).inspect(|_| self.server.give(connection)),
                Err(_) => self.reserve.lock(),
            },
        };
        let mut connection = reserve.take().map_or_else(|| self.server.take(), Ok)?;
        work(&mut *connection).inspect(|_| *reserve = Some(connection))
    }

    /// Makes the rows visible, and returns what a user should know of the way that they took.
    pub fn commit(mut self) -> Result<Vec<String>> {
        if let Route::Undecided(options) = self.route.get_mut() {
            let options = options.clone();
            *self.route.get_mut() = self.by_load(&options, &Vec::from_iter(&self.table.fields))?;
        }
        match self.route.get_mut() {
            Route::Whole(connection) => connection.end(true)?,
            Route::Load(connection, sent, messages) => {
                let (counters, sent, messages) = (connection.end_load()?, *sent, messages.clone());
                *self.route.get_mut() = Route::Ended;
                let is_empty = self.writing.load.as_ref().is_some_and(|options| options.dictionary == Some(3));
                if !is_empty && [counters.read, counters.loaded, counters.committed] != [sent; 3]
                    || counters.rejected + counters.deleted > 0
                {
                    let fate =
                        if self.staging.is_some() { "no table was created" } else { "the loaded rows are committed" };
                    return Err(Error::refused(format!(
                        "Db2's LOAD got {sent} rows, and has read {}, loaded {}, rejected {} and deleted {}; {fate}. Its messages are in {}, and --no-db2-load would keep each refused row",
                        counters.read,
                        counters.loaded,
                        counters.rejected,
                        counters.deleted,
                        messages.display()
                    )));
                }
                self.notes
                    .get_mut()
                    .push(format!("Loaded through Db2's LOAD, whose messages are in {}", messages.display()));
            }
            _ => {}
        }
        *self.route.get_mut() = Route::Ended;
        if let Some(connection) = self.reserve.get_mut().take() {
            self.server.give(connection);
        }
        self.staging.iter().try_for_each(|staging| staging.finish(&self.server))?;
        self.staging = None;
        Ok(std::mem::take(self.notes.get_mut()))
    }
}

impl Drop for Sink {
    fn drop(&mut self) {
        *self.reserve.get_mut() = None;
        // Closing a connection rolls its transaction back, and leaves its load pending.
        let was_loading = matches!(std::mem::replace(self.route.get_mut(), Route::Ended), Route::Load(..));
        if let Some(mut connection) =
            (was_loading || self.staging.is_some()).then(|| self.server.connect().ok()).flatten()
        {
            was_loading.then(|| connection.terminate_load(&self.table.sql, &Vec::from_iter(&self.table.fields)));
            self.staging.is_some().then(|| connection.execute(&format!("DROP TABLE {}", self.table.sql)));
        }
    }
}
