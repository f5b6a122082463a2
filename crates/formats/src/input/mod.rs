//! Files, pipes and commands as bytes that several workers read at once, each at its own offset.
//!
//! A plain file is read in place. Anything else is read once, in order, into a [`window`] that
//! holds only the part which workers still need.

mod command;
mod pieces;
mod pipe;
mod transcode;
mod window;

use std::fs::File;
use std::io::{self, BufReader, Cursor, Read};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileExt, FileTypeExt};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};

use encoding_rs::Encoding;
use longshore_core::{Error, IoContext, Result, activity};

pub(crate) use self::pieces::{Beyond, Stretch};
use self::window::Window;
use crate::CodePage;

/// A smaller file is read whole and closed, so that thousands of them need few descriptors.
const SMALL_FILE: u64 = 1 << 20;

/// Where bytes come from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    /// A file, a named pipe or a device.
    Path(PathBuf),
    /// Standard input.
    Stdin,
    /// The output of a shell command, which must exit with 0.
    Command(String),
}

impl Location {
    /// What messages call it. A command's text may hold a password, so it is never shown.
    pub fn name(&self) -> String {
        match self {
            Self::Path(path) => path.display().to_string(),
            Self::Stdin => "standard input".into(),
            Self::Command(_) => "the command's output".into(),
        }
    }

    /// Its size, if it is a file that can be read again.
    pub fn file_size(&self) -> Result<Option<u64>> {
        let Self::Path(path) = self else { return Ok(None) };
        let metadata = path.metadata().doing("read", path)?;
        if metadata.is_dir() {
            return Err(Error::refused(format!("{} is a folder; name the files in it", path.display())));
        }
        Ok(metadata.is_file().then_some(metadata.len()))
    }

    /// The folder that it is in, or else the current one.
    pub fn folder(&self) -> PathBuf {
        let parent = if let Self::Path(path) = self { path.parent() } else { None };
        parent.filter(|folder| !folder.as_os_str().is_empty()).map_or(".".into(), Into::into)
    }

    /// Whether it is another process's output, which is also empty when that process has failed.
    pub fn is_pipe(&self) -> bool {
        let Self::Path(path) = self else { return true };
        path.metadata().is_ok_and(|metadata| metadata.file_type().is_fifo() || metadata.file_type().is_socket())
    }
}

/// The locations of one load.
#[derive(Clone, Debug)]
pub struct Inputs {
    /// In order; there is at least one.
    pub locations: Vec<Location>,
    /// The size of each that is a file.
    pub sizes: Vec<Option<u64>>,
    /// The known sizes before each, and of all if all are known.
    before: Vec<u64>,
    total: Option<u64>,
}

impl Inputs {
    /// Makes sure that the files among them exist.
    pub fn new(locations: Vec<Location>) -> Result<Self> {
        if locations.is_empty() {
            return Err(Error::usage("there is no input"));
        }
        let sizes = locations.iter().map(Location::file_size).collect::<Result<Vec<_>>>()?;
        let before = sizes.iter().scan(0, |sum, size| Some(std::mem::replace(sum, *sum + size.unwrap_or(0)))).collect();
        Ok(Self { total: sizes.iter().copied().sum(), locations, sizes, before })
    }

    /// The progress of a load that has taken so many bytes of one of them.
    pub fn progress(&self, index: usize, taken: u64) -> (u64, Option<u64>) {
        (self.before[index] + taken, self.total)
    }
}

/// An open input, decompressed.
pub struct Input {
    /// What messages call it.
    pub name: String,
    /// Whether it was converted to UTF-8, or says by a byte order mark that it is UTF-8.
    pub is_utf8: bool,
    /// Whether its bytes are not the location's own, apart from compression.
    pub is_converted: bool,
    /// Where its content starts, after any byte order mark.
    pub start: u64,
    bytes: Bytes,
    /// The bytes taken from the location so far, where they are not the input's own.
    taken: Option<Arc<AtomicU64>>,
    cancelled: Arc<AtomicBool>,
    /// The bytes that a piece has had to grow to, to hold one long record.
    grown_piece: AtomicUsize,
}

