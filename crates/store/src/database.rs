//! A database: a folder with a catalog and one subfolder per table.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use longshore_core::{Error, IoContext, Name, Result, Table, TableName};

use crate::catalog::{Catalog, TableState};
use crate::folder::{self, Folder};
use crate::snapshot::Snapshot;

const CATALOG: &str = "catalog.sqlite";
const TABLES: &str = "tables";
const LENIENT: &str = "lenient";

/// An open database. Any number of processes may have it open at once.
pub struct Database {
    path: PathBuf,
    pub(crate) catalog: Catalog,
}

impl Database {
    /// Opens the database in a folder, if there is one.
    pub fn open(path: &Path) -> Result<Option<Self>> {
        let catalog = path.join(CATALOG);
        let open = || Ok(Self { path: path.to_owned(), catalog: Catalog::open(&catalog)? });
        catalog.try_exists().doing("open the database", path)?.then(open).transpose()
    }

    /// Opens the database in a folder, and creates both if need be.
    pub fn open_or_create(path: &Path) -> Result<Self> {
        if let Some(database) = Self::open(path)? {
            return Ok(database);
        }
        // A new catalog would name no file, and the next sweep would delete them all.
        if fs::read_dir(path.join(TABLES)).is_ok_and(|mut tables| tables.next().is_some())
            && !path.join(CATALOG).exists()
        {
            return Err(Error::damaged(path, format!("it has a folder named {TABLES} but no {CATALOG}")));
        }
        fs::create_dir_all(path.join(TABLES)).doing("create the database", path)?;
        let catalog = Catalog::open(&path.join(CATALOG))?;
        folder::sync(path)?;
        folder::sync(&path.join(".."))?;
        Ok(Self { path: path.to_owned(), catalog })
    }

    /// The database's folder.
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn tables_folder(&self) -> PathBuf {
        self.path.join(TABLES)
    }

    /// The name of every table.
    pub fn tables(&self) -> Result<Vec<TableName>> {
        Ok(self.catalog.read(|session| session.tables())?.into_iter().map(|(_, name)| name).collect())
    }

    /// Whether loads follow Db2's lenient rules unless they say otherwise.
    pub fn is_lenient(&self) -> Result<bool> {
        Ok(self.catalog.read(|session| session.setting(LENIENT))?.unwrap_or(false))
    }

    /// Sets that.
    pub fn set_lenient(&self, lenient: bool) -> Result<()> {
        self.catalog.write(|session| session.set(LENIENT, lenient).map(Ok))
    }

    /// Creates a schema. Returns false if it exists.
    pub fn create_schema(&self, name: &Name) -> Result<bool> {
        self.catalog.write(|session| session.add_schema(name).map(Ok))
    }

    /// Drops a schema that has no tables. Returns false if there is none.
    pub fn drop_schema(&self, name: &Name) -> Result<bool> {
        self.catalog.write(|session| {
            let schemas = session.schemas()?;
            let Some(schema) = name.find_in(schemas.iter()).map(|position| &schemas[position]) else {
                return Ok(Ok(false));
            };
            if let Some((_, table)) =
                session.tables()?.iter().find(|(_, table)| table.schema.identity() == schema.identity())
            {
                return Ok(Err(Error::refused(format!(
                    "schema {schema} still has table {table}; drop its tables first"
                ))));
            }
            if let Some(view) = session.views()?.iter().find(|view| view.name.schema.identity() == schema.identity()) {
                return Ok(Err(Error::refused(format!("schema {schema} still has view {}; drop it first", view.name))));
            }
            session.remove_schema(schema).map(|()| Ok(true))
        })
    }

    /// Creates an empty table, and its schema if need be. Returns false if the table exists.
    pub fn create_table(&self, table: &Table) -> Result<bool> {
        table.validate()?;
        self.catalog.write(|session| session.add_table(&crate::unique_name(), table).map(Ok))
    }

    /// Drops a table. Returns false if there is none.
    pub fn drop_table(&self, name: &TableName) -> Result<bool> {
        let dropped = self
            .catalog
            .write(|session| session.find(name)?.map(|(id, _)| session.remove_table(&id)).transpose().map(Ok))?;
        self.sweep(None);
        Ok(dropped.is_some())
    }

    /// A table as it is now, if there is one of that name. Later commits do not change it.
    pub fn snapshot(&self, name: &TableName) -> Result<Option<Snapshot>> {
        let Some((id, _)) = self.catalog.read(|session| session.find(name))? else { return Ok(None) };
        // The files that the state names are safe only once the folder is locked.
        let folder = Folder::enter(self.tables_folder().join(&id))?;
        Ok(self.state(&id)?.map(|state| Snapshot::new(id, folder, state)))
    }

    /// The same, and until it is dropped, or a load made from it ends, nobody else commits to the table.
    pub fn snapshot_in_turn(&self, name: &TableName) -> Result<Option<Snapshot>> {
        let Some(Snapshot { id, folder, .. }) = self.snapshot(name)? else { return Ok(None) };
        let turn = Some(folder.lock_for_commit()?);
        Ok(self.state(&id)?.map(|state| Snapshot { turn, ..Snapshot::new(id, folder, state) }))
    }

    /// A table that must exist in a database that may not.
    pub fn existing(path: &Path, name: &TableName) -> Result<(Self, Snapshot)> {
        let database = Self::open(path)?.ok_or_else(|| Error::no_table(name, path))?;
        let snapshot = database.snapshot(name)?.ok_or_else(|| Error::no_table(name, path))?;
        Ok((database, snapshot))
    }

    pub(crate) fn state(&self, id: &str) -> Result<Option<TableState>> {
        self.catalog.read(|session| session.state(id))
    }

    /// Deletes what dropped tables and failed creations left, and what one table no longer needs.
    pub(crate) fn sweep(&self, table: Option<&str>) {
        let Ok(mut known) = self.catalog.read(|session| session.table_ids()).map(HashSet::<_>::from_iter) else {
            return;
        };
        table.map(|id| known.remove(id));
        for entry in fs::read_dir(self.tables_folder()).into_iter().flatten().flatten() {
            if let Some(id) = entry.file_name().to_str().filter(|id| crate::is_unique_name(id) && !known.contains(*id))
            {
                folder::sweep(&entry.path(), || Ok(self.state(id)?.map(TableState::files)));
            }
        }
    }
}
