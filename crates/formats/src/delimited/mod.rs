//! Delimited text: CSV, TSV and Db2's DEL.
//!
//! The grammar is in [`grammar`], as a plain parser. [`index`] finds the separators of regular
//! records with SIMD, and [`records`] joins the two. [`layout`] reads an input's first lines, and
//! [`source`] cuts inputs into splits that [`decoder`] turns into batches.
//!
//! Where this differs from Db2's LOAD: quotes always outrank line feeds, as with
//! `delprioritychar`; a record with the wrong number of cells or with text after a closing quote
//! is rejected; and empty lines are not records, unless a record has only one cell.

mod decoder;
mod grammar;
mod guess;
mod index;
mod layout;
mod quoting;
mod records;
mod sniff;
mod source;
mod write;

pub use self::grammar::Dialect;
pub use self::source::{DelimitedSource, Findings};
pub(crate) use self::write::DelimitedWriter;
pub use self::write::{Db2Style, RecordWriter};
use crate::{Format, Options};
