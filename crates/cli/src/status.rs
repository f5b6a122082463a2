//! `longshore status`.

use std::time::{Duration, SystemTime};

use chrono::{DateTime, Local};
use clap::Args;
use indicatif::{FormattedDuration, HumanCount};
use longshore_core::{Result, Stage};
use longshore_ops::Stopped;
use longshore_ops::status::{Utility, Work, running};
use longshore_remote::Address;
use serde_json::{Value, json};

use crate::output::{self, Align, grid};
use crate::summary::{counted, size};
use crate::{Exit, parse_seconds};

#[derive(Args)]
#[command(
    after_help = "Without --db it also shows the utilities on every database that has an alias.\n\nExample:\n  longshore status --repeat 2"
)]
pub struct StatusArgs {
    /// Show it again after so many seconds, until interrupted
    #[arg(long, value_name = "SECONDS", num_args = 0..=1, default_missing_value = "5", value_parser = parse_seconds)]
    repeat: Option<Duration>,

    /// Print JSON, a line each time
    #[arg(long)]
    json: bool,
}

pub fn run(args: StatusArgs, database: &Address, is_wide: bool) -> Result<Exit> {
    loop {
        let stopped = database.folder().map_or(Ok(Vec::new()), |folder| longshore_ops::stopped_loads(folder, None))?;
        let utilities = running(Some(database), is_wide);
        match args.json {
            true => output::result(format!("{}\n", as_json(&utilities, &stopped)).as_bytes())?,
            false => output::lines(&as_text(&utilities, &stopped))?,
        }
        let Some(pause) = args.repeat else { return Ok(Exit::Done) };
        if !args.json {
            output::result(b"\n")?;
        }
        std::thread::sleep(pause.max(Duration::from_millis(100)));
    }
}

pub fn state(utility: &Utility) -> String {
    utility.awaited.as_ref().map_or("Executing".into(), |holder| format!("Waiting for {holder}"))
}

fn as_text(utilities: &[Utility], stopped: &[Stopped]) -> Vec<String> {
    let (mut lines, time) = (Vec::new(), |time: SystemTime| DateTime::<Local>::from(time).format("%F %T").to_string());
    for utility @ Utility { process, database, description, start, stages, bytes_read, .. } in utilities {
        lines.push(format!("{description}, on {database}"));
        let (elapsed, bytes) = (FormattedDuration(start.elapsed().unwrap_or_default()), HumanCount(*bytes_read));
        lines.push(format!(
            "  Process {process}, since {} ({elapsed}), {bytes} bytes read. {}",
            time(*start),
            state(utility)
        ));
        let mut rows =
            vec![["", "Phase", "Completed", "Total", "", "Started", "Per second", "Left"].map(String::from).to_vec()];
        for (number, stage) in (1..).zip(stages) {
            let (Work { unit, completed, total, rate, left }, count) =
                (Work::of(stage), |count| HumanCount(count).to_string());
            let left = if number < stages.len() {
                "done".into()
            } else {
                left.map_or("?".into(), |left| FormattedDuration(left).to_string())
            };
            rows.push(vec![
                String::new(),
                stage.phase.to_string(),
                count(completed),
                total.map_or("?".into(), count),
                unit.into(),
                time(stage.start),
                count(rate as u64),
                left,
            ]);
        }
        let aligns = [0, 0, 1, 1, 0, 0, 1, 1].map(|is_right| [Align::Left, Align::Right][is_right]);
        lines.extend(grid(&rows, &aligns).lines().filter(|_| !stages.is_empty()).map(String::from));
    }
    lines.extend(utilities.is_empty().then(|| format!("No utility is running at {}", time(SystemTime::now()))));
    lines.extend(stopped.iter().map(|Stopped { table, inputs, records, bytes, .. }| {
        let (input, records) = (inputs.first().map_or("a cursor", String::as_str), counted(*records, "record"));
        format!("A load of {input} into {table} has stopped, and keeps {records} in {}; --resume or RESTART goes on, and TERMINATE gives it up", size(*bytes))
    }));
    lines
}

fn as_json(utilities: &[Utility], stopped: &[Stopped]) -> Value {
    let time = |time: SystemTime| DateTime::<Local>::from(time).to_rfc3339();
    let phase = |stage: &Stage| {
        let Work { unit, completed, total, rate, left } = Work::of(stage);
        json!({"phase": stage.phase.to_string(), "start": time(stage.start), "unit": unit, "completed": completed, "total": total, "per_second": rate, "seconds_left": left.map(|left| left.as_secs_f64())})
    };
    let utility = |own: &Utility| {
        let (table, phases) =
            (own.table.as_ref().map(ToString::to_string), Value::from_iter(own.stages.iter().map(phase)));
        json!({"process": own.process, "type": own.kind, "database": own.database, "table": table, "description": own.description, "start": time(own.start), "bytes_read": own.bytes_read, "waiting_for": own.awaited, "phases": phases})
    };
    let load = |own: &Stopped| json!({"table": own.table.to_string(), "inputs": own.inputs, "replaces": own.replaces, "records": own.records, "bytes": own.bytes});
    json!({"utilities": Value::from_iter(utilities.iter().map(utility)), "stopped": Value::from_iter(stopped.iter().map(load))})
}
