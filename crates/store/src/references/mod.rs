//! Foreign keys: which rows of one table have their key among the rows of another.
//!
//! One side's keys become a `set`, in the smallest form that they allow, and the other side is scanned
//! against it, partition by partition if the tables are collocated. Keys that do not fit in memory `spill`. A cascade of many rounds goes on through `links`.

mod form;
mod links;
mod set;
mod spill;

use std::sync::Arc;

use longshore_core::{Batch, Error, ForeignKey, Result, Table, Values, parallel};
use roaring::MultiOps;

use self::form::{Form, Side};
use self::links::Links;
use self::set::{Built, KeySet};
use crate::distribution::are_collocated;
use crate::encoding::select;
use crate::{Budget, Ranges, RowNumbers, Subset, Test};

/// A parent with this many times the rows to check is first narrowed to the keys that those have.
const LOPSIDED: u64 = 32;
/// A cascade scans for so many rounds, and then holds who refers to whom in memory if it can.
const SCANNED_ROUNDS: usize = 6;

/// A foreign key and the key that it refers to.
pub struct Reference {
    child: Vec<usize>,
    parent: Vec<usize>,
    forms: Arc<[Form]>,
    rounds: usize,
    links: Option<Links>,
}

impl Reference {
    /// Fails if the parent has no such key, or its values cannot be compared with the child's.
    pub fn new(child: &Table, key: &ForeignKey, parent: &Table) -> Result<Self> {
        let lacking = |error| Error::refused(format!("{error} ({})", child.column_list(&key.columns)));
        let (_, theirs) = parent.key_for(key).map_err(lacking)?;
        let form = |(&own, &theirs): (&usize, &usize)| {
            let (own, theirs) = (&child.columns[own], &parent.columns[theirs]);
            Form::of(own.ty, theirs.ty).ok_or_else(|| {
                Error::refused(format!(
                    "column {} is {} and cannot refer to {} of table {}, which is {}",
                    own.name, own.ty, theirs.name, parent.name, theirs.ty
                ))
            })
        };
        let forms = key.columns.iter().zip(&theirs).map(form).collect::<Result<_>>()?;
        Ok(Self { child: key.columns.clone(), parent: theirs, forms, rounds: 0, links: None })
    }

    /// The positions of the parent's columns.
    pub fn parent_columns(&self) -> &[usize] {
        &self.parent
    }

    fn sides<'a>(&'a self, child: &'a Subset, parent: &'a Subset) -> [Side<'a>; 2] {
        [(child, &self.child), (parent, &self.parent)].map(|(rows, columns)| Side { rows, columns, forms: &self.forms })
    }

    /// Whether a row and its parent are always in the same partition.
    pub fn is_collocated(&self, child: &Table, parent: &Table) -> bool {
        are_collocated(child, parent, &Vec::from_iter(self.child.iter().copied().zip(self.parent.iter().copied())))
    }

    /// The child's rows whose key has no NULL and is not that of a parent's row.
    pub fn orphans(&self, child: &Subset, parent: &Subset, budget: Budget) -> Result<RowNumbers> {
        let partitions = child.table.partitions;
        if !self.is_collocated(&child.table, &parent.table) {
            return self.orphans_among(child, parent, budget);
        }
        let at_once = budget.threads.min(partitions);
        let share = Budget { threads: budget.threads.div_ceil(at_once), memory: budget.memory / at_once };
        let of_partition =
            |partition| self.orphans_among(&child.in_partition(partition), &parent.in_partition(partition), share);
        Ok(parallel::map(at_once, partitions, of_partition)?.union())
    }

    fn orphans_among(&self, child: &Subset, parent: &Subset, budget: Budget) -> Result<RowNumbers> {
        let ([own, theirs], mut parent) = (self.sides(child, parent), parent.clone());
        if child.most_rows() * LOPSIDED < parent.most_rows() {
            parent = parent.only(&matching(&theirs, &own, true, budget)?);
        }
        matching(&own, &Side { rows: &parent, ..theirs }, false, budget)
    }

    /// The child's rows that refer to a row that the parent has `lost`, and to none that is `left`.
    pub fn abandoned(&self, child: &Subset, lost: &Subset, left: &Subset, budget: Budget) -> Result<RowNumbers> {
        let [own, theirs] = self.sides(child, lost);
        self.orphans(&child.only(&matching(&own, &theirs, true, budget)?), left, budget)
    }

    /// The same as one round of a cascade, in which the parent loses the rows `newly`, which makes `gone` in all.
    /// All rounds must be for the same subsets.
    pub fn orphaned(
        &mut self,
        child: &Subset,
        parent: &Subset,
        (newly, gone): (&RowNumbers, &RowNumbers),
        budget: Budget,
    ) -> Result<RowNumbers> {
        if let Some(links) = &mut self.links {
            return Ok(links.remove(newly));
        }
        let left = parent.without(gone);
        let orphans = self.abandoned(child, &parent.only(newly), &left, budget)?;
        if self.rounds == SCANNED_ROUNDS {
            let [own, theirs] = self.sides(child, &left);
            self.links = Links::new(&own, &theirs, budget.memory)?;
        }
        self.rounds += 1;
        Ok(orphans)
    }
}

