//! The part of some files that one executor of a cluster reads.

use std::ops::Range;

use longshore_core::Result;
use serde::{Deserialize, Serialize};

use crate::input::Inputs;

/// Whole inputs, or a stretch of one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Portion {
    pub(crate) inputs: Range<usize>,
    /// The cuts that bound it, as offsets or as numbers of Parquet's row groups.
    pub(crate) after: Option<u64>,
    pub(crate) until: Option<u64>,
    /// Where its first record starts, if it follows a cut and that is not to be guessed.
    pub start: Option<u64>,
}

/// Where the reading of a portion has ended, and what it has found out.
#[derive(Default, Serialize, Deserialize)]
pub struct Ending {
    /// The offset of the next record.
    pub(crate) offset: u64,
    pub(crate) lines: u64,
    pub(crate) taken: u64,
    /// As JSON.
    pub(crate) notes: Vec<String>,
}

/// A source whose inputs several machines can share. Each opens a source of its own.
pub trait Divisible {
    /// What it has yet to read, in portions of about so many bytes, unless that cannot be divided.
    fn portions(&self, size: u64) -> Result<Option<Vec<Portion>>>;

    /// Has it read only one portion. Returns where it takes that to start, if that is not plain.
    fn confine(&self, portion: &Portion) -> Result<Option<u64>>;

    /// What has come of that.
    fn ending(&self) -> Ending;

    /// Where the next portion truly starts, if that is not plain, and the lines of its input before it.
    fn place_of(&self, _portion: &Portion) -> (Option<u64>, u64) {
        (None, 0)
    }

    /// Goes on as if it had read the next portion itself.
    fn pass(&self, portion: &Portion, ending: Ending) -> Result<()>;
}

impl Portion {
    /// Portions of about `size` bytes from an input and a cut in that on. `cuts` gives those of one input.
    /// Returns `None` if an input is no file.
    pub(crate) fn all(
        inputs: &Inputs,
        (first, cut): (usize, Option<u64>),
        size: u64,
        cuts: impl Fn(usize) -> Result<Vec<u64>>,
    ) -> Result<Option<Vec<Self>>> {
        let Some(sizes) = inputs.sizes.iter().copied().collect::<Option<Vec<_>>>() else { return Ok(None) };
        // The last portion takes more inputs while it has room.
        let (mut portions, mut room): (Vec<Self>, u64) = (Vec::new(), 0);
        for (index, &bytes) in sizes.iter().enumerate().skip(first) {
            let mut after = cut.filter(|_| index == first);
            if bytes > size || after.is_some() {
                let later = Vec::from_iter(cuts(index)?.into_iter().map(Some).filter(|&cut| cut > after));
                for until in later.into_iter().chain([None]) {
                    portions.push(Self { inputs: index..index + 1, after, until, start: None });
                    after = until;
                }
                room = 0;
            } else if let Some(last) = portions.last_mut().filter(|_| room > 0) {
                (last.inputs.end, room) = (index + 1, room.saturating_sub(bytes));
            } else {
                portions.push(Self { inputs: index..index + 1, after, until: None, start: None });
                room = size - bytes;
            }
        }
        Ok(Some(portions))
    }
}
