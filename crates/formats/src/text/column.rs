//! Building one column of a known type from cells, a stretch at a time.

use arrow_array::ArrayRef;
use arrow_buffer::{BooleanBufferBuilder, NullBuffer};
use longshore_core::calendar::join_picos;
use longshore_core::simd::{Level, mask_of, set_bits};
use longshore_core::values::{float_key, real_key};
use longshore_core::{ColumnType, Error, Result, Shape, StringsBuilder, Values};

use super::quick::Quick;
use super::{Cells, Conventions, Problem, Span, number, strings, value};

/// A cell that was not accepted. Its row holds a filler, and the caller drops that row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fault {
    /// Its position among the cells.
    pub row: usize,
    /// Why.
    pub problem: Problem,
}

/// What the quick readers may take without asking.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Leeway {
    /// Any spelling that they know.
    Full,
    /// Only numbers and dates as they are printed, and numbers up to a limit. Timestamps may
    /// have any usual separators unless `exact_timestamps`.
    Printed {
        greatest: u64,
        exact_timestamps: bool,
    },
    None,
}

/// A column in the making.
pub struct ColumnBuilder {
    pub(super) ty: ColumnType,
    nullable: bool,
    values: Builder,
    valid: BooleanBufferBuilder,
    changed: u64,
}

enum Builder {
    Ints(Vec<i64>),
    Wide(Vec<i128>),
    Strings(StringsBuilder),
}

/// The cells that quick readers left, and a bit for each cell that is not empty.
struct Outcome {
    declined: Vec<usize>,
    filled: Vec<u64>,
}

impl ColumnBuilder {
    /// An empty column.
    pub fn new(ty: ColumnType, nullable: bool) -> Self {
        let values = match ty.shape() {
            Shape::Ints => Builder::Ints(Vec::new()),
            Shape::Wide => Builder::Wide(Vec::new()),
            Shape::Strings => Builder::Strings(StringsBuilder::new(0, 0)),
        };
        Self { ty, nullable, values, valid: BooleanBufferBuilder::new(0), changed: 0 }
    }

    /// Makes room for `factor` times what it holds.
    pub fn reserve(&mut self, factor: f64) {
        let more = |length: usize| (length as f64 * (factor - 1.0)) as usize;
        match &mut self.values {
            Builder::Ints(values) => values.reserve(more(values.len())),
            Builder::Wide(values) => values.reserve(more(values.len())),
            Builder::Strings(values) => {
                values.offsets.reserve(more(values.offsets.len()));
                values.bytes.reserve(more(values.bytes.len()));
            }
        }
    }

    /// Adds a row for each cell. In a type that cannot hold them, an empty string or blanks are NULL.
    pub fn append(&mut self, cells: &Cells, faults: &mut Vec<Fault>) {
        self.append_with(cells, Leeway::Full, faults, &mut |_, _| {});
    }

