//! A database: a folder with a catalog and one subfolder per table.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Once;

use longshore_core::{Error, IoContext, Name, Result, Table, TableName};

use crate::Written;
use crate::catalog::{Catalog, Failure, Session, Sql, TableState};
use crate::folder::{self, Folder, Needs};
use crate::lock::{self, Access, Turn};
use crate::restart::RESTARTS;
use crate::snapshot::Snapshot;
use crate::storage::STORAGE;

pub(crate) const CATALOG: &str = longshore_core::CATALOG_FILE;
pub(crate) const TABLES: &str = "tables";
/// The folder in which each running utility keeps a file.
pub const UTILITIES: &str = "utilities";
const LENIENT: &str = "lenient";
pub(crate) const PARTITIONS: &str = "partitions";
const USUAL_PARTITIONS: u32 = 4;

/// An open database. Any number of processes may have it open at once.
pub struct Database {
    path: PathBuf,
    pub(crate) catalog: Catalog,
    identity: Option<(u64, u64)>,
    swept: Once,
}

fn identity(folder: &Path) -> Option<(u64, u64)> {
    folder.join(CATALOG).metadata().ok().map(|file| (file.dev(), file.ino()))
}

/// Whether a name in [`UTILITIES`] is a utility's. A database may be made in a folder that has its owner's files too.
pub fn is_status_file(name: &str) -> bool {
    let is_number = |part: &str| part.parse::<u128>().is_ok();
    name.strip_suffix(".json").is_some_and(|stem| stem.split('-').map(is_number).eq([true; 3]))
}

/// Fails if an output would take the place of any database's catalog, and so lose all its tables.
pub fn spare_catalog(output: &Path) -> Result<()> {
    match output.canonicalize() {
        Ok(file) if file.ends_with(CATALOG) && file.with_file_name(TABLES).is_dir() => {
            Err(Error::usage(format!("{} is the catalog of a database; name another file", output.display())))
        }
        _ => Ok(()),
    }
}

/// A new catalog would name none of these, and the next sweep would delete them all.
fn has_tables(folder: &Path) -> bool {
    fs::read_dir(folder.join(TABLES)).is_ok_and(|mut tables| tables.next().is_some())
}

impl Database {
    fn at(path: &Path) -> Result<Self> {
        let catalog = Catalog::open(&path.join(CATALOG), || has_tables(path))?;
        Ok(Self { path: path.to_owned(), catalog, identity: identity(path), swept: Once::new() })
    }

    /// Opens the database in a folder, if there is one.
    pub fn open(path: &Path) -> Result<Option<Self>> {
        path.join(CATALOG).try_exists().doing("open the database", path)?.then(|| Self::at(path)).transpose()
    }

    /// Opens one that must exist.
    pub fn open_existing(path: &Path) -> Result<Self> {
        Self::open(path)?.ok_or_else(|| Error::refused(format!("there is no database in {}", path.display())))
    }

    /// Opens the database in a folder, and creates both if need be.
    pub fn open_or_create(path: &Path) -> Result<Self> {
        if let Some(database) = Self::open(path)? {
            return Ok(database);
        }
        if has_tables(path) && !path.join(CATALOG).exists() {
            return Err(Error::damaged(path, format!("it has a folder named {TABLES} but no {CATALOG}")));
        }
        fs::create_dir_all(path.join(TABLES)).doing("create the database", path)?;
        let database = Self::at(path)?;
        folder::sync(path)?;
        folder::sync(&path.join(".."))?;
        Ok(database)
    }

    /// Deletes it, and its folder unless that has rejects or a user's own files in it.
    pub fn destroy(self) -> Result<()> {
        for table in self.tables()? {
            self.drop_table(&table)?;
        }
        for load in self.unfinished()? {
            if let Some((restart, load)) = self.take_over(&load.id)? {
                restart.discard(load.written.as_ref())?;
            }
        }
        for folder in [TABLES, RESTARTS, UTILITIES].map(|name| self.path.join(name)) {
            for entry in fs::read_dir(&folder).into_iter().flatten().flatten() {
                let (name, path) = (entry.file_name().to_string_lossy().into_owned(), entry.path());
                if crate::is_unique_name(&name) {
                    fs::remove_dir_all(&path).doing("remove", &path)?;
                } else if is_status_file(&name) {
                    drop(fs::remove_file(path));
                }
            }
            drop(fs::remove_dir(folder));
        }
        fs::remove_file(self.path.join(CATALOG)).doing("remove", &self.path)?;
        drop((fs::remove_file(self.path.join(format!("{CATALOG}-journal"))), fs::remove_dir(&self.path)));
        Ok(())
    }

    /// Whether its folder still holds the catalog that was opened.
    pub fn is_current(&self) -> bool {
        identity(&self.path).is_some_and(|now| Some(now) == self.identity)
    }

    /// The database's folder.
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn tables_folder(&self) -> PathBuf {
        self.path.join(TABLES)
    }

    pub(crate) fn enter(&self, id: &str) -> Result<Folder> {
        Folder::enter(self.tables_folder().join(id))
    }

