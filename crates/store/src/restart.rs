//! Loads that have begun and not committed.
//!
//! The catalog has a row for each, which its commit removes. A folder beside the tables holds its own files, and
//! is locked while it runs.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use longshore_core::{IoContext, Result, TableName};
use serde::{Deserialize, Serialize};

use crate::{Database, Written};

pub(crate) const RESTARTS: &str = "restarts";
const MOMENT: Duration = Duration::from_millis(2);
/// A folder of this age that the catalog does not know was left by a crash.
const STALE: Duration = Duration::from_secs(60);

/// What the catalog says of such a load.
#[derive(Serialize, Deserialize)]
pub struct Unfinished {
    /// What tells it from any other.
    pub id: String,
    /// Its table.
    pub table: TableName,
    /// What it had written at its last consistency point, if it has had one.
    pub written: Option<Written>,
    /// What the loader needs to go on from there.
    pub notes: String,
}

/// The right to run one.
pub struct Restart<'a> {
    database: &'a Database,
    /// What tells it from any other.
    pub id: String,
    folder: PathBuf,
    _lock: File,
}

impl Database {
    /// All loads that have not committed, running or not, oldest first.
    pub fn unfinished(&self) -> Result<Vec<Unfinished>> {
        self.catalog.read(|session| session.unfinished())
    }

    /// Whether one of those is running.
    pub fn is_running(&self, id: &str) -> bool {
        File::open(self.path().join(RESTARTS).join(id)).is_ok_and(|folder| folder.try_lock_shared().is_err())
    }

    /// Takes over one that has stopped, as it now stands, unless another process has.
    pub fn take_over(&self, id: &str) -> Result<Option<(Restart<'_>, Unfinished)>> {
        let restart = Restart::of(self, id.into())?;
        Ok(restart.zip(self.unfinished()?.into_iter().find(|load| load.id == id)))
    }

    /// When a table last committed a load from this source.
    pub fn committed_from(&self, table_id: &str, source: &str) -> Result<Option<String>> {
        self.catalog.read(|session| session.committed_from(table_id, source))
    }
}

impl<'a> Restart<'a> {
    fn of(database: &'a Database, id: String) -> Result<Option<Self>> {
        let folder = database.path().join(RESTARTS).join(&id);
        let lock = fs::create_dir_all(&folder).and_then(|()| File::open(&folder)).doing("create", &folder)?;
        // One who only asks whether it runs holds the lock for a moment.
        for _ in 0..3 {
            match lock.try_lock() {
                Ok(()) => return Ok(Some(Self { database, id, folder, _lock: lock })),
                Err(TryLockError::WouldBlock) => std::thread::sleep(MOMENT),
                Err(TryLockError::Error(error)) => return Err(error).doing("lock", &folder),
            }
        }
        Ok(None)
    }

    /// Begins one, which the catalog does not have until it is saved.
    pub fn new(database: &'a Database) -> Result<Self> {
        let known = database.unfinished()?;
        for entry in fs::read_dir(database.path().join(RESTARTS)).into_iter().flatten().flatten() {
            let is_old = entry
                .metadata()
                .and_then(|folder| folder.modified())
                .is_ok_and(|time| time.elapsed().is_ok_and(|age| age > STALE));
            let id = entry.file_name().to_string_lossy().into_owned();
            if is_old
                && crate::is_unique_name(&id)
                && known.iter().all(|load| load.id != id)
                && !database.is_running(&id)
            {
                drop(fs::remove_dir_all(entry.path()));
            }
        }
        loop {
            if let Some(restart) = Self::of(database, crate::unique_name())? {
                return Ok(restart);
            }
        }
    }

    /// Where its own files go.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Records where it stands, durably.
    pub fn save(&self, table: &TableName, written: Option<Written>, notes: String) -> Result<()> {
        if written.is_some() {
            self.folder.ancestors().take(3).try_for_each(crate::folder::sync)?;
        }
        let load = Unfinished { id: self.id.clone(), table: table.clone(), written, notes };
        self.database.catalog.write(|session| session.save_unfinished(&load))
    }

    /// Gives it up, and frees what it has written.
    pub fn discard(self, written: Option<&Written>) -> Result<()> {
        self.database.catalog.write(|session| session.remove_unfinished(&self.id))?;
        written.inspect(|written| self.database.sweep(&written.table_id));
        self.conclude();
        Ok(())
    }

    /// Deletes its own files, once the catalog no longer has it.
    pub fn conclude(self) {
        drop(fs::remove_dir_all(&self.folder));
    }
}
