//! `longshore move` and `longshore verify`.

mod bars;
mod page;
mod report;

use std::path::PathBuf;
use std::time::Instant;

use clap::Args;
use longshore_core::{Error, IoContext, Name, Result, TableName};
use longshore_formats::Format;
use longshore_ops::moving::{Choice, Existing, MoveRequest, Place, Plan};
use longshore_remote::Address;
use longshore_sql::LANGUAGES;
use serde_json::{Value, json};

use self::report::Report;
use crate::{Exit, ResourceArgs, output};

const EXAMPLES: &str = "Examples:
  longshore move postgres://host/shop shop.db
  longshore move db2://etl@host/SALES postgres://host/sales --schema 'SALES*' --dry-run
  longshore move shop.db exported --format ixf --where 'orders:year(placed) > 2020'";

#[derive(Args)]
pub struct Ends {
    /// A Longshore database, postgres://…, db2://…, odbc:…, an alias, or a folder of files
    source: String,

    /// The same
    target: String,

    /// Only the schemas that match, with * and ?
    #[arg(long, value_name = "PATTERN", value_delimiter = ',')]
    schema: Vec<String>,

    /// Only the tables that match, with their schema or without
    #[arg(long, value_name = "PATTERN", value_delimiter = ',')]
    table: Vec<String>,

    /// Not the tables that match
    #[arg(long, value_name = "PATTERN", value_delimiter = ',')]
    exclude: Vec<String>,

    /// Give a schema another name in the target
    #[arg(long, value_name = "OLD=NEW", value_parser = |text: &str| pair(text, '='))]
    rename_schema: Vec<(String, String)>,

    /// Only the rows of the tables that match for which a condition in the source's SQL holds
    #[arg(long = "where", value_name = "PATTERN:CONDITION", value_parser = |text: &str| pair(text, ':'))]
    conditions: Vec<(String, String)>,

    /// Print the report as JSON, on standard output
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    resources: ResourceArgs,
}

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct MoveArgs {
    /// Make the target a folder of parquet, del or ixf files with their definitions
    #[arg(long)]
    format: Option<Format>,

    /// Replace the rows that a table of the target has
    #[arg(long, conflicts_with = "append")]
    replace: bool,

    /// Add to them
    #[arg(long)]
    append: bool,

    /// Go on with the same move from where it has stopped
    #[arg(long)]
    resume: bool,

    /// Do not read the target back
    #[arg(long)]
    no_verify: bool,

    /// Only print the steps, the definitions, and what would change or be left out
    #[arg(long, conflicts_with_all = ["json", "report"])]
    dry_run: bool,

    /// Also write the report as a page with a timeline
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,

    #[command(flatten)]
    ends: Ends,
}

fn pair(text: &str, separator: char) -> Result<(String, String), String> {
    let (left, right) = text.split_once(separator).ok_or(format!("there is no {separator} in it"))?;
    Ok((left.trim().into(), right.trim().into()))
}

impl Ends {
    fn choice(&self) -> Choice {
        let name = |text: &String| {
            text.strip_prefix('"').map_or(Name::from_label(text), |rest| Name::quoted(rest.trim_end_matches('"')))
        };
        Choice {
            schemas: self.schema.clone(),
            tables: self.table.clone(),
            excluded: self.exclude.clone(),
            renamed: self.rename_schema.iter().map(|(old, new)| (name(old), name(new))).collect(),
            conditions: self.conditions.clone(),
        }
    }

    fn open(&self) -> Result<(Place, Place)> {
        Ok((Place::open(&Address::parse_place(&self.source)?)?, Place::open(&Address::parse_place(&self.target)?)?))
    }
}

pub fn run(args: MoveArgs) -> Result<Exit> {
    let (start, (source, target)) = (Instant::now(), args.ends.open()?);
    let target = match (target, args.format) {
        (_, Some(format)) if ![Format::Parquet, Format::Del, Format::Ixf].contains(&format) => {
            return Err(Error::usage("a folder is written as parquet, del or ixf"));
        }
        (Place::Store(path), Some(_)) if !path.read_dir().is_ok_and(|mut files| files.next().is_some()) => {
            Place::Files(path)
        }
        (Place::Files(_), None) => {
            return Err(Error::usage(
                "the target has files and is no Longshore database; pass --format to write files there",
            ));
        }
        (Place::Store(_) | Place::Live(_), Some(_)) => {
            return Err(Error::usage("--format is for a folder of files, and the target is a database"));
        }
        (target, _) => target,
    };
    let request = MoveRequest {
        source,
        target,
        format: args.format.unwrap_or(Format::Parquet),
        choice: args.ends.choice(),
        existing: if args.replace {
            Existing::Replace
        } else if args.append {
            Existing::Append
        } else {
            Existing::Refuse
        },
        resumes: args.resume,
        verifies: !args.no_verify,
        resources: args.ends.resources.resources(),
        languages: LANGUAGES,
    };
    let mut plan = Plan::new(&request)?;
    if args.dry_run {
        return output::lines(&report::dry_run(&plan)).map(|()| Exit::Done);
    }
    // A page that cannot be written should not show only after the move.
    args.report.iter().try_for_each(|path| std::fs::write(path, "").doing("write", path))?;
    let moved = bars::run(&mut plan, &request)?;
    let report = Report { request: &request, plan: &plan, moved: &moved, elapsed: start.elapsed() };
    match args.ends.json {
        true => {
            output::result(format!("{:#}\n", report.json()).as_bytes()).unwrap_or_else(|error| output::failure(&error))
        }
        false => output::message(report.text()),
    }
    args.report.iter().try_for_each(|path| std::fs::write(path, page::render(&report)).doing("write", path))?;
    Ok(report.exit())
}

pub fn verify(args: Ends) -> Result<Exit> {
    let (start, (source, target)) = (Instant::now(), args.open()?);
    let tables =
        longshore_ops::moving::verify(&source, &target, &args.choice(), args.resources.resources(), LANGUAGES)?;
    let failed = tables.iter().filter(|(_, outcome)| outcome.is_err()).count();
    let differing =
        tables.iter().filter(|(_, outcome)| outcome.as_ref().is_ok_and(|found| !found.differences.is_empty())).count();
    if args.json {
        let table = |(name, outcome): &(TableName, Result<_>)| {
            let mut table =
                outcome.as_ref().map_or_else(|error| json!({"error": error.to_string()}), report::comparison_json);
            table["table"] = name.to_string().into();
            table
        };
        let report = json!({"tables": Value::from_iter(tables.iter().map(table)), "equal": failed + differing == 0, "seconds": start.elapsed().as_secs_f64()});
        output::result(format!("{report:#}\n").as_bytes())?;
    } else {
        for (name, outcome) in &tables {
            match outcome {
                Ok(comparison) => output::lines(&report::comparison_lines(&name.to_string(), comparison))?,
                Err(error) => output::message(format_args!("Failed: {name}: {error}")),
            }
        }
        let equal = tables.len() - failed - differing;
        output::message(format_args!(
            "Tables: {equal} equal, {differing} different, {failed} not compared, in {:.2} s",
            start.elapsed().as_secs_f64()
        ));
    }
    Ok(if failed > 0 {
        Exit::Failed
    } else if differing > 0 {
        Exit::Warning
    } else {
        Exit::Done
    })
}
