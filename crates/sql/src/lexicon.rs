//! Where the words, quoted texts and comments of a script end.

use datafusion::sql::sqlparser::dialect::{Dialect, GenericDialect};

/// The quotes and comments that [`piece_length`] knows, and no others, so that the tokenizer sees a statement as
/// it was cut. The generic dialect would also run what stands in a `/*! comment */`.
#[derive(Debug)]
pub struct Lexicon;

impl Dialect for Lexicon {
    fn is_identifier_start(&self, c: char) -> bool {
        GenericDialect.is_identifier_start(c)
    }

    fn is_identifier_part(&self, c: char) -> bool {
        GenericDialect.is_identifier_part(c)
    }

    fn supports_nested_comments(&self) -> bool {
        true
    }

    fn supports_string_escape_constant(&self) -> bool {
        true
    }

    fn supports_unicode_string_literal(&self) -> bool {
        true
    }
}

pub fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// The length of the comment, quoted text, word or character that some text starts with, unless that is left open.
pub fn piece_length(text: &str) -> Option<usize> {
    let closed_by = |quote: &str| text[quote.len()..].find(quote).map(|at| at + 2 * quote.len());
    match text.chars().next()? {
        '-' if text.starts_with("--") => text.find('\n').or(Some(text.len())),
        '/' if text.starts_with("/*") => bracketed_comment_length(text),
        '$' => dollar_quote(text).map_or(Some(1), closed_by),
        '\'' | '"' => closed_by(&text[..1]),
        'E' | 'e' if text[1..].starts_with('\'') => escaped_string_length(text),
        first if is_in_word(first) => text.find(|c| !is_in_word(c)).or(Some(text.len())),
        other => Some(other.len_utf8()),
    }
}

/// Such comments nest, in Db2 and in PostgreSQL.
fn bracketed_comment_length(text: &str) -> Option<usize> {
    let (mut at, mut depth) = (2, 1);
    while depth > 0 {
        match text.as_bytes().get(at..at + 2)? {
            b"/*" => (at, depth) = (at + 2, depth + 1),
            b"*/" => (at, depth) = (at + 2, depth - 1),
            _ => at += 1,
        }
    }
    Some(at)
}

/// PostgreSQL's `$$` or `$tag$`, if the dollar sign that some text starts with begins one.
fn dollar_quote(text: &str) -> Option<&str> {
    let end = 1 + text[1..].find(|c| !is_in_word(c))?;
    text[end..].starts_with('$').then(|| &text[..=end])
}

/// That of PostgreSQL's `E'it\'s'`.
fn escaped_string_length(text: &str) -> Option<usize> {
    let mut at = 2;
    loop {
        match text.as_bytes().get(at..)? {
            [b'\\', ..] | [b'\'', b'\'', ..] => at += 2,
            [b'\'', ..] => return Some(at + 1),
            _ => at += 1,
        }
    }
}

/// How far some text is blank or a comment at its start, if it is.
pub fn comment_length(text: &str) -> Option<usize> {
    let is_blank = text.starts_with(|c: char| c.is_whitespace() || c == '\x1A');
    piece_length(text).filter(|_| is_blank || text.starts_with("--") || text.starts_with("/*"))
}
