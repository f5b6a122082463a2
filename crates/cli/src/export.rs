//! `longshore export`.

use std::path::PathBuf;

use clap::Args;
use indicatif::HumanCount;
use longshore_core::{Error, Progress, Result, TableName};
use longshore_ops::{ExportReport, ExportRequest};
use longshore_sql::Session;
use serde_json::json;

use crate::format::FormatArgs;
use crate::summary::{counted, size};
use crate::{Exit, ResourceArgs, output, progress};

const EXAMPLES: &str = "Examples:
  longshore export orders orders.csv.zst
  longshore export --query 'SELECT * FROM orders WHERE id < 100' first.del";

#[derive(Args)]
#[command(after_help = EXAMPLES, allow_missing_positional = true)]
pub struct ExportArgs {
    /// The table
    #[arg(value_parser = TableName::parse, required_unless_present = "query", conflicts_with = "query")]
    table: Option<TableName>,

    /// A file or a named pipe, compressed if it ends in .gz or .zst; - is standard output
    file: PathBuf,

    /// Export a query's result instead of a table
    #[arg(long, value_name = "SQL")]
    query: Option<String>,

    /// Print the summary as JSON, on standard output
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    format: FormatArgs,

    #[command(flatten)]
    resources: ResourceArgs,
}

pub fn run(args: ExportArgs, database: PathBuf) -> Result<Exit> {
    let (to_stdout, resources) = (args.file == *"-", args.resources.resources());
    let format = args.format.options(Some(&args.file))?;
    let is_binary = args
        .file
        .extension()
        .is_some_and(|extension| ["ixf", "parquet"].iter().any(|binary| extension.eq_ignore_ascii_case(binary)));
    if format.expects_ixf || is_binary || format.null.is_some() {
        return Err(Error::usage("an export is written as CSV, TSV or DEL, with NULL as an empty cell"));
    }
    if to_stdout && args.json {
        return Err(Error::usage("the rows and --json cannot both go to standard output"));
    }
    let (request, state) = (ExportRequest { path: args.file, format, resources }, Progress::default());
    let export = || match &args.table {
        Some(table) => longshore_ops::export_table(&database, table, &request, &state),
        None => Session { database: database.clone(), resources }.export(
            args.query.as_deref().unwrap_or_default(),
            &request,
            &state,
        ),
    };
    let ExportReport { rows, bytes, elapsed } = if to_stdout { export() } else { progress::show(&state, export) }?;
    let seconds = elapsed.as_secs_f64();
    if args.json {
        output::result(format!("{:#}\n", json!({"exported": rows, "bytes": bytes, "seconds": seconds})).as_bytes())?;
    } else {
        let rate = HumanCount((rows as f64 / seconds) as u64);
        output::message(format_args!(
            "Exported {} as {} in {seconds:.2} s: {rate} rows/s",
            counted(rows, "row"),
            size(bytes)
        ));
    }
    Ok(Exit::Done)
}
