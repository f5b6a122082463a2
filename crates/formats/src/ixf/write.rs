//! Rows as an IXF file, laid out as Db2's EXPORT does it.
//!
//! IXF has no BOOLEAN and no time zone, and counts text in bytes. A column that it cannot declare gets
//! the nearest type that it has, and an A record, which Db2 skips, notes the true one.

use std::time::SystemTime;

use longshore_core::{
    Batch, Column, ColumnDefault, ColumnType, Error, Key, MAX_VARCHAR_LENGTH, Result, Strings, Table,
};

use super::field::{Field, GRAPHIC_TYPES};
use super::record::{DATA, Record, TYPES, framed};
use crate::binary::{Content, Form, Slot};
use crate::output::{Fault, Profile, SideOutput, join};
use crate::text::{now_as, read_value};
use crate::{CodePage, Options};

const PRODUCT: &[u8] = b"DB2    02.00";
const LONGEST_DATA: usize = 32_771;
const MOST_RECORDS: usize = 999;
const LONGEST_CHAR: usize = 254;
const LONGEST_INLINE_LOB: usize = 32_700;
/// Db2's lengths for the two kinds of locator.
const LOCATOR: usize = 289;
const XML_LOCATOR: usize = 6226;

pub struct IxfWriter {
    /// The slots of each D record of a row.
    records: Vec<Vec<Slot>>,
    pub head: Vec<u8>,
    pub tail: Vec<u8>,
}

/// Text filled with some byte to a width.
fn filled(text: &[u8], width: usize, pad: u8) -> Vec<u8> {
    text.iter().copied().chain(std::iter::repeat(pad)).take(width).collect()
}

/// The same after its length in three digits.
fn counted(text: &[u8], width: usize) -> Vec<u8> {
    [format!("{:03}", text.len()).into_bytes(), filled(text, width, b' ')].concat()
}

fn yes(condition: bool) -> &'static [u8] {
    if condition { b"Y" } else { b"N" }
}

/// A column's type code, the length that its C record states, and its slot.
fn slot_of(column: &Column, profile: Profile, options: &Options, has_side_files: bool) -> (u16, Option<usize>, Slot) {
    use ColumnType::*;
    let (ty, codepage) = (column.ty, options.conventions.codepage);
    let content = |form, width| {
        Content::new(form, ty, width, false, if form == Form::Graphic { CodePage::utf16() } else { codepage })
    };
    let fixed = |form, width, pad| Slot::fixed(content(form, width), pad);
    let counted = |form, count_bytes, longest| Slot { count_bytes, pad: None, ..fixed(form, longest, [0; 2]) };
    let number = |form, width| fixed(form, width, [0; 2]);
    let (form, unit) = match ty {
        Graphic(_) | Vargraphic(_) | DbClob(_) => (Form::Graphic, 2),
        _ => (if ty.is_binary() { Form::Bytes } else { Form::Text }, 1),
    };
    let needed = profile.bytes_in(ty, content(form, 0).conventions.codepage);
    let declared = needed.max(unit * ty.length().unwrap_or(0) as usize);
    let kind = |codes: [u16; 3]| codes[if form == Form::Bytes { 0 } else { unit }];
    let is_long = profile.is_known && needed > LONGEST_INLINE_LOB;
    match ty {
        Boolean | SmallInt => (500, None, number(Form::Integer, 2)),
        Integer => (496, None, number(Form::Integer, 4)),
        BigInt => (492, None, number(Form::Integer, 8)),
        Decimal { precision, scale } => (
            484,
            Some(100 * usize::from(precision) + usize::from(scale)),
            number(Form::Packed, usize::from(precision) / 2 + 1),
        ),
        Real => (480, Some(4), number(Form::Float, 4)),
        Double => (480, Some(8), number(Form::Float, 8)),
        DecFloat { digits } => (996, Some(digits.into()), number(Form::DecFloat, if digits == 16 { 8 } else { 16 })),
        Date => (384, None, fixed(Form::Text, 10, [b' '; 2])),
        Time => (388, None, fixed(Form::Text, 8, [b' '; 2])),
        Timestamp { precision, zoned: false } => (392, Some(precision.into()), fixed(Form::Text, needed, [b' '; 2])),
        Timestamp { .. } => (452, Some(needed), fixed(Form::Text, needed, [b' '; 2])),
        Xml if has_side_files => (988, Some(XML_LOCATOR), counted(Form::Locator, 2, XML_LOCATOR)),
        _ if has_side_files && (is_long || ty.is_lob() && options.lobs_in_files) => {
            let mut slot = counted(Form::Locator, 0, LOCATOR);
            slot.content.side_codepage = content(form, 0).conventions.codepage;
            (kind([960, 964, 968]), Some(LOCATOR), slot)
        }
        Binary(_) if declared <= LONGEST_INLINE_LOB => (912, Some(declared), fixed(form, declared, [0; 2])),
        BitChar(_) if declared <= LONGEST_INLINE_LOB => (452, Some(declared), fixed(form, declared, [b' '; 2])),
        Char(_) | Graphic(_) if profile.is_known && declared <= LONGEST_CHAR => (
            kind([0, 452, 468]),
            Some(declared / unit),
            fixed(form, declared, if unit == 2 { [0, b' '] } else { [b' '; 2] }),
        ),
        _ if ty.is_lob() => {
            let longest = declared.min(LONGEST_INLINE_LOB);
            (kind([404, 408, 412]), Some(longest / unit), counted(form, 4, longest))
        }
        _ => {
            let longest = if profile.is_known { declared } else { declared.min(MAX_VARCHAR_LENGTH as usize) }
                .min(LONGEST_INLINE_LOB);
            let code =
                if longest > MAX_VARCHAR_LENGTH as usize { kind([456, 456, 472]) } else { kind([448, 448, 464]) };
            (code, Some(longest / unit), counted(form, 2, longest))
        }
    }
}

