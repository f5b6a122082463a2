//! One field of the list after INTO TABLE, as it is written.

use longshore_core::{ColumnType, MAX_LOB_LENGTH, Name, Result};
use serde::{Deserialize, Serialize};

use super::condition::{Condition, Literal, read_condition, read_literal, read_position};
use crate::Options;
use crate::binary::Form;
use crate::fixed::layout::Start;
use crate::words::Words;

/// What starts the comment in which Longshore notes a type that the statement cannot declare.
pub const TYPE_NOTE: &str = "longshore type ";

/// A field as the statement has it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FieldSpec {
    pub name: Name,
    pub(super) start: Start,
    /// The bytes up to the end that POSITION states.
    pub(super) room: Option<usize>,
    pub(super) kind: Option<Kind>,
    /// The numbers in parentheses after the type.
    pub(super) numbers: Vec<usize>,
    /// Whether the type says MIXED, BIT or TRUNCATE.
    pub(super) is_mixed: bool,
    pub(super) is_bits: bool,
    pub(super) truncates: bool,
    /// The ends that STRIP takes a character off, and that character.
    pub(super) strips: Option<([bool; 2], Option<Literal>)>,
    pub(super) null_if: Option<Condition>,
    pub(super) default_if: Option<Condition>,
    pub(super) constant: Option<Constant>,
    pub(super) noted_type: Option<ColumnType>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Kind {
    /// Characters or bytes, after a count of so many bytes.
    String(Form, usize),
    /// The name of a file that has the value, after a count of so many bytes.
    File(ColumnType, usize),
    /// A value that is spelled out.
    External(ColumnType),
    Binary(Form, ColumnType),
    /// Single or double, as its precision or else its column has it.
    Float,
}

/// What CONSTANT gives.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Constant {
    Null,
    Value(Literal),
}

pub const ANY_DECIMAL: ColumnType = ColumnType::Decimal { precision: 0, scale: 0 };

/// Longer phrases come first.
const KINDS: [(&[&str], Kind); 31] = {
    use ColumnType::*;
    use Kind::{Binary as In, External, File, String};
    [
        (&["VARCHAR", "CHAR VARYING"], String(Form::Text, 2)),
        (&["CHAR", "CHARACTER"], String(Form::Text, 0)),
        (&["VARGRAPHIC"], String(Form::Graphic, 2)),
        (&["GRAPHIC EXTERNAL"], External(Graphic(0))),
        (&["GRAPHIC"], String(Form::Graphic, 0)),
        (&["VARBINARY", "BINARY VARYING", "ROWID"], String(Form::Bytes, 2)),
        (&["BINARY"], String(Form::Bytes, 0)),
        (&["BLOBF"], File(Blob(MAX_LOB_LENGTH), 0)),
        (&["CLOBF"], File(Clob(MAX_LOB_LENGTH), 0)),
        (&["DBCLOBF"], File(DbClob(MAX_LOB_LENGTH), 0)),
        (&["BLOB"], String(Form::Bytes, 4)),
        (&["CLOB"], String(Form::Text, 4)),
        (&["DBCLOB"], String(Form::Graphic, 4)),
        (&["XML"], External(Xml)),
        (&["SMALLINT"], In(Form::Integer, SmallInt)),
        (&["INTEGER EXTERNAL", "INT EXTERNAL"], External(BigInt)),
        (&["INTEGER", "INT"], In(Form::Integer, Integer)),
        (&["BIGINT"], In(Form::Integer, BigInt)),
        (&["DECIMAL EXTERNAL", "DEC EXTERNAL"], External(ANY_DECIMAL)),
        (&["DECIMAL ZONED", "DEC ZONED"], In(Form::Zoned, ANY_DECIMAL)),
        (&["DECIMAL PACKED", "DEC PACKED", "DECIMAL", "DEC"], In(Form::Packed, ANY_DECIMAL)),
        (&["FLOAT EXTERNAL"], External(Double)),
        (&["FLOAT"], Kind::Float),
        (&["DOUBLE PRECISION", "DOUBLE"], In(Form::Float, Double)),
        (&["REAL"], In(Form::Float, Real)),
        (&["DECFLOAT EXTERNAL"], External(DecFloat { digits: 34 })),
        (&["DECFLOAT"], In(Form::DecFloat, DecFloat { digits: 34 })),
        (&["DATE EXTERNAL"], External(Date)),
        (&["TIME EXTERNAL"], External(Time)),
        (&["TIMESTAMP WITH TIME ZONE EXTERNAL"], External(Timestamp { precision: 6, zoned: true })),
        (&["TIMESTAMP EXTERNAL"], External(ColumnType::timestamp(6))),
    ]
};

