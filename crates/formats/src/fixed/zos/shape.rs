//! How many bytes a field has and what they are, from the statement and the type of its column.

use longshore_core::{ColumnType, MAX_LOB_LENGTH, MAX_VARCHAR_LENGTH};

use super::field::{ANY_DECIMAL, FieldSpec, Kind};
use crate::binary::Form;

/// The kind of field that a column has if the statement names none.
fn usual_kind(ty: ColumnType) -> Kind {
    use ColumnType::*;
    match ty {
        Boolean => Kind::Binary(Form::Integer, SmallInt),
        SmallInt | Integer | BigInt => Kind::Binary(Form::Integer, ty),
        Decimal { .. } => Kind::Binary(Form::Packed, ty),
        Real | Double => Kind::Binary(Form::Float, ty),
        DecFloat { .. } => Kind::Binary(Form::DecFloat, ty),
        Date | Time | Timestamp { .. } | Xml => Kind::External(ty),
        Char(_) => Kind::String(Form::Text, 0),
        Graphic(_) => Kind::String(Form::Graphic, 0),
        Binary(_) | BitChar(_) => Kind::String(Form::Bytes, 0),
        Varchar(_) | Clob(_) => Kind::String(Form::Text, if ty.is_lob() { 4 } else { 2 }),
        Vargraphic(_) | DbClob(_) => Kind::String(Form::Graphic, if ty.is_lob() { 4 } else { 2 }),
        Varbinary(_) | Blob(_) => Kind::String(Form::Bytes, if ty.is_lob() { 4 } else { 2 }),
    }
}

/// The form of a field's bytes, the type that they have by themselves, its count's bytes, and its length.
pub type Shape = (Form, ColumnType, usize, usize);

impl FieldSpec {
    /// The type of a new column for it.
    pub fn own_type(&self) -> Option<ColumnType> {
        self.noted_type.or_else(|| self.shape(None, false).map(|(_, ty, ..)| ty))
    }

    /// Its shape, if the statement and the type of its column tell it.
    pub fn shape(&self, column: Option<ColumnType>, is_spanned: bool) -> Option<Shape> {
        use ColumnType::*;
        let (first, declared) =
            (self.numbers.first().copied(), column.and_then(ColumnType::length).map(|length| length as usize));
        let digits = match (&self.numbers[..], column) {
            (&[precision, ref scale @ ..], _) => Some((precision, scale.first().copied().unwrap_or(0))),
            (_, Some(Decimal { precision, scale })) => Some((precision.into(), scale.into())),
            _ => None,
        };
        let decimal = |precision: usize, scale: usize| {
            (scale <= 38).then(|| Decimal { precision: precision.clamp(scale.max(1), 38) as u8, scale: scale as u8 })
        };
        let unbounded = MAX_LOB_LENGTH as usize;
        Some(match self.kind.or(column.map(usual_kind))? {
            Kind::String(form, count_bytes) => {
                let (form, unit) =
                    (if self.is_bits { Form::Bytes } else { form }, if form == Form::Graphic { 2 } else { 1 });
                let room = self.room.map(|room| room.saturating_sub(count_bytes));
                let length = match count_bytes {
                    0 => first.map(|length| length * unit).or(room).or(declared.map(|length| length * unit))?,
                    _ => room.unwrap_or(unbounded),
                };
                let most = if count_bytes == 2 { usize::from(u16::MAX).min(length) } else { length };
                let n = if length == unbounded && count_bytes == 2 {
                    MAX_VARCHAR_LENGTH
                } else {
                    (most / unit).max(1) as u32
                };
                let types = match form {
                    Form::Text => [Char(n), Varchar(n), Clob(MAX_LOB_LENGTH)],
                    Form::Graphic => [Graphic(n), Vargraphic(n), DbClob(MAX_LOB_LENGTH)],
                    _ => [if self.is_bits { BitChar(n) } else { Binary(n) }, Varbinary(n), Blob(MAX_LOB_LENGTH)],
                };
                (form, types[count_bytes / 2], count_bytes, length)
            }
            Kind::File(ty) if first == Some(0) => {
                (Form::Locator, ty, 2, self.room.map_or(unbounded, |room| room.saturating_sub(2)))
            }
            Kind::File(ty) => (Form::Locator, ty, 0, first.or(self.room)?),
            Kind::External(Xml) => (Form::Text, Xml, if is_spanned { 4 } else { 2 }, unbounded),
            Kind::External(ty) => {
                let usual = match column.filter(|column| column.is_moment()).unwrap_or(ty) {
                    Date => Some(10),
                    Time => Some(8),
                    Timestamp { precision, zoned } => {
                        Some(19 + usize::from(precision + u8::from(precision > 0)) + if zoned { 6 } else { 0 })
                    }
                    _ => None,
                };
                let length = if matches!(ty, Graphic(_)) {
                    self.room.or(first.map(|n| 2 * n + 2))
                } else {
                    first.or(self.room).or(usual)
                }?;
                let ty = match ty {
                    Graphic(_) => Graphic((length / 2).max(1) as u32),
                    // The point may stand anywhere, so only a stated scale gives a type.
                    ANY_DECIMAL => decimal(length, self.numbers.get(1).copied().or(column.map(|_| 0))?)?,
                    Timestamp { zoned, .. } => {
                        Timestamp { precision: length.saturating_sub(if zoned { 26 } else { 20 }).min(12) as u8, zoned }
                    }
                    ty => ty,
                };
                (Form::Text, ty, 0, length)
            }
            Kind::Binary(form @ (Form::Packed | Form::Zoned), _) => {
                let width = |precision: usize| if form == Form::Packed { precision / 2 + 1 } else { precision };
                let length = self
                    .room
                    .or(digits.map(|(precision, _)| width(precision)))
                    .filter(|length| (1..=39).contains(length))?;
                let (precision, scale) = digits.or(column.map(|_| (38, 0)))?;
                (form, decimal(precision, scale)?, 0, length)
            }
            Kind::Binary(form, ty) => {
                let usual = match (ty, first, column) {
                    (SmallInt, ..) => 2,
                    (Integer | Real, ..) | (Double, Some(..=21), _) | (Double, None, Some(Real)) => 4,
                    (DecFloat { digits: 34 }, Some(34), _)
                    | (DecFloat { digits: 34 }, None, None | Some(DecFloat { digits: 34 })) => 16,
                    _ => 8,
                };
                let ty = match (form, self.room.unwrap_or(usual)) {
                    (Form::Integer, 1..=8) => ty,
                    (Form::Float, 4) => Real,
                    (Form::Float, 8) => Double,
                    (Form::DecFloat, width @ (8 | 16)) => DecFloat { digits: if width == 8 { 16 } else { 34 } },
                    _ => return None,
                };
                (form, ty, 0, self.room.unwrap_or(usual))
            }
        })
    }
}
