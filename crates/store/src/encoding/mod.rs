//! Streams of integers, bits and text as bytes. A stream does not store its own length: whatever
//! contains it knows how many values it has. `docs/file-format.md` draws each layout.

pub mod bitmap;
mod bits;
mod compress;
pub mod floats;
pub mod ints;
mod matcher;
pub mod packing;
pub mod ranges;
pub mod select;
mod symbols;
pub mod text;
pub mod wire;

/// The unit of bit-packing and of the synopsis.
pub const BLOCK: usize = 1024;

/// What mostly holds a page's values. Segment files store the position of a variant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub enum Encoding {
    Nulls,
    TableDictionary,
    PageDictionary,
    Constant,
    Frame,
    Delta,
    Runs,
    Alp,
    FloatBits,
    Uncompressed,
    Huffman,
    Fsst,
    Zstd,
}

impl Encoding {
    pub fn label(self) -> &'static str {
        match self {
            Self::Nulls => "all NULL",
            Self::TableDictionary => "dictionary",
            Self::PageDictionary => "page dictionary",
            Self::Constant => "constant",
            Self::Frame => "frame of reference",
            Self::Delta => "delta",
            Self::Runs => "runs",
            Self::Alp => "ALP",
            Self::FloatBits => "float bits",
            Self::Uncompressed => "plain",
            Self::Huffman => "Huffman",
            Self::Fsst => "FSST",
            Self::Zstd => "zstd",
        }
    }
}
