//! Code pages with one byte to a character, as tables.

use std::collections::HashMap;

use super::translate;

pub struct SingleByte {
    characters: [Option<char>; 256],
    /// Each byte's UTF-8, with its length in the last place; 0 if it has none.
    utf8: [[u8; 4]; 256],
    bytes: HashMap<char, u8>,
    /// The byte of each ASCII character, if there is one for all.
    of_ascii: Option<[u8; 256]>,
}

impl SingleByte {
    pub fn new(character: impl Fn(u8) -> Option<char>) -> Self {
        let characters: [_; 256] = std::array::from_fn(|byte| character(byte as u8).filter(|c| c.len_utf8() < 4));
        let utf8 = characters.map(|character| {
            let mut utf8 = [0; 4];
            utf8[3] = character.map_or(0, |character| character.encode_utf8(&mut utf8).len() as u8);
            utf8
        });
        let bytes: HashMap<_, _> = (0..=255).filter_map(|byte| Some((characters[usize::from(byte)]?, byte))).collect();
        let of_ascii: Option<Vec<u8>> = (0..=255u8).map(|ascii| bytes.get(&(ascii % 128).into()).copied()).collect();
        Self { characters, utf8, bytes, of_ascii: of_ascii.and_then(|table| table.try_into().ok()) }
    }

    pub fn byte_of(&self, character: char) -> Option<u8> {
        match &self.of_ascii {
            Some(table) if character.is_ascii() => Some(table[character as usize]),
            _ => self.bytes.get(&character).copied(),
        }
    }

    #[inline]
    pub fn decode_into(&self, bytes: &[u8], out: &mut Vec<u8>) -> bool {
        let (mut end, mut valid) = (out.len(), true);
        out.resize(end + 3 * bytes.len() + 1, 0);
        for utf8 in bytes.iter().map(|&byte| self.utf8[usize::from(byte)]) {
            out[end..end + 4].copy_from_slice(&utf8);
            (end, valid) = (end + usize::from(utf8[3]), valid & (utf8[3] > 0));
        }
        out.truncate(end);
        valid
    }

    pub fn encode(&self, text: &str) -> Option<Vec<u8>> {
        let Some(table) = self.of_ascii.as_ref().filter(|_| text.is_ascii()) else {
            return text.chars().map(|character| self.byte_of(character)).collect();
        };
        let mut bytes = Vec::new();
        translate(table, text.as_bytes(), &mut bytes);
        Some(bytes)
    }

    /// A table to another order of the same characters in which ASCII is itself, and that order,
    /// if this is not one already and there is room.
    pub fn reordered(&self) -> Option<([u8; 256], Self)> {
        self.of_ascii.filter(|table| table[usize::from(b' ')] != b' ')?;
        let (mut table, mut others) = ([0; 256], Vec::new());
        for (place, character) in table.iter_mut().zip(self.characters) {
            *place = match character.filter(char::is_ascii) {
                Some(ascii) => ascii as u8,
                None => {
                    others.push(character);
                    127u8.checked_add(u8::try_from(others.len()).ok()?)?
                }
            };
        }
        let character = |byte: u8| if byte < 128 { Some(byte.into()) } else { *others.get(usize::from(byte - 128))? };
        Some((table, Self::new(character)))
    }
}
