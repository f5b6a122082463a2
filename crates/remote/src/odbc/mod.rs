//! Any database through ODBC, and Db2's LOAD through its CLI.

mod driver;
mod fetch;
mod ffi;
mod insert;
mod sqlite;
mod types;

use std::sync::Arc;

use longshore_core::{Batch, ColumnType, Error, Result, without_passwords};

pub use self::ffi::prepare_environment;
use self::ffi::{Buffer, C_CHAR, Link, Statement};
use crate::connection::{Answer, Connection, Deliver, Listing, LoadCounters, Row};
use crate::{Db2Load, Dialect, Field, postgres};

const DBMS_NAME: u16 = 17;
const IDENTIFIER_QUOTE: u16 = 29;
const AUTOCOMMIT: i32 = 102;
const XML_DECLARATION: i32 = 2552;
const USE_LOAD_API: i32 = 2482;
const LOAD_RECOVERABLE: i32 = 2483;
const LOAD_COPY_LOCATION: i32 = 2484;
const LOAD_MESSAGE_FILE: i32 = 2485;
const LOAD_REPLACE_OPTION: i32 = 3036;
/// The pointers to the rows read, loaded, rejected, deleted and committed.
const LOAD_COUNTERS: [i32; 5] = [2524, 2527, 2528, 2529, 2526];
/// Otherwise PostgreSQL's driver holds a whole result in memory, gives a varchar without a limit one that a column could have, changes line ends, and rolls back by itself.
const FOR_POSTGRES: [(&str, &str); 5] = [
    ("UseDeclareFetch", "1"),
    ("Fetch", "8192"),
    ("MaxVarcharSize", "10485761"),
    ("LFConversion", "0"),
    ("Protocol", "7.4-0"),
];

pub struct Odbc {
    /// The INSERT that a load goes through, while there is one.
    load: Option<Statement>,
    link: Arc<Link>,
    dialect: Dialect,
}

pub fn connect(address: &str, credentials: Option<&(String, String)>) -> Result<Odbc> {
    let (library, connection) = driver::resolve(address, credentials)?;
    let open = |connection: &str| {
        // A driver may repeat the connection string.
        let hidden = |error: Error| Error::refused(without_passwords(&error.to_string()));
        Link::open(library, connection).map(Arc::new).map_err(hidden)
    };
    let mut link = open(&connection)?;
    let dialect = match link.info_text(DBMS_NAME).to_uppercase().as_str() {
        "POSTGRESQL" => Dialect::Postgres,
        "SQLITE" => Dialect::Sqlite,
        "DB2" => Dialect::Db2Zos,
        name if name == "AS" || name.starts_with("DB2/400") || name.starts_with("DB2 UDB FOR AS") => Dialect::Db2i,
        name if name.starts_with("DB2/") => Dialect::Db2,
        _ => Dialect::Other(link.info_text(IDENTIFIER_QUOTE).chars().next().unwrap_or('"')),
    };
    if dialect == Dialect::Postgres {
        let options = FOR_POSTGRES.iter().map(|(name, value)| format!("{name}={value};"));
        drop(link);
        link = open(&(connection + &String::from_iter(options)))?;
    }
    let is_narrow = Statement::probe(&link)?;
    Arc::get_mut(&mut link).into_iter().for_each(|link| link.is_narrow = is_narrow);
    let mut connection = Odbc { load: None, link, dialect };
    match dialect {
        Dialect::Postgres => connection.execute(postgres::SESSION)?,
        // Otherwise the driver puts a declaration before each document. That of Db2 for i has no such attribute.
        _ if dialect.is_db2() => drop(connection.link.set(XML_DECLARATION, 0)),
        _ => {}
    }
    Ok(connection)
}

fn rows_of(mut statement: Statement) -> Result<Vec<Row>> {
    let (columns, mut rows) = (statement.describe()?.len(), Vec::new());
    statement.bind(Vec::new(), 1)?;
    while columns > 0 && statement.fetch()? > 0 {
        let value = |column| {
            let mut bytes = Vec::new();
            Ok(statement.get(column, C_CHAR, &mut bytes)?.then(|| String::from_utf8_lossy(&bytes).into_owned()))
        };
        rows.push((0..columns).map(value).collect::<Result<_>>()?);
    }
    Ok(rows)
}

impl Odbc {
    fn run(&self, sql: &str, parameters: &[&str]) -> Result<Statement> {
        if parameters.is_empty() {
            return Statement::run(&self.link, sql);
        }
        let parameter = |text: &&str| {
            let mut buffer = Buffer::new(&self.link, C_CHAR, text.len() + 1, 1);
            buffer.set(0, Some(text.as_bytes()));
            (buffer, (types::VARCHAR, text.len().max(1), 0))
        };
        let mut statement = Statement::prepare(&self.link, sql)?;
        statement.execute(parameters.iter().map(parameter).collect()).map(|()| statement)
    }
}

