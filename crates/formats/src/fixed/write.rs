//! Rows as fixed records, and the LOAD statement that reads them.

use longshore_core::{Batch, Column, ColumnType, Error, Name, Result, Strings, Table};

use super::framing::{DESCRIPTOR, LONGEST_SEGMENT, descriptor};
use super::zos::{TYPE_NOTE, read_field};
use super::{Framing, asc};
use crate::binary::{Content, Form, Slot, Unwritable};
use crate::output::{Fault, Profile, SideOutput, join};
use crate::text::Conventions;
use crate::words::Words;
use crate::{CodePage, Format, Options};

/// What a z/OS record starts with, where UNLOAD has the table's id.
const TABLE_ID: [u8; 2] = [0, 1];
/// A VARCHAR that is declared longer is padded only to its longest value.
const LONGEST_PADDED: usize = 255;

pub struct FixedWriter {
    slots: Vec<Slot>,
    /// What stands before and after the fields of each record.
    ends: [Vec<u8>; 2],
    framing: Framing,
    /// The byte that ASC's reader strips from values that vary in length.
    stripped: Option<u8>,
    /// The LOAD statement.
    pub statement: String,
}

fn quoted(name: &Name) -> Name {
    Name::quoted(&name.identity())
}

/// The bytes that a column's text or binary values get.
fn width_of(ty: ColumnType, profile: Profile, codepage: CodePage) -> usize {
    let declared = ty.length().map_or(0, |length| length as usize);
    profile.bytes_in(ty, codepage).max(if declared <= LONGEST_PADDED { declared } else { 1 })
}

impl FixedWriter {
    /// `file` is what an ASC statement calls the records.
    pub fn new(table: &Table, profiles: &[Profile], options: &Options, file: &str) -> Result<Self> {
        let codepage = options.conventions.codepage;
        let number = codepage.number().filter(|_| codepage.keeps_ascii() || codepage.is_ebcdic());
        let number = number.ok_or_else(|| Error::usage(format!("fixed records cannot be written in {codepage}")))?;
        let Conventions { point, date, time, timestamp, .. } = &options.conventions;
        let has_patterns = date.is_some() || time.is_some() || timestamp.is_some();
        if has_patterns || *point != b'.' || options.asc.binary_numbers || options.asc.decimals.is_some() {
            return Err(Error::usage(
                "fixed records are written with one form of dates, times and numbers; leave out the options for others",
            ));
        }
        let name = table.name.delimited();
        let columns = table.columns.iter().zip(profiles.iter().copied()).collect::<Vec<_>>();
        let mut writer = match options.format {
            Format::Asc => Self::of_asc(&columns, options, &name, file)?,
            _ => Self::of_zos(&columns, options, &name, number)?,
        };
        let size =
            writer.ends.iter().map(Vec::len).chain(writer.slots.iter().map(Slot::size)).fold(0, usize::saturating_add);
        match writer.framing {
            Framing::Described | Framing::Blocked => {}
            _ if size > Options::MAX_RECORD => {
                return Err(Error::refused(
                    "the records would be over 32 MiB long; export a table, whose values are measured, or pass --framing rdw",
                ));
            }
            Framing::Length(length) if length < size => {
                return Err(Error::usage(format!("the records need {size} bytes")));
            }
            Framing::Length(length) => drop(writer.ends[1].splice(..0, vec![codepage.byte_of(b' '); length - size])),
            _ => {}
        }
        Ok(writer)
    }

