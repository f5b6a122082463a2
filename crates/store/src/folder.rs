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

/// While this lives, no file of the folder is deleted.
pub struct Folder {
    pub path: PathBuf,
    handle: File,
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
                return Ok(Self { path, handle });
            }
        }
    }

    /// Makes the names of new files durable.
    pub fn sync(&self) -> Result<()> {
        self.handle.sync_all().doing("write", &self.path)
    }
}

/// Makes the names in any folder durable.
pub fn sync(path: &Path) -> Result<()> {
    File::open(path).and_then(|folder| folder.sync_all()).doing("write", path)
}

/// If nobody is using the folder, deletes the files that `needed` does not list, or the whole
/// folder if it lists no table. What cannot be deleted now is left for the next sweep.
pub fn sweep(path: &Path, needed: impl FnOnce() -> Result<Option<HashSet<String>>>) {
    let Some(_exclusive) = File::open(path).ok().filter(|handle| handle.try_lock().is_ok()) else { return };
    match needed() {
        Ok(None) => drop(fs::remove_dir_all(path)),
        Ok(Some(needed)) => {
            let files = fs::read_dir(path).into_iter().flatten().flatten();
            let unneeded = files.filter(|file| {
                file.file_name().to_str().is_some_and(|name| name != crate::lock::TURN && !needed.contains(name))
            });
            unneeded.for_each(|file| drop(fs::remove_file(file.path())));
        }
        Err(_) => {}
    }
}
