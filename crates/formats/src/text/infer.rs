//! Inferring a column's type from all of its values, while they are loaded.
//!
//! [`Evidence`] sums up values in a way that does not depend on their order, so the type is the
//! same however the input was split. A stretch is read as the type known so far; the quick readers
//! take only cells that add nothing new, and every other cell is looked at.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int16Array, new_null_array};
use arrow_buffer::NullBufferBuilder;
use longshore_core::simd::vectorized;
use longshore_core::values::float_of;
use longshore_core::{ColumnType, MAX_LOB_LENGTH, MAX_VARCHAR_LENGTH, POWERS_OF_TEN, Result, Values};

use super::column::Leeway;
use super::moment::{Clock, Moment};
use super::number::{self, Number};
use super::{Cells, ColumnBuilder, Conventions, Fault, Problem, Span, print};

const ANY_TEXT: ColumnType = ColumnType::Clob(MAX_LOB_LENGTH);

/// What some values of a column have shown.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Evidence {
    /// A bit for each of the findings below that holds for some value.
    findings: u16,
    /// The most digits before the point of a number, and after it.
    whole_digits: u32,
    places: u32,
}

const TEXT: u16 = 1 << 0;
const BOOLEAN: u16 = 1 << 1;
const NUMBER: u16 = 1 << 2;
const TIME: u16 = 1 << 3;
/// A date, or a timestamp without a zone.
const LOCAL: u16 = 1 << 4;
const UTC: u16 = 1 << 5;
const MOMENTS: u16 = TIME | LOCAL | UTC;
const KINDS: u16 = TEXT | BOOLEAN | NUMBER | MOMENTS;
const TIME_OF_DAY: u16 = 1 << 6;
/// An exponent, NaN or infinity.
const FLOATING: u16 = 1 << 7;
const BEYOND_BIGINT: u16 = 1 << 8;
const BEYOND_DOUBLE: u16 = 1 << 9;
const MINUS_ZERO: u16 = 1 << 10;
const BEYOND_VARCHAR: u16 = 1 << 11;
/// The text is not the start of what its value prints as.
const OWN_SPELLING: u16 = 1 << 12;
/// Text that an option would make a date or a number.
const DAY_OR_MONTH: u16 = 1 << 13;
const COMMA: u16 = 1 << 14;
/// A date or time that is not also a number, as `20240307` is under the pattern `YYYYMMDD`.
const ONLY_MOMENT: u16 = 1 << 15;

/// Whether a cell is neither empty nor a boolean, number, date or time, even one that no column would be inferred
/// from. Headers consist of such cells.
pub fn is_plain_text(text: &[u8], conventions: &Conventions) -> bool {
    let text = text.trim_ascii();
    Evidence::of(text, false, conventions, None).findings == TEXT
        && Number::read(text, conventions.point).is_none()
        && Moment::read(text).is_err()
        && Clock::read(text).is_err()
}

impl Evidence {
    fn finding(findings: u16) -> Self {
        Self { findings, ..Self::default() }
    }

    fn has(self, findings: u16) -> bool {
        self.findings & findings != 0
    }

    /// Adds other values' evidence.
    pub fn merge(&mut self, other: Self) {
        *self = Self {
            findings: self.findings | other.findings,
            whole_digits: self.whole_digits.max(other.whole_digits),
            places: self.places.max(other.places),
        };
    }

    /// `double` is the cell's nearest double, if that is already known.
    fn of(text: &[u8], quoted: bool, conventions: &Conventions, double: Option<f64>) -> Self {
        if text.is_empty() {
            return Self::default();
        }
        let has_pattern = conventions.date.is_some() || conventions.time.is_some() || conventions.timestamp.is_some();
        let scalar = Self::of_scalar(text, conventions.point, double).filter(|_| !(quoted && conventions.del));
        let moment = (has_pattern || scalar.is_none()).then(|| Self::of_moment(text, conventions)).flatten();
        match (scalar, moment) {
            (None, None) => Self::of_text(text, conventions),
            (Some(scalar), None) => scalar,
            (None, Some(moment)) => Self { findings: moment.findings | ONLY_MOMENT, ..moment },
            (Some(number), Some(mut either)) => {
                either.merge(Self { findings: number.findings & !NUMBER, ..number });
                either
            }
        }
    }

    /// The kinds of its values. Numbers that fit a pattern are dates or times only if all its values are of that kind.
    fn kinds(self) -> u16 {
        let kinds = self.findings & KINDS;
        let are_numbers = !self.has(ONLY_MOMENT) && (kinds & (NUMBER | MOMENTS)).count_ones() > 1;
        if are_numbers { kinds & !MOMENTS | NUMBER } else { kinds }
    }

