//! Bytes to batches and back.
//!
//! [`input`] turns files, pipes and commands into bytes that workers can read at any offset.
//! [`delimited`] and [`ixf`] cut those into records and cells, behind one [`FileSource`].
//! [`text`] turns cells into typed columns and
//! values back into text, for any format that spells its values.

mod codepage;
pub mod delimited;
pub mod input;
pub mod ixf;
mod options;
mod side_files;
mod source;
pub mod text;

pub use codepage::CodePage;
pub use options::{Flavor, Options, parse_delimiter};
pub use source::FileSource;
