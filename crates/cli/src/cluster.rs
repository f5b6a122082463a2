//! `--cluster`, which only the binary with Ballista in it can honour.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use longshore_core::{Error, Result};

const BINARY: &str = "longshore-cluster";

/// Has this process work through a scheduler, with the certificates in a folder if it needs any.
pub type Join = fn(&str, Option<&Path>) -> Result<()>;

/// Becomes that binary, from beside this one or else from the path. It returns only if there is none.
pub fn hand_over(arguments: &[OsString]) -> Error {
    let beside = std::env::current_exe().ok().map(|own| own.with_file_name(BINARY)).filter(|path| path.exists());
    let error = Command::new(beside.unwrap_or(BINARY.into())).args(arguments).exec();
    Error::refused(format!("--cluster needs {BINARY} beside longshore or on the path, and that cannot be run: {error}"))
}
