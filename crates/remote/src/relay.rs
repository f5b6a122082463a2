//! A user's own statements, passed to a server as they are, on one connection.

use std::sync::Arc;

use arrow_array::StringArray;
use longshore_core::{Batch, Column, ColumnType, MAX_LOB_LENGTH, Name, Result};

use crate::Server;
use crate::connection::{Answer, Connection};
use crate::read::columns_of;

/// Takes a result's columns with each batch of its rows, and first with none.
pub type Receiver<'a> = &'a mut dyn FnMut(&[Column], Option<&Batch>) -> Result<()>;

/// The connection of a session.
pub struct Relay {
    /// Its server, whose other connections the utilities use.
    pub server: Arc<Server>,
    connection: Box<dyn Connection>,
}

impl Relay {
    /// Takes a connection.
    pub fn new(server: Arc<Server>) -> Result<Self> {
        Ok(Self { connection: server.take()?, server })
    }

    /// The columns of a query, which is not run.
    pub fn describe(&mut self, query: &str) -> Result<Vec<Column>> {
        self.connection.describe(query).map(|fields| columns_of(&fields))
    }

    /// Runs a query, whose rows stream in their types.
    pub fn query(&mut self, sql: &str, receive: Receiver) -> Result<()> {
        // Some statements that start like a query give no rows, and a faulty one fails again with its own message.
        let Ok(fields) = self.connection.describe(sql) else { return self.run(sql, receive).map(drop) };
        let (columns, mut has_begun) = (columns_of(&fields), false);
        let mut begin =
            |receive: Receiver| if std::mem::replace(&mut has_begun, true) { Ok(()) } else { receive(&columns, None) };
        self.connection
            .read(sql, &[], &fields, &mut |batch| begin(receive).and_then(|()| receive(&columns, Some(&batch))))?;
        begin(receive)
    }

    /// Runs any statement, whose rows come as text. Returns how many it has changed, if the server says.
    pub fn run(&mut self, sql: &str, receive: Receiver) -> Result<Option<u64>> {
        let (Answer { labels, rows, changed }, ty) =
            (self.connection.answer(sql, &[])?, ColumnType::Clob(MAX_LOB_LENGTH));
        let columns = Vec::from_iter(labels.iter().map(|label| Column::new(Name::from_label(label), ty)));
        if !columns.is_empty() {
            let array =
                |at: usize| Arc::new(StringArray::from_iter(rows.iter().map(|row| row.get(at)?.as_deref()))) as _;
            let batch = Batch {
                types: vec![ty; columns.len()],
                columns: (0..columns.len()).map(array).collect(),
                rows: rows.len(),
            };
            receive(&columns, None).and_then(|()| receive(&columns, Some(&batch)))?;
        }
        Ok(changed)
    }
}
