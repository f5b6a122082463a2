//! Db2's names for types, with Db2's defaults.

use datafusion::sql::sqlparser::tokenizer::Token;
use longshore_core::{ColumnType, MAX_LOB_LENGTH, MAX_VARCHAR_LENGTH, Result, TableName};

use crate::words::Words;

const MAX_FIXED_LENGTH: u32 = 255;
const LONG_VARCHAR_LENGTH: u32 = 32_700;
const USUAL_LOB_LENGTH: u32 = 1 << 20;

/// What the distinct types of a script stand for.
#[derive(Default)]
pub struct DistinctTypes(Vec<(TableName, ColumnType)>);

impl DistinctTypes {
    /// CREATE TYPE, after those words. Says what is left out.
    pub fn define(&mut self, mut words: Words) -> Result<String> {
        let name = words.table_name()?;
        let Ok(base) = words.expect("AS").and_then(|()| parse(&mut words, self)) else {
            return Ok(format!("type {name}"));
        };
        words.skip_rest()?;
        self.0.retain(|(known, _)| !known.is_same(&name));
        let what = format!("distinct type {name}, whose columns are {base}");
        self.0.push((name, base));
        Ok(what)
    }

    /// Db2 also finds a type along its SQL path, so one in another schema serves if it is the only one of its name.
    pub fn find(&self, name: &TableName) -> Option<ColumnType> {
        let alike = Vec::from_iter(self.0.iter().filter(|(known, _)| known.name.folded() == name.name.folded()));
        match alike[..] {
            [(_, base)] => Some(*base),
            _ => alike.iter().find(|(known, _)| known.is_same(name)).map(|(_, base)| *base),
        }
    }
}

