//! Reading a query on several connections, each of which takes one range after another.

mod parcel;
pub(crate) mod shape;
mod split;

use std::collections::BTreeSet;
use std::sync::{Arc, mpsc};

use longshore_core::{Batch, Column, Cursor, Error, Name, Result, Table, TableName, cluster};
use parking_lot::Mutex;

pub use self::parcel::read_parcel;
use self::shape::Shape;
use self::split::{Range, Split, Splitter};
use crate::connection::Connection;
use crate::{Dialect, Field, Server};

/// There are so many ranges for each connection, so that uneven ones even out.
const RANGES_PER_STREAM: u64 = 4;
/// Rows that a query deleted as it gave them would be lost if the load then failed.
const READ_ONLY: &str = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY";

/// Whether any of some backends has a lock on a table, or on a partition or a parent of it.
const LOCKED: &str = "
    SELECT 1 FROM pg_catalog.pg_locks, pg_catalog.to_regclass(?) t (id)
    WHERE pid::text = ANY (string_to_array(?, ' ')) AND pid <> pg_catalog.pg_backend_pid() AND (relation = id
        OR relation IN (SELECT relid FROM pg_catalog.pg_partition_tree(id) UNION SELECT relid FROM pg_catalog.pg_partition_ancestors(id)))";

/// The PostgreSQL backends that have read for this process.
static READERS: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

type Connections = Vec<Box<dyn Connection>>;

/// How to read a query.
#[derive(Clone, Debug)]
pub struct Reading {
    /// The most connections.
    pub streams: usize,
    /// The column or expression whose ranges they read, unless that is to be found.
    pub split_by: Option<String>,
}

/// Batches from the threads that read. Each ends with `None`, so one that is gone without it has not finished.
struct Streams {
    batches: mpsc::Receiver<Result<Option<Batch>>>,
    running: usize,
    /// Keeps the snapshot that executors read.
    _keeper: Option<Box<dyn Connection>>,
}

impl Iterator for Streams {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Result<Batch>> {
        while self.running > 0 {
            match self
                .batches
                .recv()
                .unwrap_or_else(|_| Err(Error::refused("a stream has ended before its last row")))
                .transpose()
            {
                None => self.running -= 1,
                batch => return batch,
            }
        }
        None
    }
}

/// The columns under names that differ, as a table needs them.
pub(crate) fn columns_of(fields: &[Field]) -> Vec<Column> {
    let mut columns: Vec<Column> = Vec::new();
    for Field { column, label, .. } in fields {
        let numbered = (2..).map(|number| Name::from_label(&format!("{label}_{number}")));
        let mut names = [column.name.clone(), Name::quoted(label)].into_iter().chain(numbered);
        let name = names.find(|name| {
            !name.spelling().is_empty() && columns.iter().all(|known| known.name.identity() != name.identity())
        });
        columns.push(Column { name: name.unwrap_or(column.name.clone()), ..column.clone() });
    }
    columns
}

/// About how many rows a table has, if its catalog says.
pub(crate) fn expected_rows(connection: &mut dyn Connection, table: &str) -> Option<u64> {
    let shape = &Shape::of(&format!("SELECT * FROM {table}"), connection.dialect());
    Splitter { connection, shape, most: 1 }.rows(shape.first_table.as_ref()?).ok()?
}

/// Has a PostgreSQL transaction take its snapshot and a query's locks now, before the target is touched.
fn enlist(connection: &mut dyn Connection, query: &str, has_snapshot: bool) -> Result<()> {
    if !has_snapshot {
        connection.execute(READ_ONLY)?;
    }
    let backend = connection.value("SELECT pg_catalog.pg_backend_pid()", &[])?;
    READERS.lock().extend(backend);
    connection.describe(query).map(drop)
}

/// Whether this process reads a table of PostgreSQL on another connection.
pub(crate) fn is_being_read(connection: &mut dyn Connection, table: &str) -> Result<bool> {
    let readers = Vec::from_iter(READERS.lock().iter().cloned()).join(" ");
    Ok(!readers.is_empty() && connection.value(LOCKED, &[table, &readers])?.is_some())
}

fn enter_snapshot(connection: &mut dyn Connection, id: &str) -> Result<()> {
    connection.execute(&format!("{READ_ONLY}; SET TRANSACTION SNAPSHOT '{}'", id.replace('\'', "")))
}

impl Server {
    /// Has every later query see the rows as they are now, if the server can. Returns whether it can.
    pub fn hold_snapshot(&self) -> Result<bool> {
        if self.dialect == Dialect::Postgres {
            let (mut connections, id) = self.begin(1, true)?;
            *self.snapshot.lock() = id.zip(connections.pop());
        }
        Ok(self.dialect == Dialect::Postgres)
    }

    /// The first value of a query, if it is a whole number.
    pub fn number(&self, query: &str) -> Result<Option<i128>> {
        let mut connection = self.begin(1, false)?.0.swap_remove(0);
        let value = connection.value(query, &[]).and_then(|value| connection.end(true).map(|()| value))?;
        self.give(connection);
        Ok(value.and_then(|text| text.trim_end_matches(['.', ',']).parse().ok()))
    }

