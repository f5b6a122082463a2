//! The frame that segment, dictionary and index files share.
//!
//! ```text
//! section | section | ... | directory | trailer
//! trailer: directory length u32 | directory CRC-32 u32 | format version u32 | magic [4]
//! ```
//!
//! A directory says where the sections are and what their checksums are. Numbers are little-endian.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use longshore_core::{Error, ErrorKind, IoContext, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::FORMAT_VERSION;
use crate::encoding::wire::Cursor;
use crate::storage::{self, Stored};

type Trailer = [[u8; 4]; 4];
const TRAILER_BYTES: u64 = size_of::<Trailer>() as u64;

#[derive(Clone, Copy)]
pub enum FileKind {
    Segment,
    Dictionary,
    Index,
}

impl FileKind {
    fn magic(self) -> [u8; 4] {
        match self {
            Self::Segment => *b"LSsg",
            Self::Dictionary => *b"LSdi",
            Self::Index => *b"LSix",
        }
    }

    /// A name that no other file of the table has had.
    pub fn new_name(self) -> String {
        let extension = match self {
            Self::Segment => "segment",
            Self::Dictionary => "dictionary",
            Self::Index => "index",
        };
        format!("{}.{extension}", crate::unique_name())
    }
}

/// A checksummed section of a file.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Extent {
    pub offset: u64,
    pub length: u32,
    checksum: u32,
}

/// A new file, to which several threads append at once.
pub struct FileWriter {
    path: PathBuf,
    kind: FileKind,
    file: File,
    length: AtomicU64,
}

impl FileWriter {
    pub fn create(path: PathBuf, kind: FileKind) -> Result<Self> {
        // An object can be written only whole and in order, so it is put together in a temporary file.
        let create = || if storage::object(&path)?.is_some() { tempfile::tempfile() } else { File::create_new(&path) };
        let file = create().doing("create", &path)?;
        Ok(Self { path, kind, file, length: AtomicU64::new(0) })
    }

    fn write(&self, bytes: &[u8]) -> Result<u64> {
        let offset = self.length.fetch_add(bytes.len() as u64, Ordering::Relaxed);
        self.file.write_all_at(bytes, offset).doing("write", &self.path)?;
        Ok(offset)
    }

    /// Writes `bytes`, and returns the extents of the given sections of them.
    pub fn append(&self, bytes: &[u8], sections: impl IntoIterator<Item = Range<usize>>) -> Result<Vec<Extent>> {
        let offset = self.write(bytes)?;
        longshore_core::writeback::start(&self.file, offset, bytes.len() as u64);
        let extent = |section: Range<usize>| Extent {
            offset: offset + section.start as u64,
            length: section.len() as u32,
            checksum: crc32fast::hash(&bytes[section]),
        };
        Ok(sections.into_iter().map(extent).collect())
    }

    /// Writes the directory and the trailer, makes the file durable, and returns its size.
    pub fn finish(&self, directory: &impl Serialize) -> Result<u64> {
        let mut bytes = postcard::to_stdvec(directory).map_err(Error::refused)?;
        let [length, checksum, version] =
            [bytes.len() as u32, crc32fast::hash(&bytes), FORMAT_VERSION].map(u32::to_le_bytes);
        bytes.extend([length, checksum, version, self.kind.magic()].as_flattened());
        let offset = self.write(&bytes)?;
        let keep = || match storage::object(&self.path)? {
            Some((objects, url)) => objects.upload(url, &self.file),
            None => self.file.sync_all(),
        };
        keep().doing("write", &self.path)?;
        Ok(offset + bytes.len() as u64)
    }
}

/// An open file whose sections are checked as they are read.
pub struct FileReader<'a> {
    path: &'a Path,
    file: Stored<'a>,
}

impl<'a> FileReader<'a> {
    pub fn open(path: &'a Path) -> Result<Self> {
        Ok(Self { path, file: Stored::open(path).doing("open", path)? })
    }

    pub fn read(&self, extent: Extent) -> Result<Vec<u8>> {
        let bytes = self.file.read(extent.offset, extent.length as usize).doing("read", self.path)?;
        longshore_core::activity::count_read(bytes.len());
        if crc32fast::hash(&bytes) != extent.checksum {
            return Err(Error::damaged(
                self.path,
                format!("the {} bytes at offset {} fail their checksum", extent.length, extent.offset),
            ));
        }
        Ok(bytes)
    }

    /// What `decode` makes of a section.
    pub fn decode<T>(&self, extent: Extent, decode: impl FnOnce(&mut Cursor) -> Option<T>) -> Result<T> {
        decode(&mut Cursor(&self.read(extent)?))
            .ok_or_else(|| Error::damaged(self.path, format!("the section at offset {} makes no sense", extent.offset)))
    }

    pub fn directory<T: DeserializeOwned>(&self, kind: FileKind) -> Result<T> {
        let cut_off = || Error::damaged(self.path, "its end is missing or overwritten");
        let size = self.file.size().doing("read", self.path)?;
        let end = size.checked_sub(TRAILER_BYTES).ok_or_else(cut_off)?;
        let trailer: Trailer =
            bytemuck::pod_read_unaligned(&self.file.read(end, size_of::<Trailer>()).doing("read", self.path)?);
        let [length, checksum, version, _] = trailer.map(u32::from_le_bytes);
        let offset =
            end.checked_sub(length.into()).filter(|_| trailer[3] == kind.magic() && version > 0).ok_or_else(cut_off)?;
        if version > FORMAT_VERSION {
            return Err(ErrorKind::NewerFormat {
                path: self.path.to_owned(),
                found: version,
                supported: FORMAT_VERSION,
            }
            .into());
        }
        self.decode(Extent { offset, length, checksum }, |cursor| postcard::from_bytes(cursor.0).ok())
    }
}