    fn of_text(text: &[u8], conventions: &Conventions) -> Self {
        let is_numeric =
            text.iter().all(|byte| b"0123456789,.+-".contains(byte)) && text.last().is_some_and(u8::is_ascii_digit);
        Self::finding(match conventions.usual_moment(text) {
            Err(Problem::DayOrMonth) => TEXT | DAY_OR_MONTH,
            _ if is_numeric && text.contains(&b',') => TEXT | COMMA,
            _ => TEXT,
        })
    }

    /// Why a column is text, if it looks like something else.
    pub fn note(self) -> Option<&'static str> {
        let notes = [
            (DAY_OR_MONTH, "day and month are never guessed; --date-format or --timestamp-format would make it a date"),
            (COMMA, "if its commas are decimal points, --decimal-point ',' would make it a number"),
            (NUMBER, "it has numbers, and values that no number type holds as written"),
            (MOMENTS, "it has dates or times, and other values"),
        ];
        notes.into_iter().find(|&(finding, _)| self.has(finding) && self.ty().is_text()).map(|(_, note)| note)
    }

    fn of_scalar(text: &[u8], point: u8, double: Option<f64>) -> Option<Self> {
        let Some(number) = Number::read(text, point) else {
            let is_one_of = |words: &[&str]| words.iter().any(|word| word.as_bytes() == text);
            let float = is_one_of(&["NaN", "nan", "inf", "-inf", "Inf", "-Inf", "Infinity", "-Infinity"])
                .then_some(NUMBER | FLOATING);
            let boolean =
                (text.eq_ignore_ascii_case(b"true") || text.eq_ignore_ascii_case(b"false")).then_some(BOOLEAN);
            return float.or(boolean).map(Self::finding);
        };
        // Zeros before a number and the plus of a phone number would be lost. Db2 writes both on
        // a DECIMAL, with a point.
        let signed = matches!(text[0], b'+' | b'-');
        let padded = number.whole_digits > 1 && text[usize::from(signed)] == b'0';
        if (padded || text[0] == b'+') && !(signed && number.fraction_digits.is_some()) {
            return None;
        }
        let survives = !number.truncated
            && double.or_else(|| number::float(text, point).ok()).is_some_and(|double| number.survives_as(double));
        let findings = [
            (FLOATING, number.has_exponent),
            (BEYOND_BIGINT, number.exponent != 0 || !number.scaled(0).is_ok_and(|whole| i64::try_from(whole).is_ok())),
            (BEYOND_DOUBLE, !survives),
            (MINUS_ZERO, number.negative && number.coefficient == 0),
        ];
        let digits =
            text[usize::from(signed)..][..number.whole_digits].iter().skip_while(|&&digit| digit == b'0').count();
        Some(Self {
            findings: findings.into_iter().filter(|(_, found)| *found).fold(NUMBER, |all, (finding, _)| all | finding),
            whole_digits: digits as u32,
            places: number.fraction_digits.unwrap_or(0) as u32,
        })
    }

    fn of_moment(text: &[u8], conventions: &Conventions) -> Option<Self> {
        let by = |pattern: &Option<super::Pattern>| pattern.as_ref().and_then(|pattern| pattern.read(text).ok());
        // Shorter forms, such as 2024.1.2, are as likely to be codes or versions.
        let in_full = matches!(
            text,
            [b'0'..=b'9', _, _, _, b'-' | b'/', _, _, b'-' | b'/', _, _, ..] | [_, _, b'.', _, _, b'.', _, _, _, _, ..]
        ) || text.iter().take(4).any(u8::is_ascii_alphabetic);
        let usual = |moment: &Moment| {
            if moment.clock.is_some() { conventions.timestamp.is_none() } else { conventions.date.is_none() }
        };
        let date = by(&conventions.date).map(|moment| Moment { clock: None, ..moment });
        let Some(moment) = date
            .or(by(&conventions.timestamp))
            .or_else(|| conventions.usual_moment(text).ok().filter(|moment| in_full && usual(moment)))
        else {
            let usual = conventions.time.is_none()
                && matches!(text, [_, _, separator, _, _, b':' | b'.', _, _] if *separator == b':' || conventions.del);
            let clock = by(&conventions.time)
                .filter(|moment| moment.offset.is_none())
                .and_then(|moment| moment.clock)
                .or(Clock::read(text).ok().filter(|_| usual));
            return clock.filter(|clock| clock.picos == 0).map(|_| Self::finding(TIME));
        };
        // A timestamp keeps the instant and not the offset, so only UTC loses nothing.
        let zone = match moment.offset {
            None => LOCAL,
            Some(0) => UTC | TIME_OF_DAY,
            Some(_) => return None,
        };
        moment.instant(12).ok()?;
        Some(moment.clock.map_or(Self::finding(zone), |clock| Self {
            findings: zone | TIME_OF_DAY,
            whole_digits: 0,
            places: clock.digits,
        }))
    }

    /// The narrowest of the inferred types that holds every value. Each is as wide as costs
    /// nothing, so that later loads fit too.
    pub fn ty(self) -> ColumnType {
        let decimal = |precision: u8| {
            (!self.has(FLOATING) && self.whole_digits + self.places <= precision.into())
                .then_some(ColumnType::Decimal { precision, scale: self.places as u8 })
        };
        let double = (!self.has(BEYOND_DOUBLE)
            && (self.has(FLOATING) || self.places > 0 || self.whole_digits > ColumnType::MAX_DIGITS.into()))
        .then_some(ColumnType::Double);
        let typed = match self.kinds() {
            BOOLEAN => Some(ColumnType::Boolean),
            NUMBER if !self.has(FLOATING | BEYOND_BIGINT) && self.places == 0 => Some(ColumnType::BigInt),
            NUMBER => decimal(ColumnType::NARROW_DIGITS).or(double).or(decimal(ColumnType::MAX_DIGITS)),
            TIME => Some(ColumnType::Time),
            LOCAL if !self.has(TIME_OF_DAY) => Some(ColumnType::Date),
            kind @ (LOCAL | UTC) => Some(ColumnType::Timestamp {
                precision: self.places.next_multiple_of(3).max(6) as u8,
                zoned: kind == UTC,
            }),
            _ => None,
        };
        typed.unwrap_or(if self.has(BEYOND_VARCHAR) { ANY_TEXT } else { ColumnType::Varchar(MAX_VARCHAR_LENGTH) })
    }

    /// Whether values that were read as `earlier` give, when widened, what reading them as the
    /// final type would.
    pub fn accepts(self, earlier: ColumnType) -> bool {
        earlier.widens_to(self.ty())
            && !(self.has(MINUS_ZERO) && self.ty() == ColumnType::Double && earlier != ColumnType::Double)
    }

    /// Whether cells that were read under this evidence have to be read again under `later`.
    pub fn is_outdated_by(self, later: Self) -> bool {
        let (before, after) = (self.ty(), later.ty());
        !(before.is_text() && after.is_text()) && (before != after || self.has(OWN_SPELLING) != later.has(OWN_SPELLING))
    }
}

