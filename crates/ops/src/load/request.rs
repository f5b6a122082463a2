//! What a load is asked to do, and what it reports.

use std::fmt;
use std::ops::Range;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use longshore_core::{Changes, Column, CompileExpr, Error, Phase, Reject, Result, TableName};
use longshore_formats::delimited::Findings;
use longshore_formats::input::Location;
use longshore_formats::{Format, Options};
use longshore_pipeline::RejectPaths;
use longshore_remote::{Address, Db2Load, Server, Writing};
use longshore_store::Access;

use crate::{ExportRequest, Resources};

/// Sees rejects as they are kept.
pub type OnRejects = Arc<dyn Fn(&[Reject]) -> Result<()> + Send + Sync>;

/// A load.
#[derive(Clone)]
pub struct LoadRequest {
    /// The database's folder, which is created if need be.
    pub database: PathBuf,
    /// Where the rows go.
    pub into: Destination,
    /// The inputs, in order, unless a cursor gives the rows.
    pub inputs: Vec<Location>,
    /// How to read them.
    pub format: Options,
    /// Whether Db2's lenient rules hold. By default the database says.
    pub lenient: Option<bool>,
    /// What computes generated columns.
    pub compile: CompileExpr,
    /// Whether the table's rows, or an existing file, give way to the loaded ones.
    pub replace: bool,
    /// What to do about the dictionary. By default REPLACE resets it, and INSERT keeps it unless it
    /// came from a far smaller sample.
    pub dictionary: Option<DictionaryOption>,
    /// Where rejects go. By default that is a new file in the database's `rejects` folder.
    pub rejects: Option<PathBuf>,
    /// The exception table that takes duplicates instead.
    pub exception: Option<TableName>,
    /// When foreign keys and checks are checked.
    pub checking: Checking,
    /// How many rejects fail the load. By default that is over 1% for REPLACE, and else only all.
    pub max_rejects: Option<RejectLimit>,
    /// Threads and memory.
    pub resources: Resources,
    /// What messages call `max_rejects`.
    pub limit_name: &'static str,
    /// What a list of running utilities calls it.
    pub utility: &'static str,
    /// The records to load, counted from 0.
    pub records: Range<u64>,
    /// The part by range, from 1, that takes the rows and that `replace` is about.
    pub part: Option<usize>,
    /// Whether a row takes the place of an earlier one with its primary key.
    pub updates: bool,
    /// What others may do with the table meanwhile.
    pub access: Access,
    /// The folder for a copy of the loaded rows.
    pub copy_to: Option<PathBuf>,
    /// The records from one consistency point to the next. By default time decides.
    pub savecount: Option<u64>,
    /// Whether the catalog knows of the load from its start, and not only from its first consistency point.
    pub is_registered: bool,
    /// Whether it goes on with one that has stopped.
    pub resumes: bool,
    /// Who is told of each reject.
    pub on_rejects: Option<OnRejects>,
}

/// Where a load's rows go.
#[derive(Clone, Debug)]
pub enum Destination {
    /// A table, or those of a z/OS statement. A missing one is created.
    Tables(Vec<TableName>),
    /// A table of a live database, which is created if it is missing.
    Live(Arc<Server>, TableName, Writing),
    /// A file, with no database.
    File(Box<ExportRequest>),
}

/// When a load's rows are checked against foreign keys and checks. Until then the table is set integrity pending.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Checking {
    /// Before the commit, if every parent has rows and is not pending.
    AtOnce,
    /// As INSERT would, so that a row which violates one is rejected and nothing becomes pending.
    Rejecting,
    /// By a later SET INTEGRITY.
    Later,
    /// The same, and the older rows stay open to queries.
    LaterAndReadable,
}

/// Db2's KEEPDICTIONARY, RESETDICTIONARY and RESETDICTIONARYONLY.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DictionaryOption {
    /// Use the table's dictionary, if it has one.
    Keep,
    /// Build a new one.
    Reset,
    /// Build a new one and load no rows.
    Only,
}

impl DictionaryOption {
    /// How to use Db2's LOAD with such an option, and with a copy in a folder of its server.
    pub fn for_db2(option: Option<Self>, copy_to: Option<String>) -> Db2Load {
        let messages = std::env::temp_dir().join(format!("longshore-load-{}.msg", std::process::id()));
        Db2Load { messages, copy_to, dictionary: option.map(|option| option as usize + 1) }
    }
}

/// The most rejects that a load may have.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RejectLimit {
    /// So many records.
    Records(u64),
    /// So many of every hundred records read.
    Percent(f64),
}

impl RejectLimit {
    pub(super) fn allows(self, rejected: u64, read: u64) -> bool {
        match self {
            Self::Records(most) => rejected <= most,
            Self::Percent(most) => rejected as f64 * 100.0 <= read as f64 * most,
        }
    }
}

impl FromStr for RejectLimit {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let limit = match text.strip_suffix('%') {
            Some(percent) => {
                percent.trim().parse().ok().filter(|percent| (0.0..=100.0).contains(percent)).map(Self::Percent)
            }
            None => text.parse().ok().map(Self::Records),
        };
        limit.ok_or_else(|| Error::usage("give a number of records such as 10, or a share such as 0.5%"))
    }
}

