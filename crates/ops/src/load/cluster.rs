//! Whether a load can run on a cluster, and what its executors are to read.

use std::path::Path;

use longshore_core::cluster::{self, Cluster};
use longshore_core::{Result, Table};
use longshore_formats::input::Location;
use longshore_store::Loading;

use super::restart::input_names;
use super::{Destination, Job};
use crate::cluster::Feed;
use crate::cluster::dispatch::{Dispatch, Files, Supply, obstacle, portion_size};

/// What executors are to do, or why they cannot.
type Work<'a> = Result<(Feed, Supply<'a>), &'static str>;

/// Whether a path leads to a file that only this process has open.
fn is_private(path: &Path) -> bool {
    path.starts_with("/dev") && !path.starts_with("/dev/shm") || path.starts_with("/proc")
}

impl<'a> Job<'a> {
    /// The tasks that read the rest of the input, unless that is left to this machine.
    pub(super) fn dispatch<'d>(
        &mut self,
        loadings: &'d [Loading],
        table: &Table,
        creates: bool,
    ) -> Result<Option<Dispatch<'d>>>
    where
        'a: 'd,
    {
        let Some(cluster) = cluster::joined() else { return Ok(None) };
        let obstacles = [
            (loadings.len() > 1, "it feeds several tables"),
            (self.request.part.is_some(), "it is of one part"),
            (self.request.records != (0..u64::MAX), "it takes only some of the records"),
            (!matches!(self.request.into, Destination::Tables(_)), "its rows wait in a temporary table"),
        ];
        let work = match obstacle(table).or(obstacles.into_iter().find_map(|(holds, why)| holds.then_some(why))) {
            Some(why) => Err(why),
            None if self.source.cursor().is_some() => self.parcels(creates).ok_or("its query cannot be divided"),
            None => self.portions(cluster, creates)?,
        };
        match work {
            Ok((feed, supply)) => Dispatch::new(cluster, &loadings[0], feed, supply, self.rejects.most()).map(Some),
            Err(why) => {
                self.notes.push(format!("Ran on this machine, as {why}"));
                Ok(None)
            }
        }
    }

    fn parcels(&self, creates: bool) -> Option<(Feed, Supply<'a>)> {
        let cursor = self.source.cursor()?;
        let (table, parcels) = cursor.parcels.clone()?;
        let options = self.source.options.clone().into();
        let feed = Feed::Cursor { name: cursor.name().into(), table: table.into(), options, creates };
        Some((feed, Supply::Parcels(parcels)))
    }

    fn portions(&self, cluster: &dyn Cluster, creates: bool) -> Result<Work<'a>> {
        const IN_ORDER: &str = "its input can only be read in order, from here";
        let (inputs, reader) = (&self.request.inputs, self.source);
        let is_shared = !inputs.iter().any(|input| matches!(input, Location::Path(path) if is_private(path)));
        let Some(divisible) = reader.divisible().filter(|_| is_shared) else { return Ok(Err(IN_ORDER)) };
        let size = portion_size(cluster, reader.source().progress().1.unwrap_or(0), reader.options.chunk)?;
        let Some(portions) = divisible.portions(size)? else { return Ok(Err(IN_ORDER)) };
        let names = input_names(self.request).into_iter().zip(inputs.iter().map(Location::name)).collect();
        let supply = Supply::Files(Files { divisible, source: reader.source(), names }, portions);
        Ok(Ok((Feed::of_files(inputs, reader.options.clone(), creates)?, supply)))
    }
}
