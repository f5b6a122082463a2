//! Cutting a script into statements.
//!
//! A semicolon ends one, except inside the BEGIN and END of a routine. Any other terminator counts
//! only at the end of a line, as in Db2.

use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};
use longshore_core::{Error, Result};

const SET_TERMINATOR: &str = "--#SET TERMINATOR";
const UTILITIES: [&str; 4] = ["LOAD", "DECLARE", "CATALOG", "UNCATALOG"];
/// Any character may follow these modifiers.
const DELIMITERS: [&str; 3] = ["COLDEL", "CHARDEL", "DECPT"];
const ROUTINES: [&str; 5] = ["TRIGGER", "PROCEDURE", "FUNCTION", "METHOD", "MODULE"];

/// The tokens of one statement, of which there is at least one.
pub struct Statement {
    pub(crate) tokens: Vec<TokenWithSpan>,
    /// The text of a utility's statement, which is not SQL. Only its first word is then a token.
    pub(crate) utility: Option<String>,
}

impl Statement {
    pub(crate) fn of(tokens: Vec<TokenWithSpan>) -> Self {
        Self { tokens, utility: None }
    }

    pub(crate) fn parser(&self) -> Parser<'static> {
        Parser::new(&GenericDialect).with_tokens_with_locations(self.tokens.clone())
    }

    /// The line of its script on which it starts.
    pub fn line(&self) -> u64 {
        self.tokens[0].span.start.line
    }
}

/// The length of the comment, quoted text, word or character that some text starts with.
fn piece_length(text: &str) -> Option<usize> {
    let until = |skipped: usize, end: &str| text[skipped..].find(end).map(|at| skipped + at + end.len());
    let is_in_word = |c: char| c.is_alphanumeric() || c == '_';
    match text.chars().next()? {
        '-' if text.starts_with("--") => text.find('\n').or(Some(text.len())),
        '/' if text.starts_with("/*") => until(2, "*/"),
        '\'' | '"' => until(1, &text[..1]),
        first if is_in_word(first) => text.find(|c| !is_in_word(c)).or(Some(text.len())),
        other => Some(other.len_utf8()),
    }
}

/// How deep a statement is within the blocks of a routine.
#[derive(Default)]
struct Blocks<'a> {
    words: usize,
    is_routine: bool,
    is_load: bool,
    depth: usize,
    previous: &'a str,
}

