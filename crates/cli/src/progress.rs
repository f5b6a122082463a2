//! A progress bar for each phase, if standard error is a terminal.

use std::io::IsTerminal;
use std::sync::mpsc;
use std::time::Duration;

use indicatif::{HumanCount, ProgressBar, ProgressStyle};
use longshore_core::Progress;

const REFRESH: Duration = Duration::from_millis(100);
const MEASURED: &str = "{prefix:7} [{wide_bar}] {percent:>3}% {elapsed:>4} {msg:40}";
const ENDLESS: &str = "{prefix:7} {spinner} {elapsed:>4} {msg}";
const ENDED: &str = "{prefix:7} [{wide_bar}] 100% {msg:45}";

/// Runs `work`, and draws its progress meanwhile. The summary takes the place of the last bar.
pub fn show<T>(progress: &Progress, work: impl FnOnce() -> T) -> T {
    if !std::io::stderr().is_terminal() {
        return work();
    }
    let (working, ended) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let (mut bar, mut finished) = (ProgressBar::hidden(), 0);
            while ended.recv_timeout(REFRESH) == Err(mpsc::RecvTimeoutError::Timeout) {
                let phases = progress.phases();
                let Some(((current, time), over)) = phases.split_last() else { continue };
                for (phase, time) in &over[finished..] {
                    bar.finish_and_clear();
                    let full = ProgressBar::new(1).with_style(style(ENDED)).with_prefix(phase.to_string());
                    full.finish_with_message(format!("{:.2} s", time.as_secs_f64()));
                    crate::output::message("");
                }
                if bar.is_finished() || bar.is_hidden() {
                    bar = ProgressBar::no_length().with_prefix(current.to_string()).with_elapsed(*time);
                }
                finished = over.len();
                draw(&bar, progress, *time);
            }
            bar.finish_and_clear();
        });
        let _working = working;
        work()
    })
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar()).progress_chars("=> ")
}

fn draw(bar: &ProgressBar, progress: &Progress, time: Duration) {
    let (done, total, rows) = progress.counters();
    bar.set_style(style(if total.is_some() { MEASURED } else { ENDLESS }));
    bar.update(|state| {
        state.set_len(total.unwrap_or(done));
        state.set_pos(done);
    });
    if rows > 0 {
        bar.set_message(format!(
            "{} rows, {} rows/s",
            HumanCount(rows),
            HumanCount((rows as f64 / time.as_secs_f64()) as u64)
        ));
    }
}
