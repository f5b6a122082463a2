//! Values as fields of binary records.

use arrow_array::{Array, ArrayRef};
use longshore_core::decfloat::DecFloat;
use longshore_core::values::{float_of, real_of};
use longshore_core::{ColumnType, Strings, StringsBuilder, Values};

use super::{Content, Form, decimal_float, numbers};
use crate::CodePage;
use crate::output::SideOutput;
use crate::text::{Conventions, Printer, with_dots};

/// A row whose value a file cannot hold, and why.
#[derive(Debug)]
pub struct Unwritable {
    pub row: usize,
    pub reason: String,
}

/// A field of a record that is written.
#[derive(Clone, Debug)]
pub struct Slot {
    pub content: Content,
    /// What stands before a value and before NULL. Both are empty in a column that is NOT NULL.
    pub marks: [Vec<u8>; 2],
    /// The bytes of the count before a value, if it has one.
    pub count_bytes: usize,
    /// The most bytes of a value.
    pub longest: usize,
    /// What fills a shorter value up to that, if anything does.
    pub pad: Option<[u8; 2]>,
}

impl Slot {
    /// A slot for numbers, and for values that are always as long as `content` is wide.
    pub fn fixed(content: Content, pad: [u8; 2]) -> Self {
        Self { longest: content.width, content, marks: Default::default(), count_bytes: 0, pad: Some(pad) }
    }

    /// The most bytes that it takes.
    pub fn size(&self) -> usize {
        self.marks[0].len() + self.count_bytes + self.longest
    }

    /// The field of each row, in pieces that follow one another.
    pub fn encode(&self, ty: ColumnType, array: &ArrayRef, side: &mut SideOutput) -> Result<Vec<Strings>, Unwritable> {
        let (Content { form, conventions, .. }, plain) = (&self.content, &Conventions::raw(CodePage::Utf8));
        let values = match form {
            Form::Text | Form::Graphic | Form::Bytes | Form::Locator => {
                let mut printed = Printer::new(ty, array, plain).all();
                if ty.is_moment() {
                    printed = with_dots(ty, printed);
                }
                if *form == Form::Locator {
                    printed = side.locators(ty, &printed, array.nulls(), self.content.side_codepage)?;
                }
                if *form == Form::Bytes { printed } else { encoded(printed, conventions.codepage, *form)? }
            }
            _ => return self.encode_numbers(ty, array).map(|fields| vec![fields]),
        };
        let (rows, padded) = (array.len(), self.pad.map_or(0, |_| self.longest));
        let head = self.marks[0].len() + self.count_bytes;
        if let Some(row) = values.lengths().position(|length| length as usize > self.longest) {
            let remedy = if ty.is_lob() { "; add the modifier lobsinfile, or export a table" } else { "" };
            return Err(Unwritable {
                row,
                reason: format!("it has more than the {} bytes of its field{remedy}", self.longest),
            });
        }
        let (unit, marks, mut heads) = (form.unit() as u32, self.short_marks(), vec![0; rows * head + 40]);
        let (nulls, mark) = (array.nulls(), self.marks[0].len());
        for (row, length) in values.lengths().enumerate() {
            let (field, count) = (&mut heads[row * head..][..6], length / unit);
            field[..2].copy_from_slice(&marks[usize::from(nulls.is_some_and(|nulls| nulls.is_null(row)))]);
            let count = if self.content.big_endian {
                count.unbounded_shl(32 - 8 * self.count_bytes as u32).swap_bytes()
            } else {
                count
            };
            field[mark..mark + 4].copy_from_slice(&count.to_le_bytes());
        }
        let mut pieces = vec![Strings::of_width(head, rows, heads.into()), values];
        if pieces[1].joined().len() < rows * padded {
            // Any stretch of an even length is padding, so the rows share one run of it.
            let (mut offsets, mut end) = (vec![0; rows + 1], 0);
            for (offset, length) in offsets[1..].iter_mut().zip(pieces[1].lengths()) {
                end += padded as i32 - length as i32;
                *offset = end;
            }
            pieces.push(Strings {
                offsets: offsets.into(),
                bytes: self.pad.unwrap_or_default().repeat(end as usize / 2 + 20).into(),
            });
        }
        Ok(pieces.split_off(usize::from(head == 0)))
    }

    fn short_marks(&self) -> [[u8; 2]; 2] {
        self.marks.each_ref().map(|mark| [0, 1].map(|at| mark.get(at).copied().unwrap_or(0)))
    }

    fn encode_numbers(&self, ty: ColumnType, array: &ArrayRef) -> Result<Strings, Unwritable> {
        let (&Content { form, width, big_endian, .. }, size) = (&self.content, self.size());
        let (values, nulls, mark) = (Values::of(ty, array), array.nulls(), self.marks[0].len());
        // Each field is written by moves of a fixed size, which the next overwrites.
        let mut bytes = vec![0; array.len() * size + 40];
        let marks = self.short_marks();
        for row in 0..array.len() {
            let (field, is_null) = (&mut bytes[row * size..], nulls.is_some_and(|nulls| nulls.is_null(row)));
            field[..2].copy_from_slice(&marks[usize::from(is_null)]);
            let number = if is_null { 0 } else { values.number(row) };
            let bits = match (form, &values) {
                (Form::Packed, _) if numbers::write_packed(number, width, &mut field[mark..]) => continue,
                (Form::Packed, _) => return Err(Unwritable { row, reason: format!("it has more digits than {ty}") }),
                (Form::Float, _) if width == 4 => real_of(number as i64).to_bits().into(),
                (Form::Float, _) => float_of(number as i64).to_bits().into(),
                (Form::DecFloat, Values::Strings(values)) if !is_null => {
                    DecFloat::decode(values.get(row)).map_or(0, |value| decimal_float::encode(value, width))
                }
                _ => number as u128,
            };
            let ordered = if big_endian { (bits << (128 - 8 * width)).to_be_bytes() } else { bits.to_le_bytes() };
            field[mark..][..16].copy_from_slice(&ordered);
        }
        Ok(Strings::of_width(size, array.len(), bytes.into()))
    }
}

/// Text in a code page.
fn encoded(texts: Strings, codepage: CodePage, form: Form) -> Result<Strings, Unwritable> {
    let joined = texts.joined();
    if codepage == CodePage::Utf8 || codepage.reads_as_utf8(joined) {
        return Ok(texts);
    }
    let whole = str::from_utf8(joined).ok().filter(|text| text.is_ascii() && form != Form::Graphic);
    if let Some(bytes) = whole.and_then(|text| codepage.encode(text)).filter(|bytes| bytes.len() == joined.len()) {
        let offsets = texts.offsets.iter().map(|offset| offset - texts.offsets[0]).collect();
        return Ok(Strings { offsets, bytes: bytes.into_owned().into() });
    }
    let mut out = StringsBuilder::new(texts.len(), joined.len());
    for (row, text) in texts.iter().enumerate() {
        let lacking = || Unwritable { row, reason: format!("{codepage} lacks one of its characters") };
        out.push(&str::from_utf8(text).ok().and_then(|text| codepage.encode(text)).ok_or_else(lacking)?);
    }
    Ok(out.finish())
}
