//! Batches as arrays of parameters.

use longshore_core::values::{float_of, real_of};
use longshore_core::{Batch, ColumnType, Result, Strings, Values};
use longshore_formats::text::{Conventions, Printer};

use super::ffi::{Buffer, C_BIGINT, C_DOUBLE, C_FLOAT, C_WCHAR, Link, Statement};
use super::types::{self, c_type};
use crate::{Dialect, Field};

/// One execution has up to about so many bytes of parameters, and rows.
const ARRAY: (usize, usize) = (8 << 20, 10_000);

/// A column's values in their C type.
fn cells(batch: &Batch, column: usize, c_type: i16) -> Strings {
    let (ty, conventions) = (batch.types[column], &Conventions { del: true, ..Conventions::PLAIN });
    match (c_type, batch.values(column)) {
        (C_BIGINT, Values::Ints(values)) => values.iter().map(|value| value.to_le_bytes()).collect(),
        (C_DOUBLE, Values::Ints(keys)) => keys.iter().map(|&key| float_of(key).to_le_bytes()).collect(),
        (C_FLOAT, Values::Ints(keys)) => keys.iter().map(|&key| real_of(key).to_le_bytes()).collect(),
        (C_WCHAR, Values::Strings(texts)) => {
            let wide = |text| Vec::from_iter(String::from_utf8_lossy(text).encode_utf16().flat_map(u16::to_le_bytes));
            texts.iter().map(wide).collect()
        }
        _ => Printer::new(ty, &batch.columns[column], conventions).all(),
    }
}

/// The SQL type, size and digits that a parameter is bound with. Where the server reads text, the driver gets no chance to convert it.
fn bound_as(field: &Field, width: usize, dialect: Dialect) -> (i16, usize, i16) {
    match (field.column.ty, dialect) {
        (ty, Dialect::Postgres | Dialect::Sqlite) if ty.is_binary() => (types::VARBINARY, width, 0),
        (ColumnType::Double, Dialect::Sqlite) => field.odbc,
        (_, Dialect::Postgres | Dialect::Sqlite) => (types::VARCHAR, width, 0),
        _ if field.is_foreign => (types::VARCHAR, width, 0),
        _ => field.odbc,
    }
}

pub fn statement(table: &str, fields: &[&Field], dialect: Dialect) -> String {
    let names = Vec::from_iter(fields.iter().map(|field| dialect.quoted(&field.label)));
    format!("INSERT INTO {table} ({}) VALUES ({})", names.join(", "), vec!["?"; names.len()].join(", "))
}

pub fn execute(
    link: &Link,
    statement: &mut Statement,
    fields: &[&Field],
    batch: &Batch,
    dialect: Dialect,
) -> Result<()> {
    let c_types = Vec::from_iter(fields.iter().map(|field| c_type(field, dialect)));
    let columns = Vec::from_iter(c_types.iter().enumerate().map(|(column, &c_type)| cells(batch, column, c_type)));
    let mut first = 0;
    while first < batch.rows {
        // Each slot is as wide as the longest value of its column, so one long value goes with few others.
        let (mut widths, mut rows) = (vec![2; columns.len()], 0);
        while first + rows < batch.rows && rows < ARRAY.1 {
            let wider = || widths.iter().zip(&columns).map(|(width, cells)| cells.get(first + rows).len().max(*width));
            if rows > 0 && wider().sum::<usize>() * rows > ARRAY.0 {
                break;
            }
            widths
                .iter_mut()
                .zip(&columns)
                .for_each(|(width, cells)| *width = cells.get(first + rows).len().max(*width));
            rows += 1;
        }
        let parameter = |(column, &width): (usize, &usize)| {
            let mut buffer = Buffer::new(link, c_types[column], width, rows);
            (0..rows).for_each(|row| {
                buffer.set(row, batch.columns[column].is_valid(first + row).then(|| columns[column].get(first + row)))
            });
            (buffer, bound_as(fields[column], width, dialect))
        };
        statement.execute(widths.iter().enumerate().map(parameter).collect())?;
        first += rows;
    }
    Ok(())
}
