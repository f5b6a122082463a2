//! Reading the records of a range in pieces that stay in the processor's cache.

use std::sync::atomic::Ordering::Relaxed;

use longshore_core::{Error, Result};

use super::{Input, Scratch};
use crate::Options;

/// The bytes of a piece, and the more that it gets for each field of a wide record.
const PIECE: usize = 128 << 10;
const PIECE_PER_FIELD: usize = 512;
/// Bytes read past a range's end, in the hope that its last record ends there.
const OVERHANG: usize = 2 << 10;

/// What follows the bytes that a parser was given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Beyond {
    /// More input, which the caller can fetch.
    More,
    /// The end of the input.
    End,
    /// More input, past the longest record allowed.
    Limit,
}

impl Beyond {
    /// What follows `data`, if so many bytes were asked for and a record may have `max_record`.
    pub fn of(data: &[u8], asked: usize, max_record: usize) -> Self {
        if data.len() < asked {
            Self::End
        } else if asked >= max_record {
            Self::Limit
        } else {
            Self::More
        }
    }
}

/// Bytes that begin with a record.
#[derive(Clone, Copy)]
pub struct Stretch<'a> {
    pub data: &'a [u8],
    pub beyond: Beyond,
    /// Records that start after this are left alone.
    pub last_start: usize,
}

impl Input {
    /// Has `take` read the records that start from `start` to `last_start`, and returns where the next
    /// starts. It gets each piece and its offset, and returns the bytes of the whole records in it.
    pub(crate) fn in_pieces(
        &self,
        (mut start, last_start): (u64, u64),
        fields: usize,
        options: &Options,
        mut take: impl FnMut(Stretch, u64) -> Result<usize>,
    ) -> Result<u64> {
        let (grown, mut scratch) = (self.grown_piece.load(Relaxed), Scratch::default());
        let (mut piece, mut overhang) =
            ((PIECE + PIECE_PER_FIELD * fields).min(options.chunk).max(grown), OVERHANG.max(grown / 2));
        while start <= last_start {
            let remaining = usize::try_from(last_start - start).unwrap_or(usize::MAX);
            let length = piece.min(remaining.saturating_add(overhang)).min(options.max_record);
            let data = self.read(start, length, &mut scratch)?;
            let beyond = Beyond::of(data, length, options.max_record);
            match (take(Stretch { data, beyond, last_start: remaining }, start)?, beyond) {
                (0, Beyond::End) => break,
                (0, Beyond::More) => {
                    (piece, overhang) = (piece.max(length * 4), overhang.max(length * 4));
                    if length >= PIECE {
                        self.grown_piece.store(piece.min(options.chunk), Relaxed);
                    }
                }
                (0, Beyond::Limit) => {
                    let (name, limit) = (&self.name, options.max_record);
                    return Err(Error::refused(format!(
                        "{name}: the record at byte {start} is longer than {limit} bytes; check the format, or raise --max-record-size"
                    )));
                }
                (end, _) => start += end as u64,
            }
        }
        Ok(start)
    }

    /// Where a chunk of records from `start` on ends. `measure` gives the length of the record at the
    /// start of some bytes, and the bytes that it has elsewhere. Faults are left for the decoder to meet.
    pub(crate) fn walk(
        &self,
        start: u64,
        options: &Options,
        mut measure: impl FnMut(&[u8], Beyond) -> Option<(usize, u64)>,
    ) -> u64 {
        let (chunk, mut weight, mut end) = (options.chunk as u64, 0u64, start);
        drop(self.in_pieces((start, start + chunk), 0, options, |Stretch { data, beyond, .. }, offset| {
            let mut at = 0;
            while weight < chunk
                && at < data.len()
                && let Some((length, elsewhere)) = measure(&data[at..], beyond)
            {
                (at, weight) = (at + length, weight.saturating_add(elsewhere).saturating_add(length as u64));
            }
            end = offset + at as u64;
            if weight < chunk { Ok(at) } else { Err(Error::refused("the chunk is full")) }
        }));
        if end > start { end } else { start + chunk }
    }
}