    /// Makes the folders of a table that has no files yet.
    pub(crate) fn enter_new(&self, id: &str) -> Result<Folder> {
        self.enter(id)?.with_files(self.catalog.read(|session| self.files_of(session, id))?, true)
    }

    /// Where a table's files are.
    pub(crate) fn files_of(&self, session: &Session, id: &str) -> Sql<PathBuf> {
        Ok(session.setting(STORAGE)?.flatten().unwrap_or_else(|| self.tables_folder()).join(id))
    }

    /// The name of every table.
    pub fn tables(&self) -> Result<Vec<TableName>> {
        Ok(self.catalog.read(|session| session.tables())?.into_iter().map(|(_, name)| name).collect())
    }

    /// Whether loads follow Db2's lenient rules unless they say otherwise.
    pub fn is_lenient(&self) -> Result<bool> {
        Ok(self.catalog.read(|session| session.setting(LENIENT))? == Some(1u32))
    }

    /// Sets that.
    pub fn set_lenient(&self, lenient: bool) -> Result<()> {
        self.catalog.write(|session| session.set(LENIENT, &u32::from(lenient)))
    }

    /// The number of hash partitions that a distributed table has.
    pub fn partitions(&self) -> Result<usize> {
        Ok(self.catalog.read(|session| session.setting(PARTITIONS))?.unwrap_or(USUAL_PARTITIONS) as usize)
    }

    /// A definition that holds together, with the partitions that it gets here.
    pub(crate) fn admit(&self, table: Table) -> Result<Table> {
        table.validate()?;
        Ok(Table { partitions: if table.distribution.is_some() { self.partitions()? } else { 1 }, ..table })
    }

    /// Creates a schema. Returns false if it exists.
    pub fn create_schema(&self, name: &Name) -> Result<bool> {
        self.catalog.write(|session| session.add_schema(name))
    }

    /// Drops a schema that has no tables. Returns false if there is none.
    pub fn drop_schema(&self, name: &Name) -> Result<bool> {
        self.catalog.write(|session| {
            let Some(schema) = session.find_schema(name)? else { return Ok(false) };
            if let Some((_, table)) =
                session.tables()?.iter().find(|(_, table)| table.schema.identity() == schema.identity())
            {
                return Err(Failure::refused(format!(
                    "schema {schema} still has table {table}; drop its tables first"
                )));
            }
            if let Some(view) = session.views()?.iter().find(|view| view.name.schema.identity() == schema.identity()) {
                return Err(Failure::refused(format!("schema {schema} still has view {}; drop it first", view.name)));
            }
            session.remove_schema(&schema).map(|()| true)
        })
    }

    /// Creates an empty table, and its schema if need be. Returns false if the table exists.
    pub fn create_table(&self, table: &Table) -> Result<bool> {
        let (id, table) = (crate::unique_name(), self.admit(table.clone())?);
        let is_new = self.catalog.write(|session| session.add_table(&id, &table))?;
        // The first to use the table would make its folders too, unless that one may only read.
        drop(is_new.then(|| self.enter_new(&id)));
        Ok(is_new)
    }

    /// Drops a table, and the foreign keys that refer to it. Returns the tables that had those, or nothing if there is no such table.
    pub fn drop_table(&self, name: &TableName) -> Result<Option<Vec<TableName>>> {
        let Some(family) = self.snapshots_in_turn(std::slice::from_ref(name), true)? else { return Ok(None) };
        let (id, name) = (&family[0].id, &family[0].table.name);
        let children = self.catalog.write(|session| {
            let mut names = Vec::new();
            for child in session.children(id)?.iter().filter(|child| *child != id) {
                let Some(TableState { mut table, .. }) = session.state(child)? else { continue };
                table.foreign_keys.retain(|key| !(key.enforced && key.parent.is_same(name)));
                session.redefine(child, &table)?;
                names.push(table.name);
            }
            session.remove_table(id).map(|()| names)
        })?;
        let id = id.clone();
        drop(family);
        self.sweep(&id);
        Ok(Some(children))
    }

    /// A table as it is now, if there is one of that name. Later commits do not change it.
    pub fn snapshot(&self, name: &TableName) -> Result<Option<Snapshot>> {
        let Some((id, _)) = self.catalog.read(|session| session.find(name))? else { return Ok(None) };
        self.snapshot_of(id, None)
    }

    /// The same for one who reads its rows, or else adds to them, and so waits while a load keeps such others out.
    pub fn snapshot_for(&self, name: &TableName, is_reader: bool) -> Result<Option<Snapshot>> {
        loop {
            match self.snapshot(name)? {
                Some(early) if lock::await_access(&early.folder.path, &early.table.name, is_reader)? => {}
                snapshot => return Ok(snapshot),
            }
        }
    }

    /// The same for a load, which until it ends leaves others only this access.
    pub fn snapshot_allowing(&self, name: &TableName, access: Access) -> Result<Option<Snapshot>> {
        match self.catalog.read(|session| session.find(name))? {
            Some((id, _)) if access != Access::Change => self.snapshot_of(id, Some(access)),
            Some(_) => self.snapshot_for(name, false),
            None => Ok(None),
        }
    }

