//! Values as text: from cells to typed columns, and back.
//!
//! Each type has one general reader that defines what it accepts ([`number`], [`moment`]). The
//! commonest spellings also have a quick one in [`quick`], which gives the same value or declines.

mod column;
mod infer;
mod lenient;
mod moment;
mod number;
mod pattern;
mod print;
mod problem;
mod quick;
mod quick_print;
mod rescale;
mod respell;
mod strings;
mod trim;
mod unquote;
mod value;

use std::borrow::Cow;

use longshore_core::simd::{mask_of, vectorized};
use serde::{Deserialize, Serialize};

pub use self::column::{ColumnBuilder, Fault, read_value};
pub use self::infer::{Evidence, InferringBuilder, is_plain_text};
pub(crate) use self::lenient::mend;
use self::moment::Moment;
pub use self::pattern::Pattern;
pub(crate) use self::print::write_number;
pub use self::print::{Printer, default_text, now_as, with_dots};
pub use self::problem::Problem;
pub(crate) use self::quick::{ZEROS, eight_digits, not_digits};
pub(crate) use self::quick_print::digits_of;
pub use self::respell::respell;
pub(crate) use self::trim::{trim_end, trim_start};
use crate::CodePage;

/// How an input spells its values.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Conventions {
    /// The decimal point.
    pub point: u8,
    /// Whether a comma or a colon is a decimal point too, as in ASC.
    pub any_point: bool,
    /// Where the point is in a DECIMAL that is written without one.
    pub implied: ImpliedPoint,
    /// The encoding of text.
    pub codepage: CodePage,
    /// Whether this is Db2's DEL, where binary values are raw bytes and not hexadecimal, and
    /// quotes mark a value as text.
    pub del: bool,
    /// The form of dates, if it is not one of those always understood.
    pub date: Option<Pattern>,
    /// Likewise for times.
    pub time: Option<Pattern>,
    /// Likewise for timestamps.
    pub timestamp: Option<Pattern>,
}

/// Where the point is in a number that has none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ImpliedPoint {
    /// At its end.
    None,
    /// Before as many digits as the column's scale.
    OfColumn,
    /// Before so many digits.
    Places(u8),
}

impl Conventions {
    /// Those of a CSV file about which nothing is said.
    pub const PLAIN: Self = Self {
        point: b'.',
        any_point: false,
        implied: ImpliedPoint::None,
        codepage: CodePage::Utf8,
        del: false,
        date: None,
        time: None,
        timestamp: None,
    };

    /// Those of a binary format's text and bytes.
    pub(crate) const fn raw(codepage: CodePage) -> Self {
        let mut conventions = Self::PLAIN;
        (conventions.codepage, conventions.del) = (codepage, true);
        conventions
    }

    /// A date or timestamp in a form that needs no pattern, unless a pattern for the other type contradicts that form.
    fn usual_moment(&self, text: &[u8]) -> Result<Moment, Problem> {
        let is_dotted = matches!(text, [_, b'.', b'0'..=b'9', ..] | [_, _, b'.', b'0'..=b'9', ..]);
        if is_dotted && self.date.iter().chain(&self.timestamp).any(Pattern::has_dotted_month_first) {
            return Err(Problem::DayOrMonth);
        }
        Moment::read(text)
    }

    fn point_in(&self, number: &[u8]) -> u8 {
        let other = self.any_point.then(|| number.iter().copied().find(|byte| b",:".contains(byte)));
        other.flatten().unwrap_or(self.point)
    }

    fn implied_places(&self, ty: longshore_core::ColumnType) -> u8 {
        match self.implied {
            ImpliedPoint::None => 0,
            ImpliedPoint::OfColumn => ty.scale(),
            ImpliedPoint::Places(places) => places,
        }
    }
}

/// Where a cell's text lies, without any quotes around it.
///
/// One word, so that loops over spans vectorize: the start in its high half, and in its low half
/// twice the length, plus one if the cell was quoted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(transparent)]
pub struct Span(u64);

impl Span {
    /// A cell that is NULL if it is empty and not quoted.
    #[inline(always)]
    pub fn new(start: usize, length: usize, quoted: bool) -> Self {
        Self((start as u64) << 32 | (length as u64) << 1 | u64::from(quoted))
    }

    #[inline(always)]
    pub(crate) fn start(self) -> usize {
        (self.0 >> 32) as usize
    }

    #[inline(always)]
    pub(crate) fn length(self) -> usize {
        (self.0 >> 1 & 0x7FFF_FFFF) as usize
    }

    #[inline(always)]
    pub(crate) fn is_quoted(self) -> bool {
        self.0 & 1 == 1
    }

    #[inline(always)]
    pub(crate) fn is_null(self) -> bool {
        self.0 << 32 == 0
    }

    /// A bit for each of some spans that is not NULL.
    pub(crate) fn filled(spans: &[Self]) -> Vec<u64> {
        let ((blocks, rest), mut filled) = (spans.as_chunks::<64>(), Vec::with_capacity(spans.len() / 64 + 1));
        vectorized(
            #[inline(always)]
            || {
                for block in blocks {
                    filled.push(mask_of(block, |span| !span.is_null()));
                }
                filled.extend((!rest.is_empty()).then(|| mask_of(rest, |span| !span.is_null())));
            },
        );
        filled
    }

    /// Its text within `data`.
    #[inline(always)]
    pub(crate) fn of(self, data: &[u8]) -> &[u8] {
        &data[self.start()..self.start() + self.length()]
    }
}

/// One column's cells in a stretch of input.
#[derive(Clone, Copy)]
pub struct Cells<'a> {
    /// The stretch.
    pub data: &'a [u8],
    /// One per row.
    pub spans: &'a [Span],
    /// The quote, if it may stand doubled inside quoted cells.
    pub doubled: Option<u8>,
    /// Whether `data` is taken for UTF-8 that needs no conversion. If it is not, finishing a text
    /// column fails.
    pub is_utf8: bool,
    /// How values are spelled.
    pub conventions: &'a Conventions,
}

/// Calls `use_cells` with cells that all hold one constant, or NULL.
pub(crate) fn with_repeated(text: Option<&str>, rows: usize, use_cells: impl FnOnce(&Cells)) {
    let spans = vec![text.map_or(Span::default(), |text| Span::new(0, text.len(), true)); rows];
    use_cells(&Cells {
        data: text.unwrap_or_default().as_bytes(),
        spans: &spans,
        doubled: None,
        is_utf8: true,
        conventions: &Conventions::PLAIN,
    });
}

impl<'a> Cells<'a> {
    /// A cell's bytes, with doubled quotes made single.
    pub(crate) fn bytes(&self, span: Span) -> Cow<'a, [u8]> {
        let raw = span.of(self.data);
        match self.doubled.filter(|quote| span.is_quoted() && raw.contains(quote)) {
            None => raw.into(),
            Some(quote) => {
                let mut single = Vec::new();
                unquote::plain(raw, quote, &mut single);
                single.into()
            }
        }
    }

    /// A cell's text for a message, with escapes for bytes that are not valid.
    pub(crate) fn shown(&self, span: Span) -> String {
        let bytes = self.bytes(span);
        self.conventions.codepage.decode(&bytes).map_or_else(|| bytes.escape_ascii().to_string(), Cow::into_owned)
    }
}

#[cfg(test)]
mod tests;
