//! Verifying a whole database, and copying one that is in use.

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use longshore_core::{Error, IoContext, Result, parallel};

use crate::catalog::TableState;
use crate::database::{CATALOG, TABLES};
use crate::dictionary::table::TableDictionary;
use crate::folder;
use crate::keys::{HASH_BITS, Run};
use crate::{Database, RowGroup, Snapshot, storage};

const REJECTS: &str = "rejects";

/// What a check of one table has found.
pub struct Findings {
    /// Its name, or that of its folder if the catalog is at fault.
    pub table: String,
    /// Its live rows.
    pub rows: u64,
    /// What is wrong, each with its file.
    pub faults: Vec<String>,
}

impl Snapshot {
    /// Reads and decodes all that the table has. The first fault of each segment is enough.
    fn faults(&self, threads: usize) -> Vec<Error> {
        let (columns, folder) =
            (Vec::from_iter(self.table.columns.iter().map(|column| column.ty).enumerate()), &self.folder.files);
        let decode = |group: &RowGroup| group.read_all_rows(&columns).and_then(|_| group.record_numbers()).map(drop);
        let segments = self.segments.iter().map(|segment| {
            let groups = segment.groups()?;
            parallel::map(threads, groups.len(), |at| decode(&groups[at])).map(drop)
        });
        let dictionary = self.dictionary.iter().map(|info| {
            let dictionary = TableDictionary::at(folder.join(&info.file), columns.len());
            (0..columns.len()).try_for_each(|column| dictionary.column(column).map(drop))
        });
        let runs = self.runs.iter().map(|info| {
            let mut entries = 0;
            Run::open(folder, info)?.scan(&(0..1 << HASH_BITS), |_, _| true, |_| entries += 1)?;
            if entries == info.entries {
                Ok(())
            } else {
                Err(Error::damaged(&folder.join(&info.file), "it is not the index that the catalog names"))
            }
        });
        segments.chain(dictionary).chain(runs).filter_map(Result::err).collect()
    }
}

impl Database {
    /// Verifies the catalog and every file that it names.
    pub fn check(&self, threads: usize) -> Result<Vec<Findings>> {
        self.catalog.read(|session| {
            session.check_structure(true).and_then(|()| session.schemas()).and_then(|_| session.unfinished())
        })?;
        self.views().and(self.partitions()).and(self.is_lenient())?;
        let mut all = Vec::new();
        for id in self.catalog.read(|session| session.table_ids())? {
            // A table may be dropped meanwhile.
            let known =
                self.catalog.read(|session| session.standing(&id)?.map(|_| session.check_table(&id)).transpose());
            let (table, rows, faults) = match known.and_then(|_| self.snapshot_of(id.clone(), None)) {
                Ok(Some(snapshot)) => (snapshot.table.name.to_string(), snapshot.rows(), snapshot.faults(threads)),
                Ok(None) => continue,
                Err(fault) => (id, 0, vec![fault]),
            };
            let mut faults = Vec::from_iter(faults.iter().map(Error::to_string));
            faults.dedup();
            all.push(Findings { table, rows, faults });
        }
        all.sort_by(|a, b| a.table.cmp(&b.table));
        Ok(all)
    }

    /// Copies what one commit left, and the rejects, into an empty folder. Returns the copy and its bytes.
    pub fn copy_into(&self, target: &Path, threads: usize) -> Result<(Self, u64)> {
        // A table's files stay while its folder is entered, so that has to come before the catalog is read.
        let (mut entered, mut ids) = (HashMap::new(), self.catalog.read(|session| session.table_ids())?);
        let copy = loop {
            for id in ids {
                entered.insert(id.clone(), self.enter(&id)?);
            }
            self.catalog.copy_to(&target.join(CATALOG))?;
            let copy = Self::open_existing(target)?;
            ids = copy.catalog.read(|session| session.table_ids())?;
            if ids.iter().all(|id| entered.contains_key(id)) {
                break copy;
            }
            ids.retain(|id| !entered.contains_key(id));
            fs::remove_file(target.join(CATALOG)).doing("remove", target)?;
        };
        // Each file has its source, and its place in the copy.
        let (mut files, mut folders) = (Vec::new(), vec![PathBuf::from(TABLES)]);
        copy.catalog.write(|session| {
            for id in &ids {
                let (source, folder) = (self.files_of(session, id)?, Path::new(TABLES).join(id));
                let names = session.state(id)?.into_iter().flat_map(TableState::files);
                files.extend(names.map(|name| (source.join(&name), folder.join(name))));
                folders.push(folder);
            }
            session.set(storage::STORAGE, &None::<&str>)?;
            session.unfinished()?.iter().try_for_each(|load| session.remove_unfinished(&load.id))
        })?;
        let mut unread = Vec::from_iter(self.path().join(REJECTS).exists().then(|| PathBuf::from(REJECTS)));
        while let Some(folder) = unread.pop() {
            let source = self.path().join(&folder);
            for entry in fs::read_dir(&source).doing("read", &source)? {
                let entry = entry.doing("read", &source)?;
                match entry.file_name() {
                    // A running load's rejects are hidden until it commits.
                    name if name.as_encoded_bytes().starts_with(b".") => {}
                    name if entry.file_type().is_ok_and(|kind| kind.is_dir()) => unread.push(folder.join(name)),
                    name => files.push((entry.path(), folder.join(name))),
                }
            }
            folders.push(folder);
        }
        folders
            .iter()
            .try_for_each(|folder| fs::create_dir(target.join(folder)).doing("create", target.join(folder)))?;
        let sizes = parallel::map(threads, files.len(), |at| {
            let (from, to) = (&files[at].0, target.join(&files[at].1));
            let bytes = storage::copy(from, &to).doing("copy", from)?;
            File::open(&to).and_then(|file| file.sync_all()).doing("write", &to).map(|()| bytes)
        })?;
        folders
            .iter()
            .map(|folder| target.join(folder))
            .chain([target.join(CATALOG), target.into()])
            .try_for_each(|path| folder::sync(&path))?;
        Ok((copy, sizes.iter().sum()))
    }
}
