//! Where Db2's command line prints everything: standard output, and the files of -z and -r.

use std::fs::File;
use std::io::{IsTerminal, Write};
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use longshore_core::{IoContext, Result};

use super::flags::Flags;
use crate::output;

struct Console {
    is_silent: bool,
    copy: Option<File>,
    report: Option<File>,
}

static CONSOLE: Mutex<Console> = Mutex::new(Console { is_silent: false, copy: None, report: None });

fn console() -> MutexGuard<'static, Console> {
    CONSOLE.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn append(path: &PathBuf) -> Result<File> {
    File::options()
        .create(true)
        .append(true)
        .open(path)
        .doing("open", path)
        .map_err(|error| error.coded(("DB21005E", "")))
}

pub fn follow(flags: &Flags) -> Result<()> {
    let (copy, report) = (flags.copy.as_ref().map(append).transpose()?, flags.report.as_ref().map(append).transpose()?);
    *console() = Console { is_silent: flags.is_silent, copy, report };
    Ok(())
}

/// A script gets data as it is, and a terminal gets nothing that could act on it.
fn write(text: &str, is_result: bool) -> Result<()> {
    let Console { is_silent, copy, report } = &mut *console();
    for file in copy.iter_mut().chain(report.iter_mut().filter(|_| is_result)) {
        file.write_all(text.as_bytes()).doing("write", "the file of -z or -r")?;
    }
    match (is_silent, std::io::stdout().is_terminal()) {
        (true, _) => Ok(()),
        (_, true) => output::result(Vec::from_iter(text.split('\n').map(output::harmless)).join("\n").as_bytes()),
        (_, false) => output::result(text.as_bytes()),
    }
}

pub fn result(text: &str) -> Result<()> {
    write(text, true)
}

/// A message that nobody can read is no reason to fail.
pub fn print(text: &str) {
    drop(write(text, false));
}
