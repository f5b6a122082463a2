//! Aggregating a scan's rows into the slots of a [`Grid`].
//!
//! The result is partial: a group may come several times, and rows that have no slot are left for the caller,
//! so a final aggregate has to follow.

use arrow_array::ArrayRef;
use arrow_buffer::ScalarBuffer;
use longshore_core::simd::vectorized;
use longshore_core::{Batch, ColumnType, Error, Result, Values};
use serde::{Deserialize, Serialize};

use super::grid::{Grid, KeyColumn};
use super::term::STRIDE;
use super::totals::{self, Function, Total};
use super::{GroupScan, Term};
use crate::encoding::bitmap::Bitmap;
use crate::encoding::ints;
use crate::page::Page;

/// Values that are aggregated.
#[derive(Clone, Serialize, Deserialize)]
pub struct Measure {
    /// How to compute them directly, if there is such a way.
    pub term: Option<Term>,
    /// The column that they are, if they are one.
    pub column: Option<usize>,
    /// What is kept of them.
    pub functions: Vec<Function>,
}

/// Groups, with what has been kept of their rows.
pub struct Folded {
    /// The values of the key columns.
    pub keys: Batch,
    /// The rows of each group.
    pub rows: Vec<i64>,
    /// For each measure, how many of its values are not NULL, and the total of each function.
    pub measures: Vec<(Vec<i64>, Vec<Total>)>,
}

type Evaluate<'a> = dyn Fn(&mut GroupScan, usize) -> Result<(ColumnType, ArrayRef)> + 'a;

/// An aggregation in the making.
pub struct Fold {
    keys: Vec<KeyColumn>,
    measures: Vec<Measure>,
    most_slots: u64,
    grid: Grid,
    /// The rows of each slot, and of a last one that takes rows whose value has no code.
    rows: Vec<i64>,
    /// For each measure, the NULLs of each slot if there are any, and its totals.
    totals: Vec<(Vec<i64>, Vec<Total>)>,
    /// What was put aside when the grid changed.
    pub finished: Vec<Folded>,
}

impl Measure {
    /// The column, if only its NULLs matter.
    fn counted_column(&self) -> Option<usize> {
        self.column.filter(|_| self.functions == [Function::Count])
    }

    /// Its term and the bounds of that, unless it might overflow in this group.
    fn bounds(&self, scan: &GroupScan) -> Option<(&Term, (i64, i64))> {
        // Zero stands for NULL in the arithmetic.
        let of_column =
            |column| scan.summary(column).ok()?.map(|summary| (summary.bounds.0.min(0), summary.bounds.1.max(0)));
        self.term.as_ref().and_then(|term| Some((term, term.bounds(&of_column)?)))
    }
}

/// Whether so many of an array's values as a table can have might outgrow 38 digits.
fn is_huge(ty: ColumnType, array: &ArrayRef) -> bool {
    let is_huge = |value: &i128| value.unsigned_abs() >> 86 > 0;
    ty.bounds().is_some() && matches!(Values::of(ty, array), Values::Wide(values) if values.iter().any(is_huge))
}

impl Fold {
    /// An empty aggregation.
    pub fn new(keys: Vec<KeyColumn>, measures: Vec<Measure>, most_slots: u64) -> Self {
        let (grid, rows, totals, finished) = Default::default();
        Self { keys, measures, most_slots, grid, rows, totals, finished }
    }

    /// Whether a group's rows would have slots.
    pub fn suits(&self, scan: &mut GroupScan) -> Result<bool> {
        Ok(self.grid.fitted_to(scan, &self.keys, self.most_slots)?.is_some())
    }

