//! Column types, and the Arrow type that carries each.

use std::collections::HashMap;
use std::fmt;

use arrow_schema::{DataType, Field, TimeUnit};
use serde::{Deserialize, Serialize};

use crate::decfloat;

/// The longest VARCHAR, as in Db2.
pub const MAX_VARCHAR_LENGTH: u32 = 32_672;
/// The longest CLOB or BLOB, as in Db2.
pub const MAX_LOB_LENGTH: u32 = i32::MAX as u32;

const EXTENSION_NAME: &str = "ARROW:extension:name";
const DECLARED_TYPE: &str = "longshore.type";

/// The type of a column. Lengths of text count characters, lengths of binary types bytes.
///
/// Segment files store the position of a variant, so new ones go at the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(missing_docs, reason = "the variants are SQL's own names")]
pub enum ColumnType {
    Boolean,
    SmallInt,
    Integer,
    BigInt,
    Decimal {
        precision: u8,
        scale: u8,
    },
    Real,
    Double,
    DecFloat {
        digits: u8,
    },
    Char(u32),
    Varchar(u32),
    Clob(u32),
    Graphic(u32),
    Vargraphic(u32),
    DbClob(u32),
    Xml,
    Binary(u32),
    /// `CHAR(n) FOR BIT DATA`: like BINARY, but padded with blanks.
    BitChar(u32),
    Varbinary(u32),
    Blob(u32),
    Date,
    Time,
    /// With `zoned`, an instant in UTC.
    Timestamp {
        precision: u8,
        zoned: bool,
    },
}

/// Which variant of [`crate::Values`] holds a type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// 64-bit integers.
    Ints,
    /// 128-bit integers.
    Wide,
    /// Byte strings.
    Strings,
}

impl ColumnType {
    /// The most digits of a DECIMAL that fit 64 bits.
    pub const NARROW_DIGITS: u8 = 18;
    /// The most digits of a DECIMAL.
    pub const MAX_DIGITS: u8 = 38;
    /// Arrow's width for a timestamp finer than microseconds.
    pub const FINE_TIMESTAMP_BYTES: i32 = 16;

    /// A timestamp without a time zone.
    pub const fn timestamp(precision: u8) -> Self {
        Self::Timestamp { precision, zoned: false }
    }

    /// Whether values are characters.
    pub fn is_text(self) -> bool {
        use ColumnType::*;
        matches!(self, Char(_) | Varchar(_) | Clob(_) | Graphic(_) | Vargraphic(_) | DbClob(_) | Xml)
    }

    /// Whether values are bytes with no code page.
    pub fn is_binary(self) -> bool {
        matches!(self, Self::Binary(_) | Self::BitChar(_) | Self::Varbinary(_) | Self::Blob(_))
    }

    /// Whether values are numbers.
    pub fn is_number(self) -> bool {
        use ColumnType::*;
        matches!(self, SmallInt | Integer | BigInt | Decimal { .. } | Real | Double | DecFloat { .. })
    }

    /// Whether trailing blanks are padding, which is neither stored nor compared.
    pub fn ignores_trailing_blanks(self) -> bool {
        matches!(self, Self::Char(_) | Self::Graphic(_))
    }

    /// The declared length of a text or binary type.
    pub fn length(self) -> Option<u32> {
        use ColumnType::*;
        match self {
            Char(n) | Varchar(n) | Clob(n) | Graphic(n) | Vargraphic(n) | DbClob(n) => Some(n),
            Binary(n) | BitChar(n) | Varbinary(n) | Blob(n) => Some(n),
            Xml => Some(MAX_LOB_LENGTH),
            _ => None,
        }
    }

    /// The digits after the point of an exact number.
    pub fn scale(self) -> u8 {
        if let Self::Decimal { scale, .. } = self { scale } else { 0 }
    }

    /// The least and the greatest unscaled value of an exact number.
    pub fn bounds(self) -> Option<(i128, i128)> {
        match self {
            Self::SmallInt => Some((i16::MIN.into(), i16::MAX.into())),
            Self::Integer => Some((i32::MIN.into(), i32::MAX.into())),
            Self::BigInt => Some((i64::MIN.into(), i64::MAX.into())),
            Self::Decimal { precision, .. } => {
                let greatest = crate::POWERS_OF_TEN[usize::from(precision)] - 1;
                Some((-greatest, greatest))
            }
            _ => None,
        }
    }

    /// Whether values are dates, times or timestamps.
    pub fn is_moment(self) -> bool {
        matches!(self, Self::Date | Self::Time | Self::Timestamp { .. })
    }

    /// Whether it is a type whose values Db2 may keep in side files.
    pub fn is_lob(self) -> bool {
        matches!(self, Self::Clob(_) | Self::DbClob(_) | Self::Blob(_) | Self::Xml)
    }

    /// The type in a form that other programs' files can carry as a remark, for [`Self::from_remark`].
    pub fn remark(self) -> String {
        serde_json::to_string(&self).unwrap_or_default()
    }

