//! Either end of a move: its tables, and their rows as cursors.

use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};

use arrow_array::cast::AsArray;
use longshore_core::{
    Batch, Cursor, Decoded, Error, Place as Position, Progress, Reject, Result, RowExpr, Rows, Table, TableName,
    Target, Writer,
};
use longshore_formats::LoadSource;
use longshore_remote::{Address, Described, Inventory, Reading, RemoteTable, Server, Wanted};
use longshore_store::Database;

use super::{Languages, folder};
use crate::cursor_of;
use crate::turns::Turns;

/// A database, or a folder of files.
#[derive(Clone, Debug)]
pub enum Place {
    /// A Longshore database, which need not exist.
    Store(PathBuf),
    /// A live one.
    Live(Arc<Server>),
    /// Data files, with their definitions or without.
    Files(PathBuf),
}

/// Takes the records of a file that are no rows of its table.
pub type OnRejects = Box<dyn FnMut(&[Reject]) -> Result<()> + Send>;

/// Passes batches, in their order, to whoever reads a cursor. `None` says that there are no more.
struct Channel(mpsc::SyncSender<Result<Option<Batch>>>, Turns);

impl Target for Channel {
    fn writer(&self) -> Result<Box<dyn Writer + '_>> {
        Ok(Box::new(self))
    }
}

impl Writer for &Channel {
    fn write(&mut self, decoded: &Decoded, place: &Position) -> Result<()> {
        let send = || self.0.send(Ok(Some(decoded.batch.clone())));
        self.1.take(place, || send().map_err(|_| Error::refused("nobody wants the rows")))
    }
}

/// A live table, as far as reading it needs.
pub(super) fn described(name: &TableName, own: &RemoteTable) -> Described {
    Described { sql: own.own_rows.clone(), ..Described::new(Table::new(name.clone(), own.columns()), 0) }
}

fn select(list: &str, table: &Described, condition: Option<&str>) -> String {
    let condition = condition.map(|condition| format!(" WHERE {condition}"));
    format!("SELECT {list} FROM {}{}", table.sql, condition.unwrap_or_default())
}

fn satisfying(batch: Batch, condition: &dyn RowExpr) -> Result<Batch> {
    let outcome = condition.evaluate(&batch.project(condition.columns()))?;
    batch.filter(outcome.columns[0].as_boolean_opt().ok_or_else(|| Error::refused("--where is not a condition"))?)
}

impl Place {
    /// What an address is now. A folder is a Longshore database if it has a catalog or nothing at all.
    pub fn open(address: &Address) -> Result<Self> {
        let is_empty = |path: &Path| path.read_dir().map_or(true, |mut entries| entries.next().is_none());
        Ok(match address {
            Address::Folder(path) if is_empty(path) || Database::open(path)?.is_some() => Self::Store(path.clone()),
            Address::Folder(path) => Self::Files(path.clone()),
            live => Self::Live(Server::open(live)?),
        })
    }

    /// What messages call it.
    pub fn name(&self) -> String {
        match self {
            Self::Store(path) | Self::Files(path) => path.display().to_string(),
            Self::Live(server) => server.address.to_string(),
        }
    }

    pub(super) fn inventory(&self, is_wanted: Wanted, languages: Languages) -> Result<Inventory> {
        let database = match self {
            Self::Live(server) => return server.inventory(is_wanted),
            Self::Files(path) => return folder::inventory(path, is_wanted, languages),
            Self::Store(path) => Database::open_existing(path)?,
        };
        let mut inventory = Inventory::default();
        for name in database.tables()?.iter().filter(|name| is_wanted(name)) {
            let snapshot = database.table(name)?;
            let bytes = snapshot.rows() * 8 * snapshot.table.columns.len() as u64;
            inventory.tables.push(Described::new(snapshot.table, bytes));
        }
        inventory.others.extend(
            database.views()?.iter().filter(|view| is_wanted(&view.name)).map(|view| format!("view {}", view.name)),
        );
        Ok(inventory)
    }

    /// The table of a database that a load of this name would go to.
    pub(super) fn find(&self, name: &TableName) -> Result<Option<Described>> {
        Ok(match self {
            Self::Store(path) => {
                let snapshot = Database::open(path)?.map_or(Ok(None), |database| database.snapshot(name))?;
                snapshot.map(|snapshot| Described::new(snapshot.table, 0))
            }
            Self::Live(server) => RemoteTable::find(server, name)?.map(|own| described(name, &own)),
            Self::Files(_) => None,
        })
    }

    /// The rows of a table that satisfy any condition.
    pub(super) fn read(
        &self,
        table: &Described,
        condition: Option<&str>,
        threads: usize,
        languages: Languages,
        mut on_rejects: OnRejects,
    ) -> Result<Cursor> {
        let own = table.table.clone();
        let rows: Rows = match self {
            Self::Live(server) => {
                let query = select(&table.select_list(server.dialect), table, condition);
                let cursor = longshore_remote::read(server, &query, &Reading { streams: threads, split_by: None })?;
                let is_alike = cursor.table.columns.len() == own.columns.len();
                return is_alike
                    .then_some(Cursor { table: own, ..cursor })
                    .ok_or_else(|| Error::refused("the table has just been altered"));
            }
            Self::Store(path) => {
                let (rows, columns) =
                    (Database::existing(path, &own.name)?.1.subset()?, Vec::from_iter(0..own.columns.len()));
                Box::new((0..rows.group_count()).map(move |group| rows.scan(group).batch(&columns)))
            }
            Self::Files(_) if table.sql.is_empty() => Box::new(std::iter::empty()),
            Self::Files(_) => {
                let ((inputs, format), (sender, batches)) = (folder::inputs(table), mpsc::sync_channel(threads));
                let source = LoadSource::open(inputs, folder::options(format)?, &[Some(&own.columns)])?;
                let stream = move || {
                    let channel = Channel(sender, Turns::default());
                    let counts = longshore_pipeline::run(
                        source.source(),
                        &channel,
                        threads,
                        &mut on_rejects,
                        &Progress::default(),
                    );
                    drop(channel.0.send(counts.and_then(|_| source.check_end()).map(|()| None)));
                };
                std::thread::Builder::new().spawn(stream).map_err(|error| Error::io("start a thread", error))?;
                Box::new(
                    std::iter::from_fn(move || {
                        batches
                            .recv()
                            .unwrap_or_else(|_| Err(Error::refused("the file was not read to its end")))
                            .transpose()
                    })
                    .fuse(),
                )
            }
        };
        let rows = match condition.map(|condition| (languages.compile)(&own, condition)).transpose()? {
            Some(condition) => Box::new(rows.map(move |batch| satisfying(batch?, &*condition))),
            None => rows,
        };
        Ok(cursor_of(self.name(), own, rows, Vec::new()))
    }

    /// How many rows a table of a database has.
    pub(super) fn rows(&self, table: &Described) -> Result<u64> {
        match self {
            Self::Store(path) => Ok(Database::existing(path, &table.table.name)?.1.rows()),
            _ => self.count(table, None)?.ok_or_else(|| Error::refused("the server does not count the table's rows")),
        }
    }

    /// How many such rows a server itself counts.
    pub(super) fn count(&self, table: &Described, condition: Option<&str>) -> Result<Option<u64>> {
        let Self::Live(server) = self else { return Ok(None) };
        let count = if server.dialect.is_db2() { "COUNT_BIG(*)" } else { "COUNT(*)" };
        server.number(&select(count, table, condition)).map(|count| count.map(|count| count as u64))
    }
}
