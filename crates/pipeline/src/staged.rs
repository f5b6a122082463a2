//! An output file that takes its name only when it is whole.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use longshore_core::{Error, IoContext, Result, unnamed, writeback};
use tempfile::TempPath;

/// The bytes after which the disk is told to start.
const WRITEBACK: u64 = 4 << 20;
const DRAFT_PREFIX: &str = ".longshore-";

/// Until [`Self::finish`], whatever has the name stays as it is; it may be an input that is still
/// being read. Dropped before then, the file deletes itself. A device or a pipe is written directly.
pub struct StagedFile {
    path: PathBuf,
    file: BufWriter<File>,
    draft: Option<Draft>,
    /// The bytes written, and those of them that the disk has been told to start on.
    length: u64,
    started: u64,
    /// The bytes that a spare copy has.
    saved: u64,
}

/// Where a file is until it is whole.
enum Draft {
    Unnamed,
    /// On a file system that has no unnamed files. A killed process leaves it behind.
    Named(TempPath),
}

impl Draft {
    fn create_in(folder: &Path, mode: u32) -> io::Result<(File, Self)> {
        if let Some(file) = unnamed::create_in(folder, mode) {
            return Ok((file, Self::Unnamed));
        }
        let permissions = Permissions::from_mode(mode);
        let (file, path) =
            tempfile::Builder::new().prefix(DRAFT_PREFIX).permissions(permissions).tempfile_in(folder)?.into_parts();
        Ok((file, Self::Named(path)))
    }
}

/// Whether a path is a device or a pipe, such as `/dev/null`, or `-` for standard output.
pub fn is_special(path: &Path) -> bool {
    // Such a name stands for a descriptor, even where that leads to a plain file.
    let is_descriptor =
        ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"].iter().any(|prefix| path.starts_with(prefix));
    path == "-" || is_descriptor || path.metadata().is_ok_and(|metadata| !metadata.is_file())
}

/// Whether two paths lead to one plain file, or will once it is written.
pub fn is_same_file(a: &Path, b: &Path) -> bool {
    match (a.metadata(), b.metadata()) {
        (Ok(a), Ok(b)) => a.is_file() && (a.dev(), a.ino()) == (b.dev(), b.ino()),
        _ => !is_special(a) && resolved(a).is_ok_and(|a| resolved(b).is_ok_and(|b| a == b)),
    }
}

/// The file behind any link, and its folder.
fn resolved(path: &Path) -> io::Result<(PathBuf, PathBuf)> {
    let path = match (path.canonicalize(), path.read_link()) {
        (Ok(found), _) => found,
        (Err(error), Ok(target)) if error.kind() == io::ErrorKind::NotFound => {
            return resolved(&path.with_file_name(target));
        }
        _ => std::path::absolute(path)?,
    };
    let folder = path.parent().unwrap_or(&path).to_owned();
    Ok((path, folder))
}

impl StagedFile {
    /// Starts a file, and makes its folder if need be.
    pub fn create(path: PathBuf) -> Result<Self> {
        let open = || {
            if path == *"-" {
                return Ok((io::stdout().as_fd().try_clone_to_owned()?.into(), None));
            }
            if is_special(&path) {
                return Ok((File::options().append(true).open(&path)?, None));
            }
            let (_, folder) = resolved(&path)?;
            fs::create_dir_all(&folder)?;
            let replaced = path.metadata().ok().map(|replaced| replaced.permissions());
            let (file, draft) = Draft::create_in(&folder, replaced.as_ref().map_or(0o666, PermissionsExt::mode))?;
            // The umask has taken some away. Not every file system has permissions.
            drop(replaced.map(|permissions| file.set_permissions(permissions)));
            Ok((file, Some(draft)))
        };
        let (file, draft) = open().doing("create", &path)?;
        Ok(Self { path, file: BufWriter::with_capacity(1 << 16, file), draft, length: 0, started: 0, saved: 0 })
    }

    /// Appends bytes.
    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.file.write_all(bytes).map_err(|error| self.failure(error))?;
        self.length += bytes.len() as u64;
        let flushed = self.length - self.file.buffer().len() as u64;
        if self.draft.is_some() && flushed - self.started >= WRITEBACK {
            writeback::start(self.file.get_ref(), self.started, flushed - self.started);
            self.started = flushed;
        }
        Ok(())
    }

    /// Brings a durable copy up to date, and returns its length. What a pipe has taken needs none.
    pub fn save(&mut self, copy: &Path) -> Result<u64> {
        let mut save = || {
            self.file.flush()?;
            let draft = match self.draft.as_ref().filter(|_| self.saved < self.length) {
                None => return Ok(self.saved),
                Some(Draft::Unnamed) => unnamed::path_of(self.file.get_ref()),
                Some(Draft::Named(path)) => path.to_path_buf(),
            };
            let (mut from, mut to) =
                (File::open(draft)?, File::options().create(true).write(true).truncate(false).mode(0o600).open(copy)?);
            [&mut from, &mut to].into_iter().try_for_each(|file| file.seek(SeekFrom::Start(self.saved)).map(drop))?;
            self.saved += io::copy(&mut from, &mut to)?;
            to.sync_all().map(|()| self.saved)
        };
        save().doing("write", copy)
    }

    /// Begins with so many bytes of such a copy.
    pub fn restore(&mut self, copy: &Path, length: u64) -> Result<()> {
        if length > 0 {
            self.length = File::open(copy)
                .and_then(|copy| io::copy(&mut copy.take(length), &mut self.file))
                .doing("read", copy)?;
            self.saved = length;
        }
        if self.length == length { Ok(()) } else { Err(Error::damaged(copy, "it is cut off")) }
    }

    /// The bytes written so far.
    pub fn length(&self) -> u64 {
        self.length
    }

    fn failure(&self, error: io::Error) -> Error {
        if self.path == *"-" {
            Error::of_stdout(error)
        } else {
            Error::io(format_args!("write {}", self.path.display()), error)
        }
    }

    /// Gives the file its name, durably, and returns that.
    pub fn finish(mut self) -> Result<PathBuf> {
        let mut finish = || {
            self.file.flush()?;
            let Some(draft) = self.draft.take() else { return Ok(()) };
            let (path, folder) = resolved(&self.path)?;
            let file = self.file.get_ref();
            file.sync_all()?;
            // Only a rename can replace a file.
            let draft = match draft {
                Draft::Named(path) => path,
                Draft::Unnamed => tempfile::Builder::new()
                    .prefix(DRAFT_PREFIX)
                    .make_in(&folder, |name| unnamed::link(file, name))?
                    .into_temp_path(),
            };
            draft.persist(path)?;
            File::open(folder)?.sync_all()
        };
        finish().map_err(|error| self.failure(error)).map(|()| self.path)
    }
}
