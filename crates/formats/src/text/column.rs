//! Building one column of a known type from cells, a stretch at a time.

use arrow_array::ArrayRef;
use arrow_buffer::{BooleanBufferBuilder, NullBuffer};
use longshore_core::calendar::join_picos;
use longshore_core::simd::{mask_of, set_bits, vectorized};
use longshore_core::{ColumnType, Error, Result, Shape, StringsBuilder, Values};

use super::quick::{Block, DECLINED, Doubles, Exact, LANES, Lanes};
use super::rescale::Rescale;
use super::{Cells, Conventions, Problem, Span, strings, value, with_repeated};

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
    /// Only what adds no evidence: usual spellings, exact numbers up to `greatest`, and doubles with
    /// no more `digits` before and after the point. With `as_printed`, only the start of what a value
    /// prints as.
    Printed {
        greatest: u64,
        digits: (u32, u32),
        takes_exponents: bool,
        as_printed: bool,
    },
    None,
}

/// A column in the making.
pub struct ColumnBuilder {
    pub(crate) ty: ColumnType,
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
            Builder::Ints(out) => read_quickly(ty, cells, leeway, out),
            Builder::Wide(out) => {
                let mut narrow = Vec::new();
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
        self.append_validity(&filled, cells.spans.len(), faults);
    }

    fn append_validity(&mut self, filled: &[u64], rows: usize, faults: &mut Vec<Fault>) {
        if !self.nullable {
            let empty =
                filled.iter().enumerate().flat_map(|(word, mask)| set_bits(!mask).map(move |bit| word * 64 + bit));
            faults.extend(empty.take_while(|&row| row < rows).map(|row| Fault { row, problem: Problem::Missing }));
        }
        self.valid.append_packed_range(0..rows, bytemuck::cast_slice(filled));
    }

    /// Whether a row is not NULL.
    pub(crate) fn is_filled(&self, row: usize) -> bool {
        self.valid.get_bit(row)
    }

