//! Whether a load can run on a cluster, and what its executors are to read.

use longshore_core::{Result, Table, cluster};
use longshore_formats::Options;
use longshore_formats::input::Location;
use longshore_store::Loading;

use super::{DictionaryOption, Job};
use crate::cluster::Feed;
use crate::cluster::dispatch::{Dispatch, Supply, obstacle, portion_size};

impl<'a> Job<'a> {
    /// The tasks that read the rest of the input, unless that is left to this machine. `tables` are all that the input feeds.
    pub(super) fn dispatch<'d>(
        &mut self,
        loading: &'d Loading,
        table: &Table,
        (tables, creates): (usize, bool),
    ) -> Result<Option<Dispatch<'d>>>
    where
        'a: 'd,
    {
        let (request, source) = (self.request, self.source);
        let Some(cluster) = cluster::joined().filter(|_| request.dictionary != Some(DictionaryOption::Only)) else {
            return Ok(None);
        };
        let options = source.options.clone();
        let own = [
            (tables > 1, "it feeds several tables"),
            (request.part.is_some(), "it is of one part"),
            (request.records != (0..u64::MAX), "it takes only some of the records"),
        ];
        let work =
            match (obstacle(table).or(own.iter().find(|(holds, _)| *holds).map(|(_, why)| *why)), source.cursor()) {
                (Some(why), _) => Err(why),
                (_, Some(cursor)) => {
                    cursor.parcels.clone().ok_or("its query cannot be divided").map(|(table, parcels)| {
                        (
                            Feed::Cursor {
                                name: cursor.name().into(),
                                table: table.into(),
                                options: options.into(),
                                creates,
                            },
                            Supply::Parcels(parcels),
                        )
                    })
                }
                (_, None) => {
                    self.files(cluster, options, creates)?.ok_or("its input can only be read in order, from here")
                }
            };
        match work {
            Ok((feed, supply)) => Dispatch::new(cluster, loading, feed, supply, self.rejects.most()).map(Some),
            Err(why) => Ok((self.notes.push(format!("Ran on this machine, as {why}")), None).1),
        }
    }

    fn files(
        &self,
        cluster: &dyn cluster::Cluster,
        options: Options,
        creates: bool,
    ) -> Result<Option<(Feed, Supply<'a>)>> {
        let (inputs, bytes) = (&self.request.inputs, self.source.source().progress().1.unwrap_or(0));
        // These lead to a file that only this process has open.
        let is_own = |input: &Location| matches!(input, Location::Path(path) if path.starts_with("/dev") && !path.starts_with("/dev/shm") || path.starts_with("/proc"));
        let Some(files) = self.source.divisible().filter(|_| !inputs.iter().any(is_own)) else { return Ok(None) };
        let Some(portions) = files.portions(portion_size(cluster, bytes, options.chunk)?)? else { return Ok(None) };
        let names = super::restart::input_names(self.request).into_iter().zip(inputs.iter().map(Location::name));
        Ok(Some((Feed::of_files(inputs, options, creates)?, Supply::Files(files, portions, names.collect()))))
    }
}
