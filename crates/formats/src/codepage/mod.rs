//! Code pages, by Db2's numbers or by their usual names.
//!
//! The tables of the web's encodings come from `encoding_rs`. Those of EBCDIC and DOS, which it
//! lacks, come from the C library's [`iconv`].

mod iconv;
mod single;
mod translate;

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use encoding_rs::Encoding;
use longshore_core::{Error, Result};
use parking_lot::Mutex;

use self::iconv::Iconv;
use self::single::SingleByte;
pub(crate) use self::translate::translate;

/// Db2's numbers for the web's encodings. Of two for one encoding, files are labelled with the first.
const WEB_PAGES: [(u16, &str); 34] = [
    (874, "windows-874"),
    (1250, "windows-1250"),
    (1251, "windows-1251"),
    (1252, "windows-1252"),
    (1253, "windows-1253"),
    (1254, "windows-1254"),
    (1255, "windows-1255"),
    (1256, "windows-1256"),
    (1257, "windows-1257"),
    (1258, "windows-1258"),
    (5348, "windows-1252"),
    (912, "iso-8859-2"),
    (915, "iso-8859-5"),
    (1089, "iso-8859-6"),
    (813, "iso-8859-7"),
    (916, "iso-8859-8"),
    (920, "iso-8859-9"),
    (921, "iso-8859-13"),
    (923, "iso-8859-15"),
    (866, "ibm866"),
    (878, "koi8-r"),
    (943, "shift_jis"),
    (932, "shift_jis"),
    (954, "euc-jp"),
    (1386, "gbk"),
    (936, "gbk"),
    (1383, "gbk"),
    (1392, "gb18030"),
    (5488, "gb18030"),
    (950, "big5"),
    (1363, "euc-kr"),
    (949, "euc-kr"),
    (970, "euc-kr"),
    (1200, "utf-16be"),
];

/// EBCDIC pages that shift between one and two bytes a character, each with its double-byte part.
const MIXED_PAGES: [(u16, u16); 10] = [
    (930, 300),
    (933, 834),
    (935, 837),
    (937, 835),
    (939, 300),
    (1364, 4930),
    (1371, 9027),
    (1388, 4933),
    (1390, 16684),
    (1399, 16684),
];
const SHIFT_OUT: u8 = 0x0E;
const SHIFT_IN: u8 = 0x0F;

/// The encoding of an input's text.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum CodePage {
    /// Code page 1208.
    #[default]
    Utf8,
    /// Any other.
    Other(&'static Page),
}

/// An encoding other than UTF-8. Each is made once, when it is first named.
pub struct Page {
    name: String,
    number: Option<u16>,
    kind: Kind,
    /// For EBCDIC, a table to the same characters in an order that keeps ASCII, and that order.
    reordered: Option<([u8; 256], CodePage)>,
}

enum Kind {
    Single(Box<SingleByte>),
    Web(&'static Encoding),
    /// With its single-byte part.
    Mixed(Box<SingleByte>, u16),
}

impl PartialEq for Page {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Page {}

impl CodePage {
    fn kind(self) -> Option<&'static Kind> {
        if let Self::Other(page) = self { Some(&page.kind) } else { None }
    }

    /// The code page that a file names by its number in Db2. There, 367 is the single-byte part of UTF-8.
    pub fn numbered(number: usize) -> Result<Self> {
        if number == 367 { Ok(Self::Utf8) } else { number.to_string().parse() }
    }

    /// Code page 1200, in which Db2 keeps graphic text.
    pub(crate) fn utf16() -> Self {
        Self::numbered(1200).unwrap_or_default()
    }

    /// Its number in Db2, if it has one.
    pub fn number(self) -> Option<u16> {
        if let Self::Other(page) = self { page.number } else { Some(1208) }
    }

    /// The number of its double-byte part, if it is mixed EBCDIC.
    pub(crate) fn double_byte_number(self) -> Option<u16> {
        MIXED_PAGES.iter().find(|(mixed, _)| Some(*mixed) == self.number()).map(|(_, double)| *double)
    }

    /// Appends the text of some bytes as UTF-8. Returns whether they are valid.
    #[inline]
    pub fn decode_into(self, bytes: &[u8], out: &mut Vec<u8>) -> bool {
        match self.kind() {
            Some(Kind::Single(table)) => table.decode_into(bytes, out),
            Some(Kind::Mixed(table, _)) if !bytes.contains(&SHIFT_OUT) => table.decode_into(bytes, out),
            _ => self.decode(bytes).map(|text| out.extend_from_slice(text.as_bytes())).is_some(),
        }
    }

    /// The text of some bytes, if they are valid.
    pub fn decode(self, bytes: &[u8]) -> Option<Cow<'_, str>> {
        let utf8 = match self.kind() {
            None => return simdutf8::basic::from_utf8(bytes).ok().map(Cow::Borrowed),
            Some(Kind::Web(encoding)) => return encoding.decode_without_bom_handling_and_without_replacement(bytes),
            Some(Kind::Mixed(_, number)) => Iconv::with(*number, true, |iconv| iconv.convert(bytes))?,
            Some(Kind::Single(table)) => {
                let mut utf8 = Vec::new();
                table.decode_into(bytes, &mut utf8).then_some(utf8)?
            }
        };
        String::from_utf8(utf8).ok().map(Cow::Owned)
    }

