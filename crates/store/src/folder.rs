//! A table's folder, and who is using it.
//!
//! Readers and writers hold a shared lock on the folder. Whoever can lock it exclusively knows
//! that files which the catalog does not name are of no use to anyone, and deletes them. The
//! system frees a dead process's locks.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use longshore_core::{IoContext, Result};

use crate::storage;

/// While this lives, no file of the folder is deleted.
pub struct Folder {
    /// For locks and temporary files.
    pub path: PathBuf,
    /// Where the table's files are, which is the same unless the database has storage of its own.
    pub files: PathBuf,
    _lock: Option<File>,
}

impl Folder {
    /// Starts to use a folder, and makes it if need be.
    pub fn enter(path: PathBuf, files: PathBuf) -> Result<Self> {
        loop {
            let handle = match File::open(&path) {
                Err(error) if error.kind() == ErrorKind::NotFound => {
                    fs::create_dir_all(&path).doing("create", &path)?;
                    continue;
                }
                opened => opened.doing("open", &path)?,
            };
            handle.lock_shared().doing("lock", &path)?;
            // A sweep may have removed the folder between the opening and the lock.
            if path.exists() {
                if files != path && !storage::is_object(&files) {
                    // Storage that is not mounted must not be made anew.
                    fs::create_dir(&files)
                        .or_else(|error| files.is_dir().then_some(()).ok_or(error))
                        .doing("create", &files)?;
                }
                return Ok(Self { path, files, _lock: Some(handle) });
            }
        }
    }

    /// The files of a table whose folder another process has entered on this one's behalf.
    pub fn visit(files: PathBuf) -> Self {
        Self { path: std::env::temp_dir(), files, _lock: None }
    }

    /// Makes the names of new files durable.
    pub fn sync(&self) -> Result<()> {
        match self.files.parent() {
            _ if storage::is_object(&self.files) => Ok(()),
            Some(storage) if self.files != self.path => sync(&self.files).and_then(|()| sync(storage)),
            _ => sync(&self.files),
        }
    }
}

/// Makes the names in any folder durable.
pub fn sync(path: &Path) -> Result<()> {
    File::open(path).and_then(|folder| folder.sync_all()).doing("write", path)
}

/// If nobody is using the folder, deletes the files that `needed` does not list, or the whole
/// folder if it lists no table. What cannot be deleted now is left for the next sweep.
pub fn sweep(path: &Path, files: &Path, needed: impl FnOnce() -> Result<Option<HashSet<String>>>) {
    let Some(_exclusive) = File::open(path).ok().filter(|handle| handle.try_lock().is_ok()) else { return };
    match needed() {
        // The folder is what leads to the files, so it goes last.
        Ok(None) if storage::clear(files, |_| false).is_ok() => {
            drop((!storage::is_object(files)).then(|| fs::remove_dir(files)));
            drop(fs::remove_dir_all(path));
        }
        Ok(Some(needed)) => drop(storage::clear(files, |name| name == crate::lock::TURN || needed.contains(name))),
        _ => {}
    }
}
