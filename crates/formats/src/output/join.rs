//! Joining columns of finished fields into records.

use std::ops::Range;

use longshore_core::Strings;

/// A field up to this long is copied by one move of this size.
const MOVE: usize = 32;

/// Appends some rows. With separators, the first stands between fields and the second ends each row.
pub fn join(columns: &[Strings], rows: Range<usize>, separators: Option<[u8; 2]>, out: &mut Vec<u8>) {
    let columns: Vec<(&[i32], &[u8])> = columns.iter().map(|fields| (&fields.offsets[..], &fields.bytes[..])).collect();
    let (gap, [between, last]) = (usize::from(separators.is_some()), separators.unwrap_or_default());
    let size: usize =
        columns.iter().map(|(offsets, _)| (offsets[rows.end] - offsets[rows.start]) as usize + gap * rows.len()).sum();
    let mut at = out.len();
    out.resize(at + size + MOVE + 1, 0);
    let text = &mut out[..];
    for row in rows.filter(|_| !columns.is_empty()) {
        for (offsets, bytes) in &columns {
            let (start, length) = (offsets[row] as usize, (offsets[row + 1] - offsets[row]) as usize);
            if let Some(short) = bytes[start..].first_chunk::<MOVE>() {
                text[at..at + MOVE].copy_from_slice(short);
            }
            if length > MOVE || start + MOVE > bytes.len() {
                text[at..at + length].copy_from_slice(&bytes[start..start + length]);
            }
            text[at + length] = between;
            at += length + gap;
        }
        text[at - gap] = last;
    }
    out.truncate(at);
}