    /// The text of a GRAPHIC value: double-byte characters of mixed EBCDIC, and else of this page.
    pub(crate) fn decode_graphic(self, bytes: &[u8]) -> Option<String> {
        let shifted = self.double_byte_number().map(|_| [&[SHIFT_OUT], bytes, &[SHIFT_IN]].concat());
        self.decode(shifted.as_deref().unwrap_or(bytes)).map(Cow::into_owned)
    }

    /// The bytes of some text, if they read back as that text.
    pub fn encode(self, text: &str) -> Option<Cow<'_, [u8]>> {
        let units = |bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect::<Vec<_>>().into();
        let bytes = match self.kind() {
            None => return Some(text.as_bytes().into()),
            Some(Kind::Single(table)) => return table.encode(text).map(Cow::Owned),
            Some(Kind::Web(encoding)) if *encoding == encoding_rs::UTF_16BE => units(u16::to_be_bytes),
            Some(Kind::Web(encoding)) if *encoding == encoding_rs::UTF_16LE => units(u16::to_le_bytes),
            Some(Kind::Web(encoding)) => encoding.encode(text).0,
            Some(Kind::Mixed(_, number)) => Iconv::with(*number, false, |iconv| iconv.convert(text.as_bytes()))?.into(),
        };
        (self.decode(&bytes)? == text).then_some(bytes)
    }

    /// The byte of an ASCII character.
    pub(crate) fn byte_of(self, character: u8) -> u8 {
        match self.kind() {
            Some(Kind::Single(table) | Kind::Mixed(table, _)) => table.byte_of(character.into()).unwrap_or(character),
            _ => character,
        }
    }

    /// Whether some bytes are UTF-8 for the text that they stand for.
    pub fn reads_as_utf8(self, bytes: &[u8]) -> bool {
        if self == Self::Utf8 {
            simdutf8::basic::from_utf8(bytes).is_ok()
        } else {
            self.keeps_ascii() && bytes.is_ascii()
        }
    }

    /// Whether the bytes of ASCII stand for its characters.
    pub fn keeps_ascii(self) -> bool {
        self.web().map_or(!self.is_ebcdic(), Encoding::is_ascii_compatible)
    }

    /// Whether it is one of the mainframe's.
    pub fn is_ebcdic(self) -> bool {
        self.byte_of(b' ') != b' '
    }

    /// The most bytes that so many characters take.
    pub(crate) fn most_bytes(self, characters: usize) -> usize {
        characters.saturating_mul(if let Some(Kind::Single(_)) = self.kind() { 1 } else { 4 })
    }

    /// The web's encoding, if this is one with several bytes to a character.
    pub(crate) fn web(self) -> Option<&'static Encoding> {
        if let Kind::Web(encoding) = self.kind()? { Some(encoding) } else { None }
    }

    /// For single-byte EBCDIC, a table for [`translate`] to a page that keeps ASCII, and that page.
    pub(crate) fn reordered(self) -> Option<&'static ([u8; 256], CodePage)> {
        if let Self::Other(page) = self { page.reordered.as_ref() } else { None }
    }

    /// Whether one of these ASCII delimiters has other bytes in it, or could be part of a character.
    /// Such input has to be converted before it is cut into cells.
    pub fn hides(self, delimiters: &[u8]) -> bool {
        let in_trail_bytes = delimiters.iter().any(|&byte| byte >= b'@' || byte.is_ascii_digit());
        self.web().is_some() && in_trail_bytes || !self.keeps_ascii()
    }

    fn new(name: String, number: Option<u16>, kind: Kind) -> Self {
        let reordered = match &kind {
            Kind::Single(table) => table.reordered(),
            _ => None,
        };
        let reordered =
            reordered.map(|(table, page)| (table, Self::new(name.clone(), number, Kind::Single(page.into()))));
        Self::Other(Box::leak(Box::new(Page { name, number, kind, reordered })))
    }

    /// The page whose bytes are Unicode's first characters, up to `last`.
    fn of_first(name: &str, number: u16, last: u8) -> Self {
        let table = SingleByte::new(|byte| (byte <= last).then_some(byte.into()));
        Self::new(name.into(), Some(number), Kind::Single(table.into()))
    }

    fn of_web(encoding: &'static Encoding) -> Self {
        if encoding == encoding_rs::UTF_8 {
            return Self::Utf8;
        }
        let number = WEB_PAGES.iter().find(|(_, label)| Encoding::for_label(label.as_bytes()) == Some(encoding));
        let one = |byte| encoding.decode_without_bom_handling_and_without_replacement(&[byte])?.chars().next();
        let kind =
            if encoding.is_single_byte() { Kind::Single(SingleByte::new(one).into()) } else { Kind::Web(encoding) };
        Self::new(encoding.name().into(), number.map(|(number, _)| *number), kind)
    }

    fn of_system(number: u16) -> Option<Self> {
        let is_mixed = MIXED_PAGES.iter().any(|(mixed, _)| *mixed == number);
        let table = Iconv::with(number, true, |iconv| {
            Some(Box::new(SingleByte::new(|byte| String::from_utf8(iconv.convert(&[byte])?).ok()?.chars().next())))
        })?;
        let kind = if is_mixed { Kind::Mixed(table, number) } else { Kind::Single(table) };
        Some(Self::new(format!("CCSID {number}"), Some(number), kind))
    }

    fn of_label(label: &str) -> Option<Self> {
        let web = |label: &str| Encoding::for_label_no_replacement(label.as_bytes()).map(Self::of_web);
        let latin1 = || Some(Self::of_first("ISO-8859-1", 819, 0xFF));
        match (label, label.parse::<u16>().ok()) {
            ("1208", _) => Some(Self::Utf8),
            ("367" | "ascii" | "us-ascii" | "ansi_x3.4-1968", _) => Some(Self::of_first("ASCII", 367, 0x7F)),
            ("819" | "latin-1", _) => latin1(),
            ("ebcdic", _) => Self::of_system(37),
            (_, Some(5026)) => Self::of_system(930),
            (_, Some(5035)) => Self::of_system(939),
            (_, Some(1202)) => web("utf-16le"),
            (_, Some(13488)) => web("utf-16be"),
            (_, Some(number)) => match WEB_PAGES.iter().find(|(known, _)| *known == number) {
                Some((_, label)) => web(label),
                None => Self::of_system(number),
            },
            // To the web, each name of Latin-1 means Windows 1252, which differs from it in 27 places.
            _ if Encoding::for_label(label.as_bytes()) == Some(encoding_rs::WINDOWS_1252)
                && !label.contains("1252") =>
            {
                latin1()
            }
            _ => web(label),
        }
    }
}

