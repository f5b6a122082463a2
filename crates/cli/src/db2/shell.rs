//! The connection that lasts from one `db2` to the next, in a file for the process that starts them.
//!
//! It may hold a password, so only its user can read it, and it goes once that process has. A subshell begins
//! with its shell's connection, and a task with that of its task file.

use std::fs::{self, DirBuilder, File};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::PathBuf;

use longshore_core::{IoContext, Result};
use longshore_ops::{TASKS_VARIABLE, state_folder};
use longshore_sql::Connection;
use rustix::process::{Pid, test_kill_process};

pub struct Shell {
    folder: PathBuf,
    parent: u32,
    /// The process that runs the task file of which this is a task.
    tasks: Option<u32>,
    /// The connection as it was last read or written.
    known: Connection,
}

/// A fact from Linux's record of a process, by its place after the name.
fn fact(process: u32, place: usize) -> Option<String> {
    fs::read_to_string(format!("/proc/{process}/stat"))
        .ok()?
        .rsplit_once(')')?
        .1
        .split_whitespace()
        .nth(place)
        .map(Into::into)
}

/// A number is used again, but not with the same start time.
fn key(process: u32) -> String {
    format!("{process}-{}", fact(process, 19).unwrap_or_default())
}

/// The shell that a process is a subshell of, which it then has its command line from.
fn forked_from(process: &u32) -> Option<u32> {
    let (parent, command) =
        (fact(*process, 1)?.parse().ok()?, |process| fs::read(format!("/proc/{process}/cmdline")).ok());
    (command(parent)? == command(*process)?).then_some(parent)
}

impl Shell {
    pub fn find() -> Self {
        // Unlike a home folder, this is not shared between machines and is emptied at a restart.
        let own = std::env::var_os("XDG_RUNTIME_DIR").map(PathBuf::from).filter(|folder| folder.is_dir());
        let folder =
            own.map_or_else(state_folder, |folder| folder.join("longshore")).join(format!("connections-{}", machine()));
        let tasks = std::env::var(TASKS_VARIABLE).ok().and_then(|process| process.parse().ok());
        let mut shell =
            Self { folder, parent: std::os::unix::process::parent_id(), tasks, known: Connection::default() };
        let mut holders = std::iter::successors(Some(shell.parent), forked_from).chain(tasks);
        shell.known = holders.find_map(|process| shell.read(process)).unwrap_or_default();
        shell
    }

    pub fn connection(&self) -> Connection {
        self.known.clone()
    }

    fn read(&self, process: u32) -> Option<Connection> {
        serde_json::from_slice(&fs::read(self.folder.join(key(process))).ok()?).ok()
    }

    fn write(&self, process: u32, connection: &Connection) -> std::io::Result<()> {
        let draft = self.folder.join("draft");
        File::options()
            .write(true)
            .create(true)
            .truncate(true)
            .mode(0o600)
            .open(&draft)?
            .write_all(&serde_json::to_vec(connection)?)?;
        fs::rename(draft, self.folder.join(key(process)))
    }

    /// Keeps a connection if it has changed.
    pub fn keep(&mut self, connection: Connection) -> Result<()> {
        if connection == self.known {
            return Ok(());
        }
        let mut merged = connection.clone();
        let mut keep = || {
            DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
            let turn = File::open(&self.folder)?;
            turn.lock()?;
            for file in fs::read_dir(&self.folder)?.flatten() {
                let name = file.file_name().to_string_lossy().into_owned();
                let process = name.split('-').next().and_then(|number| number.parse().ok());
                let is_alive = |process: u32| {
                    Pid::from_raw(process as i32)
                        .is_some_and(|pid| test_kill_process(pid) != Err(rustix::io::Errno::SRCH))
                        && key(process) == name
                };
                if !process.is_some_and(is_alive) {
                    fs::remove_file(file.path())?;
                }
            }
            // Tasks that run side by side have one parent.
            if self.tasks == Some(self.parent) {
                self.read(self.parent).into_iter().for_each(|other| merged.merge(other));
            }
            self.write(self.parent, &merged)?;
            let is_first = |tasks: &u32| merged.is_open() && self.read(*tasks).is_none_or(|shared| !shared.is_open());
            self.tasks.filter(is_first).map_or(Ok(()), |tasks| self.write(tasks, &merged))
        };
        keep().doing("keep the connection in", &self.folder)?;
        self.known = connection;
        Ok(())
    }
}

/// What tells the processes here from those of another machine or container that has the same folder.
fn machine() -> String {
    let (host, space) = (fs::read_to_string("/proc/sys/kernel/hostname"), fs::read_link("/proc/self/ns/pid"));
    format!("{}{}", host.unwrap_or_default(), space.unwrap_or_default().display())
        .replace(|c: char| !c.is_alphanumeric(), "")
}
