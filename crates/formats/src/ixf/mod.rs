//! Db2's PC/IXF.
//!
//! A file is a run of records, each with its length and a type letter:
//!
//! ```text
//! H header | T table | C column ... | D data ... | A end
//! ```
//!
//! Other A records may stand anywhere after H. A row is one or more D records. [`description`] reads
//! what precedes the data, [`rows`] cuts the rest into rows, [`source`] turns those into batches, and
//! [`write`] does the reverse.

mod description;
mod field;
mod record;
mod rows;
mod source;
mod write;

pub(crate) use self::record::is_ixf;
pub(crate) use self::source::IxfReader;
pub(crate) use self::write::IxfWriter;
