//! From typed rows to a table's columns. A column that already suits is taken as it is.

use std::sync::Arc;

use longshore_core::{Batch, Decoded, Origin, Result};

use super::{Assembly, Cause, Intake};

/// The rows of a batch that suit some columns, each of which has a field in it or none. A reject has its row
/// as its record, and no bytes. `is_trusted` says of a column that whoever takes it can read it as text.
pub fn fit(
    batch: &Batch,
    intakes: &[Intake],
    fields: &[Option<usize>],
    is_trusted: impl Fn(usize) -> bool,
    origin: &Arc<Origin>,
) -> Result<Decoded> {
    let taken = |column: usize| {
        let intake = &intakes[column];
        fields[column].filter(|&field| {
            (batch.types[field] == intake.column.ty || batch.types[field].is_text() && is_trusted(column))
                && (intake.column.nullable || batch.columns[field].null_count() == 0)
                && !(intake.uses_default || intake.is_generated())
        })
    };
    let made = Vec::from_iter((0..intakes.len()).filter(|&column| taken(column).is_none()));
    let (own_intakes, own_fields): (Vec<_>, Vec<_>) =
        made.iter().map(|&column| (intakes[column].clone(), fields[column])).unzip();
    let mut assembly = Assembly::new(&own_intakes, 0);
    for (column, field) in own_fields.iter().enumerate().filter_map(|(column, field)| Some((column, (*field)?))) {
        assembly.column(column).append_array(batch.types[field], &batch.columns[field]);
    }
    let faults = assembly.faults(batch.rows, &own_fields);
    let reject =
        |(column, cause): (usize, Cause)| assembly.reject(cause.row as u64, origin, Some(column), cause, Vec::new());
    let rejects: Vec<_> = faults.into_iter().map(reject).collect();
    let dropped = Vec::from_iter(rejects.iter().map(|reject| reject.record as usize));
    assembly.end_piece(batch.rows, batch.size(), dropped.iter().copied());
    let (mut decoded, _) = assembly.finish(rejects)?;
    let given = batch.clone().without(dropped.into_iter())?;
    for (column, field) in (0..intakes.len()).filter_map(|column| Some((column, taken(column)?))) {
        decoded.batch.types.insert(column, given.types[field]);
        decoded.batch.columns.insert(column, given.columns[field].clone());
    }
    decoded.batch.rows = given.rows;
    decoded.lacking = (0..fields.len()).filter(|&column| fields[column].is_none()).collect();
    Ok(decoded)
}
