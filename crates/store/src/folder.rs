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
    pub fn enter(path: PathBuf) -> Result<Self> {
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
                return Ok(Self { files: path.clone(), path, _lock: Some(handle) });
            }
        }
    }

    /// With its files in another place. That is made only for a table that `is_empty`, and the storage above it never
    /// is: if either is missing, the storage is not mounted, and new files would vanish under the mount.
    pub fn with_files(self, files: PathBuf, is_empty: bool) -> Result<Self> {
        if files != self.path && !storage::is_object(&files) {
            let made = if is_empty { fs::create_dir(&files) } else { Ok(()) };
            files.metadata().map_err(|error| made.err().unwrap_or(error)).doing("open", &files)?;
        }
        Ok(Self { files, ..self })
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

/// Where a table's files are, and which of them it needs unless it is gone.
pub type Needs = (PathBuf, Option<HashSet<String>>);

/// If nobody is using a table's folder, deletes the files that it does not need, or the whole
/// folder if it is gone. What cannot be deleted now is left for the next sweep.
pub fn sweep(path: &Path, needs: impl FnOnce() -> Result<Needs>) {
    let Some(_exclusive) = File::open(path).ok().filter(|handle| handle.try_lock().is_ok()) else { return };
    let Ok((files, needed)) = needs() else { return };
    match needed {
        Some(needed) => drop(storage::clear(&files, |name| name == crate::lock::TURN || needed.contains(name))),
        // The folder is what leads to the files, so it goes last.
        None if storage::clear(&files, |_| false).is_ok() => {
            drop((!storage::is_object(&files)).then(|| fs::remove_dir(files)));
            drop(fs::remove_dir_all(path));
        }
        None => {}
    }
}
