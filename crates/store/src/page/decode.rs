//! Reading and testing some rows of a page. Rows are named by a bit each.

use std::cell::OnceCell;

use arrow_array::{ArrayRef, new_null_array};
use arrow_buffer::NullBuffer;
use longshore_core::{ColumnType, Shape, Strings, Values};

use super::{PAGE_DICTIONARY, PLAIN, Plain, TABLE_DICTIONARY, WIDE, is_integral, synopsis};
use crate::dictionary::table::ColumnDictionary;
use crate::dictionary::{Dense, Dictionary, PassingCodes};
use crate::encoding::bitmap::Bitmap;
use crate::encoding::ranges::Ranges;
use crate::encoding::select;
use crate::encoding::wire::Cursor;
use crate::pool::Bytes;

/// A page's bytes, with what precedes its values read.
pub struct Page<'a> {
    ty: ColumnType,
    /// The rows that are not NULL.
    pub valid: Bitmap,
    bytes: Bytes,
    /// Where its synopsis and its values start, and how the values are stored.
    synopsis: usize,
    start: usize,
    kind: u8,
    own_dictionary: Option<Dictionary>,
    shared: &'a ColumnDictionary,
    /// Plain text can only be decoded whole, so that is done once.
    texts: OnceCell<Option<Strings>>,
}

impl<'a> Page<'a> {
    pub fn open(bytes: Bytes, ty: ColumnType, rows: usize, shared: &'a ColumnDictionary) -> Option<Self> {
        let mut cursor = Cursor(&bytes);
        let (valid, synopsis) = (Bitmap::decode(&mut cursor, rows)?, bytes.len() - cursor.0.len());
        cursor.bytes()?;
        let kind = if valid.count(true) == 0 { PLAIN } else { cursor.byte()? };
        let own_dictionary = if kind == PAGE_DICTIONARY { Some(Dictionary::restore(&mut cursor)?) } else { None };
        let start = bytes.len() - cursor.0.len();
        (kind <= WIDE && (kind != TABLE_DICTIONARY || shared.values.is_some())).then_some(Self {
            ty,
            valid,
            bytes,
            synopsis,
            start,
            kind,
            own_dictionary,
            shared,
            texts: OnceCell::new(),
        })
    }