    /// As [`Self::append`]. Each cell that a general reader gets goes to `observe`, with its value.
    pub(super) fn append_with(
        &mut self,
        cells: &Cells,
        leeway: Leeway,
        faults: &mut Vec<Fault>,
        observe: &mut dyn FnMut(Span, Option<i128>),
    ) {
        let (ty, first) = (self.ty, self.valid.len());
        let Outcome { declined, mut filled } = match &mut self.values {
            Builder::Strings(out) => Outcome { declined: Vec::new(), filled: append_strings(ty, cells, out, faults) },
            Builder::Ints(out) => {
                out.resize(first + cells.spans.len(), 0);
                read_quickly(ty, cells, leeway, &mut out[first..])
            }
            Builder::Wide(out) => {
                let mut narrow = vec![0; cells.spans.len()];
                let outcome = read_quickly(ty, cells, leeway, &mut narrow);
                match ty {
                    ColumnType::Timestamp { .. } => out.extend(narrow.into_iter().map(|micros| join_picos(micros, 0))),
                    _ => out.extend(narrow.into_iter().map(i128::from)),
                }
                outcome
            }
        };
        for row in declined {
            let text = cells.spans[row].of(cells.data).trim_ascii();
            let value = (!text.is_empty()).then(|| value::read(ty, text, cells.conventions, &mut self.changed));
            observe(cells.spans[row], value.and_then(Result::ok));
            match (value, &mut self.values) {
                (None, _) => filled[row / 64] &= !(1 << (row % 64)),
                (Some(Err(problem)), _) => faults.push(Fault { row, problem }),
                (Some(Ok(value)), Builder::Ints(out)) => out[first + row] = value as i64,
                (Some(Ok(value)), Builder::Wide(out)) => out[first + row] = value,
                (_, Builder::Strings(_)) => {}
            }
        }
        if !self.nullable {
            let empty =
                filled.iter().enumerate().flat_map(|(word, mask)| set_bits(!mask).map(move |bit| word * 64 + bit));
            faults.extend(
                empty.take_while(|&row| row < cells.spans.len()).map(|row| Fault { row, problem: Problem::Missing }),
            );
        }
        self.valid.append_packed_range(0..cells.spans.len(), bytemuck::cast_slice(&filled));
    }

    /// The values so far that were accepted in another form.
    pub fn changed(&self) -> u64 {
        self.changed
    }

    /// The column.
    pub fn finish(mut self) -> Result<ArrayRef> {
        let nulls = Some(NullBuffer::new(self.valid.finish())).filter(|nulls| nulls.null_count() > 0);
        let values = match self.values {
            Builder::Ints(values) => Values::Ints(values.into()),
            Builder::Wide(values) => Values::Wide(values.into()),
            Builder::Strings(values) if values.bytes.len() > i32::MAX as usize => {
                return Err(Error::refused("one column of one chunk exceeds 2 GB; pass a smaller --chunk-size"));
            }
            Builder::Strings(values) => Values::Strings(values.finish()),
        };
        values.into_array(self.ty, nulls)
    }
}

/// A column of one value, spelled as a quoted CSV cell would be. An error says why it is none.
pub fn read_value(ty: ColumnType, text: &str) -> Result<ArrayRef> {
    let (conventions, mut builder, mut faults) = (Conventions::default(), ColumnBuilder::new(ty, false), Vec::new());
    let spans = [Span::new(0, text.len(), true)];
    builder.append(
        &Cells { data: text.as_bytes(), spans: &spans, doubled: None, is_utf8: true, conventions: &conventions },
        &mut faults,
    );
    match faults.first() {
        Some(_) => Err(Error::refused(format!("{text:?} is not exactly a value of type {ty}"))),
        None => builder.finish(),
    }
}

/// Returns a bit for each cell that is not NULL.
fn append_strings(ty: ColumnType, cells: &Cells, out: &mut StringsBuilder, faults: &mut Vec<Fault>) -> Vec<u64> {
    let mut filled = Vec::with_capacity(cells.spans.len() / 64 + 1);
    longshore_core::simd::vectorized(
        #[inline(always)]
        || {
            for spans in cells.spans.chunks(64) {
                filled.push(mask_of(spans, |span| !span.is_null()));
            }
        },
    );
    if ty.is_text() {
        strings::append_text(ty, cells, out, faults);
        return filled;
    }
    for (row, &span) in cells.spans.iter().enumerate() {
        if span.is_null() || !ty.is_binary() && span.of(cells.data).trim_ascii().is_empty() {
            filled[row / 64] &= !(1 << (row % 64));
        } else {
            match strings::read_bytes(ty, cells, span) {
                Ok(bytes) => out.bytes.extend_from_slice(&bytes),
                Err(problem) => faults.push(Fault { row, problem }),
            }
        }
        out.end_string();
    }
    filled
}

fn read_quickly(ty: ColumnType, cells: &Cells, leeway: Leeway, out: &mut [i64]) -> Outcome {
    let level = Level::best();
    // One copy of each loop per level, so that no loop asks which level it is.
    match level {
        Level::Portable => read_at_level(Level::Portable, ty, cells, leeway, out),
        _ => level.run(
            #[inline(always)]
            || read_at_level(level, ty, cells, leeway, out),
        ),
    }
}

