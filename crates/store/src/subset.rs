//! Some rows of a table, by their numbers.

use std::sync::Arc;

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_buffer::BooleanBuffer;
use longshore_core::{Batch, Error, Result, RowExpr, Table, parallel};
use roaring::MultiOps;

use crate::encoding::bitmap::Bitmap;
use crate::folder::Folder;
use crate::{GroupScan, RowGroup, Test};

/// The table's numbers for some rows.
pub type RowNumbers = roaring::RoaringTreemap;

/// Some of a table's live rows. They can be read while this lives, and it is cheap to clone.
#[derive(Clone)]
pub struct Subset {
    /// The definition.
    pub table: Arc<Table>,
    pub(crate) groups: Arc<[RowGroup]>,
    pub(crate) only: Option<Arc<RowNumbers>>,
    pub(crate) except: Arc<RowNumbers>,
    pub(crate) folder: Arc<Folder>,
}

fn within(rows: &RowNumbers, group: &RowGroup) -> impl Iterator<Item = usize> {
    let (numbers, mut rows) = (group.row_numbers(), rows.iter());
    rows.advance_to(numbers.start);
    rows.take_while(move |&row| row < numbers.end).map(move |row| (row - numbers.start) as usize)
}

impl Subset {
    pub(crate) fn new(table: Table, groups: Vec<RowGroup>, folder: Arc<Folder>) -> Self {
        Self { table: table.into(), groups: groups.into(), only: None, except: Arc::default(), folder }
    }

    fn of_groups(&self, is_kept: impl Fn(&RowGroup) -> bool) -> Self {
        Self { groups: self.groups.iter().filter(|group| is_kept(group)).cloned().collect(), ..self.clone() }
    }

    /// Its rows in one hash partition.
    pub(crate) fn in_partition(&self, partition: usize) -> Self {
        self.of_groups(|group| usize::from(group.partition()) == partition)
    }

    /// One of so many pieces. With `by_partition` each has whole partitions.
    pub fn piece(&self, piece: usize, pieces: usize, by_partition: bool) -> Self {
        if by_partition {
            return self.of_groups(|group| usize::from(group.partition()) % pieces == piece);
        }
        let bound = |piece: usize| self.groups.len() * piece / pieces;
        Self { groups: self.groups[bound(piece)..bound(piece + 1)].into(), ..self.clone() }
    }

    /// Its rows from the first of some commit on.
    pub fn since(&self, first: u64) -> Self {
        self.of_groups(|group| group.row_numbers().end > first)
    }

    /// Those of its rows that have one of these numbers.
    pub fn only(&self, rows: &RowNumbers) -> Self {
        let rows = self.only.as_ref().map_or_else(|| rows.clone(), |known| &**known & rows);
        let narrowed = self.of_groups(|group| within(&rows, group).next().is_some());
        Self { only: Some(rows.into()), ..narrowed }
    }

    /// The others.
    pub fn without(&self, rows: &RowNumbers) -> Self {
        Self { except: Arc::new(&*self.except | rows), ..self.clone() }
    }

    /// At least as many as it has rows.
    pub fn most_rows(&self) -> u64 {
        self.only.as_ref().map_or_else(|| self.groups.iter().map(|group| group.rows() as u64).sum(), |rows| rows.len())
    }

    /// Whether it has any row.
    pub fn has_rows(&self) -> bool {
        (0..self.groups.len()).any(|group| !self.scan(group).is_empty())
    }

    /// Whether rows were picked one by one, so that the bounds of their pages say little of them.
    pub(crate) fn is_picked(&self) -> bool {
        self.only.is_some()
    }

    /// The number of its row groups.
    pub fn group_count(&self) -> usize {
        self.groups.len()
    }

    /// Its rows in one of those.
    pub fn scan(&self, group: usize) -> GroupScan<'_> {
        let group = &self.groups[group];
        let bits = |rows| Bitmap::at(within(rows, group), group.rows()).unwrap_or(Bitmap::empty(group.rows()));
        let mut scan = GroupScan::new(group, &self.table);
        self.only.as_deref().inspect(|rows| scan.restrict(bits(rows)));
        if !self.except.is_empty() {
            scan.restrict(bits(&self.except).complement());
        }
        scan
    }

    /// The record numbers of its rows in one group.
    pub fn record_numbers(&self, group: usize) -> Result<Vec<u64>> {
        let (all, first) = (self.groups[group].record_numbers()?, self.groups[group].row_numbers().start);
        Ok(self.scan(group).row_numbers().map(|row| all[(row - first) as usize]).collect())
    }

    /// The rows that `filter` leaves in the scan of each group.
    pub(crate) fn select(
        &self,
        threads: usize,
        filter: impl Fn(&mut GroupScan) -> Result<()> + Sync,
    ) -> Result<RowNumbers> {
        let of_group = |group| {
            let mut scan = self.scan(group);
            filter(&mut scan).map(|()| RowNumbers::from_iter(scan.row_numbers()))
        };
        Ok(parallel::map(threads, self.groups.len(), of_group)?.union())
    }

    /// The rows for which a condition is false. One of a single column is tried once for each dictionary entry.
    pub fn failing(&self, condition: Box<dyn RowExpr>, threads: usize) -> Result<RowNumbers> {
        let columns = condition.columns().to_vec();
        let is_false = move |rows: &Batch| -> Result<BooleanBuffer> {
            let outcome = condition.evaluate(rows)?;
            let outcome = outcome.columns[0].as_boolean_opt().ok_or_else(|| Error::refused("it is not a condition"))?;
            Ok(outcome.nulls().map_or(!outcome.values(), |known| &!outcome.values() & known.inner()))
        };
        let [column] = columns[..] else {
            return self.select(threads, |scan| scan.batch(&columns).and_then(|rows| scan.keep(&is_false(&rows)?)));
        };
        let ty = self.table.columns[column].ty;
        let test = Test::new(column, ty, Box::new(move |array| is_false(&Batch::of_one(ty, array))));
        self.select(threads, |scan| scan.filter(&test))
    }
}
