//! Reading SQLite, where a column may hold a value of any kind, and whose driver changes those that it converts.
//!
//! The driver gives a real 15 digits, ends text at a NUL, takes text in a DOUBLE for NULL, and confuses a blob with
//! the text `X'…'`. So every value is fetched as text, and those that are at risk have a mark and a spelling of ours.

use std::borrow::Cow;

use longshore_core::{Batch, ColumnType, MAX_LOB_LENGTH, Result, Values};

use super::fetch::strings_as;
use crate::Field;

/// A real follows, with more digits than it has.
const REAL: u8 = 1;
/// Bytes follow, in hexadecimal.
const HEX: u8 = 2;

/// The query with its values marked, and the fields that it then has.
pub fn marked(query: &str, fields: &[Field]) -> (String, Vec<Field>) {
    let names = Vec::from_iter((0..fields.len()).map(|at| format!("c{at}")));
    let item = |c: &String| {
        format!(
            "CASE WHEN typeof({c}) = 'real' THEN char({REAL}) || printf('%!.20e', {c})
             WHEN typeof({c}) = 'blob' OR typeof({c}) = 'text' AND (instr({c}, char(0)) OR unicode({c}) <= {HEX})
             THEN char({HEX}) || hex({c}) ELSE {c} END"
        )
    };
    let as_text = |field: &Field| {
        let mut field = field.clone();
        field.column.ty = ColumnType::Clob(MAX_LOB_LENGTH);
        field
    };
    let (items, names) = (Vec::from_iter(names.iter().map(item)).join(", "), names.join(", "));
    (
        format!("SELECT {items} FROM (WITH longshore_rows ({names}) AS ({query}\n) SELECT * FROM longshore_rows)"),
        fields.iter().map(as_text).collect(),
    )
}

fn plain(value: &[u8]) -> Cow<'_, [u8]> {
    let real = |digits| Some(format!("{:?}", str::from_utf8(digits).ok()?.parse::<f64>().ok()?).into_bytes());
    let decoded = match value {
        [REAL, digits @ ..] => real(digits),
        [HEX, digits @ ..] => hex::decode(digits).ok(),
        _ => None,
    };
    decoded.map_or(Cow::Borrowed(value), Cow::Owned)
}

/// The rows of such a query without their marks.
pub fn unmarked(mut batch: Batch, fields: &[Field]) -> Result<Batch> {
    for (at, field) in fields.iter().enumerate() {
        let Values::Strings(values) = batch.values(at) else { continue };
        let (values, nulls) = (values.iter().map(plain).collect(), batch.columns[at].nulls().cloned());
        (batch.types[at], batch.columns[at]) = strings_as(field.column.ty.is_binary(), values, nulls)?;
    }
    Ok(batch)
}
