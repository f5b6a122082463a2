//! Exporting a query's result: one thread runs the query, and the pipeline writes what it sends.

use std::sync::mpsc::{self, Sender, SyncSender};

use longshore_core::{Batch, Column, Error, Name, Progress, Result, Table, TableName};
use longshore_ops::{ExportReport, ExportRequest, ReceivedBatches};

use crate::{ResultSink, Session, query, statements};

/// Batches that the query may be ahead of the writers.
const AHEAD: usize = 4;

struct Sink {
    columns: Sender<Vec<Column>>,
    batches: SyncSender<Result<Batch>>,
}

impl ResultSink for Sink {
    fn begin(&mut self, columns: &[Column]) -> Result<()> {
        self.columns.send(columns.to_vec()).map_err(Error::refused)
    }

    fn rows(&mut self, batch: &Batch) -> Result<()> {
        self.batches.send(Ok(batch.clone())).map_err(Error::refused)
    }

    fn end(&mut self) -> Result<()> {
        Ok(())
    }
}

impl Session {
    /// Exports the result of one query.
    pub fn export(&self, query: &str, request: &ExportRequest, progress: &Progress) -> Result<ExportReport> {
        let [statement] = &statements(query)?[..] else {
            return Err(Error::usage("an export takes exactly one query"));
        };
        let ((columns, named), (batches, received)) = (mpsc::channel(), mpsc::sync_channel(AHEAD));
        std::thread::scope(|scope| {
            scope.spawn(move || {
                let mut sink = Sink { columns, batches };
                // If the export has failed first, nobody is listening.
                drop(query::execute(statement, self, &mut sink).or_else(|error| sink.batches.send(Err(error))));
            });
            match named.recv() {
                Ok(columns) => {
                    let table = Table::new(TableName::unqualified(Name::plain("RESULT")), columns);
                    longshore_ops::export(&ReceivedBatches::from(received), table, request, progress)
                }
                Err(_) => Err(received
                    .recv()
                    .ok()
                    .and_then(Result::err)
                    .unwrap_or_else(|| Error::refused("the query gave no result"))),
            }
        })
    }
}
