//! The `longshore` command: flags become requests, and reports become text and an exit code.

mod catalog;
mod cluster;
mod db2;
mod describe;
mod export;
mod format;
mod help;
mod integrity;
mod load;
mod moving;
mod output;
mod progress;
mod sql;
mod status;
mod summary;
mod tasks;
mod upkeep;
mod zos;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use clap::{Args, Parser, Subcommand};
use longshore_core::{Error, ErrorKind, Result, without_passwords};
use longshore_ops::Resources;
use longshore_remote::Address;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

pub use self::cluster::Join;

const USUAL_DATABASE: &str = "longshore.db";
const DATABASE_VARIABLE: &str = "LONGSHORE_DB";

/// Db2's exit codes.
#[derive(Clone, Copy)]
enum Exit {
    Done = 0,
    Warning = 2,
    Failed = 4,
    Usage = 8,
}

/// A parallel bulk loader with a Db2 BLU-style column store
#[derive(Parser)]
#[command(
    name = "longshore",
    version,
    after_help = "Exit codes: 0 done, 2 done but rows were rejected, removed or cut, or differ, 4 failed, 8 wrong usage"
)]
struct Cli {
    /// A folder, which the first write creates; or postgres://…, db2://…, odbc:… or an alias [default: longshore.db]
    #[arg(long, global = true, env = DATABASE_VARIABLE, hide_env_values = true, display_order = 100)]
    db: Option<String>,

    /// How long to wait for a table that another command holds [default: 60, and 3600 for a load's commit]
    #[arg(long, global = true, env = "LONGSHORE_LOCK_TIMEOUT", value_name = "SECONDS", value_parser = parse_seconds, hide_short_help = true, display_order = 101)]
    lock_timeout: Option<Duration>,

    /// Run loads, checks and queries on the executors of this scheduler, such as localhost:50050
    #[arg(
        long,
        global = true,
        env = "LONGSHORE_CLUSTER",
        value_name = "URL",
        hide_env_values = true,
        hide_short_help = true,
        display_order = 102
    )]
    cluster: Option<String>,

    /// The folder with ca.pem, cert.pem and key.pem, for a cluster that needs mutual TLS
    #[arg(
        long,
        global = true,
        env = "LONGSHORE_CLUSTER_TLS",
        value_name = "FOLDER",
        hide_short_help = true,
        display_order = 103
    )]
    cluster_tls: Option<PathBuf>,

    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Load files, pipes or a query's rows into a table, or convert them to a file
    Load(Box<load::LoadArgs>),
    /// Write a table or a query's result as CSV, DEL, IXF, fixed records or Parquet
    Export(Box<export::ExportArgs>),
    /// Run SQL statements and Db2's commands
    Sql(sql::SqlArgs),
    /// Stand in for Db2's command line processor, as a link named db2 does
    Db2(db2::Db2Args),
    /// Run a file of LOAD and UNLOAD statements of Db2 for z/OS
    Zos(zos::ZosArgs),
    /// Show what running utilities are doing, and which loads have stopped
    Status(status::StatusArgs),
    /// Check the foreign keys and checks of pending tables, in parallel and in dependency order
    Integrity(integrity::IntegrityArgs),
    /// Copy a database's tables, rows and keys to another, and verify the copy
    Move(Box<moving::MoveArgs>),
    /// Compare the rows of two databases, and show those that differ
    #[command(after_help = "Example:\n  longshore verify postgres://host/shop shop.db --table 'order*'")]
    Verify(moving::Ends),
    /// Run a file of command@@tier lines in parallel
    Tasks(tasks::TasksArgs),
    /// Give a database an alias, or list the aliases
    Catalog(catalog::CatalogArgs),
    /// Show how a table is stored, or list the tables
    Describe(describe::DescribeArgs),
    /// Read and verify every file of a database
    Check(upkeep::CheckArgs),
    /// Copy a database as one commit left it, also while it is in use
    Backup(upkeep::BackupArgs),
    /// Print the completions for a shell
    #[command(after_help = "Example:\n  source <(longshore completions bash)")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Print the manual page
    #[command(after_help = "Example:\n  longshore manual | man -l -")]
    Manual,
}

#[derive(Args)]
#[command(next_help_heading = "Resources")]
struct ResourceArgs {
    /// Threads; 0 is one per core
    #[arg(long, value_name = "N", default_value_t = 0)]
    parallel: usize,

    /// Memory past which keys and sorts spill to disk, such as 512M [default: 1G and 64M per thread]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    memory: Option<u64>,
}

