//! A copy of a database that appears only when it is whole and has been read back.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use longshore_core::{Error, IoContext, Result};
use longshore_store::{Database, Findings};

use crate::Resources;

/// Copies a database to a new or empty folder. Returns what its tables have, and their bytes.
pub fn back_up(source: &Path, target: &Path, resources: Resources) -> Result<(Vec<Findings>, u64)> {
    let (database, threads) = (Database::open_existing(source)?, resources.budget()?.threads);
    let target = &target.canonicalize().or_else(|_| std::path::absolute(target)).doing("find", target)?;
    if target.exists() && !target.read_dir().is_ok_and(|mut files| files.next().is_none()) {
        return Err(Error::refused(format!("{} exists; name a new or empty folder", target.display())));
    }
    let parent = target.parent().unwrap_or(target);
    fs::create_dir_all(parent).doing("create", parent)?;
    // A mount point cannot be renamed over.
    let is_mounted = target.metadata().is_ok_and(|own| parent.metadata().is_ok_and(|above| above.dev() != own.dev()));
    if is_mounted {
        return Err(Error::refused(format!("{} is a mount point; name a new folder in it", target.display())));
    }
    let draft =
        tempfile::Builder::new().prefix(".longshore-").tempdir_in(parent).doing("create a folder in", parent)?;
    let (copy, bytes) = database.copy_into(draft.path(), threads)?;
    let findings = copy.check(threads)?;
    if let Some(fault) = findings.iter().flat_map(|table| &table.faults).next() {
        return Err(Error::refused(format!("no backup was made, as in the copy {fault}; run `longshore check`")));
    }
    let publish = || {
        fs::set_permissions(draft.path(), source.metadata()?.permissions())?;
        fs::rename(draft.path(), target).and_then(|()| File::open(parent)?.sync_all())
    };
    publish().doing("create", target).map(|()| (findings, bytes))
}