impl Connection for Odbc {
    fn dialect(&self) -> Dialect {
        self.dialect
    }

    fn answer(&mut self, sql: &str, parameters: &[&str]) -> Result<Answer> {
        let statement = self.run(sql, parameters)?;
        let labels = Vec::from_iter(statement.describe()?.into_iter().map(|column| column.label));
        let changed = labels.is_empty().then(|| statement.changed_rows()).flatten();
        Ok(Answer { rows: rows_of(statement)?, labels, changed })
    }

    fn describe(&mut self, query: &str) -> Result<Vec<Field>> {
        let columns = Statement::prepare(&self.link, query)?.describe()?;
        if columns.is_empty() {
            return Err(Error::refused("the statement gives no columns"));
        }
        Ok(columns.into_iter().map(|column| types::field(column, self.dialect)).collect())
    }

    fn declared(&mut self, ty: ColumnType) -> Result<Option<String>> {
        match self.dialect.declared(ty) {
            None => Ok(types::declared(ty, &rows_of(Statement::of_types(&self.link)?)?)),
            known => Ok(known),
        }
    }

    fn list(&mut self, listing: Listing, schema: &str, table: &str) -> Result<Vec<Row>> {
        rows_of(Statement::of_catalog(&self.link, listing, schema, table)?)
    }

    fn bound(&self, _: usize, _: &Field) -> String {
        "?".into()
    }

    fn read(&mut self, query: &str, bounds: &[&str], fields: &[Field], deliver: Deliver) -> Result<()> {
        if self.dialect == Dialect::Sqlite {
            let ((query, texts), unmark) =
                (sqlite::marked(query, fields), &mut |batch| deliver(sqlite::unmarked(batch, fields)?));
            return fetch::all(&self.link, self.run(&query, bounds)?, &texts, self.dialect, unmark);
        }
        // PostgreSQL's driver drops zones and fractions, and makes dates of infinity.
        let is_cast =
            |field: &Field| self.dialect == Dialect::Postgres && (field.is_foreign || field.column.ty.is_moment());
        fetch::all(
            &self.link,
            self.run(&postgres::with_text(query, fields, is_cast), bounds)?,
            fields,
            self.dialect,
            deliver,
        )
    }

    fn insert(&mut self, table: &str, fields: &[&Field], rows: &Batch) -> Result<()> {
        let mut own = self
            .load
            .is_none()
            .then(|| Statement::prepare(&self.link, &insert::statement(table, fields, self.dialect)))
            .transpose()?;
        own.iter_mut()
            .chain(&mut self.load)
            .try_for_each(|statement| insert::execute(&self.link, statement, fields, rows, self.dialect))
    }

    fn begin(&mut self) -> Result<()> {
        self.link.set(AUTOCOMMIT, 0)
    }

    fn end(&mut self, commits: bool) -> Result<()> {
        self.link.end(commits).inspect_err(|_| drop(self.link.end(false))).and(self.link.set(AUTOCOMMIT, 1))
    }

    fn begin_load(&mut self, table: &str, fields: &[&Field], replaces: bool, options: &Db2Load) -> Result<()> {
        let mut statement = Statement::prepare(&self.link, &insert::statement(table, fields, self.dialect))?;
        statement.set(USE_LOAD_API, 1 + usize::from(replaces))?;
        LOAD_COUNTERS
            .into_iter()
            .zip(1..)
            .try_for_each(|(attribute, counter)| statement.count_in(attribute, counter))?;
        statement.set(LOAD_RECOVERABLE, usize::from(options.copy_to.is_some()))?;
        options.copy_to.iter().try_for_each(|folder| statement.set_text(LOAD_COPY_LOCATION, folder))?;
        statement.set_text(LOAD_MESSAGE_FILE, &options.messages.to_string_lossy())?;
        options
            .dictionary
            .filter(|_| replaces)
            .iter()
            .try_for_each(|&option| statement.set(LOAD_REPLACE_OPTION, option))?;
        self.load = Some(statement);
        Ok(())
    }

    fn end_load(&mut self) -> Result<LoadCounters> {
        let Some(statement) = self.load.take() else { return Ok(LoadCounters::default()) };
        statement.set(USE_LOAD_API, 0)?;
        let [read, loaded, rejected, deleted, committed] = [1, 2, 3, 4, 5].map(|counter| statement.counter(counter));
        Ok(LoadCounters { read, loaded, rejected, deleted, committed })
    }

    fn terminate_load(&mut self, table: &str, fields: &[&Field]) -> Result<()> {
        let statement = Statement::prepare(&self.link, &insert::statement(table, fields, self.dialect))?;
        statement.set(USE_LOAD_API, 4).and_then(|()| statement.set(USE_LOAD_API, 0))
    }
}
