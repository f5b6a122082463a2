//! `longshore catalog`.

use clap::Args;
use longshore_core::{Result, without_passwords};
use longshore_remote::{Address, Aliases};

use crate::Exit;
use crate::output::{self, Align, grid};

#[derive(Args)]
#[command(after_help = "Example:\n  longshore catalog sales postgres://etl@host/sales")]
pub struct CatalogArgs {
    /// The alias [default: list all]
    alias: Option<String>,

    /// A folder, postgres://…, db2://… or odbc:…
    database: Option<String>,

    /// Remove the alias
    #[arg(long, requires = "alias", conflicts_with = "database")]
    remove: bool,
}

pub fn run(args: CatalogArgs) -> Result<Exit> {
    match (&args.alias, args.database.as_deref().map(Address::parse).transpose()?) {
        (Some(alias), Some(address)) => Aliases::change(|aliases| aliases.set(alias, &address))?,
        (Some(alias), None) if args.remove => Aliases::change(|aliases| aliases.remove(alias))?,
        (wanted, _) => {
            let aliases = Aliases::open()?;
            let listed = aliases
                .list()
                .filter(|(alias, _)| wanted.as_ref().is_none_or(|wanted| wanted.to_uppercase() == *alias));
            let rows = Vec::from_iter(listed.map(|(alias, address)| vec![alias.into(), address.to_string()]));
            if let Some(wanted) = wanted.as_ref().filter(|_| rows.is_empty()) {
                return Err(Aliases::missing(&without_passwords(wanted)));
            }
            output::result(grid(&rows, &[Align::Left; 2]).as_bytes())?;
        }
    }
    Ok(Exit::Done)
}
