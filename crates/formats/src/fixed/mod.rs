//! Records whose fields are found by position: Db2's ASC, and the records of Db2 for z/OS.
//!
//! Each dialect only describes a [`layout`]: [`asc`] from METHOD L and modifiers, and [`zos`] from a
//! LOAD statement that [`control`] reads. [`framing`] separates the records, one [`source`] decodes
//! them, and [`write`] does the reverse.

mod asc;
mod control;
mod framing;
mod layout;
mod source;
mod write;
mod zos;

pub use self::asc::AscOptions;
pub use self::control::{Control, Mode, without_sequence_numbers};
pub use self::framing::Framing;
pub(crate) use self::source::FixedReader;
pub(crate) use self::write::FixedWriter;
pub use self::zos::{Directions, Route, ShareLevel};
