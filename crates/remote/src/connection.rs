//! What every kind of connection can do, and a server that hands them out.

use std::sync::Arc;

use longshore_core::{Batch, Column, ColumnType, Error, Native, Result};
use parking_lot::Mutex;

use crate::{Address, Db2Load, Dialect, odbc, postgres};

/// Readers pass rows on in batches of about so many bytes, or so many rows.
pub const BATCH: (usize, usize) = (3 << 20, 1 << 17);

/// A column of a query or a table, as its server describes it.
#[derive(Clone, Debug)]
pub struct Field {
    /// The column that holds its values.
    pub column: Column,
    /// Its name as the server spells it.
    pub label: String,
    /// Its type there.
    pub native: Native,
    /// Whether Longshore has no such type, so that its values travel as text.
    pub(crate) is_foreign: bool,
    /// The digits after a point that the server keeps of such text.
    pub(crate) places: Option<i64>,
    /// The most bytes of a string, where the server counts those.
    pub(crate) most_bytes: Option<usize>,
    /// Whether the server keeps text that is a number as a BIGINT or a DOUBLE.
    pub(crate) reads_numbers: bool,
    /// Whether the server makes its values, and takes none.
    pub(crate) is_computed: bool,
    /// Its ODBC type, size and digits.
    pub(crate) odbc: (i16, usize, i16),
}

/// Each value as text.
pub type Row = Vec<Option<String>>;
/// Takes a batch. An error ends the reading.
pub type Deliver<'a> = &'a mut dyn FnMut(Batch) -> Result<()>;

/// The parts of a catalog that ODBC lists.
#[derive(Clone, Copy)]
pub enum Listing {
    Tables,
    Columns,
    PrimaryKey,
    ForeignKeys,
    /// The foreign keys that refer to the table.
    Children,
    Indexes,
}

/// What Db2's LOAD has done.
#[derive(Debug, Default)]
pub struct LoadCounters {
    pub read: u64,
    pub loaded: u64,
    pub rejected: u64,
    pub deleted: u64,
    pub committed: u64,
}

/// What a statement has given: any result's headings and rows, and any count of the rows that it has changed.
#[derive(Default)]
pub struct Answer {
    pub labels: Vec<String>,
    pub rows: Vec<Row>,
    pub changed: Option<u64>,
}

pub trait Connection: Send {
    fn dialect(&self) -> Dialect;

    /// Runs a statement. If there are `parameters`, each has a `?` in it, and nothing else is one.
    fn answer(&mut self, sql: &str, parameters: &[&str]) -> Result<Answer>;

    fn query(&mut self, sql: &str, parameters: &[&str]) -> Result<Vec<Row>> {
        self.answer(sql, parameters).map(|answer| answer.rows)
    }

    fn describe(&mut self, query: &str) -> Result<Vec<Field>>;

    /// The type that a new column gets, if the server has one for it.
    fn declared(&mut self, ty: ColumnType) -> Result<Option<String>> {
        Ok(self.dialect().declared(ty))
    }

    /// A part of the catalog, in ODBC's layout. An empty schema or table stands for any.
    fn list(&mut self, _listing: Listing, _schema: &str, _table: &str) -> Result<Vec<Row>> {
        Ok(Vec::new())
    }

    /// The SQL that stands for one of the `bounds` of [`Self::read`], which is compared with a field.
    fn bound(&self, position: usize, field: &Field) -> String;

    /// Runs a query that has these fields, within a transaction.
    fn read(&mut self, query: &str, bounds: &[&str], fields: &[Field], deliver: Deliver) -> Result<()>;

    /// Adds rows to a table. After a failure some of them may be there until a rollback.
    fn insert(&mut self, table: &str, fields: &[&Field], rows: &Batch) -> Result<()>;

    fn begin(&mut self) -> Result<()>;

    fn end(&mut self, commits: bool) -> Result<()>;

    /// Has what is inserted go through Db2's LOAD.
    fn begin_load(&mut self, _table: &str, _fields: &[&Field], _replaces: bool, _options: &Db2Load) -> Result<()> {
        Err(Error::refused("the server has no LOAD"))
    }

    /// Commits that load.
    fn end_load(&mut self) -> Result<LoadCounters> {
        Ok(LoadCounters::default())
    }