/// What is known of an input's bytes before they are read.
#[derive(Clone, Copy)]
pub enum Content {
    /// They are text, unless a byte order mark says otherwise, in a code page that can stay.
    Text,
    /// They are text in this code page, to be turned into UTF-8.
    Converted(CodePage),
    /// What looks like a byte order mark is data.
    Binary,
}

enum Bytes {
    File { file: File, length: u64 },
    Memory(Vec<u8>),
    Stream(Window),
}

impl Bytes {
    fn of_file(mut file: File, length: u64) -> io::Result<Self> {
        if length > SMALL_FILE {
            return Ok(Self::File { file, length });
        }
        let mut whole = Vec::new();
        file.read_to_end(&mut whole).map(|_| Self::Memory(whole))
    }

    fn of_stream(mut reader: Reader, block: usize) -> io::Result<Self> {
        let first = window::read_block(&mut reader, block)?;
        Ok(if first.len() < block { Self::Memory(first) } else { Self::Stream(Window::new(first, reader)) })
    }
}

/// Holds the bytes that [`Input::read`] lends.
#[derive(Default)]
pub struct Scratch {
    buffer: Vec<u8>,
    block: Arc<Vec<u8>>,
}

type Reader = Box<dyn Read + Send>;

const GZIP: &[u8] = b"\x1F\x8B\x08";
const ZSTD: &[u8] = b"\x28\xB5\x2F\xFD";
/// A skippable frame, with which parallel zstd compressors begin.
const ZSTD_SKIPPABLE: &[u8] = b"\x50\x2A\x4D\x18";
const MAGIC_BYTES: u64 = 4;

impl Input {
    /// Opens an input. A stream is held in blocks of `block` bytes.
    pub fn open(location: &Location, block: usize, content: Content) -> Result<Self> {
        Self::try_open(location, block, content).doing("read", location.name())
    }

    fn try_open(location: &Location, block: usize, content: Content) -> io::Result<Self> {
        let mut input = Self {
            name: location.name(),
            is_utf8: false,
            is_converted: false,
            start: 0,
            bytes: Bytes::Memory(Vec::new()),
            taken: None,
            cancelled: Arc::default(),
            grown_piece: 0.into(),
        };
        let cancelled = input.cancelled.clone();
        let reader: Reader = match location {
            Location::Command(command) => Box::new(command::Output::of(command, cancelled)?),
            Location::Stdin => pipe::reader(io::stdin().as_fd().try_clone_to_owned()?.into(), cancelled),
            Location::Path(path) => {
                let file = File::open(path)?;
                let (metadata, mut magic) = (file.metadata()?, [0; MAGIC_BYTES as usize]);
                if metadata.is_file() && metadata.len() >= MAGIC_BYTES {
                    file.read_exact_at(&mut magic, 0)?;
                    if !is_compressed(&magic) && input.judge_encoding(&magic, content).is_none() {
                        return Ok(Self { bytes: Bytes::of_file(file, metadata.len())?, ..input });
                    }
                }
                if metadata.is_file() { Box::new(file) } else { pipe::reader(file, cancelled) }
            }
        };
        // A load shows that bytes are arriving, however long a chunk takes to fill.
        let (first, mut reader) = peek(input.decompressed(Box::new(Counting(reader, activity::count_read)))?)?;
        if let Some(codepage) = input.judge_encoding(&first, content) {
            reader = Box::new(transcode::ToUtf8::new(reader, codepage));
        }
        Ok(Self { bytes: Bytes::of_stream(reader, block)?, ..input })
    }

    /// Notes what its first bytes say of its text, and returns the code page that it has to be converted from.
    fn judge_encoding(&mut self, first: &[u8], content: Content) -> Option<CodePage> {
        let (mark, stated) = match content {
            Content::Binary => return None,
            Content::Text => (Encoding::for_bom(first), None),
            Content::Converted(codepage) => (Encoding::for_bom(first), Some(codepage)),
        };
        let codepage = mark.and_then(|(marked, _)| marked.name().parse().ok()).or(stated);
        let converted = codepage.filter(|&codepage| codepage != CodePage::Utf8);
        (self.is_utf8, self.is_converted) = (codepage.is_some(), converted.is_some());
        // A conversion drops the mark itself.
        self.start = mark.filter(|_| converted.is_none()).map_or(0, |(_, length)| length as u64);
        converted
    }

