//! Matching keys that do not fit in memory. Both sides go to a temporary file in shares by their hash,
//! and each share is then matched by itself.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use longshore_core::{IoContext, Result, Strings, StringsBuilder, parallel};
use roaring::MultiOps;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::form::Side;
use super::set::ByteSet;
use crate::{Budget, RowNumbers};

/// So many bytes of a share are matched at once.
const PIECE: usize = 1 << 20;

/// An entry is its row's number in 8 bytes, its key's length in 4, and the key.
struct Spilled<'a> {
    file: File,
    folder: &'a Path,
    /// For each row group, where each share starts and the last one ends.
    starts: Vec<Vec<u64>>,
}

impl<'a> Spilled<'a> {
    fn new(side: &Side, shares: usize, folder: &'a Path, threads: usize) -> Result<Self> {
        let (file, end) =
            (tempfile::tempfile_in(folder).doing("create a temporary file in", folder)?, AtomicU64::new(0));
        let starts = parallel::map(threads, side.rows.group_count(), |group| {
            let ((keys, rows), mut entries) = (side.keys(group)?, vec![Vec::new(); shares]);
            for (key, row) in keys.iter().zip(rows) {
                let share = &mut entries[xxh3_64_with_seed(key, 1) as usize % shares];
                share.extend(row.to_le_bytes());
                share.extend((key.len() as u32).to_le_bytes());
                share.extend_from_slice(key);
            }
            let bytes = entries.concat();
            let mut starts = vec![end.fetch_add(bytes.len() as u64, Relaxed)];
            entries.iter().for_each(|share| starts.push(starts[starts.len() - 1] + share.len() as u64));
            file.write_all_at(&bytes, starts[0]).doing("write keys to a temporary file in", folder).map(|()| starts)
        })?;
        Ok(Self { file, folder, starts })
    }

    /// Calls `each` with the keys of a share and the numbers of their rows, some at a time.
    fn read(&self, share: usize, mut each: impl FnMut(Strings, Vec<u64>)) -> Result<()> {
        let mut bytes = Vec::new();
        for (group, starts) in self.starts.iter().enumerate() {
            let known = bytes.len();
            bytes.resize(known + (starts[share + 1] - starts[share]) as usize, 0);
            self.file
                .read_exact_at(&mut bytes[known..], starts[share])
                .doing("read keys from a temporary file in", self.folder)?;
            if bytes.len() < PIECE && group + 1 < self.starts.len() {
                continue;
            }
            let (mut keys, mut rows, mut rest) = (StringsBuilder::new(0, bytes.len()), Vec::new(), &bytes[..]);
            while let Some((row, after)) = rest.split_first_chunk()
                && let Some((length, after)) = after.split_first_chunk()
                && let Some((key, after)) = after.split_at_checked(u32::from_le_bytes(*length) as usize)
            {
                keys.push(key);
                rows.push(u64::from_le_bytes(*row));
                rest = after;
            }
            each(keys.finish(), rows);
            bytes.clear();
        }
        Ok(())
    }
}

/// As [`super::matching`], where the keys of `build` would take so many bytes.
pub fn matching(probe: &Side, build: &Side, is_among: bool, bytes: usize, budget: Budget) -> Result<RowNumbers> {
    let (shares, folder) = ((2 * bytes).div_ceil(budget.memory.max(1)) * budget.threads, &probe.rows.folder.path);
    let known = Spilled::new(build, shares, folder, budget.threads)?;
    let asked = Spilled::new(probe, shares, folder, budget.threads)?;
    let of_share = |share: usize| {
        let (mut parts, mut matched) = (Vec::new(), RowNumbers::new());
        known.read(share, |keys, _| parts.push(keys))?;
        let set = ByteSet::new(parts, 1)?;
        asked.read(share, |keys, rows| matched.extend(set.contains(&keys).select(&rows, is_among)))?;
        Ok(matched)
    };
    Ok(parallel::map(budget.threads, shares, of_share)?.union())
}
