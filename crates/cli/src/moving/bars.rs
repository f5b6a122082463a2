//! A bar for each step that is running, if standard error is a terminal, and a line for each that was long or has failed.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::Duration;

use indicatif::{HumanCount, MultiProgress, ProgressBar, ProgressStyle};
use longshore_core::{Progress, Result};
use longshore_ops::moving::{MoveReport, MoveRequest, Plan, StepEvent};

use crate::output;

const REFRESH: Duration = Duration::from_millis(200);
const MEASURED: &str = "{prefix:36!} [{bar:20}] {percent:>3}% {eta:>4} left  {wide_msg}";
const ENDLESS: &str = "{prefix:36!} {spinner} {elapsed:>4}  {wide_msg}";

pub fn run(plan: &mut Plan, request: &MoveRequest) -> Result<MoveReport> {
    let labels = Vec::from_iter(plan.planned.iter().map(|step| output::harmless(&step.label())));
    let (bars, running) = (MultiProgress::new(), Mutex::new(HashMap::<usize, (ProgressBar, Arc<Progress>)>::new()));
    let running = || running.lock().unwrap_or_else(PoisonError::into_inner);
    let style = |template| {
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar()).progress_chars("=> ")
    };
    let on_step = |step: usize, event: StepEvent| match event {
        StepEvent::Started(progress) => {
            let bar = ProgressBar::no_length().with_style(style(ENDLESS)).with_prefix(labels[step].clone());
            running().insert(step, (bars.add(bar), progress.clone()));
        }
        StepEvent::Ended(outcome) => {
            let Some((bar, _)) = running().remove(&step) else { return };
            bar.finish_and_clear();
            bars.remove(&bar);
            match outcome {
                Err(error) => bars.suspend(|| output::message(format_args!("Failed: {}: {error}", labels[step]))),
                Ok(()) if bar.elapsed() > Duration::from_secs(1) => bars.suspend(|| {
                    output::message(format_args!("Done in {:.1} s: {}", bar.elapsed().as_secs_f64(), labels[step]))
                }),
                Ok(()) => {}
            }
        }
    };
    let (working, ended) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            while ended.recv_timeout(REFRESH) == Err(mpsc::RecvTimeoutError::Timeout) {
                for (bar, progress) in running().values() {
                    let (done, total, rows) = progress.counters();
                    bar.set_style(style(if total.is_some() { MEASURED } else { ENDLESS }));
                    bar.set_length(total.unwrap_or(done));
                    bar.set_position(done);
                    let rate = HumanCount((rows as f64 / bar.elapsed().as_secs_f64()) as u64);
                    bar.set_message(if rows > 0 {
                        format!("{} rows, {rate} rows/s", HumanCount(rows))
                    } else {
                        String::new()
                    });
                }
            }
        });
        let _working = working;
        plan.run(request, on_step)
    })
}
