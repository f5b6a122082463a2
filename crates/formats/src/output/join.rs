//! Joining columns of finished fields into records.
//!
//! A field is copied by moves of a fixed size, whose excess the next field overwrites. The plain twin
//! is in the test.

#![allow(unsafe_code)]

use std::borrow::Cow;

use longshore_core::Strings;
use longshore_core::simd::vectorized;

const MOVE: usize = 32;

/// Appends every row. With separators, the first stands between fields and the second ends each row.
pub fn join(columns: &[Strings], separators: Option<[u8; 2]>, out: &mut Vec<u8>) {
    let (Some(rows), gap) = (columns.iter().map(Strings::len).min(), usize::from(separators.is_some())) else { return };
    let (mut size, mut padded, [between, last]) = (0, Vec::new(), separators.unwrap_or_default());
    for fields in columns {
        let (offsets, start) = (&fields.offsets[..=rows], fields.offsets[0] as usize);
        let descends = vectorized(
            #[inline(always)]
            || offsets.iter().zip(&offsets[1..]).fold(false, |any, (offset, next)| any | (offset > next)),
        );
        assert!(!descends && offsets[0] >= 0, "offsets ascend");
        let end = offsets[rows] as usize;
        let with_room = || [&fields.bytes[start..end], &[0; MOVE]].concat().into();
        padded.push((offsets, fields.bytes.get(start..end + MOVE).map_or_else(with_room, Cow::Borrowed)));
        size += end - start + gap * rows;
    }
    out.reserve(size + MOVE + 1);
    let mut cursors: Vec<_> = padded.iter().map(|(offsets, bytes)| (offsets.as_ptr(), bytes.as_ptr())).collect();
    // SAFETY: each column has `rows + 1` ascending offsets, and a move's worth of bytes after its last
    // field. `out` has room for all fields and gaps and for one more move, and each is written before
    // the length covers it.
    vectorized(
        #[inline(always)]
        || unsafe {
            let mut to = out.as_mut_ptr().add(out.len());
            for row in 0..rows {
                for (offsets, from) in &mut cursors {
                    let (length, mut copied) = ((*offsets.add(row + 1) - *offsets.add(row)) as usize, MOVE);
                    to.cast::<[u8; MOVE]>().write(from.cast::<[u8; MOVE]>().read());
                    while copied < length {
                        to.add(copied).cast::<[u8; MOVE]>().write(from.add(copied).cast::<[u8; MOVE]>().read());
                        copied += MOVE;
                    }
                    *to.add(length) = between;
                    (to, *from) = (to.add(length + gap), from.add(length));
                }
                *to.sub(gap) = last;
            }
            out.set_len(out.len() + size);
        },
    );
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_are_joined_as_slices_are() {
        let mut random = fastrand::Rng::with_seed(23);
        for _ in 0..300 {
            let (rows, separators) = (random.usize(..9), random.bool().then_some(*b",\n"));
            let column = |_| (0..rows).map(|_| vec![random.u8(..); random.usize(..100) >> random.u32(..6)]).collect();
            let (columns, mut out): (Vec<Strings>, _) = ((0..3).map(column).collect(), b"before".to_vec());
            join(&columns, separators, &mut out);
            let (between, last) = separators.as_ref().map_or((&[][..], &[][..]), |both| both.split_at(1));
            let record =
                |row| [&columns.iter().map(|column| column.get(row)).collect::<Vec<_>>().join(between), last].concat();
            assert_eq!(out, [b"before".to_vec(), (0..rows).flat_map(record).collect()].concat());
        }
    }
}