/// For each slot, whether a record ends with it. One ends with each value whose length varies by
/// more than some bytes, which rise until a row has few enough records.
fn record_ends(slots: &[Slot]) -> Option<Vec<bool>> {
    let ends_at = |most_padding: usize| {
        let (mut ends, mut size) = (vec![false; slots.len()], 0);
        for (at, slot) in slots.iter().enumerate() {
            if size + slot.size() > LONGEST_DATA {
                (ends[at - 1], size) = (true, 0);
            }
            let varies = slot.pad.is_none() && (slot.size() > most_padding || slot.content.form == Form::Locator);
            ends[at] = varies || at + 1 == slots.len();
            size = if ends[at] { 0 } else { size + slot.size() };
        }
        ends
    };
    (5..16).map(|bits| ends_at(1 << bits)).find(|ends| ends.iter().filter(|&&ends| ends).count() <= MOST_RECORDS)
}

fn default_sql(column: &Column) -> Option<String> {
    Some(match (column.default.as_ref()?, column.ty) {
        (ColumnDefault::Now, ColumnType::Date) => "CURRENT DATE".into(),
        (ColumnDefault::Now, ColumnType::Time) => "CURRENT TIME".into(),
        (ColumnDefault::Now, _) => "CURRENT TIMESTAMP".into(),
        (ColumnDefault::Constant(text), ty @ ColumnType::Boolean) => {
            longshore_core::Values::of(ty, &read_value(ty, text).ok()?).number(0).to_string()
        }
        (ColumnDefault::Constant(text), ty) if ty.is_number() => text.clone(),
        (ColumnDefault::Constant(text), ty) if ty.is_binary() => format!("X'{text}'"),
        (ColumnDefault::Constant(text), _) => format!("'{}'", text.replace('\'', "''")),
    })
}

/// Writes the records other than D.
struct Describer<'a> {
    table: &'a Table,
    codepage: CodePage,
    number: u16,
    /// The date and the time of the export.
    moment: Vec<u8>,
}

