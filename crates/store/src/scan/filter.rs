//! A condition on one column, and applying it to a page.

use std::sync::{Arc, OnceLock};

use arrow_array::{ArrayRef, new_null_array};
use arrow_buffer::BooleanBuffer;
use longshore_core::{ColumnType, Error, Result, Shape, Values};
use parking_lot::Mutex;

use super::{GroupScan, Members, Pattern};
use crate::dictionary::{Dictionary, PassingCodes};
use crate::encoding::bitmap::Bitmap;
use crate::encoding::ranges::{FEW_RANGES, Ranges};
use crate::encoding::select;
use crate::page::{Page, is_integral, synopsis};

type Evaluate = Box<dyn Fn(ArrayRef) -> Result<BooleanBuffer> + Send + Sync>;

/// A condition on one column's values.
pub struct Test {
    column: usize,
    ty: ColumnType,
    /// The synopsis keys of all values that pass, and whether no other value has one of them.
    keys: Ranges,
    is_exact: bool,
    /// Whether NULL passes, unless trying that fails.
    passes_null: Option<bool>,
    evaluate: Evaluate,
    /// A quicker way to the same outcome.
    pattern: Option<Pattern>,
    /// The bounds of the column's values, if those are few enough to try each once, and the outcome.
    domain: Option<(i64, i64)>,
    of_domain: OnceLock<Option<Arc<Members>>>,
    /// The outcome for each table dictionary that has been met, by its address.
    of_dictionaries: Mutex<Vec<(usize, Option<Arc<PassingCodes>>)>>,
}

impl Test {
    /// `evaluate` says which values pass. It may get values that no wanted row has, and then its failure does not count.
    pub fn new(column: usize, ty: ColumnType, evaluate: Evaluate) -> Self {
        let passes_null = evaluate(new_null_array(&ty.arrow(), 1)).ok().map(|passed| passed.count_set_bits() > 0);
        let (of_domain, of_dictionaries) = Default::default();
        Self {
            column,
            ty,
            keys: Ranges::all(),
            is_exact: false,
            passes_null,
            evaluate,
            pattern: None,
            domain: None,
            of_domain,
            of_dictionaries,
        }
    }

    /// States the keys of all values that pass. With `is_exact`, every value with such a key does.
    pub fn with_keys(self, keys: Ranges, is_exact: bool) -> Self {
        Self { is_exact: is_exact && (self.ty.shape() == Shape::Ints || keys == Ranges::all()), keys, ..self }
    }

    /// States the pattern of a test that is LIKE.
    pub fn with_pattern(self, pattern: Option<Pattern>) -> Self {
        Self { pattern, ..self }
    }

    /// Lets only some numbers pass, all of which do.
    pub fn with_members(self, members: Arc<Members>) -> Self {
        Self { is_exact: false, domain: None, of_domain: Some(members).into(), ..self }
    }

    /// States the bounds of the column's keys, and the rows of its table.
    pub fn with_bounds(self, bounds: (i64, i64), rows: u64) -> Self {
        let touching = self.keys.touching(bounds);
        let domain =
            touching.first().zip(touching.last()).map(|(first, last)| (first.0.max(bounds.0), last.1.min(bounds.1)));
        Self {
            domain: domain.filter(|(least, most)| {
                is_integral(self.ty) && least <= most && most.abs_diff(*least) < (rows / 8).min(1 << 22)
            }),
            ..self
        }
    }

    /// The synopsis key of each value of an array.
    pub fn keys_of(ty: ColumnType, array: &ArrayRef) -> Vec<i64> {
        synopsis::keys(ty, &Values::of(ty, array)).to_vec()
    }

    /// The keys of the strings that start so.
    pub fn keys_with_prefix(prefix: &[u8]) -> Ranges {
        let bounds = Values::Strings([0, 0xFF].map(|filler| [prefix, &[filler; 8]].concat()).into_iter().collect());
        let keys = synopsis::keys(ColumnType::Xml, &bounds);
        Ranges::of([(keys[0].into(), keys[1].into())])
    }

    /// The position of its column.
    pub fn column(&self) -> usize {
        self.column
    }

    /// Whether it only compares numbers, and so is the cheapest kind.
    pub fn is_comparison(&self) -> bool {
        self.is_exact && self.keys.iter().len() <= FEW_RANGES
    }

    fn evaluated(&self, values: Values) -> Result<Bitmap> {
        if let (Values::Strings(texts), Some(pattern)) = (&values, &self.pattern) {
            return Ok(pattern.passes(texts, &Bitmap::full(texts.len())));
        }
        let (count, passed) = (values.len(), (self.evaluate)(values.into_array(self.ty, None)?)?);
        (passed.len() == count)
            .then(|| Bitmap::from_arrow(&passed))
            .ok_or_else(|| Error::refused("a condition lost rows"))
    }

