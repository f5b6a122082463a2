//! How the `parquet` crate gets at an input, and what becomes of its failures.

use std::cell::Cell;
use std::io::{self, BufReader, Read};
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Once};

use bytes::Bytes;
use longshore_core::Error;
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};

use crate::input::{Input, Scratch};

/// An input as the crate reads it.
#[derive(Clone)]
pub struct Shared(pub Arc<Input>);

impl Length for Shared {
    fn len(&self) -> u64 {
        self.0.length().unwrap_or(0)
    }
}

pub struct Reading(Shared, u64);

impl Read for Reading {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut scratch = Scratch::default();
        let bytes = self.0.0.read(self.1, buffer.len(), &mut scratch).map_err(io::Error::other)?;
        buffer[..bytes.len()].copy_from_slice(bytes);
        self.1 += bytes.len() as u64;
        Ok(bytes.len())
    }
}

impl ChunkReader for Shared {
    type T = BufReader<Reading>;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        Ok(BufReader::with_capacity(512, Reading(self.clone(), start)))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        if start.saturating_add(length as u64) > self.len() {
            return Err(ParquetError::EOF(format!("{length} bytes at byte {start} are past its end")));
        }
        self.0.read_owned(start, length).map(Into::into).map_err(|error| ParquetError::External(error.into()))
    }
}

/// Runs the crate, which panics at some damaged files, and says what went wrong.
pub fn guarded<T, E: ToString>(work: impl FnOnce() -> Result<T, E>) -> Result<T, String> {
    thread_local!(static IS_GUARDED: Cell<bool> = const { Cell::new(false) });
    static QUIETENED: Once = Once::new();
    QUIETENED.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !IS_GUARDED.get() {
                usual(info)
            }
        }));
    });
    IS_GUARDED.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    IS_GUARDED.set(false);
    outcome.map_err(|_| "its contents contradict one another".to_owned())?.map_err(|error| error.to_string())
}

pub fn damaged(input: &str, problem: String) -> Error {
    Error::refused(format!("{input} cannot be read as Parquet, and may be cut off or damaged: {problem}"))
}
