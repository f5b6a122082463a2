//! Exporting a query's result.

use longshore_core::{Error, Name, Progress, Result, Table, TableName};
use longshore_ops::{ExportReport, ExportRequest};

use crate::query::{Query, Relations};
use crate::{Session, statements};

impl Session {
    /// Exports the result of one query.
    pub fn export(&self, query: &str, request: &ExportRequest, progress: &Progress) -> Result<ExportReport> {
        let [statement] = &statements(query)?[..] else {
            return Err(Error::usage("an export takes exactly one query"));
        };
        let query = Query::start(statement, Relations::new(self)?)?;
        let table = Table::new(TableName::unqualified(Name::plain("RESULT")), query.columns.clone());
        longshore_ops::export(Box::new(query), table, request, progress)
    }
}