pub fn parse(words: &mut Words, distinct: &DistinctTypes) -> Result<ColumnType> {
    use ColumnType::*;
    let mut ahead = *words;
    if let Ok(name) = ahead.table_name() {
        let known = match (&*name.schema.folded(), &*name.name.folded()) {
            ("SYSIBM", "BOOLEAN") => Some(Boolean),
            (_, "ROWID") => Some(Varbinary(40)),
            (_, "DB2SECURITYLABEL") => Some(Varbinary(128)),
            _ => distinct.find(&name),
        };
        if let Some(ty) = known {
            *words = ahead;
            return Ok(ty);
        }
    }
    // db2look may qualify a built-in type.
    if matches!(words.peek(), Some(Token::Word(word)) if word.value.trim_end() == "SYSIBM") {
        words.advance();
        words.expect(".")?;
    }
    let plain: [(&[&str], ColumnType); 10] = [
        (&["BOOLEAN", "BOOL"], Boolean),
        (&["SMALLINT", "INT2"], SmallInt),
        (&["INTEGER", "INT", "INT4"], Integer),
        (&["BIGINT", "INT8"], BigInt),
        (&["REAL", "FLOAT4"], Real),
        (&["DOUBLE PRECISION", "DOUBLE", "FLOAT8"], Double),
        (&["DATE"], Date),
        (&["TIME"], Time),
        (&["XML"], Xml),
        (&["LONG VARGRAPHIC"], Vargraphic(LONG_VARCHAR_LENGTH / 2)),
    ];
    // Longer phrases come first. Each has its longest length, and its length if none is given.
    type Sized = (&'static [&'static str], fn(u32) -> ColumnType, u32, Option<u32>);
    let sized: [Sized; 10] = [
        (&["CLOB", "CHARACTER LARGE OBJECT", "CHAR LARGE OBJECT"], Clob, MAX_LOB_LENGTH, Some(USUAL_LOB_LENGTH)),
        (&["DBCLOB", "NCLOB"], DbClob, MAX_LOB_LENGTH, Some(USUAL_LOB_LENGTH)),
        (&["BLOB", "BINARY LARGE OBJECT"], Blob, MAX_LOB_LENGTH, Some(USUAL_LOB_LENGTH)),
        (&["LONG VARCHAR"], Varchar, LONG_VARCHAR_LENGTH, Some(LONG_VARCHAR_LENGTH)),
        (&["VARCHAR", "CHARACTER VARYING", "CHAR VARYING"], Varchar, MAX_VARCHAR_LENGTH + 32, Some(MAX_VARCHAR_LENGTH)),
        (&["VARGRAPHIC", "NVARCHAR"], Vargraphic, MAX_VARCHAR_LENGTH, None),
        (&["VARBINARY", "BINARY VARYING"], Varbinary, MAX_VARCHAR_LENGTH + 32, None),
        (&["CHARACTER", "CHAR"], Char, MAX_FIXED_LENGTH, Some(1)),
        (&["GRAPHIC", "NCHAR"], Graphic, MAX_FIXED_LENGTH, Some(1)),
        (&["BINARY"], Binary, MAX_FIXED_LENGTH, Some(1)),
    ];
    if let Some((_, ty)) = plain.iter().find(|(names, _)| words.take_any(names)) {
        return Ok(*ty);
    }
    if let Some((_, make, longest, usual)) = sized.iter().find(|(names, ..)| words.take_any(names)) {
        let ty = make(match usual.filter(|_| !words.sees(&["("])) {
            Some(usual) => usual,
            None => length(words, *longest)?,
        });
        return Ok(match ty {
            Char(length) if words.take("FOR BIT DATA") => BitChar(length),
            Varchar(length) if words.take("FOR BIT DATA") => Varbinary(length),
            _ => ty,
        });
    }
    if words.take_any(&["DECIMAL", "DEC", "NUMERIC", "NUM"]) {
        if !words.take("(") {
            return Ok(Decimal { precision: 5, scale: 0 });
        }
        let precision = words.number("a precision", 1..=ColumnType::MAX_DIGITS.into())?;
        let scale = if words.take(",") { words.number("a scale", 0..=precision)? } else { 0 };
        words.expect(")").map(|()| Decimal { precision: precision as u8, scale: scale as u8 })
    } else if words.take("DECFLOAT") {
        let digits = if words.take("( 16 )") { 16 } else { 34 };
        if digits == 34 && !words.take("( 34 )") && words.take("(") {
            words.expected("16 or 34")
        } else {
            Ok(DecFloat { digits })
        }
    } else if words.take("FLOAT") {
        Ok(if precision(words, 1..=53)?.is_some_and(|bits| bits <= 24) { Real } else { Double })
    } else if words.take("TIMESTAMPTZ") {
        Ok(Timestamp { precision: precision(words, 0..=12)?.unwrap_or(6), zoned: true })
    } else if words.take("TIMESTAMP") {
        let precision = precision(words, 0..=12)?.unwrap_or(6);
        Ok(Timestamp {
            precision,
            zoned: !words.take("WITHOUT TIME ZONE") && words.take_any(&["WITH TIME ZONE", "WITH TIMEZONE"]),
        })
    } else if words.take("TEXT") {
        Ok(Clob(MAX_LOB_LENGTH))
    } else {
        words.expected("a type, such as INTEGER, DECIMAL(9,2), VARCHAR(40), DATE or TIMESTAMP")
    }
}

fn precision(words: &mut Words, bounds: std::ops::RangeInclusive<u64>) -> Result<Option<u8>> {
    if !words.take("(") {
        return Ok(None);
    }
    let precision = words.number("a precision", bounds)?;
    words.expect(")").map(|()| Some(precision as u8))
}

/// A length such as `(40)`, `(2 M)` or `(40 OCTETS)`. Text counts characters whatever the unit.
fn length(words: &mut Words, longest: u32) -> Result<u32> {
    words.expect("(")?;
    let mut length = words.number("a length", 1..=longest.into())?;
    if longest == MAX_LOB_LENGTH
        && let Some((_, shift)) = [("K", 10), ("M", 20), ("G", 30)].into_iter().find(|(unit, _)| words.take(unit))
    {
        length <<= shift;
    }
    words.take_any(&["OCTETS", "CODEUNITS16", "CODEUNITS32", "BYTE", "CHAR"]);
    words.expect(")").map(|()| length.min(longest.into()) as u32)
}