fn read_constant(words: &mut Words) -> Result<Constant> {
    if words.take("NULL") {
        return Ok(Constant::Null);
    }
    let sign = if words.take("-") { "-" } else { "" };
    if words.peek().starts_with(|c: char| c.is_ascii_digit()) {
        Ok(Constant::Value(Literal::Text(format!("{sign}{}", words.advance()))))
    } else if sign.is_empty() {
        read_literal(words).map(Constant::Value)
    } else {
        words.expected("a number")
    }
}

pub fn read_field(words: &mut Words) -> Result<FieldSpec> {
    let noted_type =
        words.comment_before().and_then(|comment| ColumnType::from_remark(comment.strip_prefix(TYPE_NOTE)?));
    let mut field = FieldSpec { noted_type, ..FieldSpec::named(Name::from_catalog(&words.name()?.identity())) };
    while !words.sees(&[",", ")"]) {
        if words.take("POSITION (") {
            if words.take("*") {
                field.start =
                    Start::After(if words.take("+") { words.number("a gap", 0..=Options::LARGEST)? } else { 0 });
            } else {
                (field.start, field.room) = read_position(words).map(|(start, room)| (Start::At(start), room))?;
            }
            words.expect(")")?;
        } else if let Some(&(_, kind)) = KINDS.iter().find(|(phrases, _)| words.take_any(phrases)) {
            field.kind = Some(match (kind, field.kind) {
                // A file's name is itself a CHAR or a VARCHAR.
                (Kind::File(ty, _), Some(Kind::String(_, count_bytes))) => Kind::File(ty, count_bytes),
                _ => kind,
            });
        } else if words.sees(&["("]) && field.kind.is_some() {
            field.numbers = words.list(|words| words.number("a length", 0..=Options::LARGEST))?;
        } else if words.take("NULLIF") {
            field.null_if = Some(read_condition(words)?);
        } else if words.take("DEFAULTIF") {
            field.default_if = Some(read_condition(words)?);
        } else if words.take("STRIP") {
            let ends = [!words.take("TRAILING"), !words.take("LEADING")];
            words.take("BOTH");
            field.strips = Some((
                ends,
                (words.sees(&["X"]) || words.peek().starts_with('\'')).then(|| read_literal(words)).transpose()?,
            ));
        } else if words.take("CONSTANT (") {
            field.constant = Some(read_constant(words)?);
            words.expect(")")?;
        } else if words.take("MIXED") {
            field.is_mixed = true;
        } else if words.take("BIT") {
            field.is_bits = true;
        } else if words.take("TRUNCATE") {
            field.truncates = true;
        } else if !words.take_any(&["SBCS", "PRESERVE WHITESPACE"]) {
            return words.expected("a field's position, type, NULLIF or DEFAULTIF");
        }
    }
    Ok(field)
}

impl FieldSpec {
    pub fn named(name: Name) -> Self {
        let (room, kind, numbers, strips, null_if, default_if, constant, noted_type) = Default::default();
        let (start, is_mixed, is_bits, truncates) = (Start::After(0), false, false, false);
        Self {
            name,
            start,
            room,
            kind,
            numbers,
            is_mixed,
            is_bits,
            truncates,
            strips,
            null_if,
            default_if,
            constant,
            noted_type,
        }
    }

    /// Whether it says nothing that a delimited cell would not say itself.
    pub fn is_plain(&self) -> bool {
        let changes_cell = match self.kind {
            Some(Kind::File(..)) => true,
            Some(Kind::External(ANY_DECIMAL)) => self.numbers.get(1).is_some_and(|&scale| scale > 0),
            _ => self.strips.is_some(),
        };
        !changes_cell && self.null_if.is_none() && self.default_if.is_none() && self.constant.is_none()
    }
}