/// Each that has been named, with its label.
static MADE: Mutex<Vec<(String, CodePage)>> = Mutex::new(Vec::new());

impl FromStr for CodePage {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let lower = name.to_ascii_lowercase();
        let bare =
            ["cp", "ibm-", "ibm", "ccsid"].iter().find_map(|prefix| lower.strip_prefix(prefix)).unwrap_or(&lower);
        let (label, mut made) = (bare.trim_start_matches([' ', '0']), MADE.lock());
        if let Some((_, page)) = made.iter().find(|(known, _)| known == label) {
            return Ok(*page);
        }
        let page = Self::of_label(label).ok_or_else(|| {
            Error::usage(format!(
                "unknown code page {name:?}; give a number such as 1208, 1252 or 37, or a name such as shift_jis. \
                 EBCDIC needs the C library's converters, which `iconv -l` lists"
            ))
        })?;
        made.push((label.into(), page));
        Ok(page)
    }
}

impl fmt::Display for CodePage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if let Self::Other(page) = self { &page.name } else { "UTF-8" })
    }
}

impl serde::Serialize for CodePage {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let made = MADE.lock();
        made.iter().find(|(_, page)| page == self).map_or("1208", |(label, _)| label).serialize(serializer)
    }
}

impl<'de> serde::Deserialize<'de> for CodePage {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

impl fmt::Debug for CodePage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn known_bytes_decode_and_encode() {
        let cases: [(usize, &[u8], &str); 9] = [
            (37, b"\xC1\x81\x4A\x5A\xBA", "Aa¢!["),
            (273, b"\xE0\x93", "Öl"),
            (500, b"\x4A\x5A", "[]"),
            (1047, b"\xAD\xBD", "[]"),
            (1140, b"\x9F", "€"),
            (1142, b"\x5A", "€"),
            (939, b"\x81\x0E\x45\x62\x45\x66\x0F\xF1", "a日本1"),
            (850, b"\x99l", "Öl"),
            (1200, b"\x67\x71", "東"),
        ];
        for (number, bytes, text) in cases {
            let page = CodePage::numbered(number).unwrap();
            assert_eq!((&*page.decode(bytes).unwrap(), &*page.encode(text).unwrap()), (text, bytes), "{number}");
        }
        assert_eq!(CodePage::numbered(37).unwrap().encode("€"), None);
        assert_eq!(CodePage::numbered(939).unwrap().decode(b"\x0E\x45"), None);
    }

    #[test]
    fn each_ebcdic_page_reads_the_same_through_its_table_its_reordering_and_iconv() {
        let bytes: Vec<u8> = (0..=255).collect();
        for number in [37, 273, 500, 1047].into_iter().chain(1140..=1149) {
            let page = CodePage::numbered(number).unwrap();
            let (text, (table, other), mut moved) =
                (page.decode(&bytes).unwrap(), page.reordered().unwrap(), Vec::new());
            translate(table, &bytes, &mut moved);
            assert_eq!(other.decode(&moved).unwrap(), text);
            assert_eq!(Iconv::with(number as u16, true, |iconv| iconv.convert(&bytes)).unwrap(), text.as_bytes());
        }
        for (number, _) in MIXED_PAGES {
            assert!(CodePage::numbered(number.into()).unwrap().is_ebcdic());
        }
    }
}
