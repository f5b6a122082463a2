//! Converting a whole stream to UTF-8, for encodings such as UTF-16 in which delimiters cannot be
//! found first. Invalid bytes are an error, as a replacement character would change a value.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use encoding_rs::{Decoder, DecoderResult, Encoding};

pub struct ToUtf8<R> {
    reader: BufReader<R>,
    decoder: Decoder,
    converted: Cursor<Vec<u8>>,
    position: u64,
    ended: bool,
}

impl<R: Read> ToUtf8<R> {
    pub fn new(reader: R, encoding: &'static Encoding) -> Self {
        let (reader, decoder) = (BufReader::with_capacity(1 << 16, reader), encoding.new_decoder_with_bom_removal());
        Self { reader, decoder, converted: Cursor::default(), position: 0, ended: false }
    }
}

impl<R: Read> Read for ToUtf8<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.converted.fill_buf()?.is_empty() && !self.ended {
            let bytes = self.reader.fill_buf()?;
            self.ended = bytes.is_empty();
            let mut text = String::with_capacity(3 * bytes.len() + 16);
            let (result, read) = self.decoder.decode_to_string_without_replacement(bytes, &mut text, self.ended);
            self.reader.consume(read);
            self.position += read as u64;
            if let DecoderResult::Malformed(..) = result {
                let encoding = self.decoder.encoding().name();
                return Err(io::Error::other(format!(
                    "it is not valid {encoding} just before byte {}; check --codepage",
                    self.position
                )));
            }
            self.converted = Cursor::new(text.into_bytes());
        }
        self.converted.read(buffer)
    }
}