    /// Undoes a load that another connection has left unfinished.
    fn terminate_load(&mut self, _table: &str, _fields: &[&Field]) -> Result<()> {
        Ok(())
    }

    fn execute(&mut self, sql: &str) -> Result<()> {
        self.query(sql, &[]).map(drop)
    }

    /// The schema of a table of Db2 whose name has none.
    fn db2_schema(&mut self) -> Result<String> {
        Ok(self.value("SELECT CURRENT SCHEMA FROM SYSIBM.SYSDUMMY1", &[])?.unwrap_or_default().trim_end().into())
    }

    /// The first value of a query, unless it has none or that is NULL.
    fn value(&mut self, sql: &str, parameters: &[&str]) -> Result<Option<String>> {
        Ok(self.query(sql, parameters)?.into_iter().flatten().next().flatten())
    }
}

/// A live database, with the connections to it that are not in use.
pub struct Server {
    /// Where it is.
    pub address: Address,
    /// Its kind of SQL.
    pub dialect: Dialect,
    /// The statements that each connection starts with.
    pub(crate) settings: Vec<String>,
    idle: Mutex<Vec<Box<dyn Connection>>>,
    /// The snapshot that all queries read, if there is one, and the connection that keeps it.
    pub(crate) snapshot: Mutex<Option<(String, Box<dyn Connection>)>>,
}

impl std::fmt::Debug for Server {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.address.fmt(f)
    }
}

impl Field {
    pub(crate) fn new(label: String, ty: ColumnType, native: String, dialect: Dialect) -> Self {
        Self {
            column: Column::new(dialect.name_of(&label), ty),
            native: Native { system: dialect.system(), sql: native },
            label,
            is_foreign: false,
            places: None,
            most_bytes: None,
            reads_numbers: false,
            is_computed: false,
            odbc: (0, 0, 0),
        }
    }
}

/// The first values of a row, with nothing for NULL.
pub fn cells<const COUNT: usize>(row: &Row) -> [&str; COUNT] {
    std::array::from_fn(|at| row.get(at).and_then(Option::as_deref).unwrap_or_default())
}

fn connect(address: &Address, settings: &[String]) -> Result<Box<dyn Connection>> {
    let Address::Live(text, credentials) = address else {
        return Err(Error::usage(format!("{address} is not a live database")));
    };
    let opened: Result<Box<dyn Connection>> = match text.starts_with(['p', 'P']) {
        true => postgres::connect(text, credentials.as_ref()).map(|connection| Box::new(connection) as _),
        false => odbc::connect(text, credentials.as_ref()).map(|connection| Box::new(connection) as _),
    };
    let set = |mut connection: Box<dyn Connection>| {
        settings.iter().try_for_each(|sql| connection.execute(sql)).map(|()| connection)
    };
    opened.and_then(set).map_err(|error| error.within(format_args!("cannot connect to {address}")))
}

impl Server {
    /// Connects.
    pub fn open(address: &Address) -> Result<Arc<Self>> {
        Self::open_with(address, Vec::new())
    }

    /// The same, with statements such as SET that every connection is to start with.
    pub fn open_with(address: &Address, settings: Vec<String>) -> Result<Arc<Self>> {
        let first = connect(address, &settings)?;
        Ok(Arc::new(Self {
            address: address.clone(),
            dialect: first.dialect(),
            settings,
            idle: Mutex::new(vec![first]),
            snapshot: Mutex::default(),
        }))
    }

    /// Runs a statement that commits by itself.
    pub fn execute(&self, sql: &str) -> Result<()> {
        self.with(|connection| connection.execute(sql))
    }

    pub(crate) fn connect(&self) -> Result<Box<dyn Connection>> {
        connect(&self.address, &self.settings)
    }

    pub(crate) fn take(&self) -> Result<Box<dyn Connection>> {
        let idle = self.idle.lock().pop();
        idle.map_or_else(|| self.connect(), Ok)
    }

    /// Keeps a connection that is outside any transaction.
    pub(crate) fn give(&self, connection: Box<dyn Connection>) {
        self.idle.lock().push(connection);
    }

    /// Lends a connection. One that has failed is not used again.
    pub(crate) fn with<T>(&self, work: impl FnOnce(&mut dyn Connection) -> Result<T>) -> Result<T> {
        let mut connection = self.take()?;
        work(&mut *connection).inspect(|_| self.give(connection))
    }
}
