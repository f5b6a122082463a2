//! What a statement gives: its columns, its rows and its count.

use std::sync::Arc;

use longshore_core::{Error, Result};

use super::{Buffer, C_CHAR, C_WCHAR, Link, NULL_DATA, STATEMENT, Statement, WITH_INFO, text};

const NO_DATA: i16 = 100;
const ROWS_FETCHED_PTR: i32 = 26;
const ROW_ARRAY_SIZE: i32 = 27;
const DESC_TYPE_NAME: u16 = 14;

/// A column of a result.
pub struct Description {
    pub label: String,
    pub type_name: String,
    /// Its SQL type, size and digits.
    pub ty: (i16, usize, i16),
    pub nullable: bool,
}

impl Statement {
    /// Whether a driver writes only 32 bits of a length.
    pub fn probe(link: &Arc<Link>) -> Result<bool> {
        let (mut statement, mut buffer) = (Self::of_types(link)?, Buffer::new(link, C_CHAR, 256, 1));
        buffer.lengths[0] = i64::MAX;
        statement.bind(vec![buffer], 1)?;
        match statement.fetch()? {
            0 => Err(Error::refused("the driver lists no types, so the width of its lengths is unknown")),
            _ => Ok(statement.columns[0].lengths[0] >> 32 == i64::MAX >> 32),
        }
    }

    pub fn describe(&self) -> Result<Vec<Description>> {
        let (library, mut count) = (self.link.library, 0);
        self.check(unsafe { (library.column_count)(self.handle, &mut count) })?;
        let column = |number: i16| {
            let (mut label, mut type_name, (mut ty, mut size, mut digits, mut nullable)) =
                ([0; 1024], [0u8; 256], (0, 0, 0, 1));
            self.check(unsafe {
                (library.describe)(
                    self.handle,
                    number as u16,
                    label.as_mut_ptr(),
                    1023,
                    &mut 0,
                    &mut ty,
                    &mut size,
                    &mut digits,
                    &mut nullable,
                )
            })?;
            unsafe {
                (library.attribute)(
                    self.handle,
                    number as u16,
                    DESC_TYPE_NAME,
                    type_name.as_mut_ptr().cast(),
                    255,
                    &mut 0,
                    &mut 0,
                )
            };
            // A driver that knows no size says 0, or a negative number.
            let size = (size as i32).max(0) as usize;
            Ok(Description {
                label: text(&label),
                type_name: text(&type_name),
                ty: (ty, size, digits),
                nullable: nullable != 0,
            })
        };
        (1..=count).map(column).collect()
    }

    /// Has each fetch fill these buffers of the first columns, with so many rows.
    pub fn bind(&mut self, buffers: Vec<Buffer>, rows: usize) -> Result<()> {
        assert!(self.columns.is_empty() && buffers.iter().all(|buffer| buffer.rows >= rows));
        self.columns = buffers;
        self.set(ROW_ARRAY_SIZE, rows).and_then(|()| self.count_in(ROWS_FETCHED_PTR, 0))?;
        for at in 0..self.columns.len() {
            let Buffer { c_type, width, words, lengths, .. } = &mut self.columns[at];
            let outcome = unsafe {
                (self.link.library.bind_column)(
                    self.handle,
                    at as u16 + 1,
                    *c_type,
                    words.as_mut_ptr().cast(),
                    *width as i64,
                    lengths.as_mut_ptr(),
                )
            };
            self.check(outcome)?;
        }
        Ok(())
    }

    pub fn buffers(&self) -> &[Buffer] {
        &self.columns
    }

    /// Fetches the next rows after [`Self::bind`], and returns their number.
    pub fn fetch(&mut self) -> Result<usize> {
        let outcome = self.check(unsafe { (self.link.library.fetch)(self.handle) })?;
        // A row that has failed, or a value with a substitute or without its fraction, is only a warning to the driver.
        let is_fault =
            |(state, _): &(String, String)| !state.starts_with('0') || ["01517", "01S01", "01S07"].contains(&&**state);
        match (outcome == WITH_INFO)
            .then(|| self.link.diagnostics(STATEMENT, self.handle).into_iter().find(is_fault))
            .flatten()
        {
            Some((state, message)) => Err(Error::of_server(&state, message)),
            None => Ok(if outcome == NO_DATA { 0 } else { self.counter(0) as usize }),
        }
    }

    /// The rows that it has changed, if the driver says.
    pub fn changed_rows(&self) -> Option<u64> {
        let mut count = 0;
        self.check(unsafe { (self.link.library.row_count)(self.handle, &raw mut count) }).ok()?;
        if self.link.is_narrow { i64::from(count as i32) } else { count }.try_into().ok()
    }

    /// Makes one of the fetched rows the one that [`Self::get`] reads.
    pub fn position(&self, row: usize) -> Result<()> {
        self.check(unsafe { (self.link.library.position)(self.handle, row as u64 + 1, 0, 0) }).map(drop)
    }

    /// Appends a value of any length, piece by piece. Returns false for NULL.
    pub fn get(&self, column: usize, c_type: i16, out: &mut Vec<u8>) -> Result<bool> {
        let (terminator, mut room) = (usize::from(c_type == C_CHAR) + 2 * usize::from(c_type == C_WCHAR), 256);
        loop {
            let (mut piece, mut length) = (vec![0u64; room / 8], 0);
            let outcome = unsafe {
                (self.link.library.get)(
                    self.handle,
                    column as u16 + 1,
                    c_type,
                    piece.as_mut_ptr().cast(),
                    room as i64,
                    &mut length,
                )
            };
            let (length, piece) = (i64::from(length as i32), &bytemuck::cast_slice(&piece)[..room - terminator]);
            match (self.check(outcome)?, usize::try_from(length)) {
                (NO_DATA, _) => return Ok(true),
                _ if length == NULL_DATA => return Ok(false),
                (0, Ok(length)) | (WITH_INFO, Ok(length @ 1..)) if length <= piece.len() => {
                    return Ok((out.extend_from_slice(&piece[..length]), true).1);
                }
                // A piece may end early, so as not to cut a character.
                _ if c_type == C_CHAR => out.extend_from_slice(
                    &piece[..piece.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1).max(piece.len() - 3)],
                ),
                _ => out.extend_from_slice(piece),
            }
            room = (usize::try_from(length).unwrap_or(0) + 8)
                .next_multiple_of(8)
                .clamp(2 * room, (2 * room).max(16 << 20));
        }
    }
}
