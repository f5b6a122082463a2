//! `longshore load`.

use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use longshore_core::{Error, Name, Progress, Result, TableName};
use longshore_formats::input::Location;
use longshore_formats::{Format, Method, Options};
use longshore_ops::{Checking, Destination, DictionaryOption, ExportRequest, LoadReport, LoadRequest, RejectLimit};
use longshore_remote::{Address, Dialect, Server, Writing};
use longshore_sql::{Selection, cursor};
use longshore_store::Access;
use serde_json::Value;

use crate::format::FormatArgs;
use crate::{Exit, ResourceArgs, output, parse_size, progress, summary};

const EXAMPLES: &str = "Examples:
  longshore load orders.csv
  longshore load 2026-*.csv.gz --into sales.orders --replace
  longshore load acct.del --into acct --modified-by 'coldel| codepage=819'
  longshore load sysrec.bin --control syspunch.txt
  longshore load tab1.ixf --into tab1.parquet
  longshore load --exec 'ssh host cat orders.csv' --into orders
  longshore load --from postgres://host/shop --query 'SELECT * FROM orders' --into orders
  longshore load orders.ixf --db postgres://host/shop";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct LoadArgs {
    /// Files or named pipes, plain or in gzip or zstd; - is standard input
    #[arg(value_name = "FILE", required_unless_present_any = ["exec", "from"])]
    files: Vec<PathBuf>,

    /// Load a shell command's output, and commit only if it exits with 0
    #[arg(long, value_name = "COMMAND", conflicts_with = "files")]
    exec: Option<String>,

    /// Load from another database: a folder, postgres://…, db2://…, odbc:… or an alias
    #[arg(long, value_name = "DB", conflicts_with_all = ["files", "exec", "control"])]
    from: Option<String>,

    /// The query to run there [default: all of the table that --into names]
    #[arg(long, value_name = "SQL", requires = "from")]
    query: Option<String>,

    /// The column or expression whose ranges are read side by side [default: pages, partitions or an index]
    #[arg(long, value_name = "EXPRESSION", requires = "from")]
    split_by: Option<String>,

    /// The table, created if it is missing; or a file such as a.parquet or ./a [default: the first file's name]
    #[arg(long, value_name = "TABLE")]
    into: Option<String>,

    /// The format of a file that --into names, or of standard output with --into - [default: by its extension]
    #[arg(long, value_name = "FORMAT", requires = "into")]
    into_format: Option<Format>,

    /// Db2's file type modifiers for that file
    #[arg(long, value_name = "MODIFIERS", requires = "into", hide_short_help = true)]
    into_modified_by: Option<String>,

    /// A file with the LOAD statement that describes the input, such as UNLOAD punches on z/OS
    #[arg(long, value_name = "FILE", conflicts_with_all = ["method", "columns"])]
    control: Option<PathBuf>,

    /// Db2's METHOD: fields by position as 'P (1, 3)', by name as 'N (id)', or by bytes as 'L (1 5, 6 20)'
    #[arg(long, value_name = "METHOD")]
    method: Option<Method>,

    /// Follow Db2's rules: cut strings and digits, load NULL for bad numbers, take any number of cells
    #[arg(long, conflicts_with = "exact")]
    lenient: bool,

    /// Do not, even if the database says so
    #[arg(long, hide_short_help = true)]
    exact: bool,

    /// Replace the table's rows instead of adding to them, or overwrite the file
    #[arg(long)]
    replace: bool,

    /// Go on from the last consistency point of the same load, which has stopped
    #[arg(long)]
    resume: bool,

    /// The records from one consistency point to the next [default: one every few seconds]
    #[arg(long, value_name = "RECORDS", hide_short_help = true)]
    savecount: Option<u64>,

    /// What others may do with the table meanwhile, as Db2's SHRLEVEL says
    #[arg(long, value_name = "LEVEL", default_value = "change", ignore_case = true, hide_short_help = true)]
    shrlevel: ShareLevel,

    /// Keep the table's dictionary, reset it, or only build it and load no rows
    #[arg(long, value_name = "CHOICE", ignore_case = true)]
    dictionary: Option<DictionaryArg>,

    /// Where to keep rejected records; the reasons go to FILE.reasons.csv [default: in the database's folder]
    #[arg(long, value_name = "FILE")]
    rejects: Option<PathBuf>,

    /// A table in Db2's exception layout that takes the duplicates
    #[arg(long, value_name = "TABLE", value_parser = TableName::parse)]
    exception: Option<TableName>,

    /// Leave foreign keys and checks to `longshore integrity`
    #[arg(long)]
    no_check: bool,

    /// Fail if more records are rejected, as a number or a share such as 5% [default for --replace: 1%]
    #[arg(long, value_name = "LIMIT")]
    max_rejects: Option<RejectLimit>,

    /// Lines to pass over at the top of each input
    #[arg(long, value_name = "LINES")]
    skip: Option<u64>,

    /// The column of each cell or of each field of --method, separated by commas, with - for a cell to ignore
    #[arg(long, value_name = "LIST", value_delimiter = ',', allow_hyphen_values = true)]
    columns: Option<Vec<String>>,

    /// The longest record [default: 32M]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    max_record_size: Option<u64>,

    /// The input that a worker takes at a time, which becomes one row group [default: 4M]
    #[arg(long, value_name = "SIZE", value_parser = parse_size, hide_short_help = true)]
    chunk_size: Option<u64>,

    /// Folders with the LOB and XML side files [default: the input's folder]
    #[arg(long, value_name = "FOLDERS", value_delimiter = ',', alias = "xml-from")]
    lobs_from: Vec<PathBuf>,

    /// Write a live table that exists on several connections; a failure then leaves some rows in it
    #[arg(long)]
    commit_parts: bool,

    /// Insert into Db2, and do not use its LOAD
    #[arg(long, hide_short_help = true)]
    no_db2_load: bool,

    /// Make Db2's LOAD recoverable, with a copy in this folder of the server
    #[arg(long, value_name = "FOLDER", conflicts_with = "no_db2_load", hide_short_help = true)]
    db2_copy_to: Option<String>,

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