    /// Up to so many connections, each in a transaction. With `shares`, those to PostgreSQL see one snapshot, which is returned.
    fn begin(&self, most: usize, shares: bool) -> Result<(Connections, Option<String>)> {
        let (mut connections, mut snapshot) = (Vec::new(), self.snapshot.lock().as_ref().map(|(id, _)| id.clone()));
        while connections.len() < most {
            let mut connection = match self.take() {
                // A server that allows no more leaves the work to fewer.
                Err(_) if !connections.is_empty() => break,
                taken => taken?,
            };
            connection.begin()?;
            match &snapshot {
                Some(id) => enter_snapshot(&mut *connection, id)?,
                None if shares && self.dialect == Dialect::Postgres => {
                    connection.execute(READ_ONLY)?;
                    snapshot = connection.value("SELECT pg_catalog.pg_export_snapshot()", &[])?;
                }
                None => {}
            }
            connections.push(connection);
        }
        Ok((connections, snapshot))
    }
}

/// Starts to read a query.
pub fn read(server: &Arc<Server>, query: &str, reading: &Reading) -> Result<Cursor> {
    let (mut shape, dialect) = (Shape::of(query, server.dialect), server.dialect);
    shape.ending = match &shape.ending {
        // Db2 sends rows in blocks only if it knows that none is updated.
        own if dialect.is_db2()
            && !own.to_uppercase().contains("ONLY")
            && !shape.body.to_uppercase().contains("OPTIMIZE") =>
        {
            format!(" FOR READ ONLY{own}")
        }
        own if dialect.is_db2() => own.clone(),
        _ => String::new(),
    };
    let cores = cluster::joined().map(|cluster| cluster.cores()).transpose()?;
    let readers = cores.map_or(reading.streams, |cores| cores.max(reading.streams).max(2));
    let (fields, Split { ranges, note, expected_rows }) = server.with(|connection| {
        let (fields, most) = (connection.describe(&shape.body)?, readers as u64 * RANGES_PER_STREAM);
        let whole = || Split {
            ranges: vec![Range { query: shape.body.clone(), bounds: Vec::new() }],
            note: None,
            expected_rows: None,
        };
        Ok((
            fields,
            if readers > 1 {
                Splitter { connection, shape: &shape, most }.split(reading.split_by.as_deref())?
            } else {
                whole()
            },
        ))
    })?;
    // A query that is one range may change from run to run, so it is not read again after its sample.
    let is_shared = cores.is_some() && ranges.len() > 1;
    let (mut connections, snapshot) =
        server.begin(reading.streams.min(ranges.len()) + usize::from(is_shared), ranges.len() > 1)?;
    if dialect == Dialect::Postgres {
        connections.iter_mut().try_for_each(|connection| enlist(&mut **connection, &shape.body, snapshot.is_some()))?;
    }
    let keeper = (is_shared && connections.len() > 1).then(|| connections.remove(0));
    let parcel = |range| parcel::of(server, snapshot.as_ref(), &shape, range);
    let parcels = ranges.iter().filter(|_| keeper.is_some()).map(parcel).collect::<Result<_>>()?;
    let mut notes = Vec::from_iter(note.map(|note| match ranges.len() {
        1 => format!("Read as one stream, as {note}"),
        count if keeper.is_some() => format!("Read in {count} ranges {note}"),
        count => format!("Read in {count} ranges {note}, on {} connections", connections.len()),
    }));
    if ranges.len() > 1 && dialect != Dialect::Postgres {
        notes.push(
            "The source has no snapshot to share, so the ranges agree only if nothing changed it meanwhile".into(),
        );
    }
    let streams = start(server, connections, ranges, fields.clone(), shape.ending)?;
    Ok(Cursor {
        name: server.address.to_string(),
        table: Table::new(TableName::unqualified(Name::plain("RESULT")), columns_of(&fields)),
        natives: fields.into_iter().map(|field| field.native).collect(),
        rows: Box::new(Streams { _keeper: keeper, ..streams }),
        expected_rows,
        notes,
        watcher: None,
        parcels,
    })
}

/// Has each connection read one range after another, on a thread of its own.
fn start(
    server: &Arc<Server>,
    connections: Connections,
    ranges: Vec<Range>,
    fields: Vec<Field>,
    ending: String,
) -> Result<Streams> {
    let (sender, batches) = mpsc::sync_channel(connections.len());
    let (running, shared) = (connections.len(), Arc::new((Mutex::new(ranges.into_iter()), fields, ending)));
    for mut connection in connections {
        let (sender, shared, server) = (sender.clone(), shared.clone(), server.clone());
        let stream = move || {
            let (ranges, fields, ending) = &*shared;
            let deliver =
                &mut |batch| sender.send(Ok(Some(batch))).map_err(|_| Error::refused("nobody wants the rows"));
            let read = |Range { query, bounds }| {
                connection.read(&(query + ending), &Vec::from_iter(bounds.iter().map(String::as_str)), fields, deliver)
            };
            // Where a transaction cannot be read-only, this undoes what a query has changed.
            let outcome =
                std::iter::from_fn(|| ranges.lock().next()).try_for_each(read).and_then(|()| connection.end(false));
            let outcome = outcome
                .map(|()| server.give(connection))
                .map_err(|error| error.within(format_args!("cannot read {}", server.address)));
            drop(sender.send(outcome.map(|()| None)));
        };
        std::thread::Builder::new().spawn(stream).map_err(|error| Error::io("start a thread", error))?;
    }
    Ok(Streams { batches, running, _keeper: None })
}
