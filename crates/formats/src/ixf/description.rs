//! The records before the data.

use std::ops::Range;

use longshore_core::{Error, Key, MAX_COLUMNS, Result};

use super::field::Field;
use super::record::{LONGEST, Next, Record, is_ixf};
use crate::CodePage;
use crate::input::{Input, Scratch};

const FILE_CODE_PAGE: Range<usize> = 45..50;
const COLUMN_COUNT: Range<usize> = 545..550;
const IDENTITY_COLUMN: Range<usize> = 34..40;
/// Room for the most columns, and for a few other records.
const LONGEST_DESCRIPTION: usize = 32 << 20;

pub struct Description {
    pub fields: Vec<Field>,
    /// The D records of a row.
    pub records_per_row: usize,
    /// The position of the identity column.
    pub identity: Option<usize>,
    /// Its records.
    pub bytes: Vec<u8>,
}

impl Description {
    pub fn read(input: &Input) -> Result<Self> {
        let (mut bytes, mut scratch) = (Vec::new(), Scratch::default());
        let (mut fields, mut expected, mut names, mut identity) = (Vec::new(), None, CodePage::Utf8, None);
        while expected != Some(fields.len()) {
            let offset = bytes.len();
            let refuse = |problem: &str| Error::refused(format!("{}, byte {offset}: {problem}", input.name));
            let length = if matches!(Record::first_of(input.read(offset as u64, 2048, &mut scratch)?), Next::Whole(_)) {
                2048
            } else {
                LONGEST
            };
            let record = match Record::first_of(input.read(offset as u64, length, &mut scratch)?) {
                Next::Whole(record) if (offset > 0 || is_ixf(record.0)) && offset < LONGEST_DESCRIPTION => record,
                Next::Unfinished => return Err(refuse("the file is cut off before its data")),
                _ => return Err(refuse("this is no IXF record; a transfer in text mode damages IXF files so")),
            };
            match (record.kind(), expected) {
                (b'H', None) => {
                    let page = record.number(FILE_CODE_PAGE).filter(|&page| page != 0).unwrap_or(1208);
                    names = page.to_string().parse().map_err(|error: Error| refuse(&error.to_string()))?;
                }
                (b'T', None) => {
                    let count = record.number(COLUMN_COUNT).filter(|count| (1..=MAX_COLUMNS).contains(count));
                    expected = Some(count.ok_or_else(|| refuse("the table record has no valid number of columns"))?);
                }
                (b'C', Some(_)) => fields.push(Field::read(record, names).map_err(|problem| refuse(&problem))?),
                (b'A', _) => match record.subtype() {
                    Some(b'S') => identity = record.number(IDENTITY_COLUMN),
                    Some(b'X' | b'Y') => return Err(refuse("a hierarchy of typed tables cannot be loaded")),
                    _ => {}
                },
                _ => return Err(refuse("a record is out of order")),
            }
            bytes.extend_from_slice(record.0);
        }
        let records_per_row = fields.iter().map(|field| field.record + 1).max().unwrap_or(1);
        Ok(Self { identity: identity.filter(|&column| column < fields.len()), fields, records_per_row, bytes })
    }

    /// The primary key, over the positions of the fields.
    pub fn primary_key(&self) -> Option<Key> {
        let mut columns: Vec<_> = (0..self.fields.len())
            .filter(|&field| self.fields[field].key_position.is_some_and(|place| place > 0))
            .collect();
        columns.sort_by_key(|&field| self.fields[field].key_position);
        (!columns.is_empty()).then_some(Key { name: None, primary: true, columns, enforced: true })
    }
}
