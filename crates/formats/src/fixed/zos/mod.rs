//! The LOAD statement of Db2 for z/OS.
//!
//! [`statement`] reads it, with its [`directions`], each [`field`] and each [`condition`]. A field's
//! [`shape`] depends on its column too. From those come the records' [`layout`], and a missing [`table`].

mod condition;
mod directions;
mod field;
mod layout;
mod shape;
mod statement;
mod table;

pub use self::directions::{Directions, Route, ShareLevel};
pub use self::field::{TYPE_NOTE, read_field};
pub use self::layout::layout;
pub(super) use self::statement::Clause;
