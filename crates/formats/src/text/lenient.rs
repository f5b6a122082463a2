//! What Db2's lenient rules make of a cell that cannot be loaded exactly.

use longshore_core::{Change, ColumnType, POWERS_OF_TEN};

use super::number::Number;
use super::{Cells, Conventions, Problem, Span, read_value, strings, value, write_number};

/// The change, and the value that it gives as a CSV cell would spell it, unless that is NULL.
pub fn mend(ty: ColumnType, problem: Problem, cells: &Cells, span: Span) -> Option<(Change, Option<String>)> {
    let (text, conventions) = (span.of(cells.data).trim_ascii(), cells.conventions);
    let cut = |number: Number, dropped: i32| {
        let kept = POWERS_OF_TEN.get(dropped as usize).map_or(0, |power| number.coefficient / power);
        let shorter = format!("{}{kept}e{}", if number.negative { "-" } else { "" }, number.exponent + dropped);
        match read_value(ty, &shorter) {
            Ok(_) => (Change::CutDigits, Some(shorter)),
            Err(_) => (Change::NullForNumber, None),
        }
    };
    match (problem, ty) {
        (Problem::TooLong(_), _) if ty.is_text() => {
            Some((Change::CutString, Some(cells.shown(span).chars().take(ty.length()? as usize).collect())))
        }
        (Problem::TooLong(_), _) => {
            let bytes = if conventions.del { cells.bytes(span) } else { strings::from_hexadecimal(text)?.into() };
            Some((Change::CutString, Some(hex::encode(&bytes[..ty.length()? as usize]))))
        }
        (Problem::TooPrecise, ColumnType::DecFloat { digits }) => {
            let number = Number::read(text, conventions.point_in(text))?;
            Some(cut(number, (number.coefficient.checked_ilog10()? + 1).saturating_sub(digits.into()) as i32))
        }
        (Problem::TooPrecise, ColumnType::Timestamp { precision, zoned }) => {
            let finest = ColumnType::Timestamp { precision: 12, zoned };
            let (value, mut printed) = (value::read(finest, text, conventions, &mut 0).ok()?, Vec::new());
            write_number(finest, value, &Conventions::PLAIN, &mut printed);
            let (kept, zone) = (19 + usize::from(precision) + usize::from(precision > 0), if zoned { "Z" } else { "" });
            Some((Change::CutDigits, Some(format!("{}{zone}", str::from_utf8(&printed[..kept]).ok()?))))
        }
        (Problem::TooPrecise, _) if ty.is_number() => {
            let number = value::exact(ty, text, conventions)?;
            Some(cut(number, (-number.exponent - i32::from(ty.scale())).max(0)))
        }
        (Problem::Malformed | Problem::OutOfRange, _) if ty.is_number() => Some((Change::NullForNumber, None)),
        _ => None,
    }
}
