//! LIKE over a whole page of text: one search through all its bytes finds the rows worth a closer look.

use longshore_core::Strings;
use memchr::memmem::Finder;

use crate::encoding::bitmap::Bitmap;

/// A pattern of text and `%` with some text between two of those.
pub struct Pattern {
    start: String,
    inner: Vec<Finder<'static>>,
    end: String,
    is_negated: bool,
}

impl Pattern {
    /// Returns `None` for any other pattern.
    pub fn new(pattern: &str, is_negated: bool) -> Option<Self> {
        let (start, rest) = pattern.split_once('%').filter(|_| !pattern.contains(['_', '\\']))?;
        let (inner, end) = rest.rsplit_once('%')?;
        let inner: Vec<_> =
            inner.split('%').filter(|text| !text.is_empty()).map(|text| Finder::new(text).into_owned()).collect();
        (!inner.is_empty()).then(|| Self { start: start.into(), end: end.into(), inner, is_negated })
    }

    fn is_match(&self, text: &[u8]) -> bool {
        let starts = self.start.is_empty() || text.starts_with(self.start.as_bytes());
        let ends = self.end.is_empty() || text.ends_with(self.end.as_bytes());
        let Some(between) = text.get(self.start.len()..text.len().saturating_sub(self.end.len())) else { return false };
        let after = |at: usize, inner: &Finder| Some(at + inner.find(&between[at..])? + inner.needle().len());
        starts && ends && self.inner.iter().try_fold(0, after).is_some()
    }

    /// Which of the wanted texts pass.
    pub(super) fn passes(&self, texts: &Strings, wanted: &Bitmap) -> Bitmap {
        let (offsets, mut matches, mut row) = (&texts.offsets[..], vec![0; texts.len().div_ceil(64)], 0);
        let (bytes, longest) =
            (&texts.bytes[..offsets[texts.len()] as usize], self.inner.iter().max_by_key(|inner| inner.needle().len()));
        let is_only = self.inner.len() == 1 && self.start.is_empty() && self.end.is_empty();
        while let Some((found, length)) =
            longest.and_then(|longest| Some((longest.find(&bytes[offsets[row] as usize..])?, longest.needle().len())))
        {
            let found = offsets[row] + found as i32;
            // The row is seldom far, and counting takes no branch on how far.
            while let Some(ends) = offsets[row + 1..].first_chunk::<16>().filter(|ends| ends[15] <= found) {
                row += ends.len();
            }
            row += offsets[row + 1..].iter().take(16).filter(|&&end| end <= found).count();
            let is_match = match is_only && found + length as i32 <= offsets[row + 1] {
                true => true,
                false => wanted.words()[row / 64] >> (row % 64) & 1 == 1 && self.is_match(texts.get(row)),
            };
            matches[row / 64] |= u64::from(is_match) << (row % 64);
            row += 1;
        }
        let matches = Bitmap::new(matches, texts.len());
        if self.is_negated { matches.complement() } else { matches }.and(wanted)
    }
}
