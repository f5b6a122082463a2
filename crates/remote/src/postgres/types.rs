//! PostgreSQL's types as Longshore's. One that has no counterpart travels as text.

use longshore_core::{ColumnType, MAX_LOB_LENGTH, MAX_VARCHAR_LENGTH};

use crate::{Dialect, Field};

/// PostgreSQL counts from the year 2000.
pub const EPOCH_DAYS: i64 = 10_957;

/// A column whose type is spelled as `format_type` does, such as `numeric(9,2)`.
pub fn field(label: String, native: String) -> Field {
    use ColumnType::*;
    let (head, rest) = native.split_once('(').unwrap_or((&native, ")"));
    let (inside, tail) = rest.split_once(')').unwrap_or_default();
    let numbers: Vec<i64> = inside.split(',').filter_map(|number| number.parse().ok()).collect();
    let (name, longest) = (format!("{head}{tail}"), i64::from(MAX_VARCHAR_LENGTH));
    let own = match (&*name, &numbers[..]) {
        ("boolean", _) => Some(Boolean),
        ("smallint", _) => Some(SmallInt),
        ("integer", _) => Some(Integer),
        ("bigint", _) => Some(BigInt),
        ("real", _) => Some(Real),
        ("double precision", _) => Some(Double),
        ("numeric", &[precision @ ..=38, scale]) if (0..=precision).contains(&scale) => {
            Some(Decimal { precision: precision as u8, scale: scale as u8 })
        }
        ("character", &[length @ ..=255]) => Some(Char(length as u32)),
        ("character varying" | "character", &[length]) if length <= longest => Some(Varchar(length as u32)),
        ("character varying" | "character", &[length]) => Some(Clob(length as u32)),
        ("character varying" | "bpchar" | "text", _) => Some(Clob(MAX_LOB_LENGTH)),
        ("bytea", _) => Some(Blob(MAX_LOB_LENGTH)),
        ("date", _) => Some(Date),
        ("time without time zone", [0]) => Some(Time),
        ("timestamp without time zone" | "timestamp with time zone", _) => Some(Timestamp {
            precision: numbers.first().map_or(6, |&digits| digits as u8),
            zoned: !name.contains("without"),
        }),
        _ => None,
    };
    let as_text = match &*name {
        "xml" => Xml,
        "uuid" => Varchar(36),
        "name" => Varchar(63),
        "time without time zone" | "time with time zone" => Varchar(32),
        _ => Clob(MAX_LOB_LENGTH),
    };
    let places = match name.split([' ', '[']).next() {
        Some("numeric") => numbers.get(1).copied(),
        Some("time" | "timestamp" | "interval") => numbers.first().copied().or(Some(6)),
        Some("money") => Some(2),
        _ => None,
    };
    let most_bytes = match &*name {
        "name" => Some(63),
        "\"char\"" => Some(1),
        _ => None,
    };
    Field {
        is_foreign: own.is_none(),
        places: places.filter(|_| own.is_none()),
        most_bytes,
        ..Field::new(label, own.unwrap_or(as_text), native.clone(), Dialect::Postgres)
    }
}
