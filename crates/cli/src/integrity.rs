//! `longshore integrity`.

use std::sync::Arc;
use std::time::{Duration, Instant};

use clap::{Args, ValueEnum};
use longshore_core::{Result, TableName};
use longshore_ops::{CheckRequest, Exceptions, Integrity, Plan, StepChecked, TableChecked, plan_live, run_live};
use longshore_remote::{Address, Server};
use longshore_sql::integrity::{checked, warnings};
use serde_json::{Value, json};

use crate::summary::counted;
use crate::{Exit, ResourceArgs, output};

const EXAMPLES: &str = "Examples:
  longshore integrity
  longshore integrity --exceptions
  longshore integrity --all --dry-run dot | dot -Tsvg > plan.svg";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct IntegrityArgs {
    /// Only these tables, and the pending ones that they depend on [default: all]
    #[arg(value_name = "TABLE", value_parser = TableName::parse)]
    tables: Vec<TableName>,

    /// Check every row, also of tables that are not pending
    #[arg(long)]
    all: bool,

    /// Move violating rows to a table named with this suffix, created where needed [default: _EXC]
    #[arg(long, value_name = "SUFFIX", num_args = 0..=1, require_equals = true, default_missing_value = "_EXC")]
    exceptions: Option<String>,

    /// Only print the plan: as a tree, a Graphviz graph, or a task file for Db2 [default: tree]
    #[arg(long, value_name = "FORM", num_args = 0..=1, default_missing_value = "tree", conflicts_with = "json")]
    dry_run: Option<Form>,

    /// Print the report as JSON, on standard output
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    resources: ResourceArgs,
}

#[derive(Clone, Copy, ValueEnum)]
enum Form {
    Tree,
    #[value(alias = "graphviz")]
    Dot,
    Tasks,
}

enum Checker {
    Own(Box<Integrity>),
    Live(Arc<Server>),
}

pub fn run(args: IntegrityArgs, database: &Address) -> Result<Exit> {
    let (start, resources) = (Instant::now(), args.resources.resources());
    let (checker, name) = match database {
        Address::Folder(path) => {
            (Checker::Own(Integrity::open(path, resources, longshore_sql::compile)?.into()), path.file_stem())
        }
        live => (Checker::Live(Server::open(live)?), None),
    };
    let exceptions = args.exceptions.map_or(Exceptions::Named(Vec::new()), Exceptions::Suffixed);
    let request = CheckRequest { tables: args.tables, exceptions, is_full: args.all, is_strict: false };
    let plan = match &checker {
        Checker::Own(integrity) => integrity.plan(&request)?,
        Checker::Live(server) => plan_live(server, &request)?,
    };
    if plan.tables.is_empty() {
        output::message("No table is pending");
    }
    if let Some(form) = args.dry_run {
        let lines = match form {
            Form::Tree => plan.as_tree(),
            Form::Dot => plan.as_graph(),
            Form::Tasks => plan.as_tasks(&name.unwrap_or("DATABASE".as_ref()).to_string_lossy())?,
        };
        return output::lines(&lines).map(|()| Exit::Done);
    }
    let on_step = |step, outcome: &Result<Vec<TableChecked>>, time: Duration| match outcome {
        _ if args.json => {}
        Ok(reports) => {
            for report in reports
                .iter()
                .filter(|report| report.rows != Some(0) || !report.is_incremental || report.moved.is_some())
            {
                let warned = warnings(report).into_iter().map(|(_, text)| format!("\n{text}"));
                output::message(format_args!(
                    "{} in {:.3} s{}",
                    checked(report),
                    time.as_secs_f64(),
                    String::from_iter(warned)
                ));
            }
        }
        Err(error) => output::message(format_args!("Failed: {}: {error}", plan.label(step))),
    };
    let ran = match &checker {
        Checker::Own(integrity) => integrity.run(&plan, &request, on_step)?,
        Checker::Live(server) => run_live(server, &plan, resources.budget()?.threads, on_step),
    };
    let outcomes = || ran.iter().flatten().map(|ran| &ran.outcome);
    let moved: u64 = outcomes().flatten().flatten().filter_map(|report| Some(report.moved.as_ref()?.0)).sum();
    let (failed, waiting) = (outcomes().filter(|outcome| outcome.is_err()).count(), ran.len() - outcomes().count());
    if args.json {
        let steps = Value::from_iter(ran.iter().enumerate().map(|(step, ran)| as_json(&plan, step, ran)));
        let report = json!({"steps": steps, "moved": moved, "failed": failed, "not_run": waiting, "seconds": start.elapsed().as_secs_f64()});
        output::result(format!("{report:#}\n").as_bytes())?;
    } else if !ran.is_empty() {
        for step in (0..ran.len()).filter(|&step| ran[step].is_none()) {
            output::message(format_args!("Not checked, as a parent has failed: {}", plan.label(step)));
        }
        output::message(format_args!(
            "{} done, {failed} failed and {waiting} not run in {:.2} s; {} moved",
            counted((ran.len() - failed - waiting) as u64, "step"),
            start.elapsed().as_secs_f64(),
            counted(moved, "row")
        ));
    }
    Ok(if failed > 0 {
        Exit::Failed
    } else if moved > 0 {
        Exit::Warning
    } else {
        Exit::Done
    })
}

fn as_json(plan: &Plan, step: usize, ran: &StepChecked) -> Value {
    let table = |report: &TableChecked| {
        let (moved, exception) = report.moved.as_ref().map(|(rows, name)| (*rows, name.to_string())).unzip();
        json!({
            "table": report.name.to_string(),
            "rows": report.rows,
            "incremental": report.is_incremental,
            "moved": moved.unwrap_or(0),
            "exception_table": exception,
            "violations": report.violations,
        })
    };
    let outcome = ran.as_ref().map(|ran| ran.outcome.as_ref());
    json!({
        "tables": Value::from_iter(plan.names(step).iter().map(TableName::to_string)),
        "state": outcome.map_or("not run", |outcome| outcome.map_or("failed", |_| "done")),
        "start": ran.as_ref().map(|ran| ran.time.start.as_secs_f64()),
        "end": ran.as_ref().map(|ran| ran.time.end.as_secs_f64()),
        "checked": outcome.and_then(Result::ok).map(|reports| Value::from_iter(reports.iter().map(table))),
        "error": outcome.and_then(Result::err).map(ToString::to_string),
    })
}
