//! From rows of D records to one batch, a column at a time.
//!
//! A value of the column's own type is taken as it is. Any other goes through the readers of text,
//! so that it loads exactly or is rejected by the same rules as in every format.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use longshore_core::values::{float_key, real_key};
use longshore_core::{Batch, Column, ColumnType, Decoded, Origin, Reject, Result};

use super::description::Description;
use super::field::{Content, Extent, Field};
use super::numbers;
use super::record::DATA;
use crate::CodePage;
use crate::side_files::{Locator, SideFiles};
use crate::text::{Cells, ColumnBuilder, Conventions, Fault, Span, with_repeated};

/// The bytes of rows that are converted together, so that they stay in cache.
const PIECE: usize = 128 << 10;

/// How one file's rows become a table's.
pub struct Mapping {
    pub description: Description,
    pub origin: Arc<Origin>,
    /// For each column, its field.
    pub fields: Vec<Option<usize>>,
    pub side_folders: Vec<PathBuf>,
    pub longest_value: usize,
}

/// Whole rows of one file.
pub struct Rows {
    pub mapping: Arc<Mapping>,
    pub bytes: Vec<u8>,
    /// Where each D record lies.
    pub records: Vec<Range<u32>>,
}

/// The row, column, value and reason of a rejection.
type Cause = (usize, usize, Option<String>, String);

fn hexadecimal(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02X}")).collect()
}

impl Rows {
    fn count(&self) -> usize {
        self.records.len() / self.mapping.description.records_per_row
    }

    fn of_row(&self, row: usize) -> &[Range<u32>] {
        let per_row = self.mapping.description.records_per_row;
        &self.records[row * per_row..(row + 1) * per_row]
    }

    /// `defaults` has the text that each column takes if the file has no field for it.
    pub fn decode(&self, columns: &[Column], defaults: &[Option<String>], checks_text: bool) -> Result<Decoded> {
        let mut builders: Vec<_> =
            columns.iter().map(|column| ColumnBuilder::new(column.ty, column.nullable)).collect();
        let (count, mut causes) = (self.count(), Vec::new());
        let step = (PIECE * count / self.bytes.len().max(1)).max(64);
        for rows in (0..count).step_by(step).map(|first| first..count.min(first + step)) {
            for (index, builder) in builders.iter_mut().enumerate() {
                match self.mapping.fields[index].map(|field| &self.mapping.description.fields[field]) {
                    None => with_repeated(defaults[index].as_deref(), rows.len(), |cells| {
                        builder.append(cells, &mut Vec::new())
                    }),
                    Some(field) => {
                        let mut reject =
                            |row: usize, value, reason| causes.push((rows.start + row, index, value, reason));
                        self.convert(field, rows.clone(), columns[index].ty, checks_text, builder, &mut reject);
                    }
                }
                if rows.start == 0 {
                    builder.reserve(1.1 * count as f64 / rows.len() as f64);
                }
            }
        }
        causes.sort_by_key(|cause: &Cause| cause.0);
        causes.dedup_by_key(|cause| cause.0);
        let changed = builders.iter().map(ColumnBuilder::changed).sum();
        let arrays = builders.into_iter().map(ColumnBuilder::finish).collect::<Result<_>>()?;
        let batch = Batch { types: columns.iter().map(|column| column.ty).collect(), columns: arrays, rows: count };
        let batch = batch.without(causes.iter().map(|cause| cause.0))?;
        let reject = |(row, index, value, reason): Cause| Reject {
            record: row as u64,
            origin: self.mapping.origin.clone(),
            line: None,
            column: Some(columns[index].name.spelling().to_owned()),
            bytes: self
                .of_row(row)
                .iter()
                .flat_map(|record| &self.bytes[record.start as usize..record.end as usize])
                .copied()
                .collect(),
            value,
            reason,
        };
        Ok(Decoded {
            rejects: causes.into_iter().map(reject).collect(),
            changed,
            bytes: self.bytes.len() as u64,
            ..Decoded::of(batch)
        })
    }

    #[inline(always)]
    fn locate(
        &self,
        field: &Field,
        extent: Extent,
        records: &[Range<u32>],
        spans: &mut [Span],
        damaged: &mut Vec<usize>,
    ) {
        let (data, per_row) = (&self.bytes[..], self.mapping.description.records_per_row);
        let (position, nullable, own) = (field.position, field.column.nullable, field.record);
        for (row, span) in spans.iter_mut().enumerate() {
            let record = &records[row * per_row + own];
            let start = record.start as usize + DATA;
            match extent.locate(&data[start..record.end as usize], position, nullable) {
                Ok(place) => {
                    *span = place
                        .map_or(Span::default(), |place| Span::new(start + place.start, place.end - place.start, true))
                }
                Err(()) => damaged.push(row),
            }
        }
    }

