//! `longshore tasks`.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use clap::{ArgAction, Args};
use longshore_core::{IoContext, Result};
use longshore_ops::{TasksReport, TasksRequest};

use crate::{Exit, output};

const LINES: &str = "A line is COMMAND@@TIER, and then flags with ; between them:
  !    end the run unless the command exits with 0
  !N   the same, and allow the wait status N, which is 256 times an exit code
  #    keep the command out of the log

Example:
  longshore tasks nightly.txt -p 8 --log nightly.log";

#[derive(Args)]
#[command(after_help = LINES)]
pub struct TasksArgs {
    /// The task file
    #[arg(required_unless_present = "input")]
    file: Option<PathBuf>,

    /// The same
    #[arg(short, value_name = "FILE", conflicts_with = "file")]
    input: Option<PathBuf>,

    /// How many tasks run at once
    #[arg(short, long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u16).range(1..=1024))]
    parallel: u16,

    /// Leave out the tasks that the last run has done
    #[arg(long)]
    resume: bool,

    /// Also add the log to this file
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,

    /// Where finished tasks are noted until all are [default: FILE.resume]
    #[arg(long, value_name = "FILE")]
    state: Option<PathBuf>,

    #[arg(short = '?', action = ArgAction::Help, hide = true)]
    usage: Option<bool>,
}

pub fn run(args: TasksArgs) -> Result<Exit> {
    let file = args.file.or(args.input).unwrap_or_default();
    let state = args.state.unwrap_or_else(|| file.with_added_extension("resume"));
    let open = |path: &PathBuf| File::options().create(true).append(true).mode(0o600).open(path).doing("create", path);
    let mut copy = args.log.as_ref().map(open).transpose()?;
    // Tasks go on whether or not anybody can read of them.
    let mut log = |worker: Option<usize>, text: &str| {
        let (time, worker) =
            (chrono::Local::now().format("%a %b %e %T %Y"), worker.map_or("MAIN".into(), |worker| worker.to_string()));
        let line =
            format!("{time}\t{worker}\t{}\n", text.split('\t').map(output::harmless).collect::<Vec<_>>().join("\t"));
        drop(output::result(line.as_bytes()));
        drop(copy.as_mut().map(|copy| copy.write_all(line.as_bytes())));
    };
    let request = TasksRequest { file, state, workers: args.parallel.into(), resumes: args.resume };
    let TasksReport { done, warned, skipped, failed, not_run } = longshore_ops::run_tasks(&request, &mut log)?;
    log(
        None,
        &format!(
            "Tasks: {done} done, {warned} of them with a warning, {skipped} done before, {failed} failed, {not_run} not run"
        ),
    );
    if failed + not_run > 0 {
        output::message(format_args!(
            "longshore: {failed} of the tasks failed and {not_run} did not run; --resume runs only those"
        ));
        return Ok(Exit::Failed);
    }
    Ok(if warned > 0 { Exit::Warning } else { Exit::Done })
}
