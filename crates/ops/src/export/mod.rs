//! Writing a table, or the rows of any source, to a file.

mod file;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use longshore_core::{Batch, Decoded, Phase, Progress, Result, Rows, Source, Table, TableName, parallel};
use longshore_formats::Options;
use longshore_formats::output::{FileWriter, Profile};
use longshore_pipeline::is_special;
use longshore_store::Database;

pub(crate) use self::file::FileTarget;
use crate::Resources;
use crate::batches::{IndexedBatches, Streamed};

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
    let (start, snapshot) = (Instant::now(), Database::existing(database, table)?.1.readable()?);
    let (groups, table) = (snapshot.groups()?, &snapshot.table);
    let typed =
        |columns: &[usize]| columns.iter().map(|&column| (column, table.columns[column].ty)).collect::<Vec<_>>();
    let (all, profiled) = (
        typed(&Vec::from_iter(0..table.columns.len())),
        typed(&FileWriter::columns_to_profile(table, request.format.format)),
    );
    let mut profiles = vec![Profile::EMPTY; all.len()];
    if !profiled.is_empty() {
        progress.begin(Phase::Analyze);
        let of_group = |index: usize| {
            let batch = groups[index].read(&profiled)?;
            Ok(batch.types.iter().zip(&batch.columns).map(|(&ty, array)| Profile::of(ty, array)).collect::<Vec<_>>())
        };
        for found in
            parallel::map(request.resources.budget_for_chunks(request.format.chunk)?.threads, groups.len(), of_group)?
        {
            profiled
                .iter()
                .zip(found)
                .for_each(|(&(column, _), found)| profiles[column] = profiles[column].merged(found));
        }
    }
    let source = IndexedBatches::new(groups.len(), |index: usize| groups[index].read(&all).map(Decoded::of));
    write(&source, FileTarget::new(table.clone(), &profiles, request)?, start, progress)
}

/// Exports rows that have the columns of `table`.
pub fn export(rows: Rows, table: Table, request: &ExportRequest, progress: &Progress) -> Result<ExportReport> {
    let unseen = vec![Profile::default(); table.columns.len()];
    let source = Streamed::new(rows, |batch: &Batch| Ok(Decoded::of(batch.clone())));
    write(&source, FileTarget::new(table, &unseen, request)?, Instant::now(), progress)
}

fn write(source: &dyn Source, target: FileTarget, start: Instant, progress: &Progress) -> Result<ExportReport> {
    progress.begin(Phase::Export);
    let counts = longshore_pipeline::run(source, &target, target.threads, &mut |_| Ok(()), progress)?;
    let (bytes, beside) = target.finish()?;
    Ok(ExportReport { rows: counts.read, bytes, beside, elapsed: start.elapsed() })
}