    fn members(&self) -> Option<&Members> {
        let try_domain = || {
            let ((least, most), mut members) = (self.domain?, Members::new(self.domain?)?);
            let passed = self.evaluated(Values::Ints((least..=most).collect())).ok()?;
            members.extend(passed.positions(true).map(|offset| least + offset as i64));
            Some(Arc::new(members))
        };
        self.of_domain.get_or_init(try_domain).as_deref()
    }

    fn each_passes(&self, values: Values) -> Option<Vec<bool>> {
        let passed = match (&values, self.of_domain.get()) {
            (Values::Ints(keys), Some(Some(members))) => members.among(keys),
            (Values::Ints(keys), _) if self.is_exact => select::among(keys, &self.keys),
            _ => self.evaluated(values).ok()?,
        };
        Some(passed.into_arrow().iter().collect())
    }

    /// Which of some values pass, none of which is NULL.
    fn apply(&self, values: Values) -> Result<Bitmap> {
        match &values {
            Values::Ints(keys) if self.is_comparison() => Ok(select::among(keys, &self.keys)),
            Values::Ints(keys) if let Some(members) = self.members() => Ok(members.among(keys)),
            _ => self.evaluated(values),
        }
    }

    fn passing_codes(&self, dictionary: &Dictionary, is_shared: bool) -> Option<Arc<PassingCodes>> {
        let make = || {
            Some(Arc::new(
                dictionary.passing_codes(self.each_passes(dictionary.entries().clone().into_values_of(self.ty))?),
            ))
        };
        if !is_shared {
            return make();
        }
        let (address, mut known) = (std::ptr::from_ref(dictionary).addr(), self.of_dictionaries.lock());
        if known.iter().all(|(known, _)| *known != address) {
            known.push((address, make()));
        }
        known.iter().find(|(known, _)| *known == address)?.1.clone()
    }

    /// Those of some rows that are not NULL and pass, and how many values were decoded for that.
    fn apply_to(&self, page: &Page, rows: &Bitmap) -> Option<Result<(Bitmap, usize)>> {
        let mut decoded = 0;
        let test = |values: Values| (decoded = values.len(), self.apply(values)).1;
        let passed =
            match page.dictionary().and_then(|(dictionary, is_shared)| self.passing_codes(dictionary, is_shared)) {
                Some(passing) => page.with_codes(rows, &passing, test)?,
                None if self.is_comparison() && page.is_packed() => Ok(page.within(rows, &self.keys)?),
                // One search through all text is quicker than first gathering a good part of it.
                None if let Some((pattern, texts)) = self
                    .pattern
                    .as_ref()
                    .filter(|_| 4 * rows.count(true) > rows.len())
                    .and_then(|pattern| Some((pattern, page.texts()?))) =>
                {
                    decoded = texts.len();
                    Ok(page.valid.deposit(&pattern.passes(texts, &page.valid.extract(rows, true)), true))
                }
                None => page.with_values(rows, test)?,
            };
        Some(passed.map(|passed| (passed, decoded)))
    }
}

impl GroupScan<'_> {
    /// Applies a test as far as the page map decides it. Returns whether that is all there is to do.
    pub fn skip(&mut self, test: &Test) -> Result<bool> {
        let (Some(summary), Some(passes_null)) = (self.summary(test.column)?, test.passes_null) else {
            return Ok(false);
        };
        let (has_nulls, has_values) = (summary.nulls > 0, (summary.nulls as usize) < self.rows.len());
        if !(has_nulls && passes_null || has_values && !test.keys.touching(summary.bounds).is_empty()) {
            self.effort.rows_skipped += self.len();
            self.rows = Bitmap::empty(self.rows.len());
        }
        Ok(self.is_empty()
            || (!has_nulls || passes_null) && (!has_values || test.is_exact && test.keys.covers(summary.bounds)))
    }

    /// Keeps the rows that pass a test.
    pub fn filter(&mut self, test: &Test) -> Result<()> {
        if self.skip(test)? {
            return Ok(());
        }
        let (Some(summary), Some(passes_null)) = (self.summary(test.column)?, test.passes_null) else {
            let passed = (test.evaluate)(self.array(test.column)?)?;
            return self.keep(&passed);
        };
        let (passed, skipped, decoded) = self.with_page(test.column, |page, rows| {
            let nulls = if passes_null { page.valid.complement().and(rows) } else { Bitmap::empty(rows.len()) };
            if test.is_exact && test.keys.covers(summary.bounds) {
                return Some(Ok((page.valid.clone().and(rows).or(&nulls), 0, 0)));
            }
            let blocks = page.synopsis(summary.bounds)?;
            let candidates = rows.in_blocks(blocks.into_iter().map(|bounds| !test.keys.touching(bounds).is_empty()));
            let skipped = rows.count(true) - candidates.count(true);
            if candidates.count(true) == 0 {
                return Some(Ok((nulls, skipped, 0)));
            }
            Some(test.apply_to(page, &candidates)?.map(|(passed, decoded)| (passed.or(&nulls), skipped, decoded)))
        })??;
        (self.rows, self.effort.rows_skipped) = (passed, self.effort.rows_skipped + skipped);
        self.effort.values_decoded += decoded;
        Ok(())
    }
}