#[derive(Clone, Copy, ValueEnum)]
enum ShareLevel {
    /// Read its old rows, and add others
    Change,
    /// Only read its old rows
    Reference,
    /// Nothing
    None,
}

/// The table that `sales 2026.csv.gz` suggests: `sales_2026`.
fn table_named_after(file: &Path) -> Option<TableName> {
    let stem = file.file_prefix().filter(|_| file != "-" && !file.starts_with("/dev") && !file.starts_with("/proc"))?;
    Some(TableName::unqualified(Name::from_label(&stem.to_string_lossy().replace(|c: char| !c.is_alphanumeric(), "_"))))
}

/// An item of `--columns`.
fn column_named(name: &str) -> Option<Name> {
    let quoted = name.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    (name != "-").then(|| quoted.map_or_else(|| Name::from_label(name), Name::quoted))
}

/// Whether `--into` names a file. A table `csv` in a schema is written with quotes, as `sales."CSV"`.
fn is_file(into: &str) -> bool {
    !into.contains('"') && (into == "-" || into.contains('/') || Format::of_path(into.as_ref()).is_some())
}

pub fn run(args: LoadArgs, database: Address) -> Result<Exit> {
    if args.files.iter().filter(|file| **file == *"-").count() > 1 {
        return Err(Error::usage("standard input can be read only once"));
    }
    let location = |file: &PathBuf| if *file == *"-" { Location::Stdin } else { Location::Path(file.clone()) };
    let usual = if let Some(Method::Locations(_)) = args.method { Format::Asc } else { Format::Csv };
    let mut format = Options {
        method: args.method,
        skip: args.skip,
        columns: args.columns.map(|names| names.iter().map(|name| column_named(name.trim())).collect()),
        side_folders: args.lobs_from,
        max_record: args.max_record_size.map_or(Options::MAX_RECORD, |size| size as usize),
        chunk: args.chunk_size.map_or(Options::CHUNK, |size| size as usize),
        ..Options::new(args.format.format(args.files.first().filter(|_| usual == Format::Csv), usual))
    };
    if let Some(path) = &args.control {
        args.format.codepage.inspect(|&codepage| format.set_codepage(codepage));
        let described = format.describe_by(&longshore_core::read_script(path)?);
        described.map_err(|error| Error::refused(format!("{}: {error}", path.display())))?;
        if format.control.as_ref().is_some_and(|control| control.has_parts() || control.route.cursor.is_some()) {
            return Err(Error::refused(format!(
                "{} has PART or INCURSOR; run it with `longshore zos`",
                path.display()
            )));
        }
    }
    let mut format = args.format.apply(format)?;
    let resources = args.resources.resources();
    let into = match (args.into, &mut format.control) {
        (Some(path), _) if args.into_format.is_some() || is_file(&path) => {
            if path == "-" && args.json {
                return Err(Error::usage("the rows and --json cannot both go to standard output"));
            }
            let mut format = Options::new(args.into_format.or(Format::of_path(path.as_ref())).unwrap_or(Format::Csv));
            format.modify(&args.into_modified_by.unwrap_or_default())?;
            Destination::File(ExportRequest { path: path.into(), format, control: None, resources }.into())
        }
        (Some(_), _) if args.into_modified_by.is_some() => {
            return Err(Error::usage("--into-modified-by is for a file, and --into names a table"));
        }
        (Some(name), control) => {
            let name = TableName::parse(&name)?;
            control.iter_mut().try_for_each(|control| control.only_into(&name))?;
            Destination::Tables(vec![name])
        }
        (None, Some(control)) => Destination::Tables(control.tables.clone()),
        (None, None) => {
            let name = args.files.first().and_then(|file| table_named_after(file));
            Destination::Tables(vec![name.ok_or_else(|| Error::usage("name the table with --into"))?])
        }
    };
    let dictionary = args.dictionary.map(|choice| match choice {
        DictionaryArg::Keep => DictionaryOption::Keep,
        DictionaryArg::Reset => DictionaryOption::Reset,
        DictionaryArg::Only => DictionaryOption::Only,
    });
    let selection = match (args.query, &into) {
        (Some(query), _) => Selection::Query(query),
        (None, Destination::Tables(names)) => Selection::Table(names[0].clone()),
        (None, _) if args.from.is_some() => return Err(Error::usage("say what to read with --query")),
        (None, _) => Selection::Query(String::new()),
    };
    let wants_copy = args.db2_copy_to.is_some();
    let into = match (into, &database) {
        (Destination::Tables(names), Address::Live(..)) => {
            let [name] = &names[..] else {
                return Err(Error::usage("a live database takes one table at a time; pick it with --into"));
            };
            let options = DictionaryOption::for_db2(dictionary, args.db2_copy_to);
            let writing = Writing {
                replaces: args.replace,
                may_cascade: false,
                commits_parts: args.commit_parts,
                load: Some(options).filter(|_| !args.no_db2_load),
            };
            Destination::Live(Server::open(&database)?, name.clone(), writing)
        }
        (into, _) => into,
    };
    if wants_copy && !matches!(&into, Destination::Live(server, ..) if server.dialect == Dialect::Db2) {
        return Err(Error::usage("--db2-copy-to needs a table of Db2, and no copy would be made"));
    }
    let request = LoadRequest {
        lenient: (args.lenient || args.exact).then_some(args.lenient),
        inputs: args.files.iter().map(location).chain(args.exec.map(Location::Command)).collect(),
        replace: args.replace,
        dictionary,
        rejects: args.rejects,
        exception: args.exception,
        checking: if args.no_check { Checking::Later } else { Checking::AtOnce },
        max_rejects: args.max_rejects,
        resumes: args.resume,
        savecount: args.savecount,
        access: [Access::Change, Access::Read, Access::None][args.shrlevel as usize],
        ..LoadRequest::new(
            database.folder().map(PathBuf::from).unwrap_or_default(),
            into,
            format,
            resources,
            longshore_sql::compile,
        )
    };
    let from = args.from.as_deref().map(Address::parse).transpose()?;
    execute(&request, from.map(|from| (from, selection, args.split_by)), args.json.then_some(summary::json))
}

/// Runs a load, from a database if one is given with what to read and what to split by, and prints its summary.
pub fn execute(
    request: &LoadRequest,
    from: Option<(Address, Selection, Option<String>)>,
    json: Option<fn(&LoadReport) -> Value>,
) -> Result<Exit> {
    let state = Progress::default();
    let report = progress::show(&state, || match from {
        Some((from, selection, split_by)) => {
            longshore_ops::load_cursor(|| cursor::open(&from, &selection, split_by, request.resources), request, &state)
        }
        None => longshore_ops::load(request, &state),
    })?;
    match json.map(|json| output::result(format!("{:#}\n", json(&report)).as_bytes())) {
        None => output::message(summary::text(&report, request)),
        // The load has committed, and its exit code must say so.
        Some(printed) => printed.unwrap_or_else(|error| output::failure(&error)),
    }
    Ok(if report.has_warning() { Exit::Warning } else { Exit::Done })
}
