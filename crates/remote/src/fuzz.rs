//! A fuzzer's way to this crate's parsers, which connects to nothing.

use crate::address::Url;
use crate::postgres::decode::Decoder;
use crate::postgres::types::field;
use crate::read::shape::Shape;
use crate::{Address, Dialect};

const TYPES: [&str; 10] = [
    "boolean",
    "bigint",
    "real",
    "numeric(9,2)",
    "numeric(38,20)",
    "character(3)",
    "bytea",
    "date",
    "time(0) without time zone",
    "timestamp with time zone",
];

/// Reads some bytes as an address, as a query to split, and as a row of COPY.
pub fn fuzz(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    drop((Url::parse(&text), Address::Live(text.to_string(), None).to_string()));
    let shape = Shape::of(&text, if input.len().is_multiple_of(2) { Dialect::Postgres } else { Dialect::Db2 });
    drop(shape.first_table.as_ref().map(|_| shape.narrowed("1 = 1")));
    for ty in TYPES {
        let mut decoder = Decoder::new(&[field("a".into(), ty.into())]);
        drop(decoder.push(input).and_then(|()| decoder.take()));
    }
}
