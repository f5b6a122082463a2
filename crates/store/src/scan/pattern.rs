//! LIKE over a whole page of text: one search through all its bytes finds the rows worth a closer look.

use arrow_array::{Array, StringArray};
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};
use memchr::memmem::Finder;

/// A pattern of text and `%` with some text between two of those.
pub struct Pattern {
    start: String,
    inner: Vec<Finder<'static>>,
    end: String,
}

impl Pattern {
    /// Returns `None` for any other pattern.
    pub fn new(pattern: &str) -> Option<Self> {
        let (start, rest) = pattern.split_once('%').filter(|_| !pattern.contains(['_', '\\']))?;
        let (inner, end) = rest.rsplit_once('%')?;
        let inner: Vec<_> =
            inner.split('%').filter(|text| !text.is_empty()).map(|text| Finder::new(text).into_owned()).collect();
        (!inner.is_empty()).then(|| Self { start: start.into(), end: end.into(), inner })
    }

    fn is_match(&self, text: &str) -> bool {
        let between = text.strip_prefix(&self.start).and_then(|rest| rest.strip_suffix(&self.end));
        let after = |rest: &'_ [u8], inner: &Finder| inner.find(rest).map(|at| at + inner.needle().len());
        between.is_some_and(|between| {
            self.inner.iter().try_fold(0, |at, inner| Some(at + after(&between.as_bytes()[at..], inner)?)).is_some()
        })
    }

    /// Which texts match. What stands in the place of a NULL counts as text.
    pub fn matches(&self, texts: &StringArray) -> BooleanBuffer {
        let (offsets, mut matches, mut row) = (texts.value_offsets(), BooleanBufferBuilder::new(texts.len()), 0);
        matches.append_n(texts.len(), false);
        let (bytes, longest) = (
            &texts.value_data()[..offsets[texts.len()] as usize],
            self.inner.iter().max_by_key(|inner| inner.needle().len()),
        );
        while let Some(found) = longest.and_then(|longest| longest.find(&bytes[offsets[row] as usize..])) {
            let found = offsets[row] + found as i32;
            row += offsets[row + 1..].iter().take_while(|&&end| end <= found).count();
            matches.set_bit(row, self.is_match(texts.value(row)));
            row += 1;
        }
        matches.finish()
    }
}
