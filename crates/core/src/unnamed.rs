//! Files that have no name until they are whole, so that a killed process leaves nothing behind.

#![allow(unsafe_code)]

use std::ffi::CString;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// An empty file for a folder, if the system and the file system can make one without a name.
#[cfg(target_os = "linux")]
pub fn create_in(folder: &Path, mode: u32) -> Option<File> {
    use std::os::unix::fs::OpenOptionsExt;
    let file = File::options().write(true).custom_flags(libc::O_TMPFILE).mode(mode).open(folder).ok()?;
    path_of(&file).exists().then_some(file)
}

/// Other systems have no such files.
#[cfg(not(target_os = "linux"))]
pub fn create_in(_: &Path, _: u32) -> Option<File> {
    None
}

/// The path by which this process can open it again.
pub fn path_of(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

/// Gives it a name that no other file has.
pub fn link(file: &File, name: &Path) -> io::Result<()> {
    let (from, to) = (CString::new(path_of(file).as_os_str().as_bytes())?, CString::new(name.as_os_str().as_bytes())?);
    // SAFETY: both paths end in NUL and outlive the call.
    let status =
        unsafe { libc::linkat(libc::AT_FDCWD, from.as_ptr(), libc::AT_FDCWD, to.as_ptr(), libc::AT_SYMLINK_FOLLOW) };
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
