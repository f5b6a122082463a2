//! Running a task file on the step scheduler, with a real barrier wherever the tier changes.

mod children;
mod file;
mod shell;

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Seek, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Instant;

use longshore_core::{Error, IoContext, Result, without_passwords};
use longshore_pipeline::{Ending, Step, Turn, run_steps};
use parking_lot::Mutex;

use self::children::Children;
pub use self::children::TASKS_VARIABLE;
use self::file::Task;
#[doc(hidden)]
pub use self::file::parse as parse_task;

/// A run of a task file.
#[derive(Clone, Debug)]
pub struct TasksRequest {
    /// The task file.
    pub file: PathBuf,
    /// The file that notes which tasks are done, until all are.
    pub state: PathBuf,
    /// How many tasks may run at once.
    pub workers: usize,
    /// Whether to leave out those that an earlier run has done.
    pub resumes: bool,
}

/// How many tasks ended in each way.
#[derive(Clone, Copy, Debug, Default)]
pub struct TasksReport {
    /// Done, with a warning or without.
    pub done: usize,
    /// Done with a warning that no flag allows.
    pub warned: usize,
    /// Done by an earlier run.
    pub skipped: usize,
    /// Failed.
    pub failed: usize,
    /// Never started.
    pub not_run: usize,
}

/// Takes a line of the log, and the worker that it is from.
type Log<'a> = &'a mut (dyn FnMut(Option<usize>, &str) + Send);

/// What a step does, with the position of a task.
#[derive(Clone, Copy)]
enum Work {
    BarrierBefore(usize),
    Task(usize),
}

struct Run<'a> {
    request: &'a TasksRequest,
    state: File,
    children: Children,
    log: Mutex<Log<'a>>,
    report: Mutex<TasksReport>,
}

/// A task is known by its command and by how often that came before, so the file can be mended between runs.
fn marks(tasks: &[Task]) -> Vec<String> {
    let mut seen = HashMap::new();
    let mark = |task: &Task| {
        let hash = xxhash_rust::xxh3::xxh3_128(without_passwords(&task.command).as_bytes());
        format!("{hash:032x} {}", seen.entry(hash).and_modify(|count| *count += 1).or_insert(1))
    };
    tasks.iter().map(mark).collect()
}

fn read_tasks(path: &Path, log: Log) -> Result<Vec<Task>> {
    let mut tasks = Vec::new();
    for (line, text) in (1..).zip(longshore_core::read_script(path)?.lines()) {
        match file::parse(line, text) {
            Some(task) => tasks.push(task.map_err(|problem| Error::refused(problem).within(path.display()))?),
            None if text.trim().is_empty() || text.trim().starts_with(['#', '-']) => {}
            None => log(None, &format!("Line {line} has no @@tier, and is not run")),
        }
    }
    if tasks.is_empty() {
        return Err(Error::refused(format!("{} has no line of the form command@@tier", path.display())));
    }
    Ok(tasks)
}

/// The steps, and what each of them does.
fn graph(tasks: &[Task]) -> (Vec<Step>, Vec<Work>) {
    let (mut steps, mut work, mut barrier) = (Vec::new(), Vec::new(), 0);
    for (position, task) in tasks.iter().enumerate() {
        if position == 0 || task.tier != tasks[position - 1].tier {
            steps.push(Step { needs: (barrier..steps.len()).collect(), cost: 0 });
            work.push(Work::BarrierBefore(position));
            barrier = steps.len() - 1;
        }
        steps.push(Step { needs: vec![barrier], cost: 0 });
        work.push(Work::Task(position));
    }
    (steps, work)
}