impl Describer<'_> {
    fn name(&self, name: &str) -> Result<Vec<u8>> {
        let bytes = self.codepage.encode(name).filter(|bytes| bytes.len() <= 256);
        let refusal = || Error::refused(format!("the name {name} cannot be written as 256 bytes of {}", self.codepage));
        bytes.map(Into::into).ok_or_else(refusal)
    }

    /// IXF cannot say that a key is not enforced, so such a key is left out.
    fn primary_key(&self) -> Option<&Key> {
        self.table.keys.iter().find(|key| key.primary && key.enforced && key.columns.len() < 100)
    }

    fn application(&self, subtype: &[u8], body: &[&[u8]]) -> Vec<u8> {
        framed(&[b"A", PRODUCT, subtype, &self.moment, &body.concat()])
    }

    fn top(&self) -> Result<Vec<u8>> {
        let (columns, number) = (self.table.columns.len(), self.number);
        let pages = format!("{:05}{number:05}{:05}  ", columns + 2, if number == 1208 { 1200 } else { 0 });
        let key_name =
            self.primary_key().and_then(|key| key.name.as_ref()).map(|name| name.identity()).unwrap_or_default();
        let table = framed(&[
            b"T",
            &counted(&self.name(&self.table.name.name.identity())?, 256),
            &counted(b"", 256),
            format!("{:12}CMPC   I{columns:05}{:32}", "", "").as_bytes(),
            &filled(&self.name(&key_name)?, 4 * 257, 0),
        ]);
        Ok([framed(&[b"HIXF0002", PRODUCT, &self.moment, pages.as_bytes()]), table].concat())
    }

    fn identity(&self) -> Option<Vec<u8>> {
        let (column, identity) = self.table.identity()?;
        let always = self.table.columns[column].generated.as_ref()?.always;
        let numbers = format!(
            "{:<33}{:<33}{:010}{:<33}{:<33}",
            identity.start, identity.increment, 20, identity.least, identity.greatest
        );
        let body: [&[u8]; 6] = [
            &format!("{column:06}").into_bytes(),
            yes(always),
            numbers.as_bytes(),
            yes(identity.cycles),
            b"N",
            &counted(b"", 254),
        ];
        Some(self.application(b"S", &body)).filter(|_| numbers.len() == 4 * 33 + 10)
    }

    fn column(
        &self,
        position: usize,
        (code, length): (u16, Option<usize>),
        (record, offset): (usize, usize),
    ) -> Result<Vec<u8>> {
        let column = &self.table.columns[position];
        let in_key = self.primary_key().and_then(|key| key.columns.iter().position(|&own| own == position));
        let in_key = in_key.map_or("N\0".into(), |place| format!("{:02}", place + 1));
        let (is_graphic, has_page) =
            (GRAPHIC_TYPES.contains(&code.into()), column.ty.is_text() || column.ty.is_moment());
        let pages = if is_graphic { (0, 1200) } else { (if has_page && code != 988 { self.number } else { 0 }, 0) };
        let length = length.map_or(" ".repeat(5), |length| format!("{length:05}"));
        let lob_length = column.ty.length().filter(|_| column.ty.is_lob() && code != 988).unwrap_or(0);
        let default = default_sql(column).and_then(|sql| self.name(&sql).ok()).filter(|sql| sql.len() <= 254);
        Ok(framed(&[
            b"C",
            &counted(&self.name(&column.name.identity())?, 256),
            yes(column.nullable),
            yes(default.is_some()),
            format!(
                "Y{in_key}R{code}{:05}{:05}{length}{record:03}{offset:06}{:30}{lob_length:020}",
                pages.0, pages.1, ""
            )
            .as_bytes(),
            &[b'0'; 3 + 256],
            &default.map_or(vec![b'0'; 3 + 254], |sql| counted(&sql, 254)),
            &[b'0'; 13],
        ]))
    }

    fn index(&self, number: usize, key: &Key) -> Result<Vec<u8>> {
        let (table, mut body) = (&self.table.name, Vec::new());
        let own = key.name.as_ref().map_or(format!("{}_KEY{number}", table.name.identity()), |name| name.identity());
        for name in [own, table.schema.identity(), table.name.identity(), table.schema.identity()] {
            let name = self.name(&name)?;
            body.extend([&(name.len() as u16).to_le_bytes()[..], &filled(&name, 256, 0)].concat());
        }
        let names = key
            .columns
            .iter()
            .map(|&column| Ok([b"+".to_vec(), self.name(&self.table.columns[column].name.identity())?].concat()));
        let names = names.collect::<Result<Vec<_>>>()?.concat();
        let (kind, count) = (if key.primary { b"P" } else { b"U" }, (key.columns.len() as u16).to_le_bytes());
        Ok(self.application(
            b"I",
            &[&body, kind, &count, format!("YR-100N{:06}", names.len() + 1).as_bytes(), &names, b"\0"],
        ))
    }
}

