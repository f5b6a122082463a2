//! LOB and XML values that Db2 exports to files beside the data.
//!
//! A cell then holds a locator, `name.offset.length/` or `<XDS FIL='name' OFF='0' LEN='9' />`. It
//! comes from the data, so it can name only a file inside one of the given folders.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

/// Where a value is.
#[derive(Debug, PartialEq)]
pub struct Locator {
    name: String,
    offset: u64,
    /// `None` is the rest of the file.
    length: Option<u64>,
}

impl Locator {
    /// Reads a cell, which may stand for NULL.
    pub fn read(cell: &[u8]) -> Result<Option<Self>, String> {
        let malformed = || "is no LOB or XML locator; export the table again".to_owned();
        let text = str::from_utf8(cell).map_err(|_| malformed())?.trim_matches([' ', '\0']);
        if text.starts_with("<XDS") {
            let attribute = |name: &str| {
                let rest = text.split_once(&format!(" {name}="))?.1;
                rest.get(1..)?.split(rest.chars().next()?).next()
            };
            let number = |name| attribute(name).map(|digits| digits.parse().map_err(|_| malformed())).transpose();
            let entities = [("&lt;", "<"), ("&gt;", ">"), ("&apos;", "'"), ("&quot;", "\""), ("&amp;", "&")];
            let name =
                entities.iter().fold(attribute("FIL").ok_or_else(malformed)?.to_owned(), |name, (entity, plain)| {
                    name.replace(entity, plain)
                });
            return Ok(Some(Self { name, offset: number("OFF")?.unwrap_or(0), length: number("LEN")? }));
        }
        let Some(parts) = text.strip_suffix('/') else {
            return Ok(Some(Self { name: text.to_owned(), offset: 0, length: None }));
        };
        match parts.rsplitn(3, '.').collect::<Vec<_>>()[..] {
            ["-1", ..] => Ok(None),
            [length, offset, name] => Ok(Some(Self {
                name: name.to_owned(),
                offset: offset.parse().map_err(|_| malformed())?,
                length: Some(length.parse().map_err(|_| malformed())?),
            })),
            _ => Err(malformed()),
        }
    }

    /// The value's bytes, if the locator states them.
    pub fn length(&self) -> Option<u64> {
        self.length
    }
}

/// Reads values, and keeps the last file open.
pub struct SideFiles<'a> {
    folders: &'a [PathBuf],
    longest: u64,
    open: Option<(String, File, u64)>,
}

impl<'a> SideFiles<'a> {
    pub fn new(folders: &'a [PathBuf], longest: usize) -> Self {
        Self { folders, longest: longest as u64, open: None }
    }

    fn open(&self, name: &str) -> Result<(String, File, u64), String> {
        let inside = |folder: &PathBuf| {
            let (folder, path) = (folder.canonicalize().ok()?, folder.join(name).canonicalize().ok()?);
            (path.starts_with(folder) && path.is_file()).then_some(path)
        };
        let path = self
            .folders
            .iter()
            .find_map(inside)
            .ok_or("names no file inside the LOB folders; say where they are with --lobs-from")?;
        let opened = File::open(&path).and_then(|file| Ok((name.to_owned(), file.metadata()?.len(), file)));
        opened
            .map(|(name, size, file)| (name, file, size))
            .map_err(|error| format!("cannot open {}: {error}", path.display()))
    }

    /// A value's bytes, or why there are none.
    pub fn read(&mut self, locator: &Locator) -> Result<Vec<u8>, String> {
        let open =
            self.open.take().filter(|(name, ..)| *name == locator.name).map_or_else(|| self.open(&locator.name), Ok)?;
        let (_, file, size) = self.open.insert(open);
        let length = locator.length.unwrap_or(size.saturating_sub(locator.offset));
        if locator.offset.saturating_add(length) > *size {
            return Err(format!("reaches past the end of its file, which has {size} bytes; copy that file again"));
        }
        if length > self.longest {
            return Err(format!("has {length} bytes; raise --max-record-size to load it"));
        }
        let mut bytes = vec![0; length as usize];
        file.read_exact_at(&mut bytes, locator.offset)
            .map(|()| bytes)
            .map_err(|error| format!("cannot be read: {error}"))
    }
}