    /// Takes a scan's rows, and leaves it those that have no slot. `evaluate` gives a measure's values, in a
    /// type that 64 or 128 bits hold, where its term cannot.
    pub fn add(&mut self, scan: &mut GroupScan, evaluate: &Evaluate) -> Result<()> {
        let Some(grid) = self.grid.fitted_to(scan, &self.keys, self.most_slots)? else { return Ok(()) };
        let mut arrays = Vec::new();
        for (position, measure) in self.measures.iter().enumerate() {
            let is_direct = measure.counted_column().is_some() || measure.bounds(scan).is_some();
            arrays.push((!is_direct).then(|| evaluate(scan, position)).transpose()?);
        }
        if arrays.iter().flatten().any(|(ty, array)| is_huge(*ty, array)) {
            return Ok(());
        }
        if self.rows.is_empty() || grid != self.grid {
            self.finish()?;
            let slots = grid.slots() as usize + 1;
            let totals = |measure: &Measure| {
                (Vec::new(), measure.functions.iter().map(|&function| Total::new(function, slots)).collect())
            };
            (self.rows, self.totals, self.grid) = (vec![0; slots], self.measures.iter().map(totals).collect(), grid);
        }
        let slots = self.grid.slots_of(scan)?;
        totals::count(&mut self.rows, slots.as_deref(), scan.len());
        let mut decoded = Vec::new();
        for (measure, array) in arrays.into_iter().enumerate() {
            match array {
                Some((ty, array)) => self.add_array(measure, slots.as_deref(), ty, &array)?,
                None if slots.is_none() && self.add_from_summary(scan, measure)? => {}
                None => self.add_term(scan, measure, slots.as_deref(), &mut decoded)?,
            }
        }
        let spare = self.rows.len() as u32 - 1;
        scan.rows = match slots.filter(|_| self.rows[spare as usize] > 0) {
            Some(slots) => scan.rows.deposit(&Bitmap::of(&slots, move |slot| slot == spare), true),
            None => Bitmap::empty(scan.rows.len()),
        };
        Ok(())
    }

    /// Counts and extremes of a whole page are in the page map. Returns whether that was enough.
    fn add_from_summary(&mut self, scan: &GroupScan, measure: usize) -> Result<bool> {
        let (Measure { column: Some(column), functions, .. }, 0) = (&self.measures[measure], scan.rows.count(false))
        else {
            return Ok(false);
        };
        let needs_values = functions.iter().any(|function| matches!(function, Function::Sum | Function::FloatSum));
        let Some(summary) = scan.summary(*column)?.filter(|_| !needs_values) else { return Ok(false) };
        let (nulls, totals) = &mut self.totals[measure];
        nulls.resize(self.rows.len(), 0);
        nulls[0] += i64::from(summary.nulls);
        let bounds = &[summary.bounds.0, summary.bounds.1][..if summary.nulls as usize == scan.len() { 0 } else { 2 }];
        totals.iter_mut().zip(functions).for_each(|(total, &function)| total.add(function, None, bounds, true));
        Ok(true)
    }

    fn add_term(
        &mut self,
        scan: &mut GroupScan,
        measure: usize,
        slots: totals::Slots,
        decoded: &mut Vec<(usize, ScalarBuffer<i64>)>,
    ) -> Result<()> {
        let own = self.measures[measure].clone();
        let (term, mut columns) =
            (own.bounds(scan).filter(|_| own.counted_column().is_none()), Vec::from_iter(own.column));
        term.inspect(|(term, _)| term.columns(&mut columns));
        let valid = scan.valid_in(&columns)?;
        self.count_nulls(measure, slots, valid.as_ref());
        let Some((term, (least, most))) = term else { return Ok(()) };
        for column in columns {
            if decoded.iter().all(|(known, _)| *known != column) {
                let ints = |page: &Page, rows: &Bitmap| {
                    if let Values::Ints(values) = page.values(rows)?.0 { Some(values) } else { None }
                };
                decoded.push((column, scan.with_page(column, ints)?));
                scan.effort.values_decoded += scan.len();
            }
        }
        let is_small = least.unsigned_abs().max(most.unsigned_abs()) < i64::MAX as u64 / STRIDE as u64;
        let (mut room, count) = (vec![0; term.depth() * STRIDE], scan.len());
        for rows in (0..count).step_by(STRIDE).map(|first| first..count.min(first + STRIDE)) {
            let values = term.compute(decoded, rows.clone(), &mut room);
            let valid = valid.as_ref().map(|valid| valid.part(rows.clone()));
            self.add_values(measure, slots.map(|slots| &slots[rows]), values, valid, is_small);
        }
        Ok(())
    }

