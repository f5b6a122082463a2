//! How many bytes a field has and what they are, from the statement and the type of its column.

use longshore_core::{ColumnType, MAX_LOB_LENGTH, MAX_VARCHAR_LENGTH};

use super::field::{ANY_DECIMAL, FieldSpec, Kind};
use crate::binary::Form;

/// The length of a field that only its count limits.
const UNBOUNDED: usize = MAX_LOB_LENGTH as usize;

pub struct Shape {
    pub form: Form,
    /// The type that its values have by themselves.
    pub ty: ColumnType,
    /// The bytes of the count before a value, if it has one.
    pub count_bytes: usize,
    /// The bytes of a value or, after a count, the most that it may have.
    pub length: usize,
}

impl Shape {
    pub fn uncounted(form: Form, ty: ColumnType, length: usize) -> Self {
        Self { form, ty, count_bytes: 0, length }
    }
}

/// The kind of field that a column has if the statement names none.
fn usual_kind(ty: ColumnType) -> Kind {
    use ColumnType::*;
    let count_bytes = if ty.is_lob() { 4 } else { 2 };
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
        Varchar(_) | Clob(_) => Kind::String(Form::Text, count_bytes),
        Vargraphic(_) | DbClob(_) => Kind::String(Form::Graphic, count_bytes),
        Varbinary(_) | Blob(_) => Kind::String(Form::Bytes, count_bytes),
    }
}

fn decimal(precision: usize, scale: usize) -> Option<ColumnType> {
    let most = usize::from(ColumnType::MAX_DIGITS);
    (scale <= most)
        .then(|| ColumnType::Decimal { precision: precision.clamp(scale.max(1), most) as u8, scale: scale as u8 })
}

impl FieldSpec {
    /// The type of a new column for it.
    pub fn own_type(&self) -> Option<ColumnType> {
        self.noted_type.or_else(|| self.shape(None, false).map(|shape| shape.ty))
    }

    /// Its shape, if the statement and the type of its column tell it.
    pub fn shape(&self, column: Option<ColumnType>, is_spanned: bool) -> Option<Shape> {
        match self.kind.or(column.map(usual_kind))? {
            Kind::String(form, count_bytes) => self.of_string(form, count_bytes, column),
            Kind::File(ty, 0) => Some(Shape::uncounted(Form::Locator, ty, self.size().or(self.room)?)),
            Kind::File(ty, count_bytes) => {
                Some(Shape { form: Form::Locator, ty, count_bytes, length: self.room_after(count_bytes) })
            }
            Kind::External(ty @ ColumnType::Xml) => {
                Some(Shape { form: Form::Text, ty, count_bytes: if is_spanned { 4 } else { 2 }, length: UNBOUNDED })
            }
            Kind::External(ty) => self.of_external(ty, column),
            Kind::Binary(form @ (Form::Packed | Form::Zoned), _) => self.of_decimal(form, column),
            Kind::Binary(form, ty) => self.of_number(form, ty, column),
            Kind::Float => {
                let is_single = self.size().map_or(column == Some(ColumnType::Real), |bits| bits <= 21);
                self.of_number(Form::Float, if is_single { ColumnType::Real } else { ColumnType::Double }, column)
            }
        }
    }

    /// The length or the precision after its type.
    fn size(&self) -> Option<usize> {
        self.numbers.first().copied()
    }

    fn room_after(&self, count_bytes: usize) -> usize {
        self.room.map_or(UNBOUNDED, |room| room.saturating_sub(count_bytes))
    }

    fn of_string(&self, form: Form, count_bytes: usize, column: Option<ColumnType>) -> Option<Shape> {
        use ColumnType::*;
        let (form, unit) = (if self.is_bits { Form::Bytes } else { form }, form.unit());
        let declared = column.and_then(ColumnType::length).map(|length| length as usize * unit);
        let length = match count_bytes {
            0 => self.size().map(|length| length * unit).or(self.room).or(declared)?,
            _ => self.room_after(count_bytes),
        };
        let n = match (count_bytes, length) {
            (2, UNBOUNDED) => MAX_VARCHAR_LENGTH,
            (2, _) => (length.min(u16::MAX.into()) / unit).max(1) as u32,
            _ => (length / unit).max(1) as u32,
        };
        let types = match form {
            Form::Text => [Char(n), Varchar(n), Clob(MAX_LOB_LENGTH)],
            Form::Graphic => [Graphic(n), Vargraphic(n), DbClob(MAX_LOB_LENGTH)],
            _ => [if self.is_bits { BitChar(n) } else { Binary(n) }, Varbinary(n), Blob(MAX_LOB_LENGTH)],
        };
        Some(Shape { form, ty: types[count_bytes / 2], count_bytes, length })
    }

    fn of_external(&self, ty: ColumnType, column: Option<ColumnType>) -> Option<Shape> {
        use ColumnType::*;
        let usual = match ty {
            Date => Some(10),
            Time => Some(8),
            Timestamp { precision, zoned } => {
                let (precision, zoned) = match column {
                    Some(Timestamp { precision, zoned: has_zone }) => (precision, zoned || has_zone),
                    _ => (precision, zoned),
                };
                Some(19 + usize::from(precision + u8::from(precision > 0)) + if zoned { 6 } else { 0 })
            }
            _ => None,
        };
        let length = match ty {
            Graphic(_) => self.room.or(self.size().map(|n| 2 * n + 2))?,
            _ => self.size().or(self.room).or(usual)?,
        };
        let ty = match ty {
            Graphic(_) => Graphic((length / 2).max(1) as u32),
            // The point may stand anywhere, so only a stated scale gives a type.
            ANY_DECIMAL => decimal(length, self.numbers.get(1).copied().or(column.map(|_| 0))?)?,
            Timestamp { zoned, .. } => {
                Timestamp { precision: length.saturating_sub(if zoned { 26 } else { 20 }).min(12) as u8, zoned }
            }
            ty => ty,
        };
        Some(Shape::uncounted(Form::Text, ty, length))
    }

    fn of_decimal(&self, form: Form, column: Option<ColumnType>) -> Option<Shape> {
        let digits = match (&self.numbers[..], column) {
            (&[precision, ref scale @ ..], _) => Some((precision, scale.first().copied().unwrap_or(0))),
            (_, Some(ColumnType::Decimal { precision, scale })) => Some((precision.into(), scale.into())),
            _ => None,
        };
        let usual = digits.map(|(precision, _)| if form == Form::Packed { precision / 2 + 1 } else { precision });
        let length = self.room.or(usual).filter(|length| (1..=39).contains(length))?;
        let (precision, scale) = digits.or(column.map(|_| (ColumnType::MAX_DIGITS.into(), 0)))?;
        Some(Shape::uncounted(form, decimal(precision, scale)?, length))
    }

    fn of_number(&self, form: Form, ty: ColumnType, column: Option<ColumnType>) -> Option<Shape> {
        use ColumnType::*;
        let usual = match ty {
            SmallInt => 2,
            Integer | Real => 4,
            DecFloat { .. } if self.size().map_or(column != Some(DecFloat { digits: 16 }), |digits| digits > 16) => 16,
            _ => 8,
        };
        let length = self.room.unwrap_or(usual);
        let ty = match (form, length) {
            (Form::Integer, 1..=8) => ty,
            (Form::Float, 4) => Real,
            (Form::Float, 8) => Double,
            (Form::DecFloat, 8) => DecFloat { digits: 16 },
            (Form::DecFloat, 16) => DecFloat { digits: 34 },
            _ => return None,
        };
        Some(Shape::uncounted(form, ty, length))
    }
}
