//! LIST and DESCRIBE, after that word. Their results have Db2's headings.

use longshore_core::{Batch, Column, ColumnType, Name, Result, Strings, TableName, Values};
use longshore_formats::Words;
use longshore_remote::{Aliases, RemoteTable};
use longshore_store::Database;

use crate::query::syscat::{Row, described};
use crate::{Outcome, ResultSink, Session, Statement};

/// Gives rows of text to a sink. A heading starts with `#` if its column holds numbers, and may end with `:` and a width.
pub fn show(headings: &[impl AsRef<str>], rows: &[Row], sink: &mut dyn ResultSink) -> Result<Outcome> {
    let (mut columns, mut arrays) = (Vec::new(), Vec::new());
    for (at, heading) in headings.iter().map(AsRef::as_ref).enumerate() {
        let (heading, width) =
            heading.split_once(':').map_or((heading, 1), |(heading, width)| (heading, width.parse().unwrap_or(1)));
        let (cells, nulls) = (
            rows.iter().map(|row| row[at].as_deref().unwrap_or_default()),
            rows.iter().map(|row| row[at].is_some()).collect(),
        );
        let (name, ty, values) = match heading.strip_prefix('#') {
            Some(name) => {
                (name, ColumnType::BigInt, Values::Ints(cells.map(|cell| cell.parse().unwrap_or(0)).collect()))
            }
            None => (heading, ColumnType::Varchar(width), Values::Strings(Strings::from_iter(cells))),
        };
        columns.push(Column::new(Name::quoted(name), ty));
        arrays.push(values.into_array(ty, Some(nulls))?);
    }
    sink.begin(&columns)?;
    sink.rows(&Batch { types: columns.iter().map(|column| column.ty).collect(), columns: arrays, rows: rows.len() })?;
    sink.end().map(|()| Outcome::Rows)
}

pub fn list(mut words: Words, session: &mut Session, sink: &mut dyn ResultSink) -> Result<Outcome> {
    if words.take_any(&["DATABASE DIRECTORY", "DB DIRECTORY"]) {
        let aliases = words.end().and_then(|()| Aliases::open())?;
        let rows =
            Vec::from_iter(aliases.list().map(|(alias, address)| vec![Some(alias.into()), Some(address.to_string())]));
        return show(&["Database alias", "Database"], &rows, sink);
    } else if !words.take("TABLES") {
        return words.expected("TABLES, UTILITIES or DATABASE DIRECTORY");
    }
    let schema = if words.take("FOR ALL") {
        None
    } else if words.take("FOR SCHEMA") {
        Some(words.name()?)
    } else {
        words.take("FOR USER");
        Some(session.schema.clone())
    };
    words.take("SHOW DETAIL");
    words.end()?;
    let is_wanted = |name: &TableName| schema.as_ref().is_none_or(|schema| schema.folded() == name.schema.folded());
    let mut names = Vec::new();
    if let Some(server) = session.server()? {
        names.extend(server.inventory(&is_wanted)?.tables.into_iter().map(|described| (described.table.name, "T")));
    } else if let Some(database) = Database::open(&session.database)? {
        names.extend(
            database
                .tables()?
                .into_iter()
                .map(|name| (name, "T"))
                .chain(database.views()?.into_iter().map(|view| (view.name, "V"))),
        );
        names.retain(|(name, _)| is_wanted(name));
    }
    let mut rows =
        Vec::from_iter(names.into_iter().map(|(name, kind)| {
            vec![Some(name.name.identity()), Some(name.schema.identity()), Some(kind.into()), None]
        }));
    rows.sort();
    show(&["Table/View:31", "Schema:15", "Type:5", "Creation time:26"], &rows, sink)
}

pub fn describe(mut words: Words, session: &mut Session, sink: &mut dyn ResultSink) -> Result<Outcome> {
    let columns = if words.take("TABLE") {
        let name = words.table_in(&session.schema)?;
        words.take("SHOW DETAIL");
        words.end()?;
        if let Some(server) = session.server()? {
            let table = RemoteTable::existing(&server, &name)?;
            let is_it = |other: &TableName| {
                other.name.folded() == name.name.folded() && other.schema.folded() == name.schema.folded()
            };
            server.inventory(&is_it)?.tables.pop().map_or_else(|| table.columns(), |described| described.table.columns)
        } else if let Some(snapshot) = session.snapshot(&name)? {
            snapshot.table.columns
        } else {
            columns_of(&format!("SELECT * FROM {name}"), session)?
        }
    } else {
        words.take("OUTPUT");
        if !words.sees(&["SELECT", "WITH", "VALUES"]) {
            return words.expected("TABLE or a query");
        }
        columns_of(words.rest(), session)?
    };
    let row = |column: &Column| {
        let ((name, length, scale), nulls) = (described(column.ty), if column.nullable { "Yes" } else { "No" });
        [column.name.identity(), "SYSIBM".into(), name, length.to_string(), scale.to_string(), nulls.into()]
            .map(Some)
            .into()
    };
    let headings = ["Column name:31", "Data type schema:9", "Data type name:19", "#Length", "#Scale", "Nulls:6"];
    show(&headings, &Vec::from_iter(columns.iter().map(row)), sink)
}

fn columns_of(query: &str, session: &mut Session) -> Result<Vec<Column>> {
    if session.server()?.is_some() {
        return session.relay()?.describe(query);
    }
    crate::query::describe(&Statement::only(query)?, session)
}
