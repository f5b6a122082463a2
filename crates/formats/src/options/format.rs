//! The formats, and the file names that suggest them.

use std::path::Path;
use std::str::FromStr;

use longshore_core::{Error, Result};
use serde::{Deserialize, Serialize};

/// The form of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Format {
    /// RFC 4180, with a comma unless the first lines show another delimiter.
    Csv,
    /// The same with tabs.
    Tsv,
    /// Db2's delimited text: no header, and blanks around unquoted cells do not count.
    Del,
    /// Db2's PC/IXF.
    Ixf,
    /// Db2's records with fields at fixed positions.
    Asc,
    /// Records as the LOAD and UNLOAD of Db2 for z/OS have them.
    Zos,
    /// Apache Parquet.
    Parquet,
}

/// What the end of a file's name asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    /// `.gz`.
    Gzip,
    /// `.zst`.
    Zstd,
}

impl Compression {
    fn of_extension(extension: &str) -> Option<Self> {
        match extension {
            "gz" | "gzip" => Some(Self::Gzip),
            "zst" | "zstd" => Some(Self::Zstd),
            _ => None,
        }
    }

    /// That of a name such as `a.csv.gz` or `a.zstd.parquet`.
    pub fn of_path(path: &Path) -> Option<Self> {
        let name = path.to_string_lossy().to_ascii_lowercase();
        Self::of_extension(name.strip_suffix(".parquet").unwrap_or(&name).rsplit_once('.')?.1)
    }
}

impl Format {
    const ALL: [Self; 7] = [Self::Csv, Self::Tsv, Self::Del, Self::Ixf, Self::Asc, Self::Zos, Self::Parquet];

    /// Whether it is cut into cells by a delimiter.
    pub fn is_delimited(self) -> bool {
        matches!(self, Self::Csv | Self::Tsv | Self::Del)
    }

    /// Its delimiter, unless something says otherwise.
    pub fn usual_delimiter(self) -> u8 {
        if self == Self::Tsv { b'\t' } else { b',' }
    }

    /// Its name, which is also its extension.
    pub fn extension(self) -> &'static str {
        match self {
            Self::Csv => "csv",
            Self::Tsv => "tsv",
            Self::Del => "del",
            Self::Ixf => "ixf",
            Self::Asc => "asc",
            Self::Zos => "zos",
            Self::Parquet => "parquet",
        }
    }

    /// The format that a file's extension names, before any `.gz` or `.zst`.
    pub fn of_path(path: &Path) -> Option<Self> {
        let name = path.to_string_lossy().to_ascii_lowercase();
        let extensions = name.split('.').skip(1);
        match extensions.filter(|extension| Compression::of_extension(extension).is_none()).last()? {
            "tab" => Some(Self::Tsv),
            "pq" => Some(Self::Parquet),
            extension => extension.parse().ok(),
        }
    }
}

impl FromStr for Format {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found = Self::ALL.into_iter().find(|format| format.extension().eq_ignore_ascii_case(name));
        found.ok_or_else(|| Error::usage(format!("the formats are {}", Self::ALL.map(Self::extension).join(", "))))
    }
}
