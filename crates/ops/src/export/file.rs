//! A file as a target. Workers encode its parts side by side, and those are written in order.

use std::collections::BTreeMap;
use std::path::PathBuf;

use longshore_core::{Batch, Decoded, Error, Place, Result, Table, Target, Writer};
use longshore_formats::Compression;
use longshore_formats::output::{Destination, FileWriter, Part, Profile};
use longshore_pipeline::{StagedFile, is_same_file};
use parking_lot::Mutex;

use super::ExportRequest;

pub struct FileTarget {
    writer: FileWriter,
    /// How many workers may write to it.
    pub threads: usize,
    gathering: Mutex<Gathering>,
    output: Mutex<Output>,
}

/// Items that arrive in any order, and leave in the order of their numbers.
struct InOrder<T> {
    next: u64,
    waiting: BTreeMap<u64, T>,
}

/// Batches on their way into runs that each make a part.
struct Gathering {
    batches: InOrder<Batch>,
    run: Vec<Batch>,
    size: usize,
    /// The parts that have been handed out, and their rows.
    parts: u64,
    rows: u64,
}

/// The number of a part, the rows before it, and its batches.
type Run = (u64, u64, Vec<Batch>);

struct Output {
    parts: InOrder<Part>,
    file: StagedFile,
    /// The path of each side file, and the file once it has a byte.
    side_files: Vec<(PathBuf, Option<StagedFile>)>,
    statement: Option<StagedFile>,
}

impl<T> InOrder<T> {
    fn new() -> Self {
        Self { next: 0, waiting: BTreeMap::new() }
    }

    fn pop(&mut self) -> Option<T> {
        self.waiting.remove(&self.next).inspect(|_| self.next += 1)
    }
}

impl Gathering {
    fn take_run(&mut self) -> Run {
        let run = (self.parts, self.rows, std::mem::take(&mut self.run));
        (self.parts, self.rows, self.size) =
            (self.parts + 1, self.rows + run.2.iter().map(|batch| batch.rows as u64).sum::<u64>(), 0);
        run
    }
}

impl FileTarget {
    pub fn new(table: Table, profiles: &[Profile], request: &ExportRequest) -> Result<Self> {
        request.control.iter().chain([&request.path]).try_for_each(|path| longshore_store::spare_catalog(path))?;
        let (name, side_folder) = (request.name(), request.format.side_folders.first().cloned().or(request.folder()));
        let destination = Destination {
            name: &name,
            side_name: side_folder.as_ref().map(|_| &*name),
            compression: Compression::of_path(&request.path),
        };
        let writer = FileWriter::new(table, profiles, &request.format, &destination)?;
        let statement = match (writer.statement(), request.control.clone()) {
            (None, None) => None,
            (None, Some(_)) => {
                return Err(Error::usage(
                    "only fixed records are written with a LOAD statement; pass --format zos or asc",
                ));
            }
            (Some(text), path) => {
                let path = path
                    .or(request.folder().map(|_| request.path.with_added_extension("ctl")))
                    .filter(|path| *path != request.path && !is_same_file(path, &request.path));
                let mut file = StagedFile::create(
                    path.ok_or_else(|| Error::usage("name another file for the LOAD statement with --control"))?,
                )?;
                Some(file.write(text.as_bytes()).map(|()| file)?)
            }
        };
        let side_files: Vec<_> = writer
            .side_files()
            .into_iter()
            .flatten()
            .zip([side_folder.as_ref(), request.format.side_folders.last().or(side_folder.as_ref())])
            .map(|(name, folder)| (folder.cloned().unwrap_or_default().join(name), None))
            .collect();
        let threads = if side_files.is_empty() {
            request.resources.budget_for_chunks(request.format.chunk.max(writer.part_size() / 4))?.threads
        } else {
            1
        };
        let mut file = StagedFile::create(request.path.clone())?;
        file.write(&writer.head()?)?;
        let gathering = Mutex::new(Gathering { batches: InOrder::new(), run: Vec::new(), size: 0, parts: 0, rows: 0 });
        Ok(Self {
            writer,
            threads,
            gathering,
            output: Mutex::new(Output { parts: InOrder::new(), file, side_files, statement }),
        })
    }

    fn write_run(&self, (number, rows_before, batches): Run) -> Result<()> {
        let part = self.writer.encode(&batches, rows_before)?;
        drop(batches);
        let Output { parts, file, side_files, .. } = &mut *self.output.lock();
        parts.waiting.insert(number, part);
        while let Some(part) = parts.pop() {
            for ((path, side), bytes) in
                side_files.iter_mut().zip(&part.side_bytes).filter(|(_, bytes)| !bytes.is_empty())
            {
                let open = side.take().map_or_else(|| StagedFile::create(path.clone()), Ok)?;
                side.insert(open).write(bytes)?;
            }
            file.write(&self.writer.place(part)?)?;
        }
        Ok(())
    }

    /// Gives the files their names, the main one last. Returns its size, and the others' paths.
    pub fn finish(self) -> Result<(u64, Vec<PathBuf>)> {
        let last = self.gathering.lock().take_run();
        self.write_run(last)?;
        let Output { mut file, side_files, statement, .. } = self.output.into_inner();
        file.write(&self.writer.tail()?)?;
        let others = side_files.into_iter().filter_map(|(_, file)| file).chain(statement);
        let (bytes, beside) = (file.length(), others.map(StagedFile::finish).collect::<Result<_>>()?);
        file.finish().map(|_| (bytes, beside))
    }
}

impl Target for FileTarget {
    fn writer(&self) -> Result<Box<dyn Writer + '_>> {
        Ok(Box::new(self))
    }
}

impl Writer for &FileTarget {
    fn write(&mut self, Decoded { batch, .. }: &Decoded, place: &Place) -> Result<()> {
        let (part_size, mut runs) = (self.writer.part_size(), Vec::new());
        let mut gathering = self.gathering.lock();
        if part_size == 0 {
            gathering.parts = gathering.parts.max(place.sequence + 1);
            runs.push((place.sequence, place.rows_before, vec![batch.clone()]));
        } else {
            gathering.batches.waiting.insert(place.sequence, batch.clone());
        }
        while let Some(batch) = gathering.batches.pop() {
            gathering.size += batch.size();
            gathering.run.push(batch);
            if gathering.size >= part_size {
                runs.push(gathering.take_run());
            }
        }
        drop(gathering);
        runs.into_iter().try_for_each(|run| self.write_run(run))
    }
}
