//! LOB and XML values that Db2 exports to files beside the data.
//!
//! A cell then holds a locator, `name.offset.length/` or `<XDS FIL='name' OFF='0' LEN='9' />`. It
//! comes from the data, so it can name only a file inside one of the given folders.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use longshore_core::ColumnType;

use crate::input::Location;
use crate::intake::Filler;
use crate::text::Cells;
use crate::{CodePage, Options};

/// What a value counts for that fills a side file of unknown size.
const WHOLE_FILE: u64 = 256 << 10;

/// Where a value is.
#[derive(Debug, PartialEq)]
struct Locator {
    name: String,
    offset: u64,
    /// `None` is the rest of the file.
    length: Option<u64>,
}

impl Locator {
    /// Reads a cell, which may stand for NULL.
    fn read(cell: &[u8]) -> Result<Option<Self>, String> {
        let malformed = || "is no LOB or XML locator; export the table again".to_owned();
        let text = str::from_utf8(cell).map_err(|_| malformed())?.trim_matches([' ', '\0']);
        if is_xml_locator(text.as_bytes()) {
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
}

/// Whether a cell stands for an XML value in a side file.
pub fn is_xml_locator(cell: &[u8]) -> bool {
    cell.trim_ascii_start().starts_with(b"<XDS ")
}

/// The bytes that a locator stands for, roughly.
pub fn weight(cell: &[u8]) -> u64 {
    Locator::read(cell).ok().flatten().map_or(0, |locator| locator.length.unwrap_or(WHOLE_FILE))
}

/// An open side file.
struct SideFile {
    name: String,
    file: File,
    size: u64,
}

/// The side files of one input.
pub struct SideFiles {
    folders: Vec<PathBuf>,
    longest: u64,
    xml: CodePage,
}

impl SideFiles {
    pub fn new(location: &Location, options: &Options) -> Self {
        let folders =
            if options.side_folders.is_empty() { vec![location.folder()] } else { options.side_folders.clone() };
        Self { folders, longest: options.max_record as u64, xml: options.xml_codepage() }
    }

    /// Adds the values of type `ty` that cells lead to. Their text is in `codepage`, unless it is XML.
    pub fn fill(&self, filler: &mut Filler, cells: &Cells, ty: ColumnType, codepage: CodePage) {
        let (mut open, codepage) = (None, if ty == ColumnType::Xml { self.xml } else { codepage });
        filler.append_made(cells, |cell, out| {
            let cell = cells.conventions.codepage.decode(cell).ok_or("is not valid in the file's code page")?;
            if ty == ColumnType::Xml && !is_xml_locator(cell.as_bytes()) {
                out.extend_from_slice(cell.as_bytes());
                return Ok(true);
            }
            let Some(locator) = Locator::read(cell.as_bytes())? else { return Ok(false) };
            let bytes = self.read(&locator, &mut open)?;
            if ty.is_binary() {
                out.extend_from_slice(&bytes);
            } else if !codepage.decode_into(&bytes, out) {
                return Err(format!("leads to text that is not valid {codepage}"));
            }
            Ok(true)
        });
    }

    fn open(&self, name: &str) -> Result<SideFile, String> {
        let inside = |folder: &PathBuf| {
            let (folder, path) = (folder.canonicalize().ok()?, folder.join(name).canonicalize().ok()?);
            (path.starts_with(folder) && path.is_file()).then_some(path)
        };
        let path = self
            .folders
            .iter()
            .find_map(inside)
            .ok_or("names no file inside the LOB folders; say where they are with --lobs-from")?;
        File::open(&path)
            .and_then(|file| Ok(SideFile { name: name.to_owned(), size: file.metadata()?.len(), file }))
            .map_err(|error| format!("cannot open {}: {error}", path.display()))
    }

    /// A value's bytes, or why there are none. `open` is the file that was read last.
    fn read(&self, locator: &Locator, open: &mut Option<SideFile>) -> Result<Vec<u8>, String> {
        if locator.length == Some(0) {
            return Ok(Vec::new());
        }
        let same = open.take().filter(|last| last.name == locator.name);
        let SideFile { file, size, .. } = open.insert(same.map_or_else(|| self.open(&locator.name), Ok)?);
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
