//! Starting the disk early, so that a file's last `fsync` has little left to wait for.

#![allow(unsafe_code)]

use std::fs::File;

/// Asks the system to begin writing the whole pages of a range. It is a hint: durability comes
/// from `fsync` alone, which also reports any failure.
#[cfg(target_os = "linux")]
pub fn start(file: &File, offset: u64, length: u64) {
    use std::os::fd::AsRawFd;
    // A page that the next append also touches would be written twice, and make that append wait.
    const PAGE: u64 = 64 << 10;
    let (first, end) = (offset / PAGE * PAGE, (offset + length) / PAGE * PAGE);
    if first < end {
        // SAFETY: the call takes no pointer, and `file` keeps the descriptor open.
        unsafe { libc::sync_file_range(file.as_raw_fd(), first as _, (end - first) as _, libc::SYNC_FILE_RANGE_WRITE) };
    }
}

/// Other systems take no such hint.
#[cfg(not(target_os = "linux"))]
pub fn start(_: &File, _: u64, _: u64) {}