    fn count_nulls(&mut self, measure: usize, slots: totals::Slots, valid: Option<&Bitmap>) {
        if let Some(valid) = valid.filter(|valid| valid.count(false) > 0) {
            let nulls = &mut self.totals[measure].0;
            nulls.resize(self.rows.len(), 0);
            totals::count(nulls, slots.map(|slots| valid.select(slots, false)).as_deref(), valid.count(false));
        }
    }

    fn add_values(
        &mut self,
        measure: usize,
        slots: totals::Slots,
        values: &[i64],
        valid: Option<Bitmap>,
        is_small: bool,
    ) {
        let kept = valid.map(|valid| (slots.map(|slots| valid.select(slots, true)), valid.select(values, true)));
        let (slots, values) = kept.as_ref().map_or((slots, values), |(slots, values)| (slots.as_deref(), &values[..]));
        let totals = self.totals[measure].1.iter_mut().zip(&self.measures[measure].functions);
        totals.for_each(|(total, &function)| total.add(function, slots, values, is_small));
    }

    fn add_array(&mut self, measure: usize, slots: totals::Slots, ty: ColumnType, array: &ArrayRef) -> Result<()> {
        let valid = array.logical_nulls().map(|nulls| Bitmap::from_arrow(nulls.inner()));
        self.count_nulls(measure, slots, valid.as_ref());
        if self.measures[measure].functions == [Function::Count] {
            return Ok(());
        }
        let values = match Values::of(ty, array) {
            Values::Wide(values) => {
                let rows = valid.unwrap_or(Bitmap::full(values.len()));
                for total in &mut self.totals[measure].1 {
                    let Total::Wide(sums) = total else { continue };
                    rows.positions(true)
                        .for_each(|row| sums[slots.map_or(0, |slots| slots[row] as usize)] += values[row]);
                }
                return Ok(());
            }
            Values::Ints(values) => values,
            Values::Strings(_) => return Err(Error::refused("strings cannot be summed")),
        };
        let (least, most) = vectorized(
            #[inline(always)]
            || ints::bounds(values.iter().copied()),
        );
        let is_small = least.unsigned_abs().max(most.unsigned_abs()) < i64::MAX as u64 / values.len().max(1) as u64;
        self.add_values(measure, slots, &values, valid, is_small);
        Ok(())
    }

    /// Puts the groups so far into [`Self::finished`].
    pub fn finish(&mut self) -> Result<()> {
        let (counts, totals) = (std::mem::take(&mut self.rows), std::mem::take(&mut self.totals));
        let used: Vec<_> =
            Bitmap::of(&counts[..counts.len().saturating_sub(1)], |rows| rows > 0).positions(true).collect();
        for slots in used.chunks(16 * STRIDE) {
            let measure = |((nulls, totals), measure): (&(Vec<i64>, Vec<Total>), &Measure)| {
                let present: Vec<_> = slots.iter().map(|&slot| counts[slot] - nulls.get(slot).unwrap_or(&0)).collect();
                let total = |(total, function): (&Total, &Function)| {
                    if *function == Function::Count { Total::Ints(present.clone()) } else { total.at(slots) }
                };
                let totals = totals.iter().zip(&measure.functions).map(total).collect();
                (present, totals)
            };
            self.finished.push(Folded {
                keys: self.grid.keys_at(slots)?,
                rows: slots.iter().map(|&slot| counts[slot]).collect(),
                measures: totals.iter().zip(&self.measures).map(measure).collect(),
            });
        }
        Ok(())
    }
}
