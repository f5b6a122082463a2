//! Reading a pipe without holding up its writer.
//!
//! Linux locks a pipe while it copies from it, and the writer spins meanwhile. Splicing the pages
//! to a private pipe takes the lock only briefly, and the copy is then made from there. Elsewhere,
//! and for what is not a pipe, the twin is a plain read.

#![allow(unsafe_code)]

use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::Reader;

#[cfg(not(target_os = "linux"))]
pub fn reader(file: File, _: Arc<AtomicBool>) -> Reader {
    Box::new(file)
}

/// A read that waits for the writer fails soon after `cancelled` is set.
#[cfg(target_os = "linux")]
pub fn reader(file: File, cancelled: Arc<AtomicBool>) -> Reader {
    // Enlarging works only on a pipe, and only within the user's quota.
    match std::io::pipe() {
        Ok((relayed, relay)) if linux::enlarge(&file) && linux::enlarge(&relay) => {
            Box::new(linux::Relay { file, relay, relayed, pending: 0, cancelled })
        }
        _ => Box::new(file),
    }
}

#[cfg(target_os = "linux")]
mod linux {
    use std::fs::File;
    use std::io::{self, PipeReader, PipeWriter, Read};
    use std::os::fd::AsRawFd;
    use std::ptr::null_mut;
    use std::sync::Arc;
    use std::sync::atomic::{AtomicBool, Ordering};

    /// The most that Linux lets any user give a pipe, up from 64 KB.
    const CAPACITY: usize = 1 << 20;

    const PATIENCE_MS: libc::c_int = 100;

    pub fn enlarge(pipe: &impl AsRawFd) -> bool {
        // SAFETY: the call takes no pointer, and `pipe` keeps the descriptor open.
        unsafe { libc::fcntl(pipe.as_raw_fd(), libc::F_SETPIPE_SZ, CAPACITY as libc::c_int) >= 0 }
    }

    pub struct Relay {
        pub file: File,
        pub relay: PipeWriter,
        pub relayed: PipeReader,
        /// The bytes in the private pipe.
        pub pending: usize,
        pub cancelled: Arc<AtomicBool>,
    }

    impl Read for Relay {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            if self.pending == 0 {
                let mut waiting = libc::pollfd { fd: self.file.as_raw_fd(), events: libc::POLLIN, revents: 0 };
                // SAFETY: the pointer is to one `pollfd`, which outlives the call.
                while unsafe { libc::poll(&mut waiting, 1, PATIENCE_MS) } == 0 {
                    if self.cancelled.load(Ordering::Relaxed) {
                        return Err(io::Error::other("the load was stopped"));
                    }
                }
                // SAFETY: null offsets are what pipes take, and `self` keeps both descriptors open.
                let moved = unsafe {
                    libc::splice(self.file.as_raw_fd(), null_mut(), self.relay.as_raw_fd(), null_mut(), CAPACITY, 0)
                };
                self.pending = usize::try_from(moved).map_err(|_| io::Error::last_os_error())?;
            }
            let count = if self.pending == 0 { 0 } else { self.relayed.read(buffer)? };
            self.pending -= count;
            Ok(count)
        }
    }
}
