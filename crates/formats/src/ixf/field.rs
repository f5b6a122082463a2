//! A column as its C record describes it.

use std::ops::Range;

use longshore_core::{Column, ColumnDefault, ColumnType, MAX_LOB_LENGTH, Name};

use super::record::Record;
use crate::CodePage;
use crate::binary::{Content, Form};
use crate::text::read_value;

const NAME: usize = 7;
const NULLABLE: usize = NAME + 3 + 256;
const HAS_DEFAULT: usize = NULLABLE + 1;
const KEY_POSITION: Range<usize> = HAS_DEFAULT + 2..HAS_DEFAULT + 4;
const TYPE: Range<usize> = KEY_POSITION.end + 1..KEY_POSITION.end + 4;
const CODE_PAGE: Range<usize> = TYPE.end..TYPE.end + 5;
const GRAPHIC_CODE_PAGE: Range<usize> = CODE_PAGE.end..CODE_PAGE.end + 5;
const LENGTH: Range<usize> = GRAPHIC_CODE_PAGE.end..GRAPHIC_CODE_PAGE.end + 5;
const RECORD: Range<usize> = LENGTH.end..LENGTH.end + 3;
const POSITION: Range<usize> = RECORD.end..RECORD.end + 6;
const LOB_LENGTH: Range<usize> = POSITION.end + 30..POSITION.end + 50;
const DEFAULT: usize = LOB_LENGTH.end + 3 + 256;

/// The codes of the types whose text is in the double-byte code page.
pub const GRAPHIC_TYPES: [usize; 5] = [412, 464, 468, 472, 968];

/// How many bytes a value takes.
#[derive(Clone, Copy, Debug)]
pub enum Extent {
    Fixed(usize),
    /// A little-endian count of this many bytes comes first, and counts units of the second size.
    Counted(usize, usize),
    /// It runs to the end of its record.
    Rest,
}

#[derive(Clone, Debug)]
pub struct Field {
    pub column: Column,
    /// Its place in the primary key, from 1.
    pub key_position: Option<usize>,
    default_sql: Option<String>,
    /// Which record of a row has it, and where in that record's data; both from 0.
    pub record: usize,
    pub position: usize,
    pub extent: Extent,
    pub content: Content,
}

impl Field {
    /// Reads a C record. Names are in `names`, the code page of the file, and text in any `forced` one.
    pub fn read(record: Record, names: CodePage, forced: Option<CodePage>) -> Result<Self, String> {
        use {ColumnType::*, Extent::*, Form as C};
        let malformed = || "a column record is malformed".to_owned();
        let name = record
            .text(NAME)
            .and_then(|name| names.decode(name))
            .filter(|name| !name.trim().is_empty())
            .ok_or_else(malformed)?;
        let name = Name::from_catalog(&name);
        let (code, length) = (record.number(TYPE).ok_or_else(malformed)?, record.number(LENGTH));
        let (size, page) = (
            length.unwrap_or(0),
            record.number(if GRAPHIC_TYPES.contains(&code) { GRAPHIC_CODE_PAGE } else { CODE_PAGE }).unwrap_or(0),
        );
        let (n, is_text) = (size as u32, page != 0);
        let lob = record
            .number(LOB_LENGTH)
            .and_then(|length| u32::try_from(length).ok())
            .filter(|length| (1..MAX_LOB_LENGTH).contains(length))
            .unwrap_or(MAX_LOB_LENGTH);
        let (ty, extent, form) = match (code, size) {
            (500, _) => (SmallInt, Fixed(2), C::Integer),
            (496, _) => (Integer, Fixed(4), C::Integer),
            (492, _) => (BigInt, Fixed(8), C::Integer),
            (484, _) if (1..=38).contains(&(size / 100)) && size % 100 <= size / 100 => {
                (Decimal { precision: (size / 100) as u8, scale: (size % 100) as u8 }, Fixed(size / 200 + 1), C::Packed)
            }
            (480, 4) => (Real, Fixed(4), C::Float),
            (480, 8) => (Double, Fixed(8), C::Float),
            // Some writers give digits and some bytes; 16 is taken for digits, as SQL counts them.
            (996, 8 | 16) => (DecFloat { digits: 16 }, Fixed(8), C::DecFloat),
            (996, 34) => (DecFloat { digits: 34 }, Fixed(16), C::DecFloat),
            (452, 1..) => (if is_text { Char(n) } else { BitChar(n) }, Fixed(size), C::Text),
            (448 | 456, _) => (if is_text { Varchar(n) } else { Varbinary(n) }, Counted(2, 1), C::Text),
            (912, 1..) => (Binary(n), Fixed(size), C::Text),
            (908, _) => (Varbinary(n), Counted(2, 1), C::Text),
            (468, 1..) => (Graphic(n), Fixed(2 * size), C::Graphic),
            (464 | 472, _) => (Vargraphic(n), Counted(2, 2), C::Graphic),
            (404, _) => (Blob(lob), Counted(4, 1), C::Text),
            (408, _) => (Clob(lob), Counted(4, 1), C::Text),
            (412, _) => (DbClob(lob), Counted(4, 2), C::Graphic),
            (960, _) => (Blob(lob), Rest, C::Locator),
            (964, _) => (Clob(lob), Rest, C::Locator),
            (968, _) => (DbClob(lob), Rest, C::Locator),
            (988, _) => (Xml, Counted(2, 1), C::Locator),
            (384, _) => (Date, Fixed(10), C::Text),
            (388, _) => (Time, Fixed(8), C::Text),
            (392, ..=12) => {
                let precision = length.unwrap_or(6);
                (ColumnType::timestamp(precision as u8), Fixed(19 + precision + usize::from(precision > 0)), C::Text)
            }
            _ => return Err(format!("column {name} has type {code} and length {size}, which cannot be read")),
        };
        let codepage = match (GRAPHIC_TYPES.contains(&code), ty.is_text() && is_text, forced) {
            (true, false, _) => CodePage::utf16(),
            (false, false, _) => CodePage::Utf8,
            (false, true, Some(forced)) => forced,
            _ => CodePage::numbered(page).map_err(|error| format!("column {name}: {error}"))?,
        };
        let (form, width) = (
            if ty.is_binary() && form == C::Text { C::Bytes } else { form },
            if let Fixed(width) = extent { width } else { 0 },
        );
        let mut content = Content::new(form, ty, width, false, if form == C::Locator { names } else { codepage });
        content.side_codepage = codepage;
        let default_sql = record
            .text(DEFAULT)
            .filter(|text| record.0[HAS_DEFAULT] == b'Y' && !text.is_empty())
            .and_then(|text| Some(names.decode(text)?.trim().to_owned()))
            .filter(|sql| sql != "NULL");
        let default = default_sql.as_deref().and_then(|sql| default_of(sql, ty));
        let from_zero = |place| record.number(place).and_then(|number| number.checked_sub(1)).ok_or_else(malformed);
        Ok(Self {
            key_position: record.number(KEY_POSITION),
            default_sql,
            column: Column { nullable: record.0[NULLABLE] == b'Y', default, ..Column::new(name, ty) },
            record: from_zero(RECORD)?,
            position: from_zero(POSITION)?,
            extent,
            content,
        })
    }

