//! Values in the binary forms that IXF, ASC and z/OS records share.
//!
//! A format finds each field's bytes, and a [`Content`] turns them into a column. A [`Slot`] does the
//! reverse.

mod decimal_float;
mod numbers;
mod write;

use longshore_core::{ColumnType, Values};
use serde::{Deserialize, Serialize};

pub use self::write::{Slot, Unwritable};
use crate::CodePage;
use crate::intake::Filler;
use crate::side_files::SideFiles;
use crate::text::{Cells, Conventions, ImpliedPoint, Span};

/// What a field's bytes are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Form {
    /// Characters, which may spell a value of any type.
    Text,
    /// Bytes without a code page.
    Bytes,
    /// Double-byte characters.
    Graphic,
    /// Two's complement.
    Integer,
    /// IEEE 754 binary.
    Float,
    /// S/390's hexadecimal floating point.
    HexFloat,
    /// Two digits a byte.
    Packed,
    /// A digit a byte.
    Zoned,
    /// IEEE 754 decimal.
    DecFloat,
    /// Text that says where a side file has the value.
    Locator,
}

impl Form {
    /// The bytes of what a length counts.
    #[inline(always)]
    pub fn unit(self) -> usize {
        if self == Self::Graphic { 2 } else { 1 }
    }
}

/// How to read or write a field's bytes.
#[derive(Clone, Debug)]
pub struct Content {
    pub form: Form,
    /// The type of its values, which gives a decimal its scale.
    pub ty: ColumnType,
    /// The bytes of a number.
    pub width: usize,
    pub big_endian: bool,
    /// How its text is spelled. A locator is in this code page.
    pub conventions: Conventions,
    /// The code page of what a locator leads to.
    pub side_codepage: CodePage,
}

impl Content {
    pub fn new(form: Form, ty: ColumnType, width: usize, big_endian: bool, codepage: CodePage) -> Self {
        Self { form, ty, width, big_endian, conventions: Conventions::raw(codepage), side_codepage: codepage }
    }

    /// Adds a row to a column for each span of `data`.
    pub fn fill(&self, filler: &mut Filler, data: &[u8], spans: &[Span], trusts_text: bool, side_files: &SideFiles) {
        let codepage = self.conventions.codepage;
        let is_utf8 = trusts_text && codepage == CodePage::Utf8;
        let cells = &Cells { data, spans, doubled: None, is_utf8, conventions: &self.conventions };
        let invalid = || format!("is not valid {codepage}; check the code page");
        match self.form {
            // Only the readers of exact numbers place an implied point themselves.
            Form::Text
                if let ImpliedPoint::Places(places @ 1..) = self.conventions.implied
                    && filler.ty().bounds().is_none() =>
            {
                filler.append_made(cells, |bytes, out| {
                    write_with_point(
                        &codepage.decode(bytes).ok_or_else(invalid)?,
                        places.into(),
                        self.conventions.point,
                        out,
                    );
                    Ok(true)
                })
            }
            Form::Text | Form::Bytes if codepage.keeps_ascii() || filler.ty().is_binary() => filler.append(cells),
            Form::Text | Form::Bytes => filler
                .append_made(cells, |bytes, out| codepage.decode_into(bytes, out).then_some(true).ok_or_else(invalid)),
            Form::Graphic => filler.append_made(cells, |bytes, out| {
                out.extend_from_slice(codepage.decode_graphic(bytes).ok_or_else(invalid)?.as_bytes());
                Ok(true)
            }),
            Form::DecFloat => {
                filler.append_made(&Cells { conventions: &Conventions::PLAIN, ..*cells }, |bytes, out| {
                    out.extend(
                        decimal_float::decode(numbers::bits_of(bytes, self.big_endian), bytes.len())
                            .to_string()
                            .bytes(),
                    );
                    Ok(true)
                })
            }
            Form::Locator => side_files.fill(filler, cells, self.ty, self.side_codepage),
            _ => self.fill_numbers(filler, data, spans),
        }
    }

    fn fill_numbers(&self, filler: &mut Filler, data: &[u8], spans: &[Span]) {
        let mut filled = Span::filled(spans);
        let ty = match (self.form, self.width) {
            (Form::Integer, _) => ColumnType::BigInt,
            (Form::Float, 4) => ColumnType::Real,
            (Form::Float | Form::HexFloat, _) => ColumnType::Double,
            _ => ColumnType::Decimal { precision: ColumnType::MAX_DIGITS, scale: self.ty.scale() },
        };
        if let Some(numbers) = numbers::read_quickly(self.form, self.big_endian, self.width, data, spans) {
            return filler.append_numbers(ty, &Values::Ints(numbers.into()), &filled);
        }
        let number = |(row, span): (usize, &Span)| {
            numbers::read(self.form, self.big_endian, span.of(data)).unwrap_or_else(|| {
                if !span.is_null() {
                    let kind = if self.form == Form::Zoned { "zoned" } else { "packed" };
                    let reason = format!("these bytes are no {kind} decimal; check the field's place, and that the file was copied as binary");
                    filler.bad_number(row, hex::encode_upper(span.of(data)), reason);
                    filled[row / 64] &= !(1 << (row % 64));
                }
                0
            })
        };
        let numbers = Values::from_numbers(ty, spans.iter().enumerate().map(number));
        filler.append_numbers(ty, &numbers, &filled);
    }
}

/// Appends a whole number with a point before its last so many digits, and any other text as it is.
fn write_with_point(text: &str, places: usize, point: u8, out: &mut Vec<u8>) {
    let number = text.trim_matches(' ');
    let (sign, digits) = number.split_at(number.starts_with(['+', '-']).into());
    if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return out.extend_from_slice(text.as_bytes());
    }
    out.extend(format!("{sign}{digits:0>width$}", width = places + 1).bytes());
    out.insert(out.len() - places, point);
}
