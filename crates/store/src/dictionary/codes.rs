//! A page's codes: reading those of some values, and testing them while they are still packed.

use longshore_core::simd::vectorized;
use longshore_core::{Strings, StringsBuilder};

use super::{CLUSTERED, Dense, Dictionary, REGIONS, partitions};
use crate::encoding::bitmap::Bitmap;
use crate::encoding::packing::{Unpacker, width_of};
use crate::encoding::ranges::FEW_RANGES;
use crate::encoding::wire::Cursor;
use crate::encoding::{BLOCK, ints};

/// Which entries of a dictionary pass a test.
pub struct PassingCodes {
    passes: Vec<bool>,
    /// For each partition, the ranges of its own codes that pass. Partitions are in order, so a
    /// comparison has one.
    ranges: Vec<Vec<(u64, u64)>>,
}

/// A page's values that have no code.
pub struct Uncoded {
    /// A bit for each that is wanted.
    pub wanted: Bitmap,
    /// The tuple maps that lead from the page's values to them.
    maps: Vec<Bitmap>,
}

impl Uncoded {
    /// Turns a bit for each of them into a bit for each of the page's values.
    pub fn in_page(&self, bits: Bitmap) -> Bitmap {
        self.maps.iter().rev().fold(bits, |bits, later| later.deposit(&bits, true))
    }
}

impl Dictionary {
    /// Its entries, in the order of their codes.
    pub fn entries(&self) -> &Dense {
        &self.entries
    }

    /// `passes` has an item for each entry.
    pub fn passing_codes(&self, mut passes: Vec<bool>) -> PassingCodes {
        let ranges_in = |partition: std::ops::Range<u32>| {
            let (runs, mut end) = (passes[partition.start as usize..partition.end as usize].chunk_by(|a, b| a == b), 0);
            runs.filter_map(|run| (end += run.len() as u64, run[0].then(|| (end - run.len() as u64, end - 1))).1)
                .collect()
        };
        let ranges = partitions(&self.ends).map(ranges_in).collect();
        // No packed number then leads out of the table.
        passes.resize(passes.len() + super::MAX_ENTRIES, false);
        PassingCodes { passes, ranges }
    }

    fn clustered(&self, cursor: &mut Cursor, wanted: &Bitmap) -> Option<(Vec<u32>, Uncoded)> {
        let miss = self.entries.len() as u32;
        let codes: Vec<_> = ints::decode(cursor, wanted.len())?.into_iter().map(|code| miss.min(code as u32)).collect();
        let missed = Bitmap::of(&codes, move |code| code == miss);
        Some((codes, Uncoded { wanted: missed.extract(wanted, true), maps: vec![missed] }))
    }

    /// The codes of the wanted values. One that has none gets the number of entries.
    pub fn select(&self, cursor: &mut Cursor, wanted: &Bitmap) -> Option<(Vec<u32>, Uncoded)> {
        match cursor.byte()? {
            CLUSTERED => return self.clustered(cursor, wanted).map(|(codes, uncoded)| (wanted.keep(codes), uncoded)),
            REGIONS => {}
            _ => return None,
        }
        let (mut uncoded, mut regions, mut unpacker) =
            (Uncoded { wanted: wanted.clone(), maps: Vec::new() }, Vec::new(), Unpacker::new());
        for partition in partitions(&self.ends) {
            let later = Bitmap::decode(cursor, uncoded.wanted.len())?;
            let (own, width) = (later.extract(&uncoded.wanted, false), width_of(partition.len() as u64 - 1));
            let (mut codes, first, last) =
                (Vec::with_capacity(own.count(true) + 64), partition.start, partition.end - 1);
            for (start, masks) in (0..own.len()).step_by(BLOCK).zip(own.blocks()) {
                unpacker.block(cursor, BLOCK.min(own.len() - start), width)?.select(
                    masks,
                    move |code| last.min(code as u32 + first),
                    &mut codes,
                );
            }
            regions.push((uncoded.wanted.extract(&later, true), codes));
            uncoded.wanted = later.extract(&uncoded.wanted, true);
            uncoded.maps.push(later);
        }
        let join = |rest: Vec<u32>, (later, own): (Bitmap, Vec<u32>)| {
            if rest.is_empty() { own } else { later.join(&own, &rest) }
        };
        Some((
            regions.into_iter().rev().fold(vec![self.entries.len() as u32; uncoded.wanted.count(true)], join),
            uncoded,
        ))
    }