    /// A reader's bytes, decompressed if they start as gzip or zstd does.
    fn decompressed(&mut self, reader: Reader) -> io::Result<Reader> {
        let (magic, reader) = peek(reader)?;
        if !is_compressed(&magic) {
            return Ok(reader);
        }
        let taken = self.taken.insert(Arc::default()).clone();
        let count = move |bytes: usize| {
            taken.fetch_add(bytes as u64, Relaxed);
        };
        let reader = BufReader::with_capacity(1 << 17, Counting(reader, count));
        if magic.starts_with(GZIP) {
            Ok(Box::new(flate2::bufread::MultiGzDecoder::new(reader)))
        } else {
            Ok(Box::new(zstd::Decoder::with_buffer(reader)?))
        }
    }

    /// Its length, unless it is a stream.
    pub fn length(&self) -> Option<u64> {
        match &self.bytes {
            Bytes::File { length, .. } => Some(*length),
            Bytes::Memory(bytes) => Some(bytes.len() as u64),
            Bytes::Stream(_) => None,
        }
    }

    /// How many of the location's bytes lie behind the input's first `offset`, roughly.
    pub fn taken(&self, offset: u64) -> u64 {
        self.taken.as_ref().map_or(offset, |taken| taken.load(Relaxed))
    }

    /// The `length` bytes at `offset`, or fewer if the input ends.
    pub fn read<'a>(&'a self, offset: u64, length: usize, scratch: &'a mut Scratch) -> Result<&'a [u8]> {
        let within = |end: u64| end.saturating_sub(offset).min(length as u64) as usize;
        match &self.bytes {
            Bytes::Memory(bytes) => Ok(&bytes[bytes.len().min(offset as usize)..][..within(bytes.len() as u64)]),
            Bytes::Stream(window) => window.read(offset, length, scratch).doing("read", &self.name),
            Bytes::File { file, length: end } => {
                let length = within(*end);
                if scratch.buffer.len() < length {
                    scratch.buffer = vec![0; length];
                }
                file.read_exact_at(&mut scratch.buffer[..length], offset).doing("read", &self.name)?;
                activity::count_read(length);
                Ok(&scratch.buffer[..length])
            }
        }
    }

    /// As [`Self::read`], into a buffer of its own.
    pub fn read_owned(&self, offset: u64, length: usize) -> Result<Vec<u8>> {
        let mut scratch = Scratch::default();
        let bytes = self.read(offset, length, &mut scratch)?;
        Ok(if matches!(self.bytes, Bytes::File { .. }) { scratch.buffer } else { bytes.to_vec() })
    }

    /// Whether there is a byte at `offset`.
    pub fn reaches(&self, offset: u64) -> Result<bool> {
        match self.length() {
            Some(length) => Ok(offset < length),
            None => Ok(!self.read(offset, 1, &mut Scratch::default())?.is_empty()),
        }
    }

    /// Says that nothing before `offset` will be read again.
    pub fn release(&self, offset: u64) {
        if let Bytes::Stream(window) = &self.bytes {
            window.release(offset);
        }
    }

    /// Makes a read that waits on a silent pipe fail.
    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }
}

fn is_compressed(magic: &[u8]) -> bool {
    [GZIP, ZSTD, ZSTD_SKIPPABLE].iter().any(|known| magic.starts_with(known))
}

/// A reader's first bytes, and a reader that still gives them.
fn peek(mut reader: Reader) -> io::Result<(Vec<u8>, Reader)> {
    let first = window::read_block(&mut reader, MAGIC_BYTES as usize)?;
    // A terminal would give more after its end, so the end is not read twice.
    let rest = reader.take(if first.len() < MAGIC_BYTES as usize { 0 } else { u64::MAX });
    Ok((first.clone(), Box::new(Cursor::new(first).chain(rest))))
}

/// Tells a function how many bytes each read has given.
struct Counting<F>(Reader, F);

impl<F: Fn(usize)> Read for Counting<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&count| self.1(count))
    }
}