    /// Gives its column a type that IXF has no code for.
    pub fn retype(&mut self, ty: ColumnType) {
        (self.column.ty, self.column.default) = (ty, self.default_sql.as_deref().and_then(|sql| default_of(sql, ty)));
    }

    /// Its default as SQL, if that has no counterpart here.
    pub fn lost_default(&self) -> Option<&str> {
        self.default_sql.as_deref().filter(|_| self.column.default.is_none() && self.column.generated.is_none())
    }
}

impl Extent {
    /// Where the value at a position lies in the data of its record: `Ok(None)` for NULL, and an error if the
    /// record is too short.
    #[inline(always)]
    pub fn locate(self, data: &[u8], position: usize, nullable: bool) -> Result<Option<Range<usize>>, ()> {
        let mut start = position;
        if nullable {
            match data.get(start..start + 2) {
                Some([0, 0]) => start += 2,
                Some([0xFF, 0xFF]) => return Ok(None),
                _ => return Err(()),
            }
        }
        let length = match self {
            Extent::Fixed(length) => length,
            Extent::Rest => data.len().saturating_sub(start),
            Extent::Counted(bytes, unit) => {
                let count = match *data.get(start..start + bytes).ok_or(())? {
                    [a, b] => u16::from_le_bytes([a, b]).into(),
                    [a, b, c, d] => u32::from_le_bytes([a, b, c, d]),
                    _ => return Err(()),
                };
                start += bytes;
                count as usize * unit
            }
        };
        if start + length <= data.len() { Ok(Some(start..start + length)) } else { Err(()) }
    }
}

fn default_of(sql: &str, ty: ColumnType) -> Option<ColumnDefault> {
    if sql.starts_with("CURRENT") {
        return ty.is_moment().then_some(ColumnDefault::Now);
    }
    let text = match sql.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\'')) {
        Some(quoted) if ty.is_binary() => hex::encode_upper(quoted.replace("''", "'")),
        Some(quoted) => quoted.replace("''", "'"),
        None if ty.is_binary() => sql.strip_prefix("X'")?.strip_suffix('\'')?.to_owned(),
        None if ty.is_number() || ty == ColumnType::Boolean => sql.to_owned(),
        _ => return None,
    };
    read_value(ty, &text).is_ok().then_some(ColumnDefault::Constant(text))
}
