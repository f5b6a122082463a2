//! `longshore sql`.

mod prompt;
mod sinks;

use std::fs::File;
use std::io::{IsTerminal, Read, Write};
use std::path::PathBuf;
use std::time::Instant;

use clap::{Args, ValueEnum};
use longshore_core::{Error, IoContext, Result};
use longshore_sql::{Loaded, ResultSink, Session, Statement};

use crate::{Exit, ResourceArgs, output, summary};

#[derive(Args)]
#[command(after_help = "Example:\n  longshore sql \"SELECT city, count(*) FROM orders GROUP BY city\" --format csv")]
pub struct SqlArgs {
    /// Statements, with ; between them [default: standard input, or a prompt]
    statements: Option<String>,

    /// Read the statements from a file
    #[arg(short, long, conflicts_with = "statements")]
    file: Option<PathBuf>,

    /// How to print results
    #[arg(long, default_value = "table", ignore_case = true)]
    format: Format,

    /// Print no header
    #[arg(short = 'x', long)]
    no_header: bool,

    /// Print each statement's time on standard error
    #[arg(long)]
    timing: bool,

    #[command(flatten)]
    resources: ResourceArgs,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Table,
    Csv,
    Json,
}

pub fn run(args: SqlArgs, database: PathBuf) -> Result<Exit> {
    let session = &mut Session::new(database, args.resources.resources());
    session.is_forgiving = args.file.is_some();
    let mut script = String::new();
    match (&args.statements, &args.file) {
        (Some(statements), _) => script.clone_from(statements),
        (_, Some(file)) if *file != *"-" => script = std::fs::read_to_string(file).doing("read", file)?,
        (_, None) if std::io::stdin().is_terminal() => {
            return prompt::prompt(|typed| run_script(typed, session, &args).map(drop)).map(|()| Exit::Done);
        }
        _ => drop(std::io::stdin().read_to_string(&mut script).doing("read", "standard input")?),
    }
    run_script(script.trim_start_matches('\u{FEFF}'), session, &args)
}

/// Stops at the first statement that fails, and lists what was skipped until then.
fn run_script(script: &str, session: &mut Session, args: &SqlArgs) -> Result<Exit> {
    let outcome = run_statements(&longshore_sql::statements(script)?, session, args);
    if !session.skipped.is_empty() {
        output::message(format_args!(
            "Skipped, as Longshore has no counterpart:\n  {}",
            std::mem::take(&mut session.skipped).join("\n  ")
        ));
    }
    let changed = std::mem::take(&mut session.changed);
    summary::changes(changed).for_each(output::message);
    outcome.map(|has_warned| if has_warned || changed.lenient() > 0 { Exit::Warning } else { Exit::Done })
}

/// Returns whether any has warned.
fn run_statements(statements: &[Statement], session: &mut Session, args: &SqlArgs) -> Result<bool> {
    let mut has_warned = false;
    for statement in statements {
        let start = Instant::now();
        let mut sink: Box<dyn ResultSink> = match args.format {
            Format::Table => Box::new(sinks::Table::new(!args.no_header)),
            Format::Csv => Box::new(sinks::Csv { header: !args.no_header }),
            Format::Json => Box::new(sinks::Json::default()),
        };
        let placed = |error: Error| match &args.file {
            Some(file) => error.within(format_args!("{}, line {}", file.display(), statement.line())),
            None => error,
        };
        session.execute(statement, sink.as_mut()).map_err(placed)?.inspect(|done| output::message(done));
        session.notes.drain(..).for_each(output::message);
        for Loaded { request, report, messages } in session.loads.drain(..) {
            let text = summary::text(&report, &request);
            output::message(&text);
            has_warned |= report.has_warning();
            if let Some(path) = messages {
                File::options()
                    .create(true)
                    .append(true)
                    .open(&path)
                    .and_then(|mut file| writeln!(file, "{text}"))
                    .doing("write", &path)?;
            }
        }
        for ((code, _), text) in session.warnings.drain(..) {
            output::message(format_args!("{code} {text}"));
            has_warned = true;
        }
        if args.timing {
            output::message(format_args!("Time: {:.1} ms", start.elapsed().as_secs_f64() * 1000.0));
        }
    }
    Ok(has_warned)
}
