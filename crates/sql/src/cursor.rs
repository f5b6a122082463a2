//! Queries as cursors: on this database, on another, or on the one whose alias their tables are named with.

use datafusion::sql::parser::Statement as Parsed;
use datafusion::sql::resolve::resolve_table_references;
use datafusion::sql::sqlparser::tokenizer::Token;
use longshore_core::cluster::Parcel;
use longshore_core::{Column, Cursor, Error, Name, Progress, Result, Rows, Table, TableName};
use longshore_ops::{ExportReport, ExportRequest, Resources, cursor_of};
use longshore_remote::{Address, Aliases, Reading, RemoteTable, Server};

use crate::query::{Query, Relations};
use crate::words::Words;
use crate::{Session, Statement};

/// What to read from a database.
#[derive(Clone, Debug)]
pub enum Selection {
    /// All of a table.
    Table(TableName),
    /// A query in that database's own SQL.
    Query(String),
}

/// Starts to read any database. `split_by` is what divides the rows of a live one, unless that is to be found.
pub fn open(
    address: &Address,
    selection: &Selection,
    split_by: Option<String>,
    resources: Resources,
) -> Result<Cursor> {
    let Address::Folder(path) = address else {
        let server = Server::open(address)?;
        let query = match selection {
            Selection::Table(name) => format!("SELECT * FROM {}", RemoteTable::existing(&server, name)?.sql),
            Selection::Query(query) => query.clone(),
        };
        return longshore_remote::read(&server, &query, &Reading { streams: resources.budget()?.threads, split_by });
    };
    let query = match selection {
        Selection::Table(name) => format!("SELECT * FROM {name}"),
        Selection::Query(query) => query.clone(),
    };
    Session::on(path, resources).cursor(&Statement::only(&query)?)
}

/// The alias that a query's tables are named with, if any is, and the query without it.
fn without_alias(statement: &Statement, schema: &Name) -> Result<Option<(Address, String)>> {
    let is_first_of_three = |at: usize| {
        let next = Vec::from_iter(statement.tokens[at..].iter().take(5).map(|token| &token.token));
        matches!(next[..], [Token::Word(_), Token::Period, Token::Word(_), Token::Period, Token::Word(_)])
            && (at == 0 || statement.tokens[at - 1].token != Token::Period)
    };
    let (mut places, word) =
        (Vec::from_iter((0..statement.tokens.len()).filter(|&at| is_first_of_three(at))), |at: usize| {
            if let Token::Word(word) = &statement.tokens[at].token { word.value.to_uppercase() } else { String::new() }
        });
    let aliases = if places.is_empty() { Aliases::default() } else { Aliases::open()? };
    let Some((alias, address)) = places.iter().find_map(|&at| Some((word(at), aliases.find(&word(at))?))) else {
        return Ok(None);
    };
    if let Ok(parsed) = crate::query::parse(statement, schema) {
        let (tables, _) = resolve_table_references(&Parsed::Statement(parsed.into()), false).unwrap_or_default();
        match tables.iter().find(|table| table.catalog().is_none_or(|own| own.to_uppercase() != alias)) {
            // It was a column, with its schema and table.
            _ if tables.iter().all(|table| table.catalog().is_none()) => return Ok(None),
            Some(other) => {
                return Err(Error::refused(format!(
                    "a query can name only one database, and {other} is not in {alias}"
                )));
            }
            None => {}
        }
    }
    places.retain(|&at| word(at) == alias);
    let is_kept = |at: &usize| places.iter().all(|place| !(*place..place + 2).contains(at));
    let tokens = (0..statement.tokens.len()).filter(is_kept).map(|at| statement.tokens[at].clone());
    Ok(Some((address, Words::new(&Statement::of(tokens.collect()), schema).sql())))
}

impl Session {
    /// Exports the result of one query on its own database.
    pub fn export(&self, query: &str, request: &ExportRequest, progress: &Progress) -> Result<ExportReport> {
        let statement = Statement::only(query)?;
        if without_alias(&statement, &self.schema)?.is_some() {
            return Err(Error::usage("to export from another database, name it with --db"));
        }
        let cursor = self.cursor(&statement)?;
        longshore_ops::export(&self.database, cursor.rows, cursor.table, request, progress)
    }

    /// Starts a query if it names its tables with the alias of another database.
    pub(crate) fn remote_cursor(&self, statement: &Statement) -> Result<Option<Cursor>> {
        let remote = without_alias(statement, &self.schema)?;
        remote.map(|(address, query)| open(&address, &Selection::Query(query), None, self.resources)).transpose()
    }

    /// Starts any query.
    pub(crate) fn cursor(&self, statement: &Statement) -> Result<Cursor> {
        if let Some(cursor) = self.remote_cursor(statement)? {
            return Ok(cursor);
        }
        let query = Query::start(statement, Relations::new(self)?)?;
        let (table, parcels) =
            (Table::new(TableName::unqualified(Name::plain("RESULT")), query.columns.clone()), query.parcels()?);
        Ok(cursor_of(self.database.display().to_string(), table, Box::new(query), parcels))
    }

    /// The columns and the rows of any query, and those as a cluster can fetch them. How it is read is noted.
    pub(crate) fn rows(&mut self, statement: &Statement) -> Result<(Vec<Column>, Rows, Vec<Parcel>)> {
        let Some(cursor) = self.remote_cursor(statement)? else {
            let query = Query::start(statement, Relations::new(self)?)?;
            return query.parcels().map(|parcels| (query.columns.clone(), Box::new(query) as _, parcels));
        };
        self.notes.extend(cursor.notes);
        Ok((cursor.table.columns, cursor.rows, cursor.parcels))
    }
}
