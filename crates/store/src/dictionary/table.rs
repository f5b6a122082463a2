//! One version of a table's dictionaries: ANALYZE builds it from a sample, one immutable file
//! holds it, and segments name that file.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use arrow_array::Array;
use longshore_core::{Batch, Error, Progress, Result, Shape, parallel};
use serde::{Deserialize, Serialize};

use super::{Dense, Dictionary, Economics};
use crate::encoding::text::Recipe;
use crate::encoding::wire::Cursor;
use crate::file::{Extent, FileKind, FileReader, FileWriter};
use crate::page::{self, Plain};
use crate::statistics::Variety;

/// A histogram counts at most this many rows of a sample, which narrow tables have far more of.
const COUNTED_ROWS: usize = 1 << 18;

/// What a column's pages share.
#[derive(Default)]
pub struct ColumnDictionary {
    /// Codes for frequent values, where they pay.
    pub values: Option<Dictionary>,
    /// How to compress strings without a code.
    pub recipe: Recipe,
}

impl ColumnDictionary {
    pub fn store(&self, out: &mut Vec<u8>) {
        self.recipe.store(out);
        self.values.iter().for_each(|values| values.store(out));
    }

    /// Reads one that nothing follows.
    pub fn restore(cursor: &mut Cursor) -> Option<Self> {
        let recipe = Recipe::restore(cursor)?;
        let values = if cursor.0.is_empty() { None } else { Some(Dictionary::restore(cursor)?) };
        Some(Self { values, recipe })
    }
}

/// What the catalog records of a table's current dictionary.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DictionaryInfo {
    pub file: String,
    /// The rows of its sample.
    pub sampled_rows: u64,
    /// Whether a user had it built for its own sake, so that only a user replaces it.
    pub pinned: bool,
    /// What its sample, or a later RUNSTATS, has shown of each column.
    pub varieties: Vec<Variety>,
}

/// Columns are read when first used.
pub struct TableDictionary {
    path: PathBuf,
    extents: OnceLock<Vec<Extent>>,
    columns: Vec<OnceLock<ColumnDictionary>>,
}

impl TableDictionary {
    /// The dictionary in a file.
    pub fn at(path: PathBuf, columns: usize) -> Self {
        Self { path, extents: OnceLock::new(), columns: (0..columns).map(|_| OnceLock::new()).collect() }
    }

    /// The one in a file of a folder, or none.
    pub fn named(folder: &Path, file: Option<&str>, columns: usize) -> Self {
        file.map_or_else(|| Self::none(columns), |file| Self::at(folder.join(file), columns))
    }

    /// The name of its file, unless it is none.
    pub fn file_name(&self) -> Option<String> {
        self.path.file_name().map(|name| name.to_string_lossy().into_owned())
    }

    /// No dictionary: every page is on its own.
    pub fn none(columns: usize) -> Self {
        Self::of(PathBuf::new(), (0..columns).map(|_| ColumnDictionary::default()).collect())
    }

    fn of(path: PathBuf, columns: Vec<ColumnDictionary>) -> Self {
        Self { path, extents: OnceLock::new(), columns: columns.into_iter().map(OnceLock::from).collect() }
    }

    /// Builds a dictionary for `reuse` times as many rows as the sample has.
    pub fn analyze(
        path: PathBuf,
        sample: &[Batch],
        reuse: f64,
        threads: usize,
        progress: &Progress,
    ) -> Result<(Self, Vec<Variety>)> {
        let columns = sample.first().map_or(0, |batch| batch.columns.len());
        let analyze = |column| analyze_column(sample, column, reuse).inspect(|_| progress.advance(1));
        progress.set(0, Some(columns as u64));
        let (columns, varieties) = parallel::map(threads, columns, analyze)?.into_iter().unzip();
        Ok((Self::of(path, columns), varieties))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Writes the file, durably, and returns its size.
    pub fn write(&self) -> Result<u64> {
        let file = FileWriter::create(self.path.clone(), FileKind::Dictionary)?;
        let (mut bytes, mut sections) = (Vec::new(), Vec::new());
        for index in 0..self.columns.len() {
            let (column, start) = (self.column(index)?, bytes.len());
            column.store(&mut bytes);
            sections.push(start..bytes.len());
        }
        file.finish(&file.append(&bytes, sections)?)
    }

    /// The bytes that a column takes in the file.
    pub fn stored_size(&self, index: usize) -> Result<u64> {
        Ok(self.extent(&FileReader::open(&self.path)?, index)?.length.into())
    }

    fn extent(&self, file: &FileReader, index: usize) -> Result<Extent> {
        let extents = crate::once(&self.extents, || file.directory(FileKind::Dictionary))?;
        extents.get(index).copied().ok_or_else(|| Error::damaged(&self.path, "it lacks a column"))
    }

    pub fn column(&self, index: usize) -> Result<&ColumnDictionary> {
        crate::once(&self.columns[index], || {
            let file = FileReader::open(&self.path)?;
            file.decode(self.extent(&file, index)?, ColumnDictionary::restore)
        })
    }
}

/// The dictionary that suits one column of a sample, and what that has shown of its values.
pub fn analyze_column(sample: &[Batch], column: usize, reuse: f64) -> Result<(ColumnDictionary, Variety)> {
    let with_values = || sample.iter().filter(|batch| batch.columns[column].null_count() < batch.rows);
    // While types are inferred, batches may disagree; the last has seen the most.
    let Some(ty) = with_values().next_back().map(|batch| batch.types[column]) else {
        return Ok(Default::default());
    };
    let batches: Vec<_> = with_values().filter(|batch| batch.types[column] == ty).collect();
    let dense = |array: &dyn Array| page::dense(ty, array).2.ok();
    let stretches: Vec<Dense> = batches.iter().filter_map(|batch| dense(&batch.columns[column])).collect();
    let recipe = match ty.shape() {
        Shape::Strings => Recipe::train(
            &stretches
                .iter()
                .filter_map(|stretch| match stretch {
                    Dense::Strings(strings) => Some(strings.joined()),
                    Dense::Ints(_) => None,
                })
                .collect::<Vec<_>>(),
        ),
        _ => Recipe::default(),
    };
    // Each stretch is judged alone, as the jumps between them would hide any clustering.
    let mut plain = Plain::default();
    let judged: Vec<_> = stretches
        .iter()
        .step_by(stretches.len().div_ceil(8).max(1))
        .map(|stretch| plain.adapt(ty, stretch, &recipe))
        .collect();
    let economics =
        Economics { plain_bits: judged.iter().sum::<f64>() / judged.len().max(1) as f64, reuse: Some(reuse) };
    let head = |batch: &&Batch| batch.columns[column].slice(0, batch.rows.min(COUNTED_ROWS.div_ceil(batches.len())));
    let heads: Vec<_> = batches.iter().map(head).collect();
    let arrays: Vec<_> = heads.iter().map(AsRef::as_ref).collect();
    let all = arrow_select::concat::concat(&arrays).map_err(Error::refused)?;
    let mut variety = Variety::default();
    let values = dense(&all).and_then(|all| Dictionary::build_noting(&all, economics, &mut variety));
    Ok((ColumnDictionary { values, recipe }, variety))
}
