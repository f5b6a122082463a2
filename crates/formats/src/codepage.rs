//! Code pages, by Db2's numbers or by their usual names.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use encoding_rs::Encoding;
use longshore_core::{Error, Result};

/// The encoding of an input's text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CodePage {
    /// Code page 1208.
    #[default]
    Utf8,
    /// Code page 819. The web's "latin1" is Windows 1252, which differs from it in 27 places.
    Latin1,
    /// Any other.
    Other(&'static Encoding),
}

impl CodePage {
    /// The text of some bytes, if they are valid.
    pub fn decode(self, bytes: &[u8]) -> Option<Cow<'_, str>> {
        match self {
            Self::Utf8 => simdutf8::basic::from_utf8(bytes).ok().map(Cow::Borrowed),
            Self::Latin1 => Some(encoding_rs::mem::decode_latin1(bytes)),
            Self::Other(encoding) => encoding.decode_without_bom_handling_and_without_replacement(bytes),
        }
    }

    /// The bytes of some text, if they read back as that text.
    pub fn encode(self, text: &str) -> Option<Cow<'_, [u8]>> {
        let bytes = match self {
            Self::Utf8 => text.as_bytes().into(),
            Self::Latin1 => text.chars().map(|c| u8::try_from(c).ok()).collect::<Option<Vec<_>>>()?.into(),
            Self::Other(encoding) => encoding.encode(text).0,
        };
        (self.decode(&bytes)? == text).then_some(bytes)
    }

    /// Whether some bytes are UTF-8 for the text that they stand for.
    pub fn reads_as_utf8(self, bytes: &[u8]) -> bool {
        if self == Self::Utf8 { simdutf8::basic::from_utf8(bytes).is_ok() } else { bytes.is_ascii() }
    }

    /// The encoding, if one of these ASCII delimiters could also be part of a character in it.
    /// Such input has to be converted before it is cut into cells.
    pub fn hiding(self, delimiters: &[u8]) -> Option<&'static Encoding> {
        let Self::Other(encoding) = self else { return None };
        let in_trail_bytes =
            !encoding.is_single_byte() && delimiters.iter().any(|&byte| byte >= b'@' || byte.is_ascii_digit());
        (in_trail_bytes || !encoding.is_ascii_compatible()).then_some(encoding)
    }
}

impl FromStr for CodePage {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let lower = name.to_ascii_lowercase();
        let label = match lower.strip_prefix("cp").unwrap_or(&lower).trim_start_matches('0') {
            "1208" | "367" | "ascii" | "us-ascii" | "utf8" | "utf-8" => return Ok(Self::Utf8),
            "819" | "latin1" | "latin-1" | "iso-8859-1" => return Ok(Self::Latin1),
            number @ ("874" | "1250" | "1251" | "1252" | "1253" | "1254" | "1255" | "1256" | "1257" | "1258") => {
                &format!("windows-{number}")
            }
            "912" => "iso-8859-2",
            "915" => "iso-8859-5",
            "1089" => "iso-8859-6",
            "813" => "iso-8859-7",
            "916" => "iso-8859-8",
            "920" => "iso-8859-9",
            "921" => "iso-8859-13",
            "923" => "iso-8859-15",
            "866" => "ibm866",
            "878" => "koi8-r",
            "932" | "943" => "shift_jis",
            "954" => "euc-jp",
            "936" | "1383" | "1386" => "gbk",
            "1392" | "5488" => "gb18030",
            "950" => "big5",
            "949" | "970" | "1363" => "euc-kr",
            "1200" => "utf-16be",
            "1202" => "utf-16le",
            _ => &lower,
        };
        let unknown = || {
            Error::usage(format!(
                "unknown code page {name:?}; give a number such as 1208, 819 or 1252, or a name such as shift_jis"
            ))
        };
        Encoding::for_label_no_replacement(label.as_bytes()).map(Self::Other).ok_or_else(unknown)
    }
}

impl fmt::Display for CodePage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Utf8 => "UTF-8",
            Self::Latin1 => "ISO-8859-1",
            Self::Other(encoding) => encoding.name(),
        })
    }
}