#[inline(always)]
fn read_at_level(level: Level, ty: ColumnType, cells: &Cells, leeway: Leeway, out: &mut [i64]) -> Outcome {
    use ColumnType::*;
    let (conventions, spans) = (cells.conventions, cells.spans);
    let quick = Quick { level, data: cells.data, point: conventions.point };
    let (scale, limit) = (usize::from(ty.scale()), value::greatest(ty).min(i64::MAX.into()) as u64);
    macro_rules! each {
        (|$span:ident| $read:expr) => {
            each_filled(
                spans,
                out,
                #[inline(always)]
                |$span: Span| $read,
            )
        };
    }
    match (ty, leeway) {
        (SmallInt | Integer | BigInt, Leeway::Full) => {
            each!(|span| quick.number::<false, false>(span)?.scaled(0, limit))
        }
        (Decimal { .. }, Leeway::Full) => each!(|span| quick.number::<true, false>(span)?.scaled(scale, limit)),
        (BigInt, Leeway::Printed { greatest, .. }) => {
            each!(|span| quick.number::<false, true>(span)?.scaled(0, limit.min(greatest)))
        }
        (Decimal { .. }, Leeway::Printed { greatest, .. }) => {
            each!(|span| quick.number::<true, true>(span)?.scaled(scale, limit.min(greatest)))
        }
        (Double, Leeway::Full) => each!(|span| {
            let short = if span.length() <= 17 {
                quick.number::<true, false>(span).and_then(|number| number.double())
            } else {
                None
            };
            short.or_else(|| number::float(span.of(quick.data), quick.point).ok()).map(float_key)
        }),
        (Real, Leeway::Full) => each!(|span| number::float(span.of(quick.data), quick.point).ok().map(real_key)),
        (Boolean, Leeway::Full) => each!(|span| value::boolean(span.of(quick.data)).map(i64::from)),
        (Date, Leeway::Full) if conventions.date.is_none() => each!(|span| quick.date::<false>(span)),
        (Date, Leeway::Printed { .. }) if conventions.date.is_none() => each!(|span| quick.date::<true>(span)),
        (Time, Leeway::Full) if conventions.time.is_none() => each!(|span| quick.time::<false>(span)),
        (Time, Leeway::Printed { .. }) if conventions.time.is_none() => each!(|span| quick.time::<true>(span)),
        (Timestamp { precision, zoned }, Leeway::Full | Leeway::Printed { exact_timestamps: false, .. })
            if conventions.timestamp.is_none() =>
        {
            each!(|span| quick.timestamp::<false>(span, precision.min(6).into(), zoned))
        }
        (Timestamp { precision, zoned: false }, Leeway::Printed { .. }) if conventions.timestamp.is_none() => {
            each!(|span| quick.timestamp::<true>(span, precision.min(6).into(), false))
        }
        _ => each!(|_span| None),
    }
}

/// Reads every cell that has text. Walking a mask of those takes no branch on each NULL.
#[inline(always)]
fn each_filled(spans: &[Span], out: &mut [i64], read: impl Fn(Span) -> Option<i64>) -> Outcome {
    let mut outcome = Outcome { declined: Vec::new(), filled: Vec::with_capacity(spans.len() / 64 + 1) };
    for (spans, out) in spans.chunks(64).zip(out.chunks_mut(64)) {
        let (filled, mut declined) = (mask_of(spans, |span| span.length() > 0), 0u64);
        for row in set_bits(filled) {
            match read(spans[row]) {
                Some(value) => out[row] = value,
                None => {
                    std::hint::cold_path();
                    declined |= 1 << row;
                }
            }
        }
        let first = outcome.filled.len() * 64;
        outcome.declined.extend(set_bits(declined).map(|row| first + row));
        outcome.filled.push(filled);
    }
    outcome
}
