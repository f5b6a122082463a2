//! Exporting a query's result.

use longshore_core::{Error, Progress, Result};
use longshore_ops::{ExportReport, ExportRequest};

use crate::{Session, statements};

impl Session {
    /// Exports the result of one query on its own database.
    pub fn export(&self, query: &str, request: &ExportRequest, progress: &Progress) -> Result<ExportReport> {
        let [statement] = &statements(query)?[..] else {
            return Err(Error::usage("an export takes exactly one query"));
        };
        if self.remote_cursor(statement)?.is_some() {
            return Err(Error::usage("to export from another database, name it with --db"));
        }
        let cursor = self.cursor(statement)?;
        longshore_ops::export(&self.database, cursor.rows, cursor.table, request, progress)
    }
}
