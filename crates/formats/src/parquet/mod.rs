//! Apache Parquet, through the `parquet` crate.
//!
//! [`types`] maps its columns to ours and back, [`source`] reads each row [`group`] of each [`file`] on all
//! workers, and [`write`] encodes a row group on each worker.

mod access;
mod file;
mod group;
mod source;
mod types;
mod write;

pub(crate) use self::source::{ParquetSource, is_parquet};
pub(crate) use self::write::{ParquetWriter, RowGroup};

/// The key of a file's metadata under which Longshore notes its columns' types, a line each.
const TYPES_KEY: &str = "longshore.types";
