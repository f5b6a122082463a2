//! `longshore zos`.

use std::path::PathBuf;

use clap::Args;
use longshore_core::{Error, Result, read_script};
use longshore_formats::Framing;
use longshore_remote::Address;
use longshore_sql::Session;
use longshore_sql::zos::{self, DataSets};

use crate::sql::{conclude, sinks, tell};
use crate::{Exit, ResourceArgs};

#[derive(Args)]
#[command(after_help = "Example:\n  longshore zos sysin.txt --dd SYSREC=orders.bin --dd SYSDISC=orders.bad")]
pub struct ZosArgs {
    /// The control statements
    file: PathBuf,

    /// The file of a DD name; several for one name are read in their order. The variable DD_NAME does the same
    #[arg(long = "dd", value_name = "NAME=FILE", value_parser = parse_data_set)]
    data_sets: Vec<(String, PathBuf)>,

    /// What separates the records that are loaded: their length, lines, rdw, bdw (in blocks) or none [default: what a file shows]
    #[arg(long, value_name = "KIND", alias = "reclen")]
    framing: Option<Framing>,

    #[command(flatten)]
    resources: ResourceArgs,
}

fn parse_data_set(text: &str) -> Result<(String, PathBuf), &'static str> {
    text.split_once('=').map(|(name, path)| (name.to_uppercase(), path.into())).ok_or("write it as SYSREC=orders.bin")
}

pub fn run(args: ZosArgs, database: Address) -> Result<Exit> {
    let (session, mut data_sets) = (
        &mut Session::new(Some(database), args.resources.resources()),
        DataSets { framing: args.framing, ..DataSets::default() },
    );
    for (name, path) in args.data_sets {
        data_sets.files.entry(name).or_default().push(path);
    }
    for (variable, path) in std::env::vars_os() {
        if let Some(name) = variable.to_str().and_then(|variable| variable.strip_prefix("DD_")) {
            data_sets.files.entry(name.to_uppercase()).or_insert(vec![path.into()]);
        }
    }
    let (text, placed) = (read_script(&args.file)?, |error: Error| error.within(args.file.display()));
    let statements = zos::statements(&text).map_err(placed)?;
    if statements.is_empty() {
        return Err(placed(Error::refused("it has no statement")));
    }
    let outcome = statements.iter().try_fold(Exit::Done, |exit, statement| {
        let outcome = zos::execute(statement, &mut data_sets, session, &mut sinks::Table::new(true)).map_err(placed)?;
        tell(&outcome, session).map(|has_warned| if has_warned { Exit::Warning } else { exit })
    });
    conclude(outcome, session)
}
