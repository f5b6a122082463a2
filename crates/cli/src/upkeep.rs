//! `longshore check` and `longshore backup`.

use std::path::{Path, PathBuf};
use std::time::Instant;

use clap::Args;
use longshore_core::Result;
use longshore_store::{Database, Findings};
use serde_json::{Value, json};

use crate::summary::{counted, size};
use crate::{Exit, ResourceArgs, output};

#[derive(Args)]
#[command(after_help = "Example:\n  longshore check --db shop.db")]
pub struct CheckArgs {
    /// Print JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    resources: ResourceArgs,
}

#[derive(Args)]
#[command(
    after_help = "The copy is a database like any other.\n\nExample:\n  longshore backup --db shop.db /backups/shop-monday.db"
)]
pub struct BackupArgs {
    /// A new or empty folder
    target: PathBuf,

    #[command(flatten)]
    resources: ResourceArgs,
}

fn contents(tables: &[Findings]) -> String {
    format!(
        "{} of {}",
        counted(tables.iter().map(|table| table.rows).sum(), "row"),
        counted(tables.len() as u64, "table")
    )
}

pub fn check(args: CheckArgs, path: &Path) -> Result<Exit> {
    let (start, tables) =
        (Instant::now(), Database::open_existing(path)?.check(args.resources.resources().budget()?.threads)?);
    let faults = Vec::from_iter(
        tables.iter().flat_map(|own| own.faults.iter().map(|fault| format!("Table {}: {fault}", own.table))),
    );
    if args.json {
        let table = |own: &Findings| json!({"table": own.table, "rows": own.rows, "faults": own.faults});
        output::result(format!("{:#}\n", Value::from_iter(tables.iter().map(table))).as_bytes())?;
    } else {
        output::lines(&faults)?;
        let (seconds, found) = (start.elapsed().as_secs_f64(), counted(faults.len() as u64, "fault"));
        output::message(format_args!("Checked {} in {seconds:.2} s, and found {found}", contents(&tables)));
    }
    Ok(if faults.is_empty() { Exit::Done } else { Exit::Failed })
}

pub fn back_up(args: BackupArgs, path: &Path) -> Result<Exit> {
    let (start, (tables, bytes)) =
        (Instant::now(), longshore_ops::back_up(path, &args.target, args.resources.resources())?);
    let (seconds, target) = (start.elapsed().as_secs_f64(), args.target.display());
    output::message(format_args!(
        "Copied {} in {} to {target}, and read them back, in {seconds:.2} s",
        contents(&tables),
        size(bytes)
    ));
    Ok(Exit::Done)
}
