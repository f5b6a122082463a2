//! Bytes to batches and back.
//!
//! [`input`] turns files, pipes and commands into bytes that workers can read at any offset.
//! [`delimited`] cuts those into records and cells. [`text`] turns cells into typed columns and
//! values back into text, for any format that spells its values.

mod codepage;
pub mod delimited;
pub mod input;
pub mod text;

pub use codepage::CodePage;