    /// Each record ends with a line feed, and has a length too, so that a value may hold one.
    fn of_asc(columns: &[(&Column, Profile)], options: &Options, table: &str, file: &str) -> Result<Self> {
        let codepage = options.conventions.codepage;
        let keeps_blanks = columns.iter().any(|(column, profile)| asc::varies(column.ty) && profile.ends_in_blank);
        let stripped = options.asc.stripped.unwrap_or(if keeps_blanks { 0 } else { b' ' });
        let (mut slots, mut places, mut indicators, mut end) = (Vec::new(), Vec::new(), Vec::new(), 0usize);
        for &(column, profile) in columns {
            let (ty, form) = (column.ty, if column.ty.is_binary() { Form::Bytes } else { Form::Text });
            let pad = codepage.byte_of(if asc::varies(ty) { stripped } else { b' ' });
            let marks = [b'N', b'Y'].map(|mark| vec![codepage.byte_of(mark); column.nullable.into()]);
            let slot = Slot {
                marks,
                ..Slot::fixed(Content::new(form, ty, width_of(ty, profile, codepage), true, codepage), [pad; 2])
            };
            indicators.push(if column.nullable { end + 1 } else { 0 }.to_string());
            end = end.saturating_add(slot.size());
            places.push(format!("{} {end}", end + 1 - slot.longest));
            slots.push(slot);
        }
        let length = match options.framing {
            None => end + 1,
            Some(Framing::Length(length)) => length,
            Some(_) => return Err(Error::usage("ASC is written as records of one length")),
        };
        let names: Vec<_> = columns.iter().map(|(column, _)| quoted(&column.name).to_string()).collect();
        let statement = format!(
            "LOAD FROM \"{}\" OF ASC\n MODIFIED BY codepage={} reclen={length} {}\n METHOD L ({})\n NULL INDICATORS ({})\n INSERT INTO {table} ({})\n",
            file.replace(|c: char| c == '"' || c.is_control(), "_"),
            codepage.number().unwrap_or_default(),
            if stripped == 0 { "striptnulls" } else { "striptblanks" },
            places.join(", "),
            indicators.join(", "),
            names.join(", "),
        );
        let (ends, stripped) = ([Vec::new(), vec![codepage.byte_of(b'\n')]], Some(codepage.byte_of(stripped)));
        Ok(Self { slots, ends, framing: Framing::Length(length), stripped, statement })
    }

    /// Records are padded to one length where z/OS allows that, and else have descriptor words.
    fn of_zos(columns: &[(&Column, Profile)], options: &Options, table: &str, number: u16) -> Result<Self> {
        let codepage = options.conventions.codepage;
        let (mut slots, types): (Vec<_>, Vec<_>) =
            columns.iter().map(|&(column, profile)| zos_field(column, profile, codepage)).unzip();
        let size = slots.iter().map(Slot::size).fold(TABLE_ID.len(), usize::saturating_add);
        let framing = match options.framing {
            Some(Framing::Lines) => return Err(Error::usage("z/OS records hold binary numbers, and cannot be lines")),
            framing => framing.unwrap_or(if size <= LONGEST_SEGMENT { Framing::Unframed } else { Framing::Described }),
        };
        let (is_padded, mut end, mut fields) =
            (!matches!(framing, Framing::Described | Framing::Blocked), TABLE_ID.len(), Vec::new());
        for (at, ((slot, ty), (column, _))) in slots.iter_mut().zip(types).zip(columns).enumerate() {
            let (first, indicator) = (end.saturating_add(1), format!("DSN_NULL_IND_{:05}", at + 1));
            end = end.saturating_add(slot.size());
            let (position, mark) = match (is_padded, at, column.nullable) {
                (true, ..) => (format!("{:05}:{end:05}", first + slot.marks[0].len()), format!("{first:05}")),
                (false, 0, false) => (format!("{first:05}"), indicator),
                (false, _, nullable) => {
                    let place = if at == 0 { format!("{first:05}") } else { "*".into() };
                    fields.extend(nullable.then(|| format!("   {indicator} POSITION({place}) CHAR(1)")));
                    ("*".into(), indicator)
                }
            };
            slot.pad = slot.pad.filter(|_| is_padded || slot.count_bytes == 0);
            let mut field = format!("   {}\n    POSITION({position}) {ty}", quoted(&column.name));
            if column.nullable {
                field += &format!("\n    NULLIF({mark})=X'FF'");
            }
            if read_field(&mut Words::new(&format!("{field})")))?.own_type() != Some(column.ty) {
                field = format!("   -- {TYPE_NOTE}{}\n{field}", column.ty.remark());
            }
            fields.push(field);
        }
        let encoding = match codepage.double_byte_number() {
            Some(double) => format!("EBCDIC CCSID(00000,{number:05},{double:05})"),
            None if codepage == CodePage::Utf8 => "UNICODE CCSID(00367,01208,01200)".into(),
            None => format!("{} CCSID({number:05},00000,00000)", if codepage.is_ebcdic() { "EBCDIC" } else { "ASCII" }),
        };
        let statement = format!(
            "LOAD DATA INDDN SYSREC RESUME YES FLOAT(IEEE)\n {encoding}\n INTO TABLE {table}\n{} WHEN(00001:00002) = X'{}'\n (\n{}\n )\n",
            if is_padded { "" } else { " IGNOREFIELDS YES\n" },
            hex::encode_upper(TABLE_ID),
            fields.join(",\n"),
        );
        Ok(Self { slots, ends: [TABLE_ID.into(), Vec::new()], framing, stripped: None, statement })
    }

