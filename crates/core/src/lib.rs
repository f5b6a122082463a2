//! The vocabulary that every other crate shares.
//!
//! A [`Table`] has columns of a [`ColumnType`]. Its rows travel as Arrow arrays in a [`Batch`],
//! from a [`Source`] to a [`Target`]; what cannot travel exactly becomes a [`Reject`].

pub mod activity;
pub mod calendar;
mod changes;
pub mod cluster;
pub mod decfloat;
mod error;
mod flow;
mod generated;
mod name;
pub mod parallel;
mod progress;
mod ranges;
mod script;
mod secrets;
pub mod simd;
mod strings;
mod table;
mod types;
pub mod unnamed;
pub mod values;
mod widen;
pub mod writeback;

pub use changes::{Change, Changes};
pub use error::{Error, ErrorKind, IoContext, Result, SYNTAX, SqlCode};
pub use flow::{
    Batch, Cursor, Decoded, Native, Origin, Place, RecordNumbers, Reject, Rows, Share, Source, Split, Target, Watcher,
    Writer, certain_split,
};
pub use generated::{CompileExpr, Generated, Generator, Identity, RowExpr};
pub use name::{DEFAULT_SCHEMA, Name, TableName};
pub use progress::{Phase, Progress, Stage};
pub use ranges::{Limit, MAX_PARTS, Part, Partitioning};
pub use script::{read_script, script_of};
pub use secrets::without_passwords;
pub use strings::{Strings, StringsBuilder};
pub use table::{
    Check, Column, ColumnDefault, DeleteRule, Distribution, ForeignKey, Key, MAX_COLUMNS, MAX_PARTITIONS, Table,
};
pub use types::{ColumnType, MAX_LOB_LENGTH, MAX_VARCHAR_LENGTH, Shape};
pub use values::Values;
pub use widen::widen;

/// The file that makes a folder a Longshore database.
pub const CATALOG_FILE: &str = "catalog.sqlite";

/// `POWERS_OF_TEN[n]` is 10 to the n, up to the 38 digits of a DECIMAL.
pub const POWERS_OF_TEN: [i128; 39] = {
    let mut powers = [1; 39];
    let mut n = 1;
    while n < powers.len() {
        powers[n] = powers[n - 1] * 10;
        n += 1;
    }
    powers
};
