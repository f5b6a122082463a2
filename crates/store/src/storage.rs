//! Where tables' files are: in a folder, or in an object store under a path such as `s3://bucket/prefix`.

use std::fs::{self, File};
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use longshore_core::{Error, IoContext, Result};

use crate::Database;
use crate::catalog::{Failure, Session};

pub(crate) const STORAGE: &str = "storage";
/// An object is copied in pieces of this size.
const PIECE: u64 = 16 << 20;

/// An object store. Its calls block.
pub trait Objects: Send + Sync {
    /// Some bytes of an object.
    fn read(&self, url: &str, bytes: Range<u64>) -> io::Result<Vec<u8>>;

    /// The size of an object.
    fn size(&self, url: &str) -> io::Result<u64>;

    /// Makes a whole file an object, durably.
    fn upload(&self, url: &str, file: &File) -> io::Result<()>;

    /// The names of the objects directly under a prefix.
    fn list(&self, url: &str) -> io::Result<Vec<String>>;

    /// Deletes an object.
    fn delete(&self, url: &str) -> io::Result<()>;
}

static OBJECTS: OnceLock<Box<dyn Objects>> = OnceLock::new();

/// Lets this process reach files in S3.
pub fn reach_objects(objects: Box<dyn Objects>) {
    OBJECTS.get_or_init(|| objects);
}

/// The store that has a path, and the path as text, unless it is one of the file system.
pub fn object(path: &Path) -> io::Result<Option<(&'static dyn Objects, &str)>> {
    let Some(url) = path.to_str().filter(|_| is_object(path)) else { return Ok(None) };
    let absent = || io::Error::other("only longshore-cluster reaches S3; run the same command with that");
    Ok(Some((OBJECTS.get().ok_or_else(absent)?.as_ref(), url)))
}

pub fn is_object(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().starts_with(b"s3://")
}

/// A path that means the same to a process in another folder.
pub fn absolute(path: &Path) -> Result<PathBuf> {
    if is_object(path) { Ok(path.into()) } else { std::path::absolute(path).doing("find", path) }
}

/// A file that is open for reading.
pub enum Stored<'a> {
    File(File),
    Object(&'static dyn Objects, &'a str),
}

impl<'a> Stored<'a> {
    pub fn open(path: &'a Path) -> io::Result<Self> {
        match object(path)? {
            Some((objects, url)) => Ok(Self::Object(objects, url)),
            None => File::open(path).map(Self::File),
        }
    }

    pub fn size(&self) -> io::Result<u64> {
        match self {
            Self::File(file) => file.metadata().map(|facts| facts.len()),
            Self::Object(objects, url) => objects.size(url),
        }
    }

    pub fn read(&self, offset: u64, length: usize) -> io::Result<Vec<u8>> {
        match self {
            Self::File(file) => {
                let mut bytes = vec![0; length];
                file.read_exact_at(&mut bytes, offset).map(|()| bytes)
            }
            Self::Object(..) if length == 0 => Ok(Vec::new()),
            Self::Object(objects, url) => Some(objects.read(url, offset..offset + length as u64)?)
                .filter(|bytes| bytes.len() == length)
                .ok_or(io::ErrorKind::UnexpectedEof.into()),
        }
    }
}

/// Copies a file into the file system, and returns its size.
pub fn copy(from: &Path, to: &Path) -> io::Result<u64> {
    if !is_object(from) {
        return fs::copy(from, to);
    }
    let (stored, mut copy) = (Stored::open(from)?, File::create(to)?);
    let size = stored.size()?;
    for offset in (0..size).step_by(PIECE as usize) {
        copy.write_all(&stored.read(offset, PIECE.min(size - offset) as usize)?)?;
    }
    Ok(size)
}

/// Deletes the files of a folder that are not needed. It tries all, and returns the first failure.
pub fn clear(folder: &Path, is_needed: impl Fn(&str) -> bool) -> io::Result<()> {
    let (objects, names) = match object(folder)? {
        Some((objects, url)) => (Some((objects, url)), objects.list(url)?),
        None if !folder.exists() => return Ok(()),
        None => {
            (None, fs::read_dir(folder)?.flatten().filter_map(|file| file.file_name().into_string().ok()).collect())
        }
    };
    let delete = |name: &String| match objects {
        Some((objects, url)) => objects.delete(&format!("{url}/{name}")),
        None => fs::remove_file(folder.join(name)),
    };
    Vec::from_iter(names.iter().filter(|name| !is_needed(name)).map(delete)).into_iter().collect()
}

impl Database {
    /// Has a database that has no tables yet keep their files in another folder, or in S3.
    pub fn set_storage(&self, place: &str) -> Result<PathBuf> {
        let is_url = place.contains("://");
        let place = if is_url { place.trim_end_matches('/') } else { place };
        if place.is_empty() || is_url && (!is_object(Path::new(place)) || place.contains(['@', '?'])) {
            return Err(Error::refused("storage is a folder, or s3://bucket/prefix with no credentials in it"));
        }
        let has_no_tables = |session: &Session| {
            if session.table_ids()?.is_empty() && session.unfinished()?.is_empty() {
                return Ok(());
            }
            Err(Failure::refused(
                "only a database without tables can be given storage; set it in a new one, and `longshore move` them there",
            ))
        };
        let (place, own) = (absolute(Path::new(place))?, self.path().canonicalize().doing("find", self.path())?);
        if place.ancestors().find_map(|folder| folder.canonicalize().ok()).is_some_and(|real| real.starts_with(own)) {
            return Err(Error::refused("the storage must be outside the database's folder"));
        }
        self.catalog.read(has_no_tables)?;
        let reach = || match object(&place)? {
            Some((objects, url)) => objects.list(url).map(drop),
            None => fs::create_dir_all(&place),
        };
        reach().doing("use", &place)?;
        self.catalog.write(|session| has_no_tables(session).and_then(|()| session.set(STORAGE, &Some(&place))))?;
        Ok(place)
    }
}