impl ResourceArgs {
    fn resources(&self) -> Resources {
        Resources { parallel: self.parallel, memory: self.memory }
    }
}

/// A size such as `64K`, `4MB` or `1.5GiB`. Units are powers of 1,024, as in Db2.
pub fn parse_size(text: &str) -> Result<u64, String> {
    let upper = text.trim().to_ascii_uppercase();
    let number = upper.trim_end_matches(['B', 'I']);
    let binary = if number.ends_with(char::is_alphabetic) { format!("{number}iB") } else { number.to_owned() };
    binary.parse::<bytesize::ByteSize>().map(|size| size.as_u64()).map_err(|_| "give a size such as 512M or 2G".into())
}

fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    text.parse()
        .ok()
        .and_then(|seconds: f64| Duration::try_from_secs_f64(seconds.min(1e9)).ok())
        .ok_or("give a number of seconds")
}

fn run(mut cli: Cli, arguments: &[OsString], join: Option<Join>) -> Result<u8> {
    // An empty variable is an unset one. An empty flag is a script's mistake, and must not reach the usual database.
    if cli.db.take_if(|db| db.is_empty()).is_some()
        && std::env::var_os(DATABASE_VARIABLE).is_none_or(|db| !db.is_empty())
    {
        return Err(Error::usage("--db is empty; name a database"));
    }
    if let Some(url) = cli.cluster.as_deref().filter(|url| !url.is_empty()) {
        join.ok_or_else(|| cluster::hand_over(&arguments[1..]))?(url, cli.cluster_tls.as_deref())?;
    }
    let database = || Address::parse(cli.db.as_deref().unwrap_or(USUAL_DATABASE));
    longshore_store::set_lock_timeout(cli.lock_timeout);
    let exit = match cli.command {
        Command::Db2(args) => return Ok(db2::run(args, cli.db.as_deref())),
        Command::Check(args) => upkeep::check(args, database()?.folder()?),
        Command::Backup(args) => upkeep::back_up(args, database()?.folder()?),
        Command::Completions { shell } => help::completions(shell),
        Command::Manual => help::manual(),
        Command::Zos(args) => zos::run(args, database()?),
        Command::Status(args) => status::run(args, &database()?, cli.db.is_none()),
        Command::Load(args) => load::run(*args, database()?),
        Command::Export(args) => export::run(*args, database()?),
        Command::Sql(args) => sql::run(args, database()?, cli.db.is_some()),
        Command::Integrity(args) => integrity::run(args, &database()?),
        Command::Catalog(args) => catalog::run(args),
        Command::Move(args) => moving::run(*args),
        Command::Verify(args) => moving::verify(args),
        Command::Tasks(args) => tasks::run(args),
        Command::Describe(args) => describe::run(args, database()?.folder()?),
    };
    exit.map(|exit| exit as u8)
}

/// What has to be done before any thread starts.
pub fn prepare_process() {
    longshore_remote::prepare_environment();
    // A statement holds two files open for each table that it changes.
    let files = getrlimit(Resource::Nofile);
    _ = setrlimit(
        Resource::Nofile,
        Rlimit { current: files.maximum.map(|most| most.min(1 << 16)).max(files.current), ..files },
    );
}

/// Runs the command line. Only a binary that can `join` a cluster takes `--cluster` itself.
pub fn main(join: Option<Join>) -> ExitCode {
    let mut arguments = Vec::from_iter(std::env::args_os());
    if arguments.first().is_some_and(|program| Path::new(program).ends_with("db2")) {
        arguments.insert(1, "db2".into());
    }
    exit_code(Cli::try_parse_from(&arguments).map(|cli| run(cli, &arguments, join)))
}

/// Says what has gone wrong with a command line or with its work, if anything has.
pub fn exit_code(outcome: Result<Result<u8>, clap::Error>) -> ExitCode {
    let exit = match outcome {
        Ok(Ok(code)) => return code.into(),
        Ok(Err(error)) => match error.kind() {
            ErrorKind::OutputClosed => Exit::Done,
            kind => {
                output::failure(&error);
                if matches!(kind, ErrorKind::Usage(_)) { Exit::Usage } else { Exit::Failed }
            }
        },
        // The message repeats an argument, which may hold a password.
        Err(usage) if usage.use_stderr() => {
            output::message(without_passwords(usage.to_string().trim_end()));
            Exit::Usage
        }
        Err(help) => {
            drop(help.print());
            Exit::Done
        }
    };
    ExitCode::from(exit as u8)
}
