//! Guessing where a record starts in the middle of an input.
//!
//! A wrong guess costs time and nothing else, as each is checked against the split before.

use longshore_core::Result;

use super::Dialect;
use super::grammar::Parsed;
use super::source::Reading;
use crate::input::{Beyond, Input, Scratch};

/// The bytes that a guess looks at first.
const WINDOW: usize = 16 << 10;
/// A guess tries this many line starts, and believes one that this many good records follow.
const GUESSES: usize = 256;
const CONVINCING: usize = 4;

/// What the quotes after some point say of it.
enum Quotes {
    /// It is inside a quoted cell, whose record ends here.
    InsideUntil(usize),
    /// It seems to be inside a cell that goes on.
    Inside,
    Unclear,
}

impl Reading {
    /// Where the first record after `offset` seems to start, or an offset past `limit` if none does.
    pub fn guess_start(&self, input: &Input, offset: u64, limit: u64) -> Result<u64> {
        let (mut scratch, mut length) = (Scratch::default(), WINDOW);
        loop {
            let data = input.read(offset, length, &mut scratch)?;
            let beyond = if data.len() < length { Beyond::End } else { Beyond::More };
            let is_last = beyond == Beyond::End || offset + length as u64 > limit;
            let lines = memchr::memchr_iter(self.dialect.newline, data).map(|end| end + 1).take(GUESSES);
            let believable = |start: &usize| self.starts_records(data, *start, beyond).unwrap_or(is_last);
            let guess = match lines.clone().next().map(|line| self.quotes_after(data, line, beyond)) {
                Some(Quotes::InsideUntil(next)) => Some(next),
                Some(Quotes::Inside) if !is_last => None,
                _ => lines
                    .clone()
                    .find(believable)
                    .or(lines.clone().next().filter(|_| is_last || lines.count() == GUESSES)),
            };
            match guess {
                Some(start) => return Ok(offset + start as u64),
                None if is_last => return Ok(offset + data.len() as u64 + u64::from(beyond == Beyond::More)),
                None => length *= 4,
            }
        }
    }

    /// From outside quotes, the next lone quote opens a cell and so has a separator before it.
    fn quotes_after(&self, data: &[u8], line: usize, beyond: Beyond) -> Quotes {
        let Dialect { quote: Some(quote), delimiter, newline, .. } = self.dialect else { return Quotes::Unclear };
        let may_open = |at: usize| {
            data[..at]
                .iter()
                .rfind(|&&byte| byte != quote && byte != b' ')
                .is_none_or(|byte| [delimiter, newline].contains(byte))
        };
        let Some(lone) = self.dialect.closing_quote(data, line - 1, quote).filter(|lone| lone + 2 < data.len()) else {
            return if memchr::memchr_iter(quote, data).take(GUESSES).all(may_open) {
                Quotes::Unclear
            } else {
                Quotes::Inside
            };
        };
        let rest = match data[lone + 1..] {
            _ if may_open(lone) => return Quotes::Unclear,
            [byte, ..] if byte == delimiter => lone + 2,
            [b'\n' | b'\r', ..] => lone + 1,
            _ => return Quotes::Unclear,
        };
        // A stray quote at the end of a cell, as in a size in inches, looks the same.
        match self.dialect.parse(data, rest, beyond, &mut Vec::new()) {
            Parsed::Whole { next } if !self.are_all_records(&data[line..next]) => Quotes::InsideUntil(next),
            _ => Quotes::Unclear,
        }
    }

    fn are_all_records(&self, data: &[u8]) -> bool {
        let (mut start, mut cells) = (0, Vec::new());
        while start < data.len() {
            cells.clear();
            match self.dialect.parse(data, start, Beyond::End, &mut cells) {
                Parsed::Whole { next } if cells.len() == self.layout.cells => start = next,
                _ => return false,
            }
        }
        true
    }

    /// Whether good records start here, if the data shows it.
    fn starts_records(&self, data: &[u8], mut start: usize, beyond: Beyond) -> Option<bool> {
        let (mut cells, mut good, mut bad) = (Vec::new(), 0, 0);
        while good < CONVINCING && start < data.len() {
            cells.clear();
            let (next, is_good) = match self.dialect.parse(data, start, beyond, &mut cells) {
                Parsed::Whole { next } => (next, cells.len() == self.layout.cells),
                Parsed::BadQuote { next, .. } => (next, false),
                Parsed::Unfinished => break,
            };
            (start, good, bad) = (next, good + usize::from(is_good), bad + usize::from(!is_good));
            if bad > good {
                return Some(false);
            }
        }
        (good > 0 || beyond == Beyond::End).then_some(true)
    }
}
