//! Signs of life of this process, which move while no phase's counter does.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use crate::without_passwords;

static BYTES_READ: AtomicU64 = AtomicU64::new(0);
static AWAITED: Mutex<Option<String>> = Mutex::new(None);

/// Counts bytes that have come from a file, a pipe, a server or a table.
pub fn count_read(bytes: usize) {
    BYTES_READ.fetch_add(bytes as u64, Relaxed);
}

/// All of those so far.
pub fn bytes_read() -> u64 {
    BYTES_READ.load(Relaxed)
}

/// Says whose lock is being waited for, or that none is.
pub fn set_awaited(holder: Option<String>) {
    *AWAITED.lock().unwrap_or_else(PoisonError::into_inner) = holder;
}

/// Whose lock that is.
pub fn awaited() -> Option<String> {
    AWAITED.lock().unwrap_or_else(PoisonError::into_inner).clone()
}

/// What others call this process: its number and the start of its command. A password stands in a statement or an
/// address, or in a shell command of any form, which is therefore left out.
pub fn identity() -> String {
    let arguments = std::env::args_os().map(|argument| argument.to_string_lossy().into_owned());
    let mut words = Vec::from_iter(arguments.take_while(|argument| !argument.starts_with("--exec")).take(20));
    words.iter_mut().take(1).for_each(|program| *program = program.rsplit('/').next().unwrap_or_default().into());
    // A blank in a password would end a URL within a command.
    for argument in &mut words {
        if argument.split_once("://").is_some_and(|(scheme, _)| !scheme.contains(' ')) {
            *argument = argument.replace(' ', "%20");
        }
    }
    let command = Vec::from_iter(words.iter().flat_map(|argument| argument.split_whitespace())).join(" ");
    format!("process {} ({:.120})", std::process::id(), without_passwords(&command))
}