    /// The wanted values whose code passes.
    pub fn test(&self, cursor: &mut Cursor, wanted: &Bitmap, passing: &PassingCodes) -> Option<(Bitmap, Uncoded)> {
        match cursor.byte()? {
            CLUSTERED => {
                let (codes, uncoded) = self.clustered(cursor, wanted)?;
                return Some((Bitmap::of(&codes, |code| passing.passes[code as usize]).and(wanted), uncoded));
            }
            REGIONS => {}
            _ => return None,
        }
        let (mut uncoded, mut regions, mut unpacker) =
            (Uncoded { wanted: wanted.clone(), maps: Vec::new() }, Vec::new(), Unpacker::new());
        for (partition, ranges) in partitions(&self.ends).zip(&passing.ranges) {
            let later = Bitmap::decode(cursor, uncoded.wanted.len())?;
            let (count, width) = (later.count(false), width_of(partition.len() as u64 - 1));
            let mut words = if ranges.is_empty() {
                vec![0; count.div_ceil(64)]
            } else {
                later.extract(&uncoded.wanted, false).words().to_vec()
            };
            let passes = passing.passes[partition.start as usize..].first_chunk::<{ super::MAX_ENTRIES }>()?;
            for (start, masks) in (0..count).step_by(BLOCK).zip(words.chunks_mut(BLOCK / 64)) {
                let block = unpacker.block(cursor, BLOCK.min(count - start), width)?;
                if ranges.len() <= FEW_RANGES {
                    block.retain(masks, ranges.iter().copied())
                } else {
                    block.look_up(masks, passes)
                }
            }
            regions.push(Bitmap::new(words, count));
            uncoded.wanted = later.extract(&uncoded.wanted, true);
            uncoded.maps.push(later);
        }
        let join =
            |rest: Bitmap, (later, own): (&Bitmap, &Bitmap)| later.deposit(own, false).or(&later.deposit(&rest, true));
        Some((uncoded.maps.iter().zip(&regions).rev().fold(Bitmap::empty(uncoded.wanted.len()), join), uncoded))
    }

    /// The values of some codes, given those that have none.
    pub fn values_of(&self, mut codes: Vec<u32>, uncoded: &Dense) -> Option<Dense> {
        let miss = self.entries.len() as u32;
        let missed = (uncoded.len() > 0).then(|| Bitmap::of(&codes, move |code| code == miss));
        match (&self.entries, uncoded) {
            (Dense::Ints(entries), Dense::Ints(uncoded)) => {
                let (entries, last) = (&entries[..], entries.len() - 1);
                let mut values: Vec<_> = codes.iter().map(|&code| entries[last.min(code as usize)]).collect();
                missed.inspect(|missed| missed.scatter(uncoded, true, &mut values));
                Some(Dense::Ints(values.into()))
            }
            (Dense::Strings(entries), Dense::Strings(uncoded)) => {
                let Some(missed) = missed else { return Some(Dense::Strings(gather(entries, &codes))) };
                missed.scatter(&Vec::from_iter(miss..miss + uncoded.len() as u32), true, &mut codes);
                if entries.joined().len() > 16 * codes.len() {
                    let place = |&code: &u32| {
                        code.checked_sub(miss).map_or((entries, code as usize), |own| (uncoded, own as usize))
                    };
                    return Some(Dense::Strings(Strings::gather(codes.iter().map(place))));
                }
                let mut both =
                    StringsBuilder::new(entries.len() + uncoded.len(), entries.joined().len() + uncoded.joined().len());
                [entries, uncoded].into_iter().for_each(|strings| both.append(strings));
                Some(Dense::Strings(gather(&both.finish(), &codes)))
            }
            _ => None,
        }
    }
}

/// The strings at some positions.
pub fn gather(strings: &Strings, positions: &[u32]) -> Strings {
    let (offsets, mut places) = (&strings.offsets[..], Vec::with_capacity(positions.len()));
    vectorized(
        #[inline(always)]
        || places.extend(positions.iter().map(|&at| offsets[at as usize..].first_chunk().copied().unwrap_or([0; 2]))),
    );
    let longest = vectorized(
        #[inline(always)]
        || places.iter().fold(0, |longest, [start, end]| longest.max(end - start)),
    );
    // A few entries would all be too near their end for whole moves.
    let padded = (strings.bytes.len() < 4096).then(|| [&strings.bytes[..], &[0; 64]].concat());
    let (mut out, places) = (
        StringsBuilder::new(positions.len(), 0),
        places.iter().map(|&[start, end]| (start as usize, (end - start) as usize)),
    );
    out.extend_from(padded.as_deref().unwrap_or(&strings.bytes), longest as usize, places);
    out.finish()
}
