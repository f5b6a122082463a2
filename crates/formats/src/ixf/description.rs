//! The records before the data.

use std::ops::Range;

use longshore_core::{ColumnType, Error, Generated, Generator, Identity, Key, MAX_COLUMNS, Name, Result};

use super::field::Field;
use super::record::{LONGEST, NO_RECORD, Next, Record, TYPES, is_ixf};
use crate::CodePage;
use crate::input::{Input, Scratch};

const FILE_CODE_PAGE: Range<usize> = 45..50;
const COLUMN_COUNT: Range<usize> = 545..550;
const KEY_NAME: Range<usize> = 582..839;
const IDENTITY_COLUMN: Range<usize> = 34..40;
const IDENTITY_ALWAYS: usize = IDENTITY_COLUMN.end;
/// Where the start, the increment, the least and the greatest value are, and how long each is.
const IDENTITY_NUMBERS: [usize; 4] = [41, 74, 117, 150];
const IDENTITY_DIGITS: usize = 33;
const IDENTITY_CYCLES: usize = IDENTITY_NUMBERS[3] + IDENTITY_DIGITS;
/// Room for the most columns, and for a few other records.
const LONGEST_DESCRIPTION: usize = 32 << 20;

pub struct Description {
    pub fields: Vec<Field>,
    /// The D records of a row.
    pub records_per_row: usize,
    key_name: Option<Name>,
    /// Its records.
    pub bytes: Vec<u8>,
}

impl Description {
    /// `forced` overrules the code pages of character columns.
    pub fn read(input: &Input, forced: Option<CodePage>) -> Result<Self> {
        let (mut bytes, mut scratch) = (Vec::new(), Scratch::default());
        let (mut fields, mut expected, mut names) = (Vec::new(), None, CodePage::Utf8);
        let (mut identity, mut key_name, mut types) = (None, None, Vec::new());
        loop {
            let offset = bytes.len();
            let refuse = |problem: &str| Error::refused(format!("{}, byte {offset}: {problem}", input.name));
            let length = if matches!(Record::first_of(input.read(offset as u64, 2048, &mut scratch)?), Next::Whole(_)) {
                2048
            } else {
                LONGEST
            };
            let record = match Record::first_of(input.read(offset as u64, length, &mut scratch)?) {
                Next::Whole(record) if (offset > 0 || is_ixf(record.0)) && offset < LONGEST_DESCRIPTION => record,
                _ if expected == Some(fields.len()) => break,
                Next::Unfinished => return Err(refuse("the file is cut off before its data")),
                _ => return Err(refuse(NO_RECORD)),
            };
            match (record.kind(), expected) {
                _ if let Some(remarks) = record.after(TYPES) => types = remarks.to_vec(),
                (kind, _) if expected == Some(fields.len()) && (kind, record.subtype()) != (b'A', Some(b'S')) => break,
                (b'H', None) => {
                    let page = record.number(FILE_CODE_PAGE).filter(|&page| page != 0).unwrap_or(1208);
                    names =
                        CodePage::numbered(page).or_else(|error| forced.ok_or_else(|| refuse(&error.to_string())))?;
                }
                (b'T', None) => {
                    let name =
                        record.0.get(KEY_NAME).and_then(|name| names.decode(name.split(|&byte| byte == 0).next()?));
                    key_name = name.filter(|name| !name.trim().is_empty()).map(|name| Name::from_label(name.trim()));
                    let count = record.number(COLUMN_COUNT).filter(|count| (1..=MAX_COLUMNS).contains(count));
                    expected = Some(count.ok_or_else(|| refuse("the table record has no valid number of columns"))?);
                }
                (b'C', Some(_)) => fields.push(Field::read(record, names, forced).map_err(|problem| refuse(&problem))?),
                (b'A', _) => match record.subtype() {
                    Some(b'S') => identity = Some(record.0.to_vec()),
                    Some(b'X' | b'Y') => return Err(refuse("a hierarchy of typed tables cannot be loaded")),
                    _ => {}
                },
                _ => return Err(refuse("a record is out of order")),
            }
            bytes.extend_from_slice(record.0);
        }
        let records_per_row = fields.iter().map(|field| field.record + 1).max().unwrap_or(1);
        for remark in String::from_utf8_lossy(&types).lines() {
            retype(remark, &mut fields);
        }
        identity.and_then(|record| add_identity(Record(&record), &mut fields));
        Ok(Self { fields, records_per_row, key_name, bytes })
    }

    /// The primary key, over the positions of the fields.
    pub fn primary_key(&self) -> Option<Key> {
        let mut columns: Vec<_> = (0..self.fields.len())
            .filter(|&field| self.fields[field].key_position.is_some_and(|place| place > 0))
            .collect();
        columns.sort_by_key(|&field| self.fields[field].key_position);
        (!columns.is_empty()).then_some(Key { name: self.key_name.clone(), primary: true, columns, enforced: true })
    }
}

/// Gives a field the type of a line such as `3 "Boolean"`.
fn retype(line: &str, fields: &mut [Field]) -> Option<()> {
    let (position, remark) = line.split_once(' ')?;
    fields.get_mut(position.parse::<usize>().ok()?)?.retype(ColumnType::from_remark(remark)?);
    Some(())
}

fn add_identity(record: Record, fields: &mut [Field]) -> Option<()> {
    let column = &mut fields.get_mut(record.number(IDENTITY_COLUMN)?)?.column;
    let [start, increment, least, greatest] = IDENTITY_NUMBERS.map(|at| {
        let text = str::from_utf8(record.0.get(at..at + IDENTITY_DIGITS)?).ok()?;
        text.trim_matches([' ', '\0']).trim_end_matches('.').parse().ok()
    });
    let (usual, (lowest, highest)) = (Identity::of(column.ty)?, column.ty.bounds()?);
    let start = start.unwrap_or(usual.start).clamp(lowest, highest);
    let identity = Identity {
        increment: increment.unwrap_or(usual.increment),
        least: least.unwrap_or(start).clamp(lowest, highest),
        greatest: greatest.unwrap_or(highest).clamp(lowest, highest),
        cycles: record.0.get(IDENTITY_CYCLES) == Some(&b'Y'),
        next: start,
        start,
    };
    let always = record.0.get(IDENTITY_ALWAYS) == Some(&b'Y');
    (column.generated, column.default) = (Some(Generated { always, by: Generator::Identity(identity) }), None);
    Some(())
}