    pub fn write(&self, batch: &Batch, side: &mut SideOutput, out: &mut Vec<u8>) -> Result<(), Fault> {
        let [before, after] =
            self.ends.each_ref().map(|end| Strings::of_width(end.len(), batch.rows, end.repeat(batch.rows).into()));
        let mut pieces = vec![before];
        for (column, slot) in self.slots.iter().enumerate() {
            let (ty, array) = (batch.types[column], &batch.columns[column]);
            if let (Some(pad), true, longshore_core::Values::Strings(values)) =
                (self.stripped, asc::varies(ty), batch.values(column))
            {
                let pad = if ty.is_text() && pad != 0 { b' ' } else { pad };
                let loses = |row: &usize| array.is_valid(*row) && values.get(*row).last() == Some(&pad);
                if let Some(row) = (0..batch.rows).find(loses) {
                    let reason =
                        "it ends in the byte that pads its field; choose the other with striptblanks or striptnulls"
                            .into();
                    return Err(Fault { column, cause: Unwritable { row, reason } });
                }
            }
            pieces.extend(slot.encode(ty, array, side).map_err(|cause| Fault { column, cause })?);
        }
        pieces.extend((!self.ends[1].is_empty()).then_some(after));
        if matches!(self.framing, Framing::Described | Framing::Blocked) {
            let mut lengths = vec![0; batch.rows];
            pieces.iter().for_each(|piece| {
                lengths.iter_mut().zip(piece.lengths()).for_each(|(sum, length)| *sum += length as usize)
            });
            if self.framing == Framing::Blocked || lengths.iter().any(|length| length + DESCRIPTOR > LONGEST_SEGMENT) {
                let (mut joined, mut start) = (Vec::new(), 0);
                join(&pieces, None, &mut joined);
                for length in lengths {
                    self.framing.frame(&joined[start..start + length], 0, out);
                    start += length;
                }
                return Ok(());
            }
            let words: Vec<u8> = lengths.into_iter().flat_map(|length| descriptor(length, 0)).collect();
            pieces.insert(0, Strings::of_width(DESCRIPTOR, batch.rows, words.into()));
        }
        join(&pieces, None, out);
        Ok(())
    }
}

/// A column's slot in a z/OS record, and its type in the statement.
fn zos_field(column: &Column, profile: Profile, codepage: CodePage) -> (Slot, String) {
    use ColumnType::*;
    let (ty, width) = (column.ty, width_of(column.ty, profile, codepage));
    let (form, width, count_bytes, name) = match ty {
        Boolean | SmallInt => (Form::Integer, 2, 0, "SMALLINT".into()),
        Integer => (Form::Integer, 4, 0, ty.to_string()),
        BigInt => (Form::Integer, 8, 0, ty.to_string()),
        Decimal { precision, .. } => (Form::Packed, usize::from(precision) / 2 + 1, 0, ty.to_string()),
        Real => (Form::Float, 4, 0, "FLOAT(21)".into()),
        Double => (Form::Float, 8, 0, "FLOAT(53)".into()),
        DecFloat { digits } => (Form::DecFloat, if digits == 16 { 8 } else { 16 }, 0, ty.to_string()),
        Date | Time => (Form::Text, width, 0, format!("{ty} EXTERNAL({width})")),
        Timestamp { zoned, .. } => {
            (Form::Text, width, 0, format!("TIMESTAMP{} EXTERNAL({width})", if zoned { " WITH TIME ZONE" } else { "" }))
        }
        Binary(_) => (Form::Bytes, width, 0, format!("BINARY({width})")),
        BitChar(_) => (Form::Bytes, width, 0, format!("CHAR({width}) BIT")),
        Char(_) | Graphic(_) => (Form::Text, width, 0, format!("CHAR({width})")),
        _ => match (ty.is_binary(), width > usize::from(u16::MAX)) {
            (true, false) => (Form::Bytes, width, 2, "VARBINARY".into()),
            (true, true) => (Form::Bytes, width, 4, "BLOB".into()),
            (false, false) => (Form::Text, width, 2, "VARCHAR".into()),
            (false, true) => (Form::Text, width, 4, "CLOB".into()),
        },
    };
    let pad = if form == Form::Text && count_bytes == 0 { codepage.byte_of(b' ') } else { 0 };
    let marks = [0, 0xFF].map(|mark| vec![mark; column.nullable.into()]);
    (Slot { marks, count_bytes, ..Slot::fixed(Content::new(form, ty, width, true, codepage), [pad; 2]) }, name)
}
