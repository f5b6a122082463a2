//! The part of a stream that workers are using.
//!
//! The worker that first needs a block reads it, so the block is in that core's cache and no
//! further thread competes for the cores. Each block repeats the start of the next, where its last
//! record usually ends. Blocks are dropped once released; none goes to disk.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Reader, Scratch};

/// The most bytes that a block has beyond its own.
const OVERLAP: usize = 32 << 10;

pub struct Window {
    /// The bytes from the start of one block to the start of the next.
    step: usize,
    held: Mutex<Held>,
    /// Locked for the time of a read, which `held` is not.
    stream: Mutex<Stream>,
}

#[derive(Default)]
struct Held {
    /// The number of the first block.
    first: u64,
    blocks: VecDeque<Arc<Vec<u8>>>,
    /// Released blocks, to be filled again without being cleared first.
    spare: Vec<Vec<u8>>,
}

struct Stream {
    reader: Reader,
    /// What has been read of the next block.
    ahead: Vec<u8>,
    /// How the reader ended, once it has.
    end: Option<io::Result<()>>,
}

/// The next `length` bytes, or fewer at the end.
pub fn read_block(reader: &mut Reader, length: usize) -> io::Result<Vec<u8>> {
    let mut block = Vec::with_capacity(length + OVERLAP);
    reader.take(length as u64).read_to_end(&mut block)?;
    if block.len() < length / 2 {
        block.shrink_to_fit();
    }
    Ok(block)
}

impl Stream {
    /// Overwrites a block with the next bytes, and shortens it if the stream ends.
    fn fill(&mut self, block: &mut Vec<u8>, step: usize) {
        let mut filled = self.ahead.len();
        block[..filled].copy_from_slice(&self.ahead);
        while filled < block.len() && self.end.is_none() {
            match self.reader.read(&mut block[filled..]) {
                Ok(0) => self.end = Some(Ok(())),
                Ok(count) => filled += count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => self.end = Some(Err(error)),
            }
        }
        block.truncate(filled);
        self.ahead = block[step.min(filled)..].to_vec();
    }
}

impl Window {
    /// Goes on with a stream in blocks the size of what has been read.
    pub fn new(first: Vec<u8>, reader: Reader) -> Self {
        Self {
            step: first.len(),
            held: Mutex::default(),
            stream: Mutex::new(Stream { reader, ahead: first, end: None }),
        }
    }

    fn held_block(&self, number: u64) -> io::Result<Option<Arc<Vec<u8>>>> {
        let held = self.held.lock();
        let index = number.checked_sub(held.first).ok_or_else(|| io::Error::other("a stream cannot be read twice"))?;
        Ok(held.blocks.get(index as usize).cloned())
    }

    /// The block with this number, which is short or empty if the stream ends.
    fn block(&self, number: u64) -> io::Result<Arc<Vec<u8>>> {
        if let Some(block) = self.held_block(number)? {
            return Ok(block);
        }
        let mut stream = self.stream.lock();
        loop {
            match (self.held_block(number)?, &stream.end) {
                (Some(block), _) => return Ok(block),
                (None, Some(Err(error))) => return Err(io::Error::new(error.kind(), error.to_string())),
                (None, Some(Ok(()))) if stream.ahead.is_empty() => return Ok(Arc::default()),
                _ => {}
            }
            let spare = self.held.lock().spare.pop();
            let mut block = spare.unwrap_or_default();
            block.resize(self.step + self.step.min(OVERLAP), 0);
            stream.fill(&mut block, self.step);
            if !matches!(stream.end, Some(Err(_))) {
                self.held.lock().blocks.push_back(Arc::new(block));
            }
        }
    }

    /// Bytes within one block are lent from it, and others are copied.
    pub fn read<'a>(&self, offset: u64, length: usize, scratch: &'a mut Scratch) -> io::Result<&'a [u8]> {
        scratch.buffer.clear();
        while scratch.buffer.len() < length {
            let at = offset + scratch.buffer.len() as u64;
            let block = self.block(at / self.step as u64)?;
            let start = (at % self.step as u64) as usize;
            if scratch.buffer.is_empty() && start + length <= block.len() {
                scratch.block = block;
                return Ok(&scratch.block[start..start + length]);
            }
            match block.get(start..block.len().min(start + length - scratch.buffer.len())) {
                None | Some([]) => break,
                Some(bytes) => scratch.buffer.extend_from_slice(bytes),
            }
        }
        Ok(&scratch.buffer)
    }

    pub fn release(&self, offset: u64) {
        let mut held = self.held.lock();
        while held.first < offset / self.step as u64
            && let Some(block) = held.blocks.pop_front()
        {
            held.spare.extend(Arc::into_inner(block));
            held.first += 1;
        }
    }
}
