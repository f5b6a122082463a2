//! Reading a column again under another type, from its values and what was kept of their spelling.

use arrow_array::{Array, ArrayRef};
use longshore_core::{Batch, ColumnType, Error, Result, Values};

use super::{Cells, ColumnBuilder, Conventions, Printer, Span};

/// A column of `batch` as if its cells had been read as `ty`. `spellings` is the batch that
/// [`super::InferringBuilder`] made beside it.
pub fn respell(
    batch: &Batch,
    spellings: &Batch,
    column: usize,
    ty: ColumnType,
    conventions: &Conventions,
) -> Result<ArrayRef> {
    let printer = Printer::new(batch.types[column], &batch.columns[column], conventions);
    let (kept, mut data, mut spans) = (spellings.values(column), Vec::new(), Vec::new());
    for row in 0..batch.rows {
        let (start, is_cell) = (data.len(), spellings.columns[column].is_valid(row));
        match &kept {
            Values::Strings(texts) if is_cell => data.extend_from_slice(texts.get(row)),
            Values::Ints(lengths) if is_cell => {
                printer.write(row, &mut data);
                data.truncate(start + lengths[row] as usize);
            }
            _ => {}
        }
        spans.push(Span::new(start, data.len() - start, is_cell));
    }
    let (mut builder, mut faults) = (ColumnBuilder::new(ty, true), Vec::new());
    builder.append(&Cells { data: &data, spans: &spans, doubled: None, is_utf8: true, conventions }, &mut faults);
    match faults.first() {
        None => builder.finish(),
        Some(fault) => Err(Error::refused(format!(
            "the inferred type {ty} does not hold \"{}\"",
            spans[fault.row].of(&data).escape_ascii()
        ))),
    }
}
