//! The processes of tasks. Each leads a process group, so that an interrupt can end all that it has started.

use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use rustix::process::{Pid, Signal, kill_process_group};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

/// Gives each task the number of the process that runs them all, whose connection they share.
pub const TASKS_VARIABLE: &str = "LONGSHORE_TASKS";
/// How long a task has to end by itself after an interrupt.
const GRACE: Duration = Duration::from_secs(3);

#[derive(Default)]
struct State {
    running: HashSet<Pid>,
    is_interrupted: bool,
}

#[derive(Default)]
pub struct Children {
    state: Mutex<State>,
    ended: Condvar,
}

/// Whether this process was started with hangups ignored, which a handler would undo.
fn is_under_nohup() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| u128::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    ignored.is_some_and(|signals| signals & (1 << (SIGHUP - 1)) != 0)
}

impl Children {
    /// Runs `work`, during which an interrupt ends the children and not this process.
    pub fn watching<T>(&self, work: impl FnOnce() -> T) -> io::Result<T> {
        let mut signals = Signals::new([SIGINT, SIGTERM].into_iter().chain((!is_under_nohup()).then_some(SIGHUP)))?;
        let handle = signals.handle();
        Ok(std::thread::scope(|scope| {
            scope.spawn(move || signals.forever().for_each(|_| self.interrupt()));
            let outcome = work();
            handle.close();
            outcome
        }))
    }

    fn interrupt(&self) {
        let mut state = self.state.lock();
        let groups = state.running.clone();
        state.is_interrupted = true;
        let send = |signal| {
            for &group in &groups {
                _ = kill_process_group(group, signal);
            }
        };
        send(Signal::TERM);
        self.ended.wait_while_for(&mut state, |state| !state.running.is_empty(), GRACE);
        send(Signal::KILL);
    }

    pub fn is_interrupted(&self) -> bool {
        self.state.lock().is_interrupted
    }

    /// Runs a script and returns its wait status. Output goes to a file, as a daemon that it leaves would keep a pipe open.
    pub fn run(&self, script: &str, output: &File) -> io::Result<i32> {
        let mut command = Command::new("sh");
        command.args(["-c", script]).stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output.try_clone()?);
        command.env(TASKS_VARIABLE, std::process::id().to_string());
        let mut state = self.state.lock();
        if state.is_interrupted {
            return Ok(SIGINT);
        }
        let mut child = command.process_group(0).spawn()?;
        state.running.insert(Pid::from_child(&child));
        drop(state);
        let status = child.wait();
        self.state.lock().running.remove(&Pid::from_child(&child));
        self.ended.notify_all();
        status.map(ExitStatus::into_raw)
    }
}
