//! The part of a stream that workers are using.
//!
//! A thread of its own reads a little ahead of what they ask for, so that a producer or a
//! decompressor runs beside the parsing. Blocks are dropped once released; none goes to disk.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::sync::Arc;

use parking_lot::{Condvar, Mutex};

use super::{Reader, Scratch};

/// Blocks read beyond the last one asked for.
const AHEAD: u64 = 2;

pub struct Window(Arc<Shared>);

struct Shared {
    block: u64,
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    /// The number of the first block held.
    first: u64,
    blocks: VecDeque<Arc<Vec<u8>>>,
    wanted: u64,
    /// Released blocks, to be filled again without being cleared first.
    spare: Vec<Vec<u8>>,
    /// How the stream ended, once no block will be added.
    end: Option<io::Result<()>>,
}

/// The next `length` bytes, or fewer at the end.
pub fn read_block(reader: &mut Reader, length: usize) -> io::Result<Vec<u8>> {
    let mut block = Vec::with_capacity(length);
    reader.take(length as u64).read_to_end(&mut block)?;
    if block.len() < length / 2 {
        block.shrink_to_fit();
    }
    Ok(block)
}

/// Overwrites a block, and shortens it if the stream ends.
fn refill(reader: &mut Reader, mut block: Vec<u8>) -> io::Result<Vec<u8>> {
    let mut filled = 0;
    while filled < block.len() {
        match reader.read(&mut block[filled..]) {
            Ok(0) => block.truncate(filled),
            Ok(count) => filled += count,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(block)
}

impl Window {
    /// Goes on reading a stream in blocks the size of its first.
    pub fn start(first: Vec<u8>, reader: Reader) -> io::Result<Self> {
        let block = first.len() as u64;
        let state = State { first: 0, blocks: [Arc::new(first)].into(), wanted: 0, spare: Vec::new(), end: None };
        let shared = Arc::new(Shared { block, state: Mutex::new(state), changed: Condvar::new() });
        let window = Self(shared.clone());
        // It is never joined: after a failure it may wait for ever on a silent pipe.
        std::thread::Builder::new().name("reader".into()).spawn(move || shared.fill(reader))?;
        Ok(window)
    }

    /// The block with this number, unless the stream ends before it.
    fn block(&self, number: u64) -> io::Result<Option<Arc<Vec<u8>>>> {
        let mut state = self.0.state.lock();
        if number > state.wanted {
            state.wanted = number;
            self.0.changed.notify_all();
        }
        self.0
            .changed
            .wait_while(&mut state, |state| number >= state.first + state.blocks.len() as u64 && state.end.is_none());
        let index = number.checked_sub(state.first).ok_or_else(|| io::Error::other("a stream cannot be read twice"))?;
        match (state.blocks.get(index as usize), &state.end) {
            (None, Some(Err(error))) => Err(io::Error::new(error.kind(), error.to_string())),
            (block, _) => Ok(block.cloned()),
        }
    }

    /// Bytes within one block are lent from it, and others are copied.
    pub fn read<'a>(&self, offset: u64, length: usize, scratch: &'a mut Scratch) -> io::Result<&'a [u8]> {
        scratch.buffer.clear();
        while scratch.buffer.len() < length {
            let at = offset + scratch.buffer.len() as u64;
            let Some(block) = self.block(at / self.0.block)? else { break };
            let start = block.len().min((at % self.0.block) as usize);
            if scratch.buffer.is_empty() && start + length <= block.len() {
                scratch.block = block;
                return Ok(&scratch.block[start..start + length]);
            }
            scratch.buffer.extend_from_slice(&block[start..block.len().min(start + length - scratch.buffer.len())]);
            if (block.len() as u64) < self.0.block {
                break;
            }
        }
        Ok(&scratch.buffer)
    }

    pub fn release(&self, offset: u64) {
        let mut state = self.0.state.lock();
        while state.first < offset / self.0.block
            && let Some(block) = state.blocks.pop_front()
        {
            state.spare.extend(Arc::into_inner(block));
            state.first += 1;
        }
    }

    pub fn cancel(&self) {
        self.0.state.lock().end.get_or_insert_with(|| Err(io::Error::other("the load was stopped")));
        self.0.changed.notify_all();
    }
}

impl Drop for Window {
    fn drop(&mut self) {
        self.cancel();
    }
}

impl Shared {
    fn fill(&self, mut reader: Reader) {
        for number in 1.. {
            let mut state = self.state.lock();
            self.changed.wait_while(&mut state, |state| number > state.wanted + AHEAD && state.end.is_none());
            if state.end.is_some() {
                return;
            }
            let spare = state.spare.pop();
            let read = || refill(&mut reader, spare.unwrap_or_else(|| vec![0; self.block as usize]));
            match parking_lot::MutexGuard::unlocked(&mut state, read) {
                Ok(block) => {
                    if (block.len() as u64) < self.block {
                        state.end.get_or_insert(Ok(()));
                    }
                    state.blocks.push_back(Arc::new(block));
                }
                Err(error) => state.end = Some(Err(error)),
            }
            self.changed.notify_all();
        }
    }
}
