//! Writing a table, or the rows of any source, to a file.

mod file;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use longshore_core::{Batch, Decoded, Phase, Progress, Result, Rows, Source, Table, TableName, parallel};
use longshore_formats::output::{FileWriter, Profile};
use longshore_formats::{Format, Options};
use longshore_pipeline::is_special;
use longshore_remote::Address;
use longshore_store::{Checked, Database, Subset};

pub(crate) use self::file::FileTarget;
use crate::batches::{IndexedBatches, Streamed};
use crate::{Resources, status};

/// Where and how rows are written.
#[derive(Clone, Debug)]
pub struct ExportRequest {
    /// A file, a pipe or a device. A file takes this name only once it is whole.
    pub path: PathBuf,
    /// Its form. CSV and TSV have a header unless this says otherwise.
    pub format: Options,
    /// Where the LOAD statement of fixed records goes. By default that is the path with `.ctl` added.
    pub control: Option<PathBuf>,
    /// Threads and memory.
    pub resources: Resources,
}

/// A finished export.
#[derive(Clone, Debug)]
pub struct ExportReport {
    /// Rows written.
    pub rows: u64,
    /// Bytes written to the file itself, after any compression.
    pub bytes: u64,
    /// The LOAD statement and the side files that were written too.
    pub beside: Vec<PathBuf>,
    /// The time that it took.
    pub elapsed: Duration,
}

impl ExportRequest {
    /// The folder of the file, unless it is a pipe or a device.
    pub(crate) fn folder(&self) -> Option<PathBuf> {
        self.path.parent().filter(|_| !is_special(&self.path)).map(Path::to_owned)
    }

    fn outline(&self, source: &str) -> (&'static str, String) {
        ("EXPORT", format!("EXPORT TO {} FROM {source}", self.path.display()))
    }

    /// The name of the file without its folder.
    pub(crate) fn name(&self) -> String {
        self.path
            .file_name()
            .filter(|name| *name != "-")
            .map_or("export".into(), |name| name.to_string_lossy().into_owned())
    }
}

/// Exports a table's rows in load order.
pub fn export_table(
    database: &Path,
    table: &TableName,
    request: &ExportRequest,
    progress: &Progress,
) -> Result<ExportReport> {
    let (rows, place) = (Database::readable(database, table)?.subset()?, Address::Folder(database.into()));
    status::announce(request.outline(&table.to_string()), (&place, Some(table)), progress, || {
        export_rows(&rows, request, progress)
    })
}

/// Writes the rows that a load is about to commit to a new file in a folder, and returns that.
pub(crate) fn copy_loaded(load: &Checked, folder: &Path, resources: Resources, progress: &Progress) -> Result<PathBuf> {
    let path = folder.join(crate::load::rejects::unique_file_name(&load.table.name.to_string(), "parquet"));
    let request = ExportRequest { path, format: Options::new(Format::Parquet), control: None, resources };
    export_rows(&load.subset()?.since(load.new_rows.start), &request, progress).map(|_| request.path)
}

fn export_rows(rows: &Subset, request: &ExportRequest, progress: &Progress) -> Result<ExportReport> {
    let (start, table, groups) = (Instant::now(), &*rows.table, rows.group_count());
    let (all, profiled) =
        (Vec::from_iter(0..table.columns.len()), FileWriter::columns_to_profile(table, request.format.format));
    let mut profiles = vec![Profile::EMPTY; all.len()];
    if !profiled.is_empty() {
        progress.begin(Phase::Analyze);
        let of_group = |index: usize| {
            let batch = rows.scan(index).batch(&profiled)?;
            Ok(batch.types.iter().zip(&batch.columns).map(|(&ty, array)| Profile::of(ty, array)).collect::<Vec<_>>())
        };
        for found in
            parallel::map(request.resources.budget_for_chunks(request.format.chunk)?.threads, groups, of_group)?
        {
            profiled.iter().zip(found).for_each(|(&column, found)| profiles[column] = profiles[column].merged(found));
        }
    }
    let source = IndexedBatches::new(groups, |index: usize| rows.scan(index).batch(&all).map(Decoded::of));
    write(&source, FileTarget::new(table.clone(), &profiles, request)?, start, progress)
}

/// Exports rows of a database that have the columns of `table`.
pub fn export(
    database: &Path,
    rows: Rows,
    table: Table,
    request: &ExportRequest,
    progress: &Progress,
) -> Result<ExportReport> {
    let unseen = vec![Profile::default(); table.columns.len()];
    let source = Streamed::new(rows, |batch: &Batch| Ok(Decoded::of(batch.clone())));
    status::announce(request.outline("a query"), (&Address::Folder(database.into()), None), progress, || {
        write(&source, FileTarget::new(table, &unseen, request)?, Instant::now(), progress)
    })
}

fn write(source: &dyn Source, target: FileTarget, start: Instant, progress: &Progress) -> Result<ExportReport> {
    progress.begin(Phase::Export);
    let counts = longshore_pipeline::run(source, &target, target.threads, &mut |_| Ok(()), progress)?;
    let (bytes, beside) = target.finish()?;
    Ok(ExportReport { rows: counts.read, bytes, beside, elapsed: start.elapsed() })
}