    /// The type of a [`Self::remark`], if a table could have it.
    pub fn from_remark(remark: &str) -> Option<Self> {
        serde_json::from_str(remark).ok().filter(|ty| match *ty {
            Self::Decimal { precision, scale } => (scale.max(1)..=Self::MAX_DIGITS).contains(&precision),
            Self::DecFloat { digits } => [16, 34].contains(&digits),
            Self::Timestamp { precision, .. } => precision <= 12,
            Self::Char(n) | Self::Graphic(n) | Self::Binary(n) | Self::BitChar(n) => n <= MAX_VARCHAR_LENGTH,
            ty => ty.length().is_none_or(|length| length <= MAX_LOB_LENGTH),
        })
    }

    /// How values are held outside Arrow.
    pub fn shape(self) -> Shape {
        match self {
            Self::Decimal { precision, .. } if precision > Self::NARROW_DIGITS => Shape::Wide,
            Self::Timestamp { precision: 7.., .. } => Shape::Wide,
            Self::DecFloat { .. } => Shape::Strings,
            _ if self.length().is_some() => Shape::Strings,
            _ => Shape::Ints,
        }
    }

    /// The Arrow type of a batch's column.
    ///
    /// Arrow has neither DECFLOAT nor picoseconds. Both travel as fixed-size bytes that sort as
    /// their values do; no other type uses fixed-size bytes, so the width tells them apart.
    pub fn arrow(self) -> DataType {
        match self {
            Self::Boolean => DataType::Boolean,
            Self::SmallInt => DataType::Int16,
            Self::Integer => DataType::Int32,
            Self::BigInt => DataType::Int64,
            Self::Decimal { precision, scale } if self.shape() == Shape::Ints => {
                DataType::Decimal64(precision, scale as i8)
            }
            Self::Decimal { precision, scale } => DataType::Decimal128(precision, scale as i8),
            Self::Real => DataType::Float32,
            Self::Double => DataType::Float64,
            Self::DecFloat { .. } => DataType::FixedSizeBinary(decfloat::BYTES as i32),
            Self::Date => DataType::Date32,
            Self::Time => DataType::Time32(TimeUnit::Second),
            Self::Timestamp { precision: 7.., .. } => DataType::FixedSizeBinary(Self::FINE_TIMESTAMP_BYTES),
            Self::Timestamp { zoned, .. } => DataType::Timestamp(TimeUnit::Microsecond, zoned.then(|| "+00:00".into())),
            _ if self.is_binary() => DataType::Binary,
            _ => DataType::Utf8,
        }
    }

    /// An Arrow field whose metadata holds this type, for [`Self::declared_in`].
    pub fn field(self, name: &str, nullable: bool) -> Field {
        let mut metadata = HashMap::from([(DECLARED_TYPE.to_owned(), self.remark())]);
        match self {
            Self::DecFloat { .. } => metadata.insert(EXTENSION_NAME.into(), "longshore.decfloat".into()),
            Self::Timestamp { precision: 7.., .. } => {
                metadata.insert(EXTENSION_NAME.into(), "longshore.timestamp".into())
            }
            _ => None,
        };
        Field::new(name, self.arrow(), nullable).with_metadata(metadata)
    }

    /// The type that [`Self::field`] recorded in a field.
    pub fn declared_in(field: &Field) -> Option<Self> {
        Self::from_remark(field.metadata().get(DECLARED_TYPE)?)
    }
}

/// Writes the type as CREATE TABLE takes it.
impl fmt::Display for ColumnType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Boolean => write!(f, "BOOLEAN"),
            Self::SmallInt => write!(f, "SMALLINT"),
            Self::Integer => write!(f, "INTEGER"),
            Self::BigInt => write!(f, "BIGINT"),
            Self::Decimal { precision, scale } => write!(f, "DECIMAL({precision},{scale})"),
            Self::Real => write!(f, "REAL"),
            Self::Double => write!(f, "DOUBLE"),
            Self::DecFloat { digits } => write!(f, "DECFLOAT({digits})"),
            Self::Char(n) => write!(f, "CHAR({n})"),
            Self::Varchar(n) => write!(f, "VARCHAR({n})"),
            Self::Clob(MAX_LOB_LENGTH) => write!(f, "CLOB(2G)"),
            Self::Clob(n) => write!(f, "CLOB({n})"),
            Self::Graphic(n) => write!(f, "GRAPHIC({n})"),
            Self::Vargraphic(n) => write!(f, "VARGRAPHIC({n})"),
            Self::DbClob(n) => write!(f, "DBCLOB({n})"),
            Self::Xml => write!(f, "XML"),
            Self::Binary(n) => write!(f, "BINARY({n})"),
            Self::BitChar(n) => write!(f, "CHAR({n}) FOR BIT DATA"),
            Self::Varbinary(n) => write!(f, "VARBINARY({n})"),
            Self::Blob(MAX_LOB_LENGTH) => write!(f, "BLOB(2G)"),
            Self::Blob(n) => write!(f, "BLOB({n})"),
            Self::Date => write!(f, "DATE"),
            Self::Time => write!(f, "TIME"),
            Self::Timestamp { precision, zoned: false } => write!(f, "TIMESTAMP({precision})"),
            Self::Timestamp { precision, zoned: true } => write!(f, "TIMESTAMP({precision}) WITH TIME ZONE"),
        }
    }
}