/// Runs the tasks of a file.
pub fn run_tasks(request: &TasksRequest, log: Log) -> Result<TasksReport> {
    let tasks = read_tasks(&request.file, log)?;
    let path = &request.state;
    let state = File::options().create(!request.resumes).append(true).mode(0o600).open(path);
    let state = state.doing(
        if request.resumes { "resume from" } else { "note progress, which --state can put elsewhere, in" },
        path,
    )?;
    state.try_lock().map_err(|_| Error::refused(format!("another run of {} is under way", request.file.display())))?;
    let done = if request.resumes { fs::read_to_string(path) } else { state.set_len(0).map(|()| String::new()) }
        .doing("use", path)?;
    let (done, marks): (HashSet<_>, _) = (done.lines().collect(), marks(&tasks));
    let (steps, work) = graph(&tasks);
    let run = Run { request, state, children: Children::default(), log: Mutex::new(log), report: Mutex::default() };
    let step = |Turn { step, worker, .. }| {
        let outcome = match work[step] {
            Work::BarrierBefore(at) => {
                run.log.lock()(None, &format!("Switching to tier {}", tasks[at].tier));
                Ok(Ending::Done)
            }
            Work::Task(at) if done.contains(marks[at].as_str()) => run.pass_over(&tasks[at], &marks[at], worker),
            Work::Task(at) => run.task(&tasks[at], &marks[at], worker),
        };
        (*outcome.as_ref().unwrap_or(&Ending::Aborted), outcome.map(drop))
    };
    let ran = run.children.watching(|| run_steps(&steps, request.workers, step)).doing("watch for", "interrupts")?;
    ran.into_iter().flatten().try_for_each(|ran| ran.outcome)?;
    let mut report = run.report.into_inner();
    report.not_run = tasks.len() - report.done - report.skipped - report.failed;
    if report.failed + report.not_run == 0 {
        fs::remove_file(path).doing("remove", path)?;
    }
    Ok(report)
}

impl Run<'_> {
    /// Deals with a task that an earlier run has done.
    fn pass_over(&self, task: &Task, mark: &str, worker: usize) -> Result<Ending> {
        if let Some(part) = task.session_part() {
            return self.task(&part, mark, worker);
        }
        self.report.lock().skipped += 1;
        self.log.lock()(Some(worker), &format!("Line {} was done before", task.line));
        Ok(Ending::Done)
    }

    fn task(&self, task: &Task, mark: &str, worker: usize) -> Result<Ending> {
        let shown = if task.is_hidden {
            format!("the hidden command of line {}", task.line)
        } else {
            without_passwords(&task.command)
        };
        self.log.lock()(Some(worker), &format!("Executing: {shown}"));
        let (start, mut output) =
            (Instant::now(), tempfile::tempfile().doing("create a file in", std::env::temp_dir())?);
        let status = self
            .children
            .run(&task.script(), &output)
            .and_then(|status| output.rewind().map(|()| status))
            .doing("run", "sh")?;
        let is_warning = task.allowed.is_empty() && [256, 512].contains(&status) && task.can_warn();
        let is_done = is_warning || task.allowed.contains(&status) || task.allowed.is_empty() && status == 0;
        if is_done {
            let noted = (&self.state).write_all(format!("{mark}\n").as_bytes()).and_then(|()| self.state.sync_data());
            noted.doing("write", &self.request.state)?;
        }
        let mut log = self.log.lock();
        for line in BufReader::new(output).split(b'\n') {
            let line = line.doing("read", "a task's output")?;
            log(Some(worker), &without_passwords(String::from_utf8_lossy(&line).trim_end()));
        }
        let how =
            if status % 256 == 0 { format!("exit code {}", status / 256) } else { format!("signal {}", status % 128) };
        log(
            Some(worker),
            &format!("RC: {status} ({how}) after {:.3} s, for line {}", start.elapsed().as_secs_f64(), task.line),
        );
        let aborts = !is_done && !task.allowed.is_empty();
        if aborts {
            let allowed: Vec<_> = task.allowed.iter().map(i32::to_string).collect();
            log(Some(worker), &format!("Unallowed RC {status}"));
            log(Some(worker), &format!("Allowed RCs are: {} (an RC is 256 times the exit code)", allowed.join(", ")));
        }
        let report = &mut *self.report.lock();
        *if is_done { &mut report.done } else { &mut report.failed } += 1;
        report.warned += usize::from(is_warning);
        Ok(if aborts || self.children.is_interrupted() { Ending::Aborted } else { Ending::Done })
    }
}
