//! How a table is stored, from its page maps alone.

use std::collections::BTreeSet;

use longshore_core::Result;

use crate::Snapshot;
use crate::dictionary::table::TableDictionary;

/// How a table is stored.
#[derive(Clone, Debug)]
pub struct Storage {
    /// Whether it is set integrity pending.
    pub is_pending: bool,
    /// Live rows.
    pub rows: u64,
    /// Rows that are deleted but still take space.
    pub deleted_rows: u64,
    /// The number of segments.
    pub segments: usize,
    /// The bytes of its segments and dictionaries.
    pub data_bytes: u64,
    /// The bytes of its key indexes.
    pub index_bytes: u64,
    /// The live rows of each hash partition.
    pub partition_rows: Vec<u64>,
    /// One entry per column.
    pub columns: Vec<ColumnStorage>,
}

/// How a column is stored. Deleted rows count.
#[derive(Clone, Debug, Default)]
pub struct ColumnStorage {
    /// The encodings of its pages with their rows, the most used first.
    pub encodings: Vec<(&'static str, u64)>,
    /// The bytes of its pages and dictionaries.
    pub bytes: u64,
    /// Values that are NULL.
    pub nulls: u64,
    /// Values that are not.
    pub values: u64,
    /// Values that have a code in a table dictionary.
    pub coded: u64,
    /// The sizes of the current dictionary's frequency partitions.
    pub dictionary_partitions: Vec<usize>,
}

impl ColumnStorage {
    /// Db2's PCTENCODED: the share of values that a table dictionary encodes.
    pub fn percent_encoded(&self) -> f64 {
        100.0 * self.coded as f64 / self.values.max(1) as f64
    }
}

impl Storage {
    /// The rows of the fullest hash partition over the mean: 1 is even.
    pub fn skew(&self) -> f64 {
        match self.partition_rows.iter().max() {
            Some(&most) if self.rows > 0 => most as f64 * self.partition_rows.len() as f64 / self.rows as f64,
            _ => 1.0,
        }
    }

    /// Whether that is more than chance gives, and enough to slow queries.
    pub fn is_skewed(&self) -> bool {
        self.skew() > 1.5 && self.rows >= 200 * self.partition_rows.len() as u64
    }
}

impl Snapshot {
    /// How the table is stored.
    pub fn storage(&self) -> Result<Storage> {
        let mut columns = vec![ColumnStorage::default(); self.table.columns.len()];
        let mut partition_rows = vec![0; self.table.partitions];
        for group in self.groups()? {
            let own = partition_rows.get_mut(usize::from(group.partition()));
            own.into_iter().for_each(|rows| *rows += (group.rows() - group.deleted().count()) as u64);
            let rows = group.rows() as u64;
            for (index, (column, (bytes, page))) in columns.iter_mut().zip(group.pages()?).enumerate() {
                column.bytes += u64::from(bytes);
                if group.is_blank(index, self.table.columns[index].ty)? {
                    column.nulls += rows;
                } else {
                    column.nulls += u64::from(page.nulls);
                    column.values += rows - u64::from(page.nulls);
                    column.coded += u64::from(page.coded);
                }
                match column.encodings.iter_mut().find(|(label, _)| *label == page.encoding.label()) {
                    Some((_, count)) => *count += rows,
                    None => column.encodings.push((page.encoding.label(), rows)),
                }
            }
        }
        columns.iter_mut().for_each(|column| column.encodings.sort_by_key(|&(_, rows)| std::cmp::Reverse(rows)));

        let mut data_bytes = self.segments.iter().map(|segment| segment.info.bytes).sum();
        let current = self.dictionary.as_ref().map(|dictionary| &dictionary.file);
        let in_use = self.segments.iter().filter_map(|segment| segment.info.dictionary.as_ref());
        for file in in_use.chain(current).collect::<BTreeSet<_>>() {
            let dictionary = TableDictionary::at(self.folder.files.join(file), columns.len());
            for (index, column) in columns.iter_mut().enumerate() {
                let bytes = dictionary.stored_size(index)?;
                column.bytes += bytes;
                data_bytes += bytes;
                if Some(file) == current
                    && let Some(values) = &dictionary.column(index)?.values
                {
                    column.dictionary_partitions = values.partition_sizes();
                }
            }
        }
        Ok(Storage {
            is_pending: self.standing.is_pending(),
            rows: self.rows(),
            deleted_rows: self.segments.iter().map(|segment| segment.deleted.len()).sum(),
            segments: self.segments.len(),
            data_bytes,
            index_bytes: self.runs.iter().map(|run| run.bytes).sum(),
            partition_rows,
            columns,
        })
    }
}
