//! Db2's PC/IXF.
//!
//! A file is a run of records, each with its length and a type letter:
//!
//! ```text
//! H header | T table | C column ... | D data ... | A end
//! ```
//!
//! Other A records may stand anywhere after H. A row is one or more D records. [`description`] reads
//! what precedes the data, [`source`] walks the lengths to cut it into rows, and [`decoder`] turns
//! rows into batches.

mod decoder;
mod description;
mod field;
mod numbers;
mod record;
mod source;

pub use self::record::is_ixf;
pub use self::source::IxfSource;
