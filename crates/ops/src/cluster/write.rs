//! An executor's part in a load: it decodes one portion of the input, and writes that as segments.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use longshore_core::cluster::Parcel;
use longshore_core::{Decoded, Error, IoContext, Place, Progress, Reject, Result, Rows, Source, Table, Target, Writer};
use longshore_formats::input::Location;
use longshore_formats::{Ending, LoadSource, Options, Portion, Rules};
use longshore_pipeline::Counts;
use longshore_store::{Outpost, SegmentInfo, Sketch};
use serde::{Deserialize, Serialize};

use super::Workshop;
use super::refused::Refused;
use crate::batches::{Streamed, bundled, cursor_of};
use crate::edit::assign::Assignment;
use crate::generate::{Generators, generating};

/// Where a load's rows come from, and how they become the table's.
#[derive(Serialize, Deserialize)]
pub enum Feed {
    /// With their sizes as the coordinator has found them.
    Files {
        paths: Vec<(PathBuf, u64)>,
        options: Box<Options>,
        creates: bool,
    },
    Cursor {
        name: String,
        table: Box<Table>,
        options: Box<Options>,
        creates: bool,
    },
    /// The values of a statement for some columns.
    Values {
        columns: Vec<usize>,
        rules: Rules,
    },
}

#[derive(Serialize, Deserialize)]
pub(super) struct Brief {
    pub feed: Feed,
    pub sketch: Sketch,
    /// A task gives up once it has rejected more, as the load then fails.
    pub most_rejects: Option<u64>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Input {
    Portion(Portion),
    Parcel(Parcel),
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Task {
    pub input: Input,
    /// The records before its first, as far as they are known.
    pub records_before: u64,
    /// Unset for one that only counts.
    pub writes: bool,
}

/// A task says where it starts, gives its rejects, and ends.
#[derive(Serialize, Deserialize)]
pub(super) enum Message {
    Start(Option<u64>),
    Rejects(Refused),
    End { counts: Counts, ending: Ending, segments: Vec<SegmentInfo> },
}

/// Takes rows only to have them counted.
struct Nowhere;

impl Feed {
    pub fn of_files(inputs: &[Location], mut options: Options, creates: bool) -> Result<Self> {
        let whole = |path: &PathBuf| std::path::absolute(path).doing("find", path);
        let paths = inputs.iter().filter_map(|input| if let Location::Path(path) = input { Some(path) } else { None });
        let paths = paths.map(|path| Ok((whole(path)?, path.metadata().doing("read", path)?.size())));
        options.side_folders = options.side_folders.iter().map(whole).collect::<Result<_>>()?;
        Ok(Self::Files { paths: paths.collect::<Result<_>>()?, options: options.into(), creates })
    }
}

impl Brief {
    pub fn perform(self, task: Task, workshop: &Workshop) -> Result<()> {
        let (table, compile) = (&self.sketch.table, workshop.compile);
        let columns = |creates: bool| (!creates).then_some(&table.columns[..]);
        let (source, start) = match (&self.feed, &task.input) {
            (Feed::Files { paths, options, creates }, Input::Portion(portion)) => {
                let source = LoadSource::open(locations(paths)?, Options::clone(options), &[columns(*creates)])?;
                let start = source.divisible().map_or(Ok(None), |files| files.confine(portion))?;
                (source, start)
            }
            (Feed::Cursor { name, table, options, creates }, Input::Parcel(parcel)) => {
                let cursor = cursor_of(name.clone(), Table::clone(table), rows_of(parcel, workshop)?, Vec::new());
                (LoadSource::of_cursor(cursor, options, columns(*creates))?, None)
            }
            (Feed::Values { columns, rules }, Input::Parcel(parcel)) => {
                let assignment = Assignment::new(table, columns, &[], rules, compile)?;
                let source =
                    Streamed::new(bundled(rows_of(parcel, workshop)?), |bundle: &Vec<_>| assignment.decode(bundle));
                return self.run(&assignment.completed(&source), None, &task, Ending::default, workshop);
            }
            _ => return Err(Error::refused("the task is not of this load")),
        };
        let tables = &[Generators::new(table, source.intakes(0), compile)?];
        let rows = generating(&source, source.source(), tables, |_| Ok(table.clone()));
        self.run(&rows, start, &task, || source.divisible().map(|files| files.ending()).unwrap_or_default(), workshop)
    }

    fn run(
        &self,
        source: &dyn Source,
        start: Option<u64>,
        task: &Task,
        ending: impl Fn() -> Ending,
        workshop: &Workshop,
    ) -> Result<()> {
        workshop.reply(&Message::Start(start))?;
        let (outpost, mut rejected) = (Outpost::new(&self.sketch), 0);
        let on_rejects = &mut |rejects: &[Reject]| {
            if rejects.is_empty() || !task.writes {
                return Ok(());
            }
            workshop.reply(&Message::Rejects(Refused::of(rejects)))?;
            rejected += rejects.len() as u64;
            if self.most_rejects.is_some_and(|most| rejected > most) {
                Err(Error::refused("too many records were rejected"))
            } else {
                Ok(())
            }
        };
        let (before, target): (_, &dyn Target) =
            (Counts { read: task.records_before, ..Counts::default() }, if task.writes { &outpost } else { &Nowhere });
        let counts = longshore_pipeline::run_after(
            before,
            source,
            target,
            workshop.budget.threads,
            on_rejects,
            &Progress::default(),
        )?;
        let counts = Counts { read: counts.read - before.read, ..counts };
        workshop.reply(&Message::End { counts, ending: ending(), segments: outpost.finish()? })
    }
}

fn rows_of(parcel: &Parcel, workshop: &Workshop) -> Result<Rows> {
    match parcel {
        Parcel::Live(range) => longshore_remote::read_parcel(range),
        Parcel::Answer(part) => (workshop.fetch)(part),
    }
}

fn locations(paths: &[(PathBuf, u64)]) -> Result<Vec<Location>> {
    let location = |(path, size): &(PathBuf, u64)| match path.metadata() {
        Ok(file) if file.is_file() && file.size() == *size => Ok(Location::Path(path.clone())),
        _ => Err(Error::refused(format!(
            "an executor does not find the {size} bytes of {}; every node needs the same file at that path",
            path.display()
        ))),
    };
    paths.iter().map(location).collect()
}

impl Target for Nowhere {
    fn writer(&self) -> Result<Box<dyn Writer + '_>> {
        Ok(Box::new(Self))
    }
}

impl Writer for Nowhere {
    fn write(&mut self, _: &Decoded, _: &Place) -> Result<()> {
        Ok(())
    }
}