    fn cursor(&self) -> Cursor<'_> {
        Cursor(&self.bytes[self.start..])
    }

    /// The bounds of each block, given those of the whole.
    pub fn synopsis(&self, bounds: (i64, i64)) -> Option<Vec<(i64, i64)>> {
        synopsis::decode(&mut Cursor(&self.bytes[self.synopsis..]), self.valid.len(), bounds)
    }

    /// Its dictionary, if it has codes, and whether that is the table's.
    pub fn dictionary(&self) -> Option<(&Dictionary, bool)> {
        match self.kind {
            TABLE_DICTIONARY => Some((self.shared.values.as_ref()?, true)),
            _ => Some((self.own_dictionary.as_ref()?, false)),
        }
    }

    /// All its strings that are not NULL, if they are stored plainly.
    pub fn texts(&self) -> Option<&Strings> {
        let decode = || self.shared.recipe.decode(&mut self.cursor(), self.valid.count(true));
        (self.kind == PLAIN && self.ty.shape() == Shape::Strings).then(|| self.texts.get_or_init(decode).as_ref())?
    }

    /// The values of some rows, without those that are NULL.
    fn dense(&self, rows: &Bitmap) -> Option<Values> {
        let (wanted, cursor, recipe) = (self.valid.extract(rows, true), &mut self.cursor(), &self.shared.recipe);
        let values = match self.dictionary() {
            Some((dictionary, _)) => {
                let (codes, uncoded) = dictionary.select(cursor, &wanted)?;
                dictionary.values_of(codes, &Plain::decode(self.ty, cursor, &uncoded.wanted, recipe)?)?
            }
            None if self.kind == WIDE => {
                let (high, low) = (select::values(cursor, &wanted)?, select::values(cursor, &wanted)?);
                return Some(Values::Wide(
                    high.into_iter()
                        .zip(low)
                        .map(|(high, low)| i128::from(high) << 64 | i128::from(low as u64))
                        .collect(),
                ));
            }
            None if self.ty.shape() == Shape::Strings && wanted.count(true) > 0 => {
                Dense::Strings(self.texts()?.clone()).select(&wanted)
            }
            None => Plain::decode(self.ty, cursor, &wanted, recipe)?,
        };
        Some(values.into_values_of(self.ty))
    }

    /// The values of some rows, and a bit for each that is not NULL if any is. Zero stands for NULL.
    pub fn values(&self, rows: &Bitmap) -> Option<(Values, Option<Bitmap>)> {
        let values = self.dense(rows)?;
        if values.len() == rows.count(true) {
            return Some((values, None));
        }
        let valid = rows.extract(&self.valid, true);
        Some((spread(values, &valid), Some(valid)))
    }

    pub fn array(&self, rows: &Bitmap) -> Option<ArrayRef> {
        if self.valid.count(true) == 0 {
            return Some(new_null_array(&self.ty.arrow(), rows.count(true)));
        }
        let (values, valid) = self.values(rows)?;
        values.into_array(self.ty, valid.map(|valid| NullBuffer::new(valid.into_arrow()))).ok()
    }

    /// The codes of some rows. A value without one gets the number of entries, and NULL one more.
    pub fn codes(&self, rows: &Bitmap) -> Option<Vec<u32>> {
        let (dictionary, _) = self.dictionary()?;
        let (codes, _) = dictionary.select(&mut self.cursor(), &self.valid.extract(rows, true))?;
        let nulls = vec![dictionary.entries().len() as u32 + 1; rows.count(true) - codes.len()];
        Some(if nulls.is_empty() { codes } else { rows.extract(&self.valid, true).join(&nulls, &codes) })
    }

    /// Those of some rows whose code passes, or whose value without a code passes `test`.
    pub fn with_codes<E>(
        &self,
        rows: &Bitmap,
        passing: &PassingCodes,
        test: impl FnOnce(Values) -> Result<Bitmap, E>,
    ) -> Option<Result<Bitmap, E>> {
        let cursor = &mut self.cursor();
        let (mut passed, uncoded) = self.dictionary()?.0.test(cursor, &self.valid.extract(rows, true), passing)?;
        if uncoded.wanted.count(true) > 0 {
            match test(Plain::decode(self.ty, cursor, &uncoded.wanted, &self.shared.recipe)?.into_values_of(self.ty)) {
                Ok(bits) => passed = passed.or(&uncoded.in_page(uncoded.wanted.deposit(&bits, true))),
                Err(error) => return Some(Err(error)),
            }
        }
        Some(Ok(self.valid.deposit(&passed, true)))
    }

    /// Whether [`Self::within`] can test it.
    pub fn is_packed(&self) -> bool {
        self.kind == PLAIN && self.ty.shape() == Shape::Ints
    }

    /// Those of some rows whose value is in a few ranges.
    pub fn within(&self, rows: &Bitmap, ranges: &Ranges) -> Option<Bitmap> {
        Some(
            self.valid
                .deposit(&Plain::within(self.ty, &mut self.cursor(), &self.valid.extract(rows, true), ranges)?, true),
        )
    }

    /// Those of some rows whose value passes `test`, which gets no NULLs.
    pub fn with_values<E>(
        &self,
        rows: &Bitmap,
        test: impl FnOnce(Values) -> Result<Bitmap, E>,
    ) -> Option<Result<Bitmap, E>> {
        let wanted = self.valid.extract(rows, true);
        // A run's value is tested once.
        if let Some((ends, runs, values)) =
            (self.is_packed() && is_integral(self.ty)).then(|| select::runs(&mut self.cursor(), &wanted)).flatten()
        {
            let spread = |passed| self.valid.deposit(&ends.over_runs(&runs.deposit(&passed, true)).and(&wanted), true);
            return Some(test(Values::Ints(values.into())).map(spread));
        }
        Some(test(self.dense(rows)?).map(|passed| self.valid.clone().and(rows).deposit(&passed, true)))
    }
}

/// Puts each value in its row, and a filler in each row that is NULL.
fn spread(values: Values, valid: &Bitmap) -> Values {
    match values {
        Values::Ints(values) => Values::Ints(valid.join(&[], &values).into()),
        Values::Wide(values) => Values::Wide(valid.join(&[], &values).into()),
        Values::Strings(Strings { offsets, bytes }) => {
            let (mut spread, mut end) = (vec![0], 0);
            spread.extend(valid.join(&[], &offsets[1..]).into_iter().map(|offset| (end = end.max(offset), end).1));
            Values::Strings(Strings { offsets: spread.into(), bytes })
        }
    }
}