/// A column in the making whose type is not settled.
pub struct InferringBuilder {
    known: Evidence,
    /// That, and what these cells have shown.
    pub evidence: Evidence,
    builder: ColumnBuilder,
    spellings: Spellings,
    /// Whether any cell was more than NULL.
    filled: bool,
}

/// What it takes to get from values back to their text.
enum Spellings {
    NotKept,
    /// Each text is this many bytes of its printed value, as `1.5` is of `1.50`.
    Lengths(Vec<i16>, NullBufferBuilder),
    Texts(ColumnBuilder),
}

impl InferringBuilder {
    /// Reads cells as the type that `known` calls for.
    pub fn new(known: Evidence, keeps_spellings: bool) -> Self {
        let ty = if known.ty().is_text() { ANY_TEXT } else { known.ty() };
        let spellings = match keeps_spellings && !ty.is_text() {
            false => Spellings::NotKept,
            true if known.has(OWN_SPELLING) => Spellings::Texts(ColumnBuilder::new(ANY_TEXT, true)),
            true => Spellings::Lengths(Vec::new(), NullBufferBuilder::new(0)),
        };
        Self { known, evidence: known, builder: ColumnBuilder::new(ty, true), spellings, filled: false }
    }

    /// The builder of its values.
    pub fn values(&mut self) -> &mut ColumnBuilder {
        &mut self.builder
    }