    /// Adds numbers of type `from`, with a bit in `filled` for each that is not NULL, if plain
    /// arithmetic shows that this column holds them all. Returns whether it did.
    pub(crate) fn append_numbers(
        &mut self,
        from: ColumnType,
        numbers: &Values,
        filled: &[u64],
        faults: &mut Vec<Fault>,
    ) -> bool {
        let Some(rescale) = Rescale::between(from, self.ty).filter(|rescale| rescale.suits(numbers)) else {
            return false;
        };
        let rescaled = (0..numbers.len()).map(|row| numbers.number(row).wrapping_mul(rescale.factor));
        match (&mut self.values, numbers) {
            (Builder::Ints(out), Values::Ints(numbers)) if rescale.factor == 1 => out.extend_from_slice(numbers),
            (Builder::Ints(out), _) => out.extend(rescaled.map(|number| number as i64)),
            (Builder::Wide(out), _) => out.extend(rescaled),
            (Builder::Strings(_), _) => return false,
        }
        self.append_validity(filled, numbers.len(), faults);
        true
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
    let (mut builder, mut faults) = (ColumnBuilder::new(ty, false), Vec::new());
    with_repeated(Some(text), 1, |cells| builder.append(cells, &mut faults));
    match faults.first() {
        Some(_) => Err(Error::refused(format!("{text:?} is not exactly a value of type {ty}"))),
        None => builder.finish(),
    }
}

/// Returns a bit for each cell that is not NULL.
fn append_strings(ty: ColumnType, cells: &Cells, out: &mut StringsBuilder, faults: &mut Vec<Fault>) -> Vec<u64> {
    let mut filled = Span::filled(cells.spans);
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

/// Appends a value for each cell, which is 0 where the cell is empty or declined.
fn read_quickly(ty: ColumnType, cells: &Cells, leeway: Leeway, out: &mut Vec<i64>) -> Outcome {
    use ColumnType::*;
    use Leeway::{Full, Printed};
    let Conventions { point, del, date, time, timestamp, .. } = cells.conventions;
    let (point, scale, limit) = (*point, ty.scale().into(), value::greatest(ty).min(i64::MAX.into()) as u64);
    let implied = cells.conventions.implied_places(ty);
    macro_rules! each {
        (|$block:ident| $read:expr) => {
            each_block(
                cells,
                out,
                #[inline(always)]
                |$block: Block, values: &mut Lanes| *values = $read,
            )
        };
        ($reader:expr) => {
            each_block(cells, out, |block, values| block.read(&$reader, values))
        };
    }
    match (ty, leeway) {
        (_, Full) if implied > 0 && ty.bounds().is_some() && implied != ty.scale() => each!(|_block| [DECLINED; LANES]),
        (Decimal { .. }, Full) if implied > 0 => {
            each!(Exact::<false, false> { point, scale: 0, greatest: limit })
        }
        (SmallInt | Integer | BigInt, Full) => {
            each!(Exact::<false, false> { point, scale: 0, greatest: limit })
        }
        (Decimal { .. }, Full) => each!(Exact::<true, false> { point, scale, greatest: limit }),
        (BigInt, Printed { greatest, .. }) => {
            each!(Exact::<false, true> { point, scale: 0, greatest: limit.min(greatest) })
        }
        (Decimal { .. }, Printed { greatest, .. }) => {
            each!(Exact::<true, true> { point, scale, greatest: limit.min(greatest) })
        }
        (Double, Full) => each!(Doubles::<false> { point, takes_exponents: true, digits: (0, 0) }),
        (Double, Printed { digits, takes_exponents, as_printed: false, .. }) => {
            each!(Doubles::<true> { point, takes_exponents, digits })
        }
        (Boolean, Full) => each!(|block| block.booleans::<false>()),
        // DEL prints 1 and 0, and has `true` in quotes as text.
        (Boolean, Printed { .. }) if !del => each!(|block| block.booleans::<true>()),
        (Date, Full) if date.is_none() => each!(|block| block.dates::<false>()),
        (Date, Printed { .. }) if date.is_none() => each!(|block| block.dates::<true>()),
        (Time, Full) if time.is_none() => each!(|block| block.times::<false>()),
        (Time, Printed { .. }) if time.is_none() => each!(|block| block.times::<true>()),
        (Timestamp { precision, zoned }, Full | Printed { as_printed: false, .. }) if timestamp.is_none() => {
            each!(|block| {
                let local = zoned.then(|| block.without_utc());
                Block { spans: local.as_ref().unwrap_or(block.spans), ..block }
                    .timestamps::<false>(precision.min(6).into())
            })
        }
        (Timestamp { precision, zoned: false }, Printed { .. }) if timestamp.is_none() => {
            each!(|block| block.timestamps::<true>(precision.min(6).into()))
        }
        _ => each!(|_block| [DECLINED; LANES]),
    }
}

#[inline(always)]
fn each_block(cells: &Cells, out: &mut Vec<i64>, read: impl Fn(Block, &mut Lanes)) -> Outcome {
    let mut outcome = Outcome { declined: Vec::new(), filled: Vec::with_capacity(cells.spans.len() / LANES + 1) };
    let ((whole, rest), end) = (cells.spans.as_chunks::<LANES>(), out.len() + cells.spans.len());
    // The fillers stand where words can be read around them.
    let mut last = [Span::new(cells.data.len() / 2, 0, false); LANES];
    last[..rest.len()].copy_from_slice(rest);
    vectorized(
        #[inline(always)]
        || {
            let mut values = [0; LANES];
            for index in 0..cells.spans.len().div_ceil(LANES) {
                let spans = whole.get(index).unwrap_or(&last);
                let filled = mask_of(spans, |span| span.length() > 0);
                if filled == 0 {
                    values.fill(0);
                } else {
                    read(Block { data: cells.data, spans }, &mut values);
                }
                let declined = mask_of(&values, |value| value == DECLINED) & filled;
                if declined != 0 {
                    outcome.declined.extend(set_bits(declined).map(|lane| index * LANES + lane));
                }
                out.extend(values.iter().map(|&value| if value == DECLINED { 0 } else { value as i64 }));
                outcome.filled.push(filled);
            }
        },
    );
    out.truncate(end);
    outcome
}
