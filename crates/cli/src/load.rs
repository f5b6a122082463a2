//! `longshore load`.

use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use longshore_core::{Error, Name, Progress, Result, TableName};
use longshore_formats::Options;
use longshore_formats::input::Location;
use longshore_ops::{DictionaryOption, LoadRequest, RejectLimit};

use crate::format::FormatArgs;
use crate::{Exit, ResourceArgs, output, parse_size, progress, summary};

const EXAMPLES: &str = "Examples:
  longshore load orders.csv
  longshore load 2026-*.csv.gz --into sales.orders --replace
  longshore load acct.del --into acct --modified-by 'coldel| codepage=819'
  longshore load --exec 'ssh host cat orders.csv' --into orders";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct LoadArgs {
    /// Files or named pipes, plain or in gzip or zstd; - is standard input
    #[arg(value_name = "FILE", required_unless_present = "exec")]
    files: Vec<PathBuf>,

    /// Load a shell command's output, and commit only if it exits with 0
    #[arg(long, value_name = "COMMAND", conflicts_with = "files")]
    exec: Option<String>,

    /// The table, created by inference if it is missing [default: the first file's name]
    #[arg(long, value_name = "TABLE", value_parser = TableName::parse)]
    into: Option<TableName>,

    /// Replace the table's rows instead of adding to them
    #[arg(long)]
    replace: bool,

    /// Keep the table's dictionary, reset it, or only build it and load no rows
    #[arg(long, value_name = "CHOICE", ignore_case = true)]
    dictionary: Option<DictionaryArg>,

    /// Where to keep rejected records; the reasons go to FILE.reasons.csv [default: in the database's folder]
    #[arg(long, value_name = "FILE")]
    rejects: Option<PathBuf>,

    /// Fail if more records are rejected, as a number or a share such as 5% [default for --replace: 1%]
    #[arg(long, value_name = "LIMIT")]
    max_rejects: Option<RejectLimit>,

    /// Lines to pass over at the top of each input
    #[arg(long, value_name = "LINES")]
    skip: Option<u64>,

    /// The column of each cell, separated by commas, with - for a cell to ignore
    #[arg(long, value_name = "LIST", value_delimiter = ',', allow_hyphen_values = true)]
    columns: Option<Vec<String>>,

    /// The longest record [default: 32M]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    max_record_size: Option<u64>,

    /// The input that a worker takes at a time, which becomes one row group [default: 4M]
    #[arg(long, value_name = "SIZE", value_parser = parse_size, hide_short_help = true)]
    chunk_size: Option<u64>,

    /// Folders with the LOB and XML files of IXF input [default: the input's folder]
    #[arg(long, value_name = "FOLDERS", value_delimiter = ',', alias = "xml-from")]
    lobs_from: Vec<PathBuf>,

    /// Print the summary as JSON, on standard output
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    format: FormatArgs,

    #[command(flatten)]
    resources: ResourceArgs,
}

#[derive(Clone, Copy, ValueEnum)]
enum DictionaryArg {
    #[value(alias = "keepdictionary")]
    Keep,
    #[value(alias = "resetdictionary")]
    Reset,
    #[value(alias = "resetdictionaryonly")]
    Only,
}

/// The table that `sales 2026.csv.gz` suggests: `sales_2026`.
fn table_named_after(file: &Path) -> Option<TableName> {
    let stem = file.file_prefix().filter(|_| file != "-" && !file.starts_with("/dev") && !file.starts_with("/proc"))?;
    Some(TableName::unqualified(Name::from_label(&stem.to_string_lossy().replace(|c: char| !c.is_alphanumeric(), "_"))))
}

pub fn run(args: LoadArgs, database: PathBuf) -> Result<Exit> {
    let table = args
        .into
        .or_else(|| table_named_after(args.files.first()?))
        .ok_or_else(|| Error::usage("name the table with --into"))?;
    if args.files.iter().filter(|file| **file == *"-").count() > 1 {
        return Err(Error::usage("standard input can be read only once"));
    }
    let location = |file: &PathBuf| if *file == *"-" { Location::Stdin } else { Location::Path(file.clone()) };
    let column = |name: &String| (name.trim() != "-").then(|| Name::from_label(name.trim().trim_matches('"')));
    let format = Options {
        skip: args.skip,
        columns: args.columns.map(|names| names.iter().map(column).collect()),
        side_folders: args.lobs_from,
        max_record: args.max_record_size.map_or(Options::MAX_RECORD, |size| size as usize),
        chunk: args.chunk_size.map_or(Options::CHUNK, |size| size as usize),
        ..args.format.options(args.files.first())?
    };
    let request = LoadRequest {
        database,
        table,
        inputs: args.files.iter().map(location).chain(args.exec.map(Location::Command)).collect(),
        format,
        replace: args.replace,
        dictionary: args.dictionary.map(|choice| match choice {
            DictionaryArg::Keep => DictionaryOption::Keep,
            DictionaryArg::Reset => DictionaryOption::Reset,
            DictionaryArg::Only => DictionaryOption::Only,
        }),
        rejects: args.rejects,
        max_rejects: args.max_rejects,
        resources: args.resources.resources(),
    };
    let state = Progress::default();
    let report = progress::show(&state, || longshore_ops::load(&request, &state))?;
    let exit = if report.rejected + report.deleted > 0 { Exit::Warning } else { Exit::Done };
    if !args.json {
        output::message(summary::text(&report, &request));
    } else if let Err(error) = output::result(format!("{:#}\n", summary::json(&report)).as_bytes()) {
        // The load has committed, and its exit code must say so.
        output::message(format_args!("longshore: {error}"));
    }
    Ok(exit)
}
