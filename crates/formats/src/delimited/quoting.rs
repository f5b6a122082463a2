//! Putting cells in quotes where [`super::grammar`] would not read them back without.

use longshore_core::simd::{mask_of, set_bits, vectorized};
use longshore_core::{ColumnType, Strings, StringsBuilder};

use super::Dialect;

impl Dialect {
    /// A header line.
    pub fn header<'a>(&self, names: impl Iterator<Item = &'a str>) -> Vec<u8> {
        let mut line = Vec::new();
        for name in names {
            self.write_cell(name.as_bytes(), false, ColumnType::Varchar(0), &mut line);
            line.push(self.delimiter);
        }
        line.pop();
        line.push(self.newline);
        line
    }

    #[inline(always)]
    fn is_special(&self, byte: u8) -> bool {
        (byte == self.delimiter)
            | (byte == self.quote.unwrap_or(b'\n'))
            | (byte == b'\n')
            | (byte == b'\r')
            | (byte == 0x1A)
    }

    /// For each 64 bytes of some text that have a special one, their offset and a bit for each such byte.
    pub(super) fn specials(&self, text: &[u8]) -> Vec<(usize, u64)> {
        let ((blocks, rest), mut found) = (text.as_chunks::<64>(), Vec::new());
        vectorized(
            #[inline(always)]
            || {
                for (index, block) in blocks.iter().enumerate() {
                    let mask = mask_of(block, |byte| self.is_special(byte));
                    if mask != 0 {
                        found.push((64 * index, mask));
                    }
                }
            },
        );
        found.extend(
            Some((64 * blocks.len(), mask_of(rest, |byte| self.is_special(byte)))).filter(|(_, mask)| *mask != 0),
        );
        found
    }

    /// Quotes the cells that have a special byte. Those between them are copied in one piece.
    pub(super) fn quote_where_needed(&self, texts: Strings) -> Strings {
        let (specials, first) = (self.specials(texts.joined()), texts.offsets[0] as usize);
        if specials.is_empty() {
            return texts;
        }
        let (mut cells, mut done) = (StringsBuilder::new(texts.len(), texts.joined().len() + texts.len()), 0);
        let copy = |cells: &mut StringsBuilder, rows: std::ops::Range<usize>| {
            let shift = cells.bytes.len() as i32 - texts.offsets[rows.start];
            cells.offsets.extend(texts.offsets[rows.start + 1..=rows.end].iter().map(|offset| offset + shift));
            cells
                .bytes
                .extend_from_slice(&texts.bytes[texts.offsets[rows.start] as usize..texts.offsets[rows.end] as usize]);
        };
        for at in specials.into_iter().flat_map(|(block, mask)| set_bits(mask).map(move |bit| first + block + bit)) {
            if at >= texts.offsets[done] as usize {
                let row = done + texts.offsets[done + 1..].iter().take_while(|&&end| end as usize <= at).count();
                copy(&mut cells, done..row);
                self.write_quoted(texts.get(row), self.quote.unwrap_or_default(), &mut cells.bytes);
                cells.end_string();
                done = row + 1;
            }
        }
        copy(&mut cells, done..texts.len());
        cells.bytes.extend([0; 32]);
        cells.finish()
    }

    /// Returns whether no quote had to be doubled.
    #[inline]
    fn write_quoted(&self, text: &[u8], quote: u8, out: &mut Vec<u8>) -> bool {
        let mut start = 0;
        out.push(quote);
        for found in memchr::memchr_iter(quote, text) {
            out.extend_from_slice(&text[start..=found]);
            out.push(quote);
            start = found + 1;
        }
        out.extend_from_slice(&text[start..]);
        out.push(quote);
        start == 0
    }

    /// Appends a cell, in quotes if it would not read back as itself without. Returns whether it will.
    #[inline]
    pub(super) fn write_cell(&self, text: &[u8], always_quoted: bool, ty: ColumnType, out: &mut Vec<u8>) -> bool {
        let needs_quotes = || {
            let loses_blanks = (self.trims || self.spaced)
                && ty.length().is_some()
                && (text.starts_with(b" ") || text.ends_with(b" ") && !ty.ignores_trailing_blanks());
            let has_special = text.iter().fold(false, |any, &byte| any | self.is_special(byte));
            text.is_empty() || has_special || loses_blanks || self.null.as_deref() == Some(text)
        };
        match self.quote.filter(|_| always_quoted || needs_quotes()) {
            Some(quote) => self.write_quoted(text, quote, out) || self.doubled_quotes,
            None => {
                out.extend_from_slice(text);
                self.quote.is_some() || !needs_quotes()
            }
        }
    }
}
