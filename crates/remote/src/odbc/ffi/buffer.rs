//! The memory that a driver reads parameters from, and fetches values into.

use super::{Link, NULL_DATA};

/// One column's values for some rows, each in a slot of one width.
pub struct Buffer {
    pub c_type: i16,
    pub width: usize,
    pub(super) rows: usize,
    pub(super) words: Vec<u64>,
    pub(super) lengths: Vec<i64>,
    is_narrow: bool,
}

impl Buffer {
    pub fn new(link: &Link, c_type: i16, width: usize, rows: usize) -> Self {
        Self {
            c_type,
            width,
            rows,
            words: vec![0; (width * rows).div_ceil(8)],
            lengths: vec![0; rows],
            is_narrow: link.is_narrow,
        }
    }

    pub fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(&self.words)
    }

    /// The length of a row's whole value, which may be more than its slot holds, or negative.
    #[inline]
    pub fn length(&self, row: usize) -> i64 {
        if self.is_narrow { bytemuck::cast_slice::<_, i32>(&self.lengths)[row].into() } else { self.lengths[row] }
    }

    pub fn set(&mut self, row: usize, value: Option<&[u8]>) {
        let (length, bytes) = (value.map_or(NULL_DATA, |value| value.len() as i64), value.unwrap_or_default());
        bytemuck::cast_slice_mut(&mut self.words)[row * self.width..][..self.width][..bytes.len()]
            .copy_from_slice(bytes);
        match self.is_narrow {
            true => bytemuck::cast_slice_mut(&mut self.lengths)[row] = length as i32,
            false => self.lengths[row] = length,
        }
    }
}
