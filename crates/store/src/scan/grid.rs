//! Giving each group of an aggregate a slot in an array, without a hash table.
//!
//! Each key column spans an axis: the codes of its dictionary, or the numbers between its bounds.
//! A row's slot is its place on all axes. One whose value has no code gets the spare slot after all others.

use arrow_array::{ArrayRef, UInt32Array};
use arrow_buffer::NullBuffer;
use longshore_core::simd::vectorized;
use longshore_core::{Batch, ColumnType, Error, Result, Shape, Values};

use super::GroupScan;
use crate::encoding::Encoding;
use crate::encoding::bitmap::Bitmap;
use crate::page::Page;

/// A column to group by: its position, its type, and its bounds in the whole table.
pub type KeyColumn = (usize, ColumnType, (i64, i64));

/// An axis for each key column. Equal grids give each key the same slot.
#[derive(Default, PartialEq)]
pub struct Grid(Vec<Axis>);

#[derive(PartialEq)]
struct Axis {
    column: usize,
    ty: ColumnType,
    scale: Scale,
    /// Its places, without the one after them for NULL, and whether it has that.
    length: u64,
    has_null: bool,
}

/// What the places of an axis stand for.
enum Scale {
    /// The entries of the table dictionary at an address.
    Codes(usize, ArrayRef),
    /// The numbers from this one on.
    Numbers(i64),
}

impl PartialEq for Scale {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Codes(own, _), Self::Codes(theirs, _)) => own == theirs,
            (Self::Numbers(own), Self::Numbers(theirs)) => own == theirs,
            _ => false,
        }
    }
}

impl Axis {
    fn places(&self) -> u64 {
        self.length.saturating_add(self.has_null.into())
    }

    /// The place of each of some rows, as [`Page::codes`] numbers them: its length for no code, and one more for NULL.
    fn codes(&self, page: &Page, rows: &Bitmap) -> Option<Vec<u32>> {
        let Scale::Numbers(least) = self.scale else { return page.codes(rows) };
        let (Values::Ints(values), valid) = page.values(rows)? else { return None };
        let mut places = vec![0; values.len()];
        vectorized(
            #[inline(always)]
            || places.iter_mut().zip(&values[..]).for_each(|(place, value)| *place = value.wrapping_sub(least) as u32),
        );
        valid.iter().flat_map(|valid| valid.positions(false)).for_each(|row| places[row] = self.length as u32 + 1);
        Some(places)
    }

    /// The values at some places.
    fn values(&self, places: &[u32]) -> Result<ArrayRef> {
        let length = self.length as u32;
        let nulls = self.has_null.then(|| places.iter().map(|&place| place < length).collect::<NullBuffer>());
        match &self.scale {
            Scale::Numbers(least) => {
                Values::Ints(places.iter().map(|&place| least.wrapping_add(place.into())).collect())
                    .into_array(self.ty, nulls)
            }
            Scale::Codes(_, entries) => {
                let codes = UInt32Array::new(places.iter().map(|&place| place.min(length - 1)).collect(), nulls);
                arrow_select::take::take(entries, &codes, None).map_err(Error::refused)
            }
        }
    }
}

/// Turns codes into slots, given the slots on the axes before theirs.
#[inline(always)]
fn nest(codes: &mut [u32], outer: Option<&[u32]>, length: u32, places: u32, spare: u32) {
    // A place beyond all slots marks a value without a code, whatever is added to it.
    let place = |code: u32| code.min(length).max(spare * u32::from(code == length));
    match outer {
        None => codes.iter_mut().for_each(|code| *code = place(*code).min(spare)),
        Some(outer) => {
            let outermost = spare.div_ceil(places.max(1));
            for (code, &outer) in codes.iter_mut().zip(outer) {
                *code = (outer.min(outermost) * places + place(*code)).min(spare);
            }
        }
    }
}

impl Grid {
    /// The number of its slots, which is also the spare one's position.
    pub fn slots(&self) -> u64 {
        self.0.iter().fold(1, |slots, axis| slots.saturating_mul(axis.places()))
    }

    /// The grid to follow this one for a row group, if one has few enough slots: that of the whole table, or else its own.
    pub fn fitted_to(&self, scan: &GroupScan, keys: &[KeyColumn], most_slots: u64) -> Result<Option<Self>> {
        for (is_whole, most_slots) in [(true, most_slots), (false, most_slots.min(2 * scan.len() as u64))] {
            let mut grid = Self::default();
            for (at, &(column, ty, whole)) in keys.iter().enumerate() {
                let (Some(summary), earlier) = (scan.summary(column)?, self.0.get(at)) else { return Ok(None) };
                let (least, most) = if is_whole { whole } else { summary.bounds };
                let numbers = (ty.shape() == Shape::Ints)
                    .then(|| if least > most { 0 } else { most.abs_diff(least).saturating_add(1) });
                let dictionary = scan.group.dictionary(column)?.values.as_ref();
                let dictionary = dictionary.filter(|_| summary.encoding == Encoding::TableDictionary);
                let is_coded = summary.coded + summary.nulls == scan.rows.len() as u32;
                let (scale, length) = match (dictionary, numbers) {
                    (Some(dictionary), _) if is_coded || numbers.is_none_or(|numbers| numbers > most_slots) => {
                        let address = std::ptr::from_ref(dictionary).addr();
                        let entries = match earlier.map(|axis| &axis.scale) {
                            Some(Scale::Codes(known, entries)) if *known == address => entries.clone(),
                            _ => dictionary.entries().clone().into_values_of(ty).into_array(ty, None)?,
                        };
                        (Scale::Codes(address, entries), dictionary.entries().len() as u64)
                    }
                    (_, Some(length)) => (Scale::Numbers(least), length),
                    _ => return Ok(None),
                };
                let has_null = summary.nulls > 0 || earlier.is_some_and(|axis| axis.has_null);
                grid.0.push(Axis { column, ty, scale, length, has_null });
            }
            if grid.slots() <= most_slots {
                return Ok(Some(grid));
            }
        }
        Ok(None)
    }

    /// The slot of each wanted row, unless there are no keys and so only one.
    pub fn slots_of(&self, scan: &mut GroupScan) -> Result<Option<Vec<u32>>> {
        let (mut slots, spare) = (None::<Vec<u32>>, self.slots() as u32);
        for axis in &self.0 {
            let (length, places) = (axis.length as u32, axis.places() as u32);
            let mut own = scan.with_page(axis.column, |page, rows| axis.codes(page, rows))?;
            vectorized(
                #[inline(always)]
                || nest(&mut own, slots.as_deref(), length, places, spare),
            );
            slots = Some(own);
        }
        Ok(slots)
    }

    /// The key that each of some slots stands for.
    pub fn keys_at(&self, slots: &[usize]) -> Result<Batch> {
        let mut stride = self.slots() as u32;
        let column = |axis: &Axis| {
            let places = axis.places() as u32;
            stride /= places;
            axis.values(&slots.iter().map(|&slot| slot as u32 / stride % places).collect::<Vec<_>>())
        };
        let columns = self.0.iter().map(column).collect::<Result<_>>()?;
        Ok(Batch { types: self.0.iter().map(|axis| axis.ty).collect(), columns, rows: slots.len() })
    }
}
