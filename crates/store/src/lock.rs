//! A table's locks between processes. Each is a file that names its holder, and the system frees it when that dies.
//!
//! Whoever has the *turn* is the only one that can commit. A holder who also has the *access* lock makes other
//! writers wait before they begin, and perhaps readers too.

use std::fs::{self, File, TryLockError};
use std::io::{ErrorKind, Write};
use std::path::Path;
use std::sync::{LazyLock, mpsc};
use std::time::Duration;

use longshore_core::{Error, IoContext, Result, TableName, activity};
use parking_lot::Mutex;

pub const TURN: &str = "commit.lock";
const ACCESS: &str = "access.lock";
/// What the access lock's text ends with if readers wait too.
const CLOSED: &str = "\nexclusive";

/// How long to wait before anything is done, and with a load's rows written.
const USUAL_WAITS: [Duration; 2] = [Duration::from_secs(60), Duration::from_secs(3600)];
static TIME_OUT: Mutex<Option<Duration>> = Mutex::new(None);
/// Process numbers repeat between containers, so a random line follows.
static OWN_NAME: LazyLock<String> = LazyLock::new(|| format!("{}\n{}", activity::identity(), crate::unique_name()));

/// What others may do with a table during a load.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Access {
    /// They read its old rows, and add others: SHRLEVEL CHANGE.
    #[default]
    Change,
    /// They only read: SHRLEVEL REFERENCE, or ALLOW READ ACCESS.
    Read,
    /// They wait: SHRLEVEL NONE, or ALLOW NO ACCESS.
    None,
}

/// The locks of one who may commit.
pub struct Turn {
    /// Freed first, so that whoever gets the turn finds no older holder of this.
    _access: Option<File>,
    _turn: File,
}

/// Sets how long this process waits for any lock, or brings back the usual times.
pub fn set_lock_timeout(most: Option<Duration>) {
    *TIME_OUT.lock() = most;
}

fn holder_of(path: &Path) -> String {
    fs::read_to_string(path).unwrap_or_default()
}

/// Locks a file. Only a thread can wait in the system's queue and still give up.
fn acquire(file: File, path: &Path, is_shared: bool, has_written: bool, table: &dyn Fn() -> String) -> Result<File> {
    match if is_shared { file.try_lock_shared() } else { file.try_lock() } {
        Err(TryLockError::WouldBlock) => {}
        locked => return locked.map_err(Into::into).map(|()| file).doing("lock", path),
    }
    let (most, (sender, locked)) = (TIME_OUT.lock().unwrap_or(USUAL_WAITS[usize::from(has_written)]), mpsc::channel());
    let wait = move || drop(sender.send(if is_shared { file.lock_shared() } else { file.lock() }.map(|()| file)));
    std::thread::Builder::new().spawn(wait).doing("wait for", path)?;
    let name = || holder_of(path).lines().next().unwrap_or("another process").to_owned();
    activity::set_awaited(Some(name()));
    let outcome = match locked.recv_timeout(most) {
        // The steps of one command wait for one another as long as it takes.
        Err(_) if holder_of(path).starts_with(&*OWN_NAME) => locked.recv().ok(),
        outcome => outcome.ok(),
    };
    activity::set_awaited(None);
    let timed_out = || {
        let (table, holder, seconds) = (table(), name(), most.as_secs_f64());
        Error::refused(format!(
            "table {table} is held by {holder}, and {seconds} s of waiting have passed; --lock-timeout sets that time"
        ))
        .coded(("SQL0911N", "40001"))
    };
    outcome.ok_or_else(timed_out)?.doing("lock", path)
}

impl Turn {
    /// Waits for the turn of the table in a folder. One who `has_written` rows has more to lose, and waits longer.
    pub fn take(folder: &Path, access: Access, has_written: bool, table: &dyn Fn() -> String) -> Result<Self> {
        let hold = |name: &str, end: &str| {
            let path = folder.join(name);
            let file = File::options().create(true).write(true).truncate(false).open(&path).doing("create", &path)?;
            let (mut file, text) = (acquire(file, &path, false, has_written, table)?, format!("{}{end}", *OWN_NAME));
            // Emptying a file would make some file systems write it out at once.
            file.write_all(text.as_bytes()).and_then(|()| file.set_len(text.len() as u64)).doing("write", &path)?;
            Ok::<_, Error>(file)
        };
        let (_turn, end) = (hold(TURN, "")?, if access == Access::None { CLOSED } else { "" });
        Ok(Self { _access: (access != Access::Change).then(|| hold(ACCESS, end)).transpose()?, _turn })
    }
}

/// Waits while another process keeps writers, or everybody, from a table. Returns whether it had to.
pub fn await_access(folder: &Path, table: &TableName, is_reader: bool) -> Result<bool> {
    let path = folder.join(ACCESS);
    let file = match File::open(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
        opened => opened.doing("open", &path)?,
    };
    if file.try_lock_shared().is_ok() {
        return Ok(false);
    }
    let holder = holder_of(&path);
    if holder.starts_with(&*OWN_NAME) || is_reader && !holder.ends_with(CLOSED) {
        return Ok(false);
    }
    acquire(file, &path, true, false, &|| table.to_string()).map(|_| true)
}
