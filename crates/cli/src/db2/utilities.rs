//! Running utilities and their counters, as Db2 lays them out.

use std::fmt::Display;

use indicatif::FormattedDuration;
use longshore_core::Phase;
use longshore_ops::status::{Utility, Work};
use longshore_sql::clock;

use crate::status::state;

/// LIST UTILITIES.
pub fn listed(utilities: &[Utility], is_detailed: bool) -> Vec<String> {
    let (mut lines, fact) = (Vec::new(), |label: &str, value: &dyn Display| format!("{label:33}= {value}"));
    for utility in utilities {
        let done =
            utility.stages.last().and_then(|stage| Some(100 * u128::from(stage.done) / u128::from(stage.total?)));
        lines.extend([
            String::new(),
            fact("ID", &utility.process),
            fact("Type", &utility.kind),
            fact("Database Name", &utility.database),
            fact("Member Number", &0),
            fact("Description", &utility.description),
            fact("Start Time", &clock(utility.start)),
            fact("State", &state(utility)),
            fact("Invocation Type", &"User"),
            "Throttling:".into(),
            fact("   Priority", &"Unthrottled"),
            "Progress Monitoring:".into(),
            fact("   Bytes Read", &utility.bytes_read),
        ]);
        lines.extend(done.map(|percent| fact("   Estimated Percentage Complete", &percent)));
        for (number, stage) in (1..).zip(&utility.stages).filter(|_| is_detailed) {
            let (Work { unit, completed, total, rate, left }, is_current) =
                (Work::of(stage), number == utility.stages.len());
            lines.extend([
                fact(if is_current { "   Phase Number [Current]" } else { "   Phase Number" }, &number),
                fact("      Description", &stage.phase),
                fact("      Total Work", &total.map_or("Unknown".into(), |total| format!("{total} {unit}"))),
                fact("      Completed Work", &format_args!("{completed} {unit}")),
                fact("      Start Time", &clock(stage.start)),
                fact("      Rate", &format_args!("{rate:.0} {unit}/s")),
            ]);
            lines.extend(left.filter(|_| is_current).map(|left| fact("      Time Left", &FormattedDuration(left))));
            lines.push(String::new());
        }
    }
    lines
}

/// One of a utility's counters, which scripts find by its exact blanks.
pub fn counter(name: &str, count: u64) -> String {
    format!("{:28}= {count}", format!("Number of {name}"))
}

/// LOAD QUERY.
pub fn load_state(load: Option<&Utility>, states: &[&str]) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(load) = load {
        let of = |phase| load.stages.iter().rfind(|stage| stage.phase == phase);
        let (read, rejected) = of(Phase::Load).map_or((0, 0), |stage| (stage.rows, stage.rejected));
        let deleted = of(Phase::Delete).map_or(0, |stage| stage.done);
        let counts = [
            ("read", read),
            ("skipped", 0),
            ("loaded", read - rejected),
            ("rejected", rejected),
            ("deleted", deleted),
            ("committed", 0),
        ];
        lines.extend(counts.map(|(name, count)| counter(&format!("rows {name}"), count)));
        lines.extend([counter("warnings", rejected), String::new()]);
    }
    lines.push("Tablestate:".into());
    lines.into_iter().chain(states.iter().map(|state| format!("  {state}"))).collect()
}
