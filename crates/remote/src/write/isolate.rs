//! Finding the rows that a server refuses, or would change.

use std::ops::Range;

use longshore_core::{Batch, Error, Result, Values};

use crate::{Dialect, Field};

/// The classes of SQLSTATE that are about one row: its data, a constraint, a view's condition or a trigger.
const ROW_STATES: [&str; 8] = ["22", "23", "44", "09", "P0", "54000", "01004", "7"];
/// Two transactions have waited for each other.
const DEADLOCKS: [&str; 2] = ["40P01", "40001"];
const MOST_DEADLOCKS: usize = 100;

/// A row that is not in the table.
#[derive(Debug)]
pub struct Refusal {
    /// Its position in its batch.
    pub row: usize,
    /// The column at fault, if that is known.
    pub column: Option<String>,
    /// Why.
    pub reason: String,
    /// Whether it lacks a parent, which may yet come.
    pub is_orphan: bool,
}

fn is_about_a_row(error: &Error) -> bool {
    ROW_STATES.iter().any(|class| error.state().starts_with(class))
        || error.state() == "HY000" && error.to_string().to_lowercase().contains("constraint")
}

/// Sends all rows of a batch that can be sent. An attempt that fails must leave nothing. After a failure the
/// next is for half as many rows, and after a success for twice as many.
pub fn isolate(batch: &Batch, mut attempt: impl FnMut(Range<usize>) -> Result<()>) -> Result<Vec<Refusal>> {
    let (mut first, mut size, mut refusals, mut deadlocks) = (0, batch.rows, Vec::new(), 0);
    while first < batch.rows {
        size = size.min(batch.rows - first);
        match attempt(first..first + size) {
            Ok(()) => (first, size) = (first + size, 2 * size),
            Err(error) if DEADLOCKS.contains(&error.state()) && deadlocks < MOST_DEADLOCKS => {
                (deadlocks, size) = (deadlocks + 1, size.div_ceil(2))
            }
            Err(error) if !is_about_a_row(&error) => return Err(error),
            Err(_) if size > 1 => size /= 2,
            // The NULL is in a column that no row has a value for.
            Err(error) if error.state() == "23502" && batch.columns.iter().all(|column| column.is_valid(first)) => {
                return Err(error);
            }
            Err(error) => {
                let (reason, is_orphan) = (format!("the server refuses it: {error}"), error.state() == "23503");
                refusals.push(Refusal { row: first, column: None, reason, is_orphan });
                first += 1;
            }
        }
    }
    Ok(refusals)
}

/// The most digits after the point that any number in some text needs.
fn places(text: &[u8]) -> i64 {
    let of_number = |number: &[u8]| {
        let number = std::str::from_utf8(number).ok()?;
        let (digits, exponent) = number
            .split_once(['e', 'E'])
            .map_or((number, 0), |(digits, exponent)| (digits, exponent.parse().unwrap_or(0)));
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        let fraction = fraction.split(['+', '-']).next()?;
        let zeros = fraction.bytes().rev().chain(whole.bytes().rev()).position(|digit| matches!(digit, b'1'..=b'9'))?;
        Some((fraction.len() as i64 - zeros as i64).saturating_sub(exponent))
    };
    text.split(|byte| !b"0123456789.eE+-".contains(byte)).filter_map(of_number).max().unwrap_or(i64::MIN)
}

/// Whether text is a number that neither a BIGINT nor a DOUBLE holds.
fn is_too_exact(text: &[u8]) -> bool {
    let digits = |number: &str| {
        let mantissa = number.split(['e', 'E']).next().unwrap_or_default();
        mantissa.replace(['.', '+', '-'], "").trim_matches('0').to_owned()
    };
    let text = str::from_utf8(text).unwrap_or_default().trim();
    text.parse::<i64>().is_err()
        && text.contains(|character: char| character.is_ascii_digit())
        && text.parse::<f64>().is_ok_and(|double| digits(&format!("{double:e}")) != digits(text))
}

/// The rows with a value that the server would round or cut without a word.
pub fn misfits(batch: &Batch, fields: &[&Field]) -> Vec<Refusal> {
    let mut refusals = Vec::new();
    for (column, field) in fields.iter().enumerate().filter(|(column, _)| batch.types[*column].is_text()) {
        let Values::Strings(texts) = batch.values(column) else { continue };
        // A driver would end the text there.
        let has_nul = [Dialect::Postgres, Dialect::Sqlite].map(Dialect::system).contains(&field.native.system)
            && texts.joined().contains(&0);
        if !has_nul && field.places.is_none() && field.most_bytes.is_none() && !field.reads_numbers {
            continue;
        }
        for (row, text) in texts.iter().enumerate().filter(|(row, _)| batch.columns[column].is_valid(*row)) {
            let reason = match (field.places, field.most_bytes) {
                _ if has_nul && text.contains(&0) => {
                    format!("it has a NUL character, which {} cannot hold", field.native.system)
                }
                _ if field.reads_numbers && is_too_exact(text) => {
                    format!("it has more digits than {} keeps in SQLite", field.native.sql)
                }
                (Some(most), _) if places(text) > most => {
                    format!("it has more digits after the point than {} keeps", field.native.sql)
                }
                (_, Some(most)) if text.len() > most => {
                    format!("it has {} bytes, and the column holds {most}", text.len())
                }
                _ => continue,
            };
            refusals.push(Refusal { row, column: Some(field.label.clone()), reason, is_orphan: false });
        }
    }
    refusals.sort_by_key(|refusal| refusal.row);
    refusals.dedup_by_key(|refusal| refusal.row);
    refusals
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn places_are_those_that_a_value_needs() {
        let cases =
            [("1.50", 1), ("{1.5,2.125}", 3), ("15e-3", 3), ("1200", -2), ("12:00:01.25+02", 2), ("0.00", i64::MIN)];
        cases.into_iter().for_each(|(text, expected)| assert_eq!(places(text.as_bytes()), expected, "{text}"));
    }
}
