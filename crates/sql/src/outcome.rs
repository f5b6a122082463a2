//! What statements give, for a front end to show in its own way.

use longshore_core::{Batch, Column, Result};
use longshore_ops::status::Utility;
use longshore_ops::{ExportReport, LoadReport, LoadRequest};

/// Takes a query's result as it arrives.
pub trait ResultSink {
    /// The columns, before any rows.
    fn begin(&mut self, columns: &[Column]) -> Result<()>;

    /// More rows.
    fn rows(&mut self, batch: &Batch) -> Result<()>;

    /// The result is complete.
    fn end(&mut self) -> Result<()>;
}

/// What a statement has done.
pub enum Outcome {
    /// SQL, which may say what it did.
    Done(Option<String>),
    /// SQL that has changed so many rows, and what it says of that.
    Changed(u64, String),
    /// A command of this name, which may say what it did.
    Command(&'static str, Option<String>),
    /// Its rows have gone to the sink.
    Rows,
    /// CONNECT, with the kind of server, the user and the database.
    Connected([String; 3]),
    /// LOAD or IMPORT, or the EXPORT of a live database.
    Loaded(Box<Loaded>),
    /// EXPORT.
    Exported(ExportReport),
    /// A utility that ADMIN_CMD has run, whose counters have gone to the sink.
    Called(Box<Outcome>),
    /// LIST UTILITIES, and whether it said SHOW DETAIL.
    Utilities(Vec<Utility>, bool),
    /// LOAD QUERY: any running load whose counters are wanted, and the table's states.
    LoadState(Option<Box<Utility>>, Vec<&'static str>),
}

/// A load that has run.
pub struct Loaded {
    /// What it asked for.
    pub request: LoadRequest,
    /// What became of that.
    pub report: LoadReport,
}

impl Loaded {
    /// Its counters as Db2 has them, each with the last word of its label.
    pub fn counters(&self) -> Vec<(&'static str, u64)> {
        let LoadReport { read, skipped, loaded, rejected, deleted, updated, resumed, .. } = self.report;
        let own = match self.request.utility {
            "EXPORT" => return vec![("exported", loaded)],
            "IMPORT" => [
                ("skipped", skipped),
                ("inserted", loaded - deleted - updated),
                ("updated", updated),
                ("rejected", rejected + deleted),
            ],
            _ => [
                ("skipped", resumed.0),
                ("loaded", loaded - (resumed.0 - resumed.1)),
                ("rejected", rejected - resumed.1),
                ("deleted", deleted),
            ],
        };
        [("read", read)].into_iter().chain(own).chain([("committed", read)]).collect()
    }
}

impl Outcome {
    /// Whether rows were rejected, removed or cut.
    pub fn has_warning(&self) -> bool {
        match self {
            Self::Loaded(loaded) => loaded.report.has_warning(),
            Self::Called(inner) => inner.has_warning(),
            _ => false,
        }
    }
}
