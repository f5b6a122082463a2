//! Bytes to batches and back.
//!
//! [`input`] turns files, pipes and commands into bytes that workers can read at any offset. Each
//! format finds its records and fields there, behind one [`LoadSource`]. [`text`] and `binary` read
//! the values, and [`intake`] brings them into a table's columns. [`output`] writes any format.

mod binary;
mod codepage;
mod cursor;
pub mod delimited;
mod fixed;
pub mod input;
pub mod intake;
mod ixf;
mod options;
pub mod output;
mod parquet;
mod portion;
mod side_files;
mod source;
mod splits;
pub mod text;
mod words;

pub use codepage::CodePage;
pub use cursor::CursorSource;
pub use fixed::{Control, Directions, Framing, Mode, Route, ShareLevel, without_sequence_numbers};
pub use options::{Compression, Format, Method, Options, Rules, parse_delimiter};
pub use portion::{Divisible, Ending, Portion};
pub use source::LoadSource;
pub use words::Words;