    fn convert(
        &self,
        field: &Field,
        rows: Range<usize>,
        ty: ColumnType,
        checks_text: bool,
        builder: &mut ColumnBuilder,
        reject: &mut dyn FnMut(usize, Option<String>, String),
    ) {
        let (data, per_row) = (&self.bytes[..], self.mapping.description.records_per_row);
        let records = &self.records[rows.start * per_row..rows.end * per_row];
        let (mut spans, mut damaged) = (vec![Span::default(); rows.len()], Vec::new());
        // A loop for each usual extent, so that none asks which it has.
        match field.extent {
            Extent::Fixed(length) => self.locate(field, Extent::Fixed(length), records, &mut spans, &mut damaged),
            Extent::Counted(2, 1) => self.locate(field, Extent::Counted(2, 1), records, &mut spans, &mut damaged),
            extent => self.locate(field, extent, records, &mut spans, &mut damaged),
        }
        for row in damaged {
            reject(row, None, "its record is too short or has no valid NULL mark; export the table again".into());
        }
        let (mut faults, mut made) = (Vec::new(), Vec::new());
        let mut conventions = Conventions { codepage: field.codepage, del: true, ..Conventions::PLAIN };
        let data = match field.content {
            Content::Bytes => data,
            Content::Integer | Content::Float | Content::Packed => {
                let mut invalid = Vec::new();
                let numbers = spans.iter().enumerate().map(
                    #[inline(always)]
                    |(row, &span)| {
                        let number = if span.is_null() { return None } else { read_number(field, span.of(data)) };
                        if number.is_none() {
                            invalid.push(row);
                        }
                        number
                    },
                );
                let rejected = builder.append_numbers(field.column.ty, numbers);
                for row in invalid {
                    reject(
                        row,
                        Some(hexadecimal(spans[row].of(data))),
                        format!("is no packed {}; export the table again", field.column.ty),
                    );
                }
                return rejected.into_iter().for_each(|(row, value, reason)| reject(row, value, reason));
            }
            Content::Graphic | Content::DecFloat | Content::Locator => {
                let mut side_files = SideFiles::new(&self.mapping.side_folders, self.mapping.longest_value);
                for (row, span) in spans.iter_mut().enumerate().filter(|(_, span)| !span.is_null()) {
                    let value = spelled(field, span.of(data), &mut side_files).unwrap_or_else(|reason| {
                        reject(row, Some(span.of(data).escape_ascii().to_string()), reason);
                        None
                    });
                    *span = value.as_ref().map_or(Span::default(), |value| Span::new(made.len(), value.len(), true));
                    made.extend(value.unwrap_or_default());
                }
                conventions.codepage = CodePage::Utf8;
                &made
            }
        };
        let is_utf8 = conventions.codepage == CodePage::Utf8 && !checks_text;
        let cells = Cells { data, spans: &spans, doubled: None, is_utf8, conventions: &conventions };
        builder.append(&cells, &mut faults);
        for Fault { row, problem } in faults {
            let value = cells.shown(spans[row]);
            reject(row, (!spans[row].is_null()).then(|| value.clone()), problem.explain(ty, &value, &conventions));
        }
    }
}

#[inline(always)]
fn read_number(field: &Field, bytes: &[u8]) -> Option<i128> {
    Some(match (field.content, bytes) {
        (Content::Integer, &[a, b]) => i16::from_le_bytes([a, b]).into(),
        (Content::Integer, &[a, b, c, d]) => i32::from_le_bytes([a, b, c, d]).into(),
        (Content::Integer, _) => i64::from_le_bytes(bytes.try_into().ok()?).into(),
        (Content::Float, &[a, b, c, d]) => real_key(f32::from_le_bytes([a, b, c, d])).into(),
        (Content::Float, _) => float_key(f64::from_le_bytes(bytes.try_into().ok()?)).into(),
        _ => {
            let ColumnType::Decimal { precision, .. } = field.column.ty else { return None };
            numbers::packed(bytes)
                .filter(|number| number.abs() < longshore_core::POWERS_OF_TEN[usize::from(precision)])?
        }
    })
}

/// A value that is not in its record as it is: binary data, or else text in UTF-8.
fn spelled(field: &Field, bytes: &[u8], side_files: &mut SideFiles) -> Result<Option<Vec<u8>>, String> {
    let bytes = match field.content {
        Content::DecFloat => return Ok(Some(numbers::decfloat(bytes).to_string().into_bytes())),
        Content::Locator => match Locator::read(bytes)? {
            Some(locator) => side_files.read(&locator)?,
            None => return Ok(None),
        },
        _ => bytes.to_vec(),
    };
    if field.column.ty.is_binary() {
        return Ok(Some(bytes));
    }
    let text = field
        .codepage
        .decode(&bytes)
        .ok_or_else(|| format!("is not valid {}, the code page that the file states", field.codepage))?;
    Ok(Some(text.into_owned().into_bytes()))
}