impl fmt::Display for RejectLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Records(most) => write!(f, "{most}"),
            Self::Percent(most) => write!(f, "{most}%"),
        }
    }
}

/// What a load did to one table.
#[derive(Clone, Debug)]
pub struct TableReport {
    /// What messages call it.
    pub name: String,
    /// Its columns, if the load created it.
    pub created: Option<Vec<Column>>,
    /// The type of each of those in a live database.
    pub declared: Vec<String>,
    /// For each of those, why it is text if it looks like something else.
    pub notes: Vec<Option<&'static str>>,
    /// The rows that it has gained.
    pub rows: u64,
    /// Why it is set integrity pending, if it is.
    pub pending: Option<String>,
    /// What its check has found, a line for each constraint.
    pub violations: Vec<String>,
    /// Whether its children have become pending.
    pub unsettled_children: bool,
}

/// A committed load. It counts as Db2 does: `read` is `skipped`, `loaded` and `rejected` together, and the table has
/// grown by `loaded` less `deleted` and `updated`.
#[derive(Clone, Debug)]
pub struct LoadReport {
    /// Each table, or the one file.
    pub tables: Vec<TableReport>,
    /// The LOAD statement and the side files that were written beside a file.
    pub beside: Vec<PathBuf>,
    /// What the input defines and a new table did not get.
    pub left_out: Vec<String>,
    /// How a live database was read or written, as far as a user should know.
    pub notes: Vec<String>,
    /// The delimiter and header of delimited input.
    pub findings: Option<Findings>,
    /// Records read.
    pub read: u64,
    /// Records passed over on purpose.
    pub skipped: u64,
    /// Those of the records read, and of the rejected ones, that a stopped load had dealt with.
    pub resumed: (u64, u64),
    /// Rows that took the place of another.
    pub updated: u64,
    /// Records accepted, duplicates included.
    pub loaded: u64,
    /// Records not accepted.
    pub rejected: u64,
    /// Accepted records that were removed as duplicates.
    pub deleted: u64,
    /// Values that were accepted in another form.
    pub changed: Changes,
    /// Accepted records that had only empty cells.
    pub null_rows: u64,
    /// The bytes of the records, after decompression.
    pub input_bytes: u64,
    /// The bytes of the segments and the dictionary that were written.
    pub stored_bytes: u64,
    /// Columns that a late value made the load read a second time.
    pub read_again: Vec<String>,
    /// Where rejects and duplicates are kept, if there are any.
    pub rejects: Option<RejectPaths>,
    /// The first few of them, a line each.
    pub examples: Vec<String>,
    /// Each phase that ran, with its time.
    pub phases: Vec<(Phase, Duration)>,
    /// The time of the whole.
    pub elapsed: Duration,
    /// The number of workers.
    pub threads: usize,
}

impl LoadReport {
    /// Whether rows were rejected, removed or cut, or violate a constraint.
    pub fn has_warning(&self) -> bool {
        self.rejected + self.deleted + self.changed.lenient() > 0
            || self.tables.iter().any(|table| !table.violations.is_empty())
    }
}

impl LoadRequest {
    /// Whether all of a table's rows give way.
    pub(super) fn replaces_all(&self) -> bool {
        self.replace && self.part.is_none()
    }

    /// Its database, its table, and what it does, for a list of running utilities.
    pub(super) fn outline(&self) -> (Address, Option<&TableName>, String) {
        let (database, table, target) = match &self.into {
            Destination::Tables(names) => (Address::Folder(self.database.clone()), names.first(), names[0].to_string()),
            Destination::Live(server, name, _) => (server.address.clone(), Some(name), name.to_string()),
            Destination::File(file) => (Address::Folder(file.path.clone()), None, file.path.display().to_string()),
        };
        let input = match &self.inputs[..] {
            [] => "a cursor".into(),
            [only] => only.name(),
            [first, others @ ..] => format!("{} and {} more", first.name(), others.len()),
        };
        let mode = if self.replace { "REPLACE" } else { "INSERT" };
        (database, table, format!("{} FROM {input} {mode} INTO {target}", self.utility))
    }

    /// The export of a live database's cursor. That may have values which no file can hold, and a load keeps those.
    pub fn exporting(file: ExportRequest, compile: CompileExpr) -> Self {
        let (resources, into) = (file.resources, Destination::File(file.into()));
        let usual = Self::new(PathBuf::new(), into, Options::new(Format::Csv), resources, compile);
        Self { replace: true, max_rejects: Some(RejectLimit::Percent(100.0)), utility: "EXPORT", ..usual }
    }

    /// A load with every choice left to its default, and no input yet.
    pub fn new(
        database: PathBuf,
        into: Destination,
        format: Options,
        resources: Resources,
        compile: CompileExpr,
    ) -> Self {
        Self {
            inputs: Vec::new(),
            lenient: None,
            replace: false,
            dictionary: None,
            rejects: None,
            exception: None,
            checking: Checking::AtOnce,
            max_rejects: None,
            limit_name: "--max-rejects",
            utility: "LOAD",
            records: 0..u64::MAX,
            part: None,
            updates: false,
            access: Access::Change,
            copy_to: None,
            savecount: None,
            is_registered: false,
            resumes: false,
            on_rejects: None,
            database,
            into,
            format,
            compile,
            resources,
        }
    }
}
