//! `longshore export`.

use std::path::PathBuf;

use clap::Args;
use longshore_core::{Error, Progress, Result, TableName};
use longshore_formats::{Format, Options};
use longshore_ops::{ExportReport, ExportRequest, LoadReport, LoadRequest};
use longshore_remote::Address;
use longshore_sql::{Selection, Session};
use serde_json::json;

use crate::format::FormatArgs;
use crate::summary::paths;
use crate::{Exit, ResourceArgs, load, output, progress, summary};

const EXAMPLES: &str = "Examples:
  longshore export orders orders.csv.zst
  longshore export orders orders.parquet
  longshore export orders orders.dat --format zos --codepage 1140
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

    /// The column or expression whose ranges are read side by side from a live database
    #[arg(long, value_name = "EXPRESSION")]
    split_by: Option<String>,

    /// Where the LOAD statement of fixed records goes [default: FILE.ctl]
    #[arg(long, value_name = "FILE")]
    control: Option<PathBuf>,

    /// The folder for LOB and XML side files [default: that of FILE]
    #[arg(long, value_name = "FOLDER", alias = "xml-to")]
    lobs_to: Option<PathBuf>,

    /// Print the summary as JSON, on standard output
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    format: FormatArgs,

    #[command(flatten)]
    resources: ResourceArgs,
}

pub fn run(args: ExportArgs, database: Address) -> Result<Exit> {
    let (to_stdout, resources) = (args.file == *"-", args.resources.resources());
    let usual = if args.control.is_some() { Format::Zos } else { Format::Csv };
    let format = Options {
        side_folders: Vec::from_iter(args.lobs_to),
        ..Options::new(args.format.format(Some(&args.file), usual))
    };
    let format = args.format.apply(format)?;
    if format.null.is_some() {
        return Err(Error::usage("an export writes NULL as an empty cell, and takes no --null"));
    }
    if to_stdout && args.json {
        return Err(Error::usage("the rows and --json cannot both go to standard output"));
    }
    let (request, state) =
        (ExportRequest { path: args.file, format, control: args.control, resources }, Progress::default());
    let Address::Folder(database) = database else {
        let selection = args.table.map_or(Selection::Query(args.query.unwrap_or_default()), Selection::Table);
        let request = LoadRequest::exporting(request, longshore_sql::compile);
        let json = |report: &LoadReport| {
            let mut summary = summary::json(report);
            (summary["exported"], summary["bytes"]) = (report.loaded.into(), report.stored_bytes.into());
            summary
        };
        return load::execute(&request, Some((database, selection, args.split_by)), args.json.then_some(json));
    };
    let export = || match &args.table {
        Some(table) => longshore_ops::export_table(&database, table, &request, &state),
        None => Session::on(&database, resources).export(args.query.as_deref().unwrap_or_default(), &request, &state),
    };
    let report = if to_stdout { export() } else { progress::show(&state, export) }?;
    if args.json {
        let ExportReport { rows, bytes, beside, elapsed } = report;
        let summary =
            json!({"exported": rows, "bytes": bytes, "seconds": elapsed.as_secs_f64(), "beside": paths(&beside)});
        output::result(format!("{summary:#}\n").as_bytes())?;
    } else {
        output::message(summary::of_export(&report));
    }
    Ok(Exit::Done)
}