/// Passes the values of a column that holds numbers as they are within some bounds.
fn within(side: &Side, position: usize, (least, most): (i64, i64)) -> Test {
    let (column, ranges) = (side.columns[position], Ranges::of([(least.into(), most.into())]));
    let (ty, keys) = (side.rows.table.columns[column].ty, ranges.clone());
    let evaluate = move |array| {
        let batch = Batch::of_one(ty, array);
        let Values::Ints(values) = batch.values(0) else { return Err(Error::refused("a key is not a number")) };
        Ok(select::among(&values, &keys).and(&form::complete(&batch)).into_arrow())
    };
    Test::new(column, ty, Box::new(evaluate)).with_keys(ranges, true)
}

/// The rows of `probe` whose key has no NULL and is among those of `build`, or with `is_among` unset is not.
fn matching(probe: &Side, build: &Side, is_among: bool, budget: Budget) -> Result<RowNumbers> {
    if !probe.rows.has_rows() {
        return Ok(RowNumbers::new());
    }
    let set = match KeySet::build(build, budget)? {
        Built::Whole(set) => set,
        Built::TooLarge(bytes) => return spill::matching(probe, build, is_among, bytes, budget),
    };
    let bounds = set.bounds().to_vec();
    let mut tests: Vec<_> =
        bounds.iter().enumerate().filter(|_| is_among).map(|(at, &bounds)| within(probe, at, bounds)).collect();
    // Only a number outside a range with no gaps can be missing from it, which the page map may rule out.
    let outside = set.is_range().then(|| Ranges::of([(bounds[0].0.into(), bounds[0].1.into())]).complement());
    let forms = probe.forms.clone();
    let passes = move |keys: &Batch| -> Result<_> {
        let found = set.contains(keys, &forms)?;
        Ok(if is_among { found } else { found.complement() }.and(&form::complete(keys)).into_arrow())
    };
    let &[column] = probe.columns else {
        return probe.rows.select(budget.threads, |scan| {
            tests.iter().try_for_each(|test| scan.filter(test))?;
            if scan.is_empty() { Ok(()) } else { scan.batch(probe.columns).and_then(|keys| scan.keep(&passes(&keys)?)) }
        });
    };
    let ty = probe.rows.table.columns[column].ty;
    let test = Test::new(column, ty, Box::new(move |array| passes(&Batch::of_one(ty, array))));
    tests.push(match outside.filter(|_| !is_among) {
        Some(outside) => test.with_keys(outside, true),
        None => test,
    });
    probe.rows.select(budget.threads, |scan| tests.iter().try_for_each(|test| scan.filter(test)))
}