    /// Adds a row for each cell. The only fault is text that is invalid in its code page.
    pub fn append(&mut self, cells: &Cells, faults: &mut Vec<Fault>) {
        let (ty, evidence) = (self.builder.ty, &mut self.evidence);
        let of = |span: Span, double| {
            Evidence::of(span.of(cells.data).trim_ascii(), span.is_quoted(), cells.conventions, double)
        };
        if ty.is_text() {
            // A column that has had only blanks is read as text too, and may still become anything.
            if !self.known.has(KINDS) {
                cells.spans.iter().for_each(|&span| {
                    if !evidence.has(TEXT) {
                        evidence.merge(of(span, None))
                    }
                });
            }
            let limit = MAX_VARCHAR_LENGTH as usize;
            let any_long = vectorized(
                #[inline(always)]
                || cells.spans.iter().fold(false, |any, span| any | (span.length() > limit)),
            );
            if any_long
                && !evidence.has(BEYOND_VARCHAR)
                && cells.spans.iter().any(|&span| cells.shown(span).chars().count() > limit)
            {
                evidence.findings |= BEYOND_VARCHAR;
            }
            return self.builder.append(cells, faults);
        }
        let by_length = matches!(self.spellings, Spellings::Lengths(..));
        // Numbers below these limits are known to survive as doubles.
        let greatest = match ty {
            _ if self.known.has(BEYOND_DOUBLE) => u64::MAX,
            ColumnType::BigInt => 1 << 53,
            _ => POWERS_OF_TEN[15] as u64 - 1,
        };
        let marked_as_text = cells.conventions.del && ty.is_number() && cells.spans.iter().any(|span| span.is_quoted());
        let leeway = if marked_as_text {
            Leeway::None
        } else {
            Leeway::Printed {
                greatest,
                digits: (self.known.whole_digits, self.known.places),
                takes_exponents: self.known.has(FLOATING),
                as_printed: by_length,
            }
        };
        let (mut printed, mut misfits) = (Vec::new(), Vec::new());
        self.builder.append_with(cells, leeway, &mut misfits, &mut |span, value| {
            evidence.merge(of(span, value.filter(|_| ty == ColumnType::Double).map(|key| float_of(key as i64))));
            if by_length && !evidence.has(OWN_SPELLING) {
                printed.clear();
                value.inspect(|&value| print::write_number(ty, value, cells.conventions, &mut printed));
                evidence.findings |= if printed.starts_with(span.of(cells.data)) { 0 } else { OWN_SPELLING };
            }
        });
        // Whatever the evidence says, a cell that the type does not hold must change the type.
        if !misfits.is_empty() && self.evidence.ty() == ty {
            self.evidence.findings |= TEXT;
        }
        self.filled = self.filled || cells.spans.iter().any(|span| !span.is_null());
        match &mut self.spellings {
            Spellings::NotKept => {}
            Spellings::Texts(texts) => texts.append(cells, faults),
            Spellings::Lengths(lengths, valid) => {
                lengths.extend(cells.spans.iter().map(|span| span.length() as i16));
                cells.spans.iter().for_each(|span| valid.append(!span.is_null()));
            }
        }
    }

    /// The values and their spellings, each with its type. The values are right only if
    /// [`Self::evidence`] has not outdated what was known.
    pub fn finish(&mut self) -> Result<[(ColumnType, ArrayRef); 2]> {
        let ty = self.builder.ty;
        let values = std::mem::replace(&mut self.builder, ColumnBuilder::new(ty, true)).finish()?;
        if matches!(ty, ColumnType::BigInt | ColumnType::Decimal { .. }) {
            let magnitude = match Values::of(ty, &values) {
                Values::Ints(values) => vectorized(
                    #[inline(always)]
                    || values.iter().fold(0, |most, value| value.unsigned_abs().max(most)),
                )
                .into(),
                Values::Wide(values) => values.iter().fold(0, |most, value| value.unsigned_abs().max(most)),
                Values::Strings(_) => 0,
            };
            let digits = magnitude.checked_ilog10().map_or(0, |log| log + 1);
            self.evidence
                .merge(Evidence { whole_digits: digits.saturating_sub(ty.scale().into()), ..Evidence::default() });
        }
        let spellings = match std::mem::replace(&mut self.spellings, Spellings::NotKept) {
            Spellings::NotKept => Self::no_spellings(values.len()),
            Spellings::Lengths(lengths, mut valid) => {
                (ColumnType::SmallInt, Arc::new(Int16Array::new(lengths.into(), valid.finish())) as ArrayRef)
            }
            Spellings::Texts(texts) => (ANY_TEXT, texts.finish()?),
        };
        Ok([(ty, values), spellings])
    }

    /// What stands for the spellings of a column that needs none.
    pub fn no_spellings(rows: usize) -> (ColumnType, ArrayRef) {
        (ColumnType::SmallInt, new_null_array(&ColumnType::SmallInt.arrow(), rows))
    }

    /// The type that cells were read as, if it was not text and any was more than NULL.
    pub fn read_as(&self) -> Option<ColumnType> {
        self.filled.then_some(self.builder.ty)
    }
}
