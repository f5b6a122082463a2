//! `longshore sql`.

pub mod prompt;
pub mod sinks;

use std::io::IsTerminal;
use std::path::PathBuf;
use std::time::Instant;

use clap::{Args, ValueEnum};
use longshore_core::{Error, ErrorKind, IoContext, Result, read_script, script_of};
use longshore_remote::Address;
use longshore_sql::{Connects, Outcome, Piece, ResultSink, Script, Session, Skipped};

use crate::db2::utilities;
use crate::{Exit, ResourceArgs, output, summary};

pub const SKIPPED: &str = "Skipped, as Longshore has no counterpart:";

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

/// `is_named` is whether a user has chosen the database.
pub fn run(args: SqlArgs, database: Address, is_named: bool) -> Result<Exit> {
    let is_new = database.folder().is_ok_and(|folder| !folder.exists());
    let session = &mut Session::new(Some(database), args.resources.resources());
    let script = match (&args.statements, &args.file) {
        (Some(statements), _) => statements.clone(),
        (_, Some(file)) if *file != *"-" => read_script(file)?,
        (_, None) if std::io::stdin().is_terminal() => {
            let (run, prompts) =
                (|typed: &str| run_script(typed, session, &args).map(|_| true), ["longshore> ", "        -> "]);
            output::message("End a statement with ; and leave with Ctrl-D or quit.");
            return prompt::prompt(prompts, |typed| Script::new(typed).is_complete(), run)
                .and_then(|()| session.end_transaction())
                .map(|()| Exit::Done);
        }
        _ => script_of(std::io::stdin()).doing("read", "standard input")?,
    };
    // The CONNECT that db2look writes names the database that the definitions came from, which must not get them again.
    let is_from_db2look = script.lines().take(5).any(|line| line.to_uppercase().contains("USING DB2LOOK"));
    session.is_forgiving = args.file.is_some() || is_from_db2look;
    if is_from_db2look || is_named && args.file.is_some() {
        session.connects = Connects::Never;
    } else if is_new && args.file.is_some() {
        // Where there is a database already, a misspelt name must not send the script there.
        session.connects = Connects::IfFound;
    }
    run_script(&script, session, &args).and_then(|exit| session.end_transaction().map(|()| exit))
}

/// Stops at the first statement that fails.
fn run_script(script: &str, session: &mut Session, args: &SqlArgs) -> Result<Exit> {
    let mut run = |exit, piece: Piece, rest: Script| {
        let start = Instant::now();
        let mut sink: Box<dyn ResultSink> = match args.format {
            Format::Table => Box::new(sinks::Table::new(!args.no_header)),
            Format::Csv => Box::new(sinks::Csv { header: !args.no_header }),
            Format::Json => Box::new(sinks::Json::default()),
        };
        let placed = |error: Error| match &args.file {
            Some(file) => error.within(format_args!("{}, line {}", file.display(), piece.line())),
            None => error,
        };
        let told = session.execute(&piece, sink.as_mut()).and_then(|outcome| tell(&outcome, session));
        let has_warned = told.map_err(|error| unless_cut_short(error, rest)).map_err(placed)?;
        if args.timing {
            output::message(format_args!("Time: {:.1} ms", start.elapsed().as_secs_f64() * 1000.0));
        }
        Ok(if has_warned { Exit::Warning } else { exit })
    };
    let mut script = Script::new(script);
    let mut pieces = std::iter::from_fn(|| Some((script.next()?, script.clone())));
    let outcome = pieces.try_fold(Exit::Done, |exit, (piece, rest)| run(exit, piece, rest));
    conclude(outcome, session)
}

/// A reader that has seen enough, as `head` does, is no failure, unless the rest of the script had work to do.
fn unless_cut_short(error: Error, mut rest: Script) -> Error {
    match rest.find(|piece| !piece.is_query()).filter(|_| matches!(error.kind(), ErrorKind::OutputClosed)) {
        Some(work) => {
            Error::refused(format!("{error}, so the statement at line {} and any after it were not run", work.line()))
        }
        None => error,
    }
}

/// Says what a statement has done, and returns whether it has warned.
pub fn tell(outcome: &Outcome, session: &mut Session) -> Result<bool> {
    match outcome {
        Outcome::Done(Some(said)) | Outcome::Command(_, Some(said)) | Outcome::Changed(_, said) => {
            output::message(said)
        }
        Outcome::Done(None) | Outcome::Command(_, None) | Outcome::Rows => {}
        Outcome::Connected([system, _, name]) => {
            output::message(format_args!("Connected to {name}, which is {system}"))
        }
        Outcome::Loaded(loaded) => output::message(summary::text(&loaded.report, &loaded.request)),
        Outcome::Exported(report) => output::message(summary::of_export(report)),
        Outcome::Called(inner) => return tell(inner, session),
        Outcome::Utilities(all, _) if all.is_empty() => output::message("No utility is running"),
        Outcome::Utilities(all, is_detailed) => output::lines(&utilities::listed(all, *is_detailed))?,
        Outcome::LoadState(load, states) => output::lines(&utilities::load_state(load.as_deref(), states))?,
    }
    session.notes.drain(..).for_each(output::message);
    let warnings = std::mem::take(&mut session.warnings);
    warnings.iter().for_each(|((code, _), text)| output::message(format_args!("{code} {text}")));
    Ok(outcome.has_warning() || !warnings.is_empty())
}

/// Lists what a script has skipped and changed, also if it has failed.
pub fn conclude(outcome: Result<Exit>, session: &mut Session) -> Result<Exit> {
    if !session.skipped.is_empty() {
        let skipped = Vec::from_iter(std::mem::take(&mut session.skipped).iter().map(Skipped::to_string));
        output::message(format_args!("{SKIPPED}\n  {}", skipped.join("\n  ")));
    }
    let changed = std::mem::take(&mut session.changed);
    summary::changes(changed).for_each(output::message);
    outcome.map(|exit| if changed.lenient() > 0 { Exit::Warning } else { exit })
}
