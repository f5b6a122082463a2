//! Converting a whole stream to UTF-8, for encodings such as UTF-16 and EBCDIC in which delimiters
//! cannot be found first. Invalid bytes are an error, as a replacement character would change a value.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use encoding_rs::{Decoder, DecoderResult};

use crate::CodePage;
use crate::codepage::translate;

/// EBCDIC's two line ends.
const LINE_FEED: u8 = 0x25;
const NEW_LINE: u8 = 0x15;

pub struct ToUtf8<R> {
    reader: BufReader<R>,
    codepage: CodePage,
    /// For the web's encodings.
    decoder: Option<Decoder>,
    /// What ends EBCDIC's lines, once that has been seen.
    line_end: Option<u8>,
    converted: Cursor<Vec<u8>>,
    position: u64,
    ended: bool,
}

impl<R: Read> ToUtf8<R> {
    pub fn new(reader: R, codepage: CodePage) -> Self {
        let decoder = codepage.web().map(|encoding| encoding.new_decoder_with_bom_removal());
        let (reader, converted) = (BufReader::with_capacity(1 << 16, reader), Cursor::default());
        Self { reader, codepage, decoder, line_end: None, converted, position: 0, ended: false }
    }

    /// The next text, or `None` if it is not valid.
    fn next_of_web(&mut self) -> io::Result<Option<Vec<u8>>> {
        let (bytes, Some(decoder)) = (self.reader.fill_buf()?, &mut self.decoder) else { return Ok(None) };
        self.ended = bytes.is_empty();
        let mut text = String::with_capacity(3 * bytes.len() + 16);
        let (result, read) = decoder.decode_to_string_without_replacement(bytes, &mut text, self.ended);
        self.reader.consume(read);
        self.position += read as u64;
        Ok((!matches!(result, DecoderResult::Malformed(..))).then(|| text.into_bytes()))
    }

    /// The same for EBCDIC, which is in its single-byte state at the end of each line.
    fn next_of_ebcdic(&mut self) -> io::Result<Option<Vec<u8>>> {
        let (mut bytes, mut text) = (Vec::with_capacity(1 << 17), Vec::new());
        (&mut self.reader).take(1 << 16).read_to_end(&mut bytes)?;
        // Db2 ends lines with a line feed, and z/OS UNIX with a new line.
        self.line_end = self.line_end.or([LINE_FEED, NEW_LINE].into_iter().find(|end| bytes.contains(end)));
        (&mut self.reader)
            .take(crate::Options::MAX_RECORD as u64)
            .read_until(self.line_end.unwrap_or(LINE_FEED), &mut bytes)?;
        (self.ended, self.position) = (bytes.is_empty(), self.position + bytes.len() as u64);
        if self.line_end == Some(NEW_LINE) {
            let is_either = |byte: u8| byte == LINE_FEED || byte == NEW_LINE;
            bytes.iter_mut().for_each(|byte| *byte ^= if is_either(*byte) { LINE_FEED ^ NEW_LINE } else { 0 });
        }
        if let Some((table, _)) = self.codepage.reordered() {
            translate(table, &bytes, &mut text);
            if text.is_ascii() {
                return Ok(Some(text));
            }
            text.clear();
        }
        Ok(self.codepage.decode_into(&bytes, &mut text).then_some(text))
    }
}

impl<R: Read> Read for ToUtf8<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.converted.fill_buf()?.is_empty() && !self.ended {
            let text = if self.decoder.is_some() { self.next_of_web() } else { self.next_of_ebcdic() }?;
            let (codepage, position) = (self.codepage, self.position);
            let invalid =
                || io::Error::other(format!("it is not valid {codepage} before byte {position}; check --codepage"));
            self.converted = Cursor::new(text.ok_or_else(invalid)?);
        }
        self.converted.read(buffer)
    }
}