impl<'a> Blocks<'a> {
    fn see(&mut self, word: &'a str) {
        let is = |word: &str, keywords: &[&str]| keywords.iter().any(|keyword| word.eq_ignore_ascii_case(keyword));
        self.is_load |= self.words == 0 && is(word, &["LOAD"]);
        self.is_routine |= self.words == 0 && is(word, &["BEGIN"])
            || is(word, &ROUTINES) && is(self.previous, &["CREATE", "REPLACE", "ALTER"]);
        match is(self.previous, &["END"]) {
            _ if !self.is_routine || is(self.previous, &["."]) => {}
            // That END closed something that has no BEGIN.
            true if is(word, &["IF", "WHILE", "FOR", "LOOP", "REPEAT"]) => self.depth += 1,
            false if is(word, &["BEGIN", "CASE"]) => self.depth += 1,
            _ if is(word, &["END"]) => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
        (self.words, self.previous) = (self.words + 1, word);
    }
}

/// Whether some text ends with a semicolon that is neither quoted nor in a comment.
pub fn is_complete(mut text: &str) -> bool {
    let mut is_ended = false;
    while let Some((piece, rest)) = piece_length(text).map(|length| text.split_at(length)) {
        is_ended =
            piece == ";" || is_ended && (piece.trim().is_empty() || piece.starts_with("--") || piece.starts_with("/*"));
        text = rest;
    }
    is_ended && text.is_empty()
}

/// The statements of a script. If its last character is `@`, that is its terminator.
pub fn statements(script: &str) -> Result<Vec<Statement>> {
    let last = script
        .lines()
        .rev()
        .map(str::trim)
        .find(|line| !line.is_empty() && !line.starts_with("--"))
        .unwrap_or_default();
    let mut terminator = if last.ends_with('@') && !script.contains(SET_TERMINATOR) { "@" } else { ";" };
    let (mut statements, mut blocks, mut start, mut at) = (Vec::new(), Blocks::default(), 0, 0);
    // The line and the column, from 0, at which the current statement's text starts.
    let mut origin = (0, 0);
    loop {
        let rest = &script[at..];
        let ends_line = |after: &str| {
            after.lines().next().is_none_or(|rest| rest.trim().is_empty() || rest.trim().starts_with("--"))
        };
        let ends = rest
            .strip_prefix(terminator)
            .is_some_and(|after| if terminator == ";" { blocks.depth == 0 } else { ends_line(after) });
        let is_delimiter = blocks.is_load
            && DELIMITERS
                .iter()
                .any(|word| blocks.previous.eq_ignore_ascii_case(word) && script[..at].ends_with(blocks.previous));
        // In a file's name, /* starts no comment.
        let literal = (is_delimiter || blocks.is_load && rest.starts_with('/'))
            .then(|| if rest.starts_with("''") { Some(2) } else { rest.chars().next().map(char::len_utf8) });
        let ends = ends && literal.is_none();
        let Some(length) = literal.unwrap_or_else(|| piece_length(rest)).filter(|_| !ends) else {
            let end = if ends { at } else { script.len() };
            statements.extend(tokenize(&script[start..end], origin)?);
            if !ends {
                return match statements.last().filter(|_| blocks.depth > 0 && terminator == ";") {
                    Some(open) => {
                        Err(Error::refused(format!("the statement at line {} has a BEGIN without an END", open.line())))
                    }
                    None => Ok(statements),
                };
            }
            at += terminator.len();
            for character in script[start..at].chars() {
                origin = if character == '\n' { (origin.0 + 1, 0) } else { (origin.0, origin.1 + 1) };
            }
            (start, blocks) = (at, Blocks::default());
            continue;
        };
        let piece = &rest[..length];
        match piece.strip_prefix(SET_TERMINATOR).map(str::trim) {
            Some(stated) if !stated.is_empty() => terminator = stated,
            _ if piece.trim().is_empty() || piece.starts_with("--") || piece.starts_with("/*") => {}
            _ => blocks.see(piece),
        }
        at += length;
    }
}

fn tokenize(text: &str, (lines, columns): (u64, u64)) -> Result<Option<Statement>> {
    let moved = |place: &mut datafusion::sql::sqlparser::tokenizer::Location| {
        place.column += if place.line == 1 { columns } else { 0 };
        place.line += lines;
    };
    let mut first = longshore_formats::Words::new(text);
    let is_utility = first.take_any(&UTILITIES) && !first.sees(&["GLOBAL TEMPORARY"]);
    // Blank lines stand for those before it, so that its messages count lines as the script does.
    let utility = is_utility.then(|| "\n".repeat(lines as usize) + text);
    let text = if is_utility { &text[..text.len() - first.rest().len()] } else { text };
    let mut tokens = Tokenizer::new(&GenericDialect, text).tokenize_with_location().map_err(|mut error| {
        moved(&mut error.location);
        syntax_error(error.into())
    })?;
    tokens.retain(|token| !matches!(token.token, Token::Whitespace(_) | Token::Char('\x1A')));
    tokens.iter_mut().flat_map(|token| [&mut token.span.start, &mut token.span.end]).for_each(moved);
    Ok((!tokens.is_empty()).then_some(Statement { tokens, utility }))
}

pub(crate) fn syntax_error(error: ParserError) -> Error {
    Error::refused(match error {
        ParserError::TokenizerError(message) | ParserError::ParserError(message) => message,
        ParserError::RecursionLimitExceeded => "the statement is nested too deeply".into(),
    })
}