    pub(crate) fn snapshot_of(&self, id: String, turn: Option<Access>) -> Result<Option<Snapshot>> {
        // The files that the state names are safe only once the folder is locked.
        let folder = self.enter(&id)?;
        let name = || self.state(&id).ok().flatten().map(|state| state.table.name.to_string()).unwrap_or_default();
        let turn = turn.map(|access| Turn::take(&folder.path, access, false, &name)).transpose()?;
        let (state, files) = self.catalog.read(|session| Ok((session.state(&id)?, self.files_of(session, &id)?)))?;
        let Some(state) = state else { return Ok(None) };
        let folder = folder.with_files(files, state.is_empty())?;
        Ok(Some(Snapshot { turn, ..Snapshot::new(id, folder, state) }))
    }

    /// The same, and until it is dropped, or a load made from it ends, nobody else commits to the table.
    pub fn snapshot_in_turn(&self, name: &TableName) -> Result<Option<Snapshot>> {
        Ok(self.snapshots_in_turn(std::slice::from_ref(name), false)?.and_then(|mut one| one.pop()))
    }

    /// The same for several tables and then, if wanted, all that depend on them. Each comes once, and none if one is missing.
    pub fn snapshots_in_turn(&self, names: &[TableName], with_descendants: bool) -> Result<Option<Vec<Snapshot>>> {
        let list = |session: &Session| {
            let (mut ids, mut seen, mut next) = (Vec::new(), HashSet::new(), 0);
            for name in names {
                let Some((id, _)) = session.find(name)? else { return Ok(None) };
                ids.extend(seen.insert(id.clone()).then_some(id));
            }
            while with_descendants && next < ids.len() {
                ids.extend(session.children(&ids[next])?.into_iter().filter(|id| seen.insert(id.clone())));
                next += 1;
            }
            Ok(Some(ids))
        };
        while let Some(ids) = self.catalog.read(list)? {
            // Every process takes turns in the same order, so none waits for one that waits for it.
            let ranked: BTreeMap<_, _> = ids.iter().zip(0..).collect();
            let take =
                |(id, position): (&String, usize)| Ok((position, self.snapshot_of(id.clone(), Some(Access::Change))?));
            let taken = ranked.into_iter().map(take).collect::<Result<BTreeMap<_, _>>>()?;
            if self.catalog.read(list)? == Some(ids) {
                return Ok(taken.into_values().collect());
            }
        }
        Ok(None)
    }

    /// A table that must exist in a database that may not.
    pub fn existing(path: &Path, name: &TableName) -> Result<(Self, Snapshot)> {
        let database = Self::open(path)?.ok_or_else(|| Error::no_table(name, path))?;
        database.table(name).map(|snapshot| (database, snapshot))
    }

    /// The rows of such a table that may be read.
    pub fn readable(path: &Path, name: &TableName) -> Result<Snapshot> {
        let snapshot = Self::open(path)?.map_or(Ok(None), |database| database.snapshot_for(name, true))?;
        snapshot.ok_or_else(|| Error::no_table(name, path))?.readable()
    }

    /// A table that must exist.
    pub fn table(&self, name: &TableName) -> Result<Snapshot> {
        self.snapshot(name)?.ok_or_else(|| Error::no_table(name, &self.path))
    }

    pub(crate) fn state(&self, id: &str) -> Result<Option<TableState>> {
        self.catalog.read(|session| session.state(id))
    }

    /// What a table and its unfinished loads need.
    fn needs(&self, session: &Session, id: &str) -> Sql<Needs> {
        let state = session.state(id)?;
        // One flipped bit could make a table seem to be gone, and cost all its files.
        if state.is_none() {
            session.check_structure(false)?;
        }
        let written = session.unfinished()?.into_iter().filter_map(|load| load.written);
        let written = written.filter(|written| written.table_id == id).map(Written::files);
        let needed = state.map(TableState::files).into_iter().chain(written).reduce(|all, more| &all | &more);
        Ok((self.files_of(session, id)?, needed))
    }

    /// Deletes what one table no longer needs.
    pub(crate) fn sweep_table(&self, id: &str) {
        folder::sweep(&self.tables_folder().join(id), || self.catalog.read(|session| self.needs(session, id)));
    }

    /// The same and, the first time, what dropped tables and failed creations left.
    pub(crate) fn sweep(&self, table: &str) {
        self.sweep_table(table);
        self.swept.call_once(|| {
            let Ok(known) = self.catalog.read(|session| session.table_ids()).map(HashSet::<_>::from_iter) else {
                return;
            };
            for entry in fs::read_dir(self.tables_folder()).into_iter().flatten().flatten() {
                if let Some(id) =
                    entry.file_name().to_str().filter(|id| crate::is_unique_name(id) && !known.contains(*id))
                {
                    self.sweep_table(id);
                }
            }
        });
    }
}