impl IxfWriter {
    pub fn new(table: &Table, profiles: &[Profile], options: &Options, has_side_files: bool) -> Result<Self> {
        let codepage = options.conventions.codepage;
        let number = codepage.number().filter(|_| codepage.keeps_ascii());
        let number = number.ok_or_else(|| Error::usage(format!("IXF cannot be written in {codepage}")))?;
        let moment = now_as(ColumnType::timestamp(0), SystemTime::now()).bytes().filter(u8::is_ascii_digit).collect();
        let describer = Describer { table, codepage, number, moment };
        let (mut codes, mut slots) = (Vec::new(), Vec::new());
        for (column, &profile) in table.columns.iter().zip(profiles) {
            let (code, length, slot) = slot_of(column, profile, options, has_side_files);
            codes.push((code, length));
            slots.push(Slot {
                marks: if column.nullable { [vec![0; 2], vec![0xFF; 2]] } else { Default::default() },
                ..slot
            });
        }
        let ends = record_ends(&slots)
            .ok_or_else(|| Error::refused(format!("a row needs more than IXF's {MOST_RECORDS} records")))?;
        let mut head = [describer.top()?, describer.identity().unwrap_or_default()].concat();
        let (mut records, mut own, mut offset, mut types) = (Vec::new(), Vec::new(), 1, String::new());
        for (position, slot) in slots.into_iter().enumerate() {
            let (record, ty) =
                (describer.column(position, codes[position], (records.len() + 1, offset))?, table.columns[position].ty);
            if Field::read(Record(&record), codepage, None).map_err(Error::refused)?.column.ty != ty {
                types += &format!("{position} {}\n", ty.remark());
            }
            head.extend(record);
            offset = if ends[position] { 1 } else { offset + slot.size() };
            own.push(Slot { pad: slot.pad.or((!ends[position]).then_some([0; 2])), ..slot });
            records.extend(ends[position].then(|| std::mem::take(&mut own)));
        }
        if !types.is_empty() {
            head.extend(framed(&[TYPES, types.as_bytes()]));
        }
        let indexes =
            table.enforced_keys().map(|(number, key)| describer.index(number, key)).collect::<Result<Vec<_>>>()?;
        Ok(Self { records, head, tail: [indexes.concat(), describer.application(b"E", &[])].concat() })
    }

    pub fn write(&self, batch: &Batch, side: &mut SideOutput, out: &mut Vec<u8>) -> Result<(), Fault> {
        let (mut pieces, mut columns) = (Vec::new(), 0..);
        for (number, slots) in (1..).zip(&self.records) {
            let mut encode = |(slot, column): (&Slot, usize)| {
                slot.encode(batch.types[column], &batch.columns[column], side).map_err(|cause| Fault { column, cause })
            };
            let fields = slots.iter().zip(&mut columns).map(&mut encode).collect::<Result<Vec<_>, _>>()?.concat();
            let mut lengths = vec![(DATA - 6) as u32; batch.rows];
            fields
                .iter()
                .for_each(|field| lengths.iter_mut().zip(field.lengths()).for_each(|(sum, length)| *sum += length));
            let mut heads = format!("000000D{number:03}    ").into_bytes().repeat(batch.rows);
            for (head, length) in heads.chunks_exact_mut(DATA).zip(lengths) {
                head[1..6].copy_from_slice(&[10_000, 1000, 100, 10, 1].map(|unit| b'0' + (length / unit % 10) as u8));
            }
            pieces.push(Strings::of_width(DATA, batch.rows, heads.into()));
            pieces.extend(fields);
        }
        join(&pieces, None, out);
        Ok(())
    }

    /// Whether any value goes to a side file.
    pub fn has_locators(&self) -> bool {
        self.records.iter().flatten().any(|slot| slot.content.form == Form::Locator)
    }
}
