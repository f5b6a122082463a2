//! Cutting a script into statements.
//!
//! A semicolon ends one, except inside the BEGIN and END of a routine. Any other terminator counts
//! only at the end of a line, as in Db2.

use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::{Location, Token, TokenWithSpan, Tokenizer};
use longshore_core::{Error, Result, SYNTAX};

use crate::lexicon::{Lexicon, comment_length, is_in_word, piece_length};

const SET_TERMINATOR: &str = "--#SET TERMINATOR";
/// In these, a file's name has no quotes, and a delimiter may be any character.
const WITH_FILES: [&str; 3] = ["LOAD", "IMPORT", "EXPORT"];
/// Any character may follow these modifiers.
const DELIMITERS: [&str; 3] = ["COLDEL", "CHARDEL", "DECPT"];
const ROUTINES: [&str; 5] = ["TRIGGER", "PROCEDURE", "FUNCTION", "METHOD", "MODULE"];

/// The text of one statement, from its first word on.
#[derive(Clone, Copy)]
pub struct Piece<'a> {
    /// That text, without its terminator.
    pub text: &'a str,
    /// The line and the column of its script, from 0, at which it starts.
    origin: (u64, u64),
    /// Whether it had a terminator.
    pub is_ended: bool,
    /// Whether it has a BEGIN without an END.
    is_open: bool,
}

/// A script that is being cut.
#[derive(Clone)]
pub struct Script<'a> {
    rest: &'a str,
    origin: (u64, u64),
    /// What ends a statement. With none, a line does unless it ends with a backslash.
    pub terminator: Option<String>,
}

/// The tokens of one SQL statement, of which there is at least one.
pub struct Statement {
    pub(crate) tokens: Vec<TokenWithSpan>,
}

impl Statement {
    pub(crate) fn of(tokens: Vec<TokenWithSpan>) -> Self {
        Self { tokens }
    }

    /// The only one in some text.
    pub(crate) fn only(text: &str) -> Result<Self> {
        let mut all = statements(text)?;
        all.pop().filter(|_| all.is_empty()).ok_or_else(|| Error::usage("give exactly one query").coded(SYNTAX))
    }

    pub(crate) fn parser(&self) -> Parser<'static> {
        Parser::new(&GenericDialect).with_tokens_with_locations(self.tokens.clone())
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
        self.is_load = self.is_load && !is(word, &["SELECT"]) || self.words == 0 && is(word, &WITH_FILES);
        self.is_routine |= self.words == 0 && is(word, &["BEGIN"])
            || is(word, &ROUTINES) && is(self.previous, &["CREATE", "REPLACE", "ALTER"]);
        // That BEGIN was of a transaction.
        if self.words == 1 && is(self.previous, &["BEGIN"]) && is(word, &["TRANSACTION", "WORK", "ISOLATION", "READ"]) {
            (self.is_routine, self.depth) = (false, 0);
        }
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

impl<'a> Script<'a> {
    /// One that says itself what its terminator is, or else has `@` if that is its last character, or else semicolons.
    pub fn new(text: &'a str) -> Self {
        let last = text.lines().rev().map(str::trim).find(|line| !line.is_empty() && !line.starts_with("--"));
        let has_ats = last.is_some_and(|last| last.ends_with('@')) && !text.contains(SET_TERMINATOR);
        Self::ended_by(text, Some(if has_ats { "@" } else { ";" }.into()))
    }

    /// One with this terminator, until it names another.
    pub fn ended_by(text: &'a str, terminator: Option<String>) -> Self {
        Self { rest: text.trim_start_matches('\u{FEFF}'), origin: (0, 0), terminator }
    }

    /// Whether its last statement has its terminator.
    pub fn is_complete(&self) -> bool {
        self.clone().all(|piece| piece.is_ended)
    }

    fn pass(&mut self, bytes: usize) {
        let (passed, rest) = self.rest.split_at(bytes);
        let step = |(line, column), c| if c == '\n' { (line + 1, 0) } else { (line, column + 1) };
        (self.origin, self.rest) = (passed.chars().fold(self.origin, step), rest);
    }

    /// The length of the next statement and of its terminator, if it has one.
    fn measure(&self, terminator: &str, blocks: &mut Blocks<'a>) -> (usize, Option<usize>) {
        let mut at = 0;
        loop {
            let (before, rest) = self.rest.split_at(at);
            let ends_line = |after: &str| {
                after.lines().next().is_none_or(|rest| rest.trim().is_empty() || rest.trim().starts_with("--"))
            };
            let ends = rest.strip_prefix(terminator).is_some_and(|after| {
                if terminator == ";" { blocks.depth == 0 || blocks.words == 1 } else { ends_line(after) }
            });
            let is_delimiter = blocks.is_load
                && DELIMITERS
                    .iter()
                    .any(|word| blocks.previous.eq_ignore_ascii_case(word) && before.ends_with(blocks.previous));
            // In a file's name /* starts no comment, and in any name $ starts no quote.
            let is_in_name = blocks.is_load && rest.starts_with(['/', '$'])
                || rest.starts_with('$') && before.ends_with(|c| is_in_word(c) || c == '$');
            let length = if is_delimiter {
                if rest.starts_with("''") { Some(2) } else { rest.chars().next().map(char::len_utf8) }
            } else if ends {
                return (at, Some(terminator.len()));
            } else if is_in_name {
                Some(1)
            } else if let Some(length) = comment_length(rest) {
                at += length;
                continue;
            } else {
                piece_length(rest)
            };
            let Some(length) = length else { return (self.rest.len(), None) };
            blocks.see(&rest[..length]);
            at += length;
        }
    }
}

impl<'a> Iterator for Script<'a> {
    type Item = Piece<'a>;

    fn next(&mut self) -> Option<Piece<'a>> {
        loop {
            while let Some(length) = comment_length(self.rest) {
                let comment = &self.rest[..length];
                if comment.get(..SET_TERMINATOR.len()).is_some_and(|start| start.eq_ignore_ascii_case(SET_TERMINATOR)) {
                    self.terminator =
                        Some(comment[SET_TERMINATOR.len()..].trim().to_owned()).filter(|stated| !stated.is_empty());
                }
                self.pass(length);
            }
            let (rest, origin, blocks) =
                (Some(self.rest).filter(|rest| !rest.is_empty())?, self.origin, &mut Blocks::default());
            // A shell command and ECHO take any text.
            let is_free = rest.starts_with('!') || longshore_formats::Words::new(rest).sees(&["ECHO"]);
            let (text, length, is_ended) = match self.terminator.as_deref().filter(|_| !is_free) {
                Some(terminator) => {
                    let (length, end) = self.measure(terminator, blocks);
                    (&rest[..length], length + end.unwrap_or(0), end.is_some())
                }
                None => {
                    let end =
                        rest.match_indices('\n').map(|(at, _)| at).find(|&at| !rest[..at].trim_end().ends_with('\\'));
                    let line = rest[..end.unwrap_or(rest.len())].trim_end();
                    (
                        self.terminator.as_deref().and_then(|end| line.strip_suffix(end)).unwrap_or(line),
                        line.len(),
                        !line.ends_with('\\'),
                    )
                }
            };
            self.pass(length);
            if !text.is_empty() {
                return Some(Piece { text: text.trim_end(), origin, is_ended, is_open: blocks.depth > 0 && !is_ended });
            }
        }
    }
}

impl<'a> Piece<'a> {
    /// All of some text, but for the comments before it and a closing semicolon.
    pub fn whole(mut text: &'a str) -> Self {
        while let Some(length) = comment_length(text) {
            text = &text[length..];
        }
        let text = text.trim_end();
        Self { text: text.strip_suffix(';').unwrap_or(text), origin: (0, 0), is_ended: true, is_open: false }
    }

    /// Another text in its place.
    pub fn with_text<'b>(&self, text: &'b str) -> Piece<'b> {
        Piece { origin: self.origin, ..Piece::whole(text) }
    }

    /// The line of its script on which it starts.
    pub fn line(&self) -> u64 {
        self.origin.0 + 1
    }

    /// What it prints, if it is an ECHO.
    pub fn echoed(&self) -> Option<&'a str> {
        let words = longshore_formats::Words::new(self.text);
        words.sees(&["ECHO"]).then(|| words.rest()[words.peek().len()..].trim_start())
    }

    /// Whether it only asks for rows.
    pub fn is_query(&self) -> bool {
        longshore_formats::Words::new(self.text).sees(&["SELECT", "WITH", "VALUES", "EXPLAIN", "("])
    }

    /// Its text at its own line and column, so that messages count as the script does.
    pub(crate) fn placed(&self) -> String {
        "\n".repeat(self.origin.0 as usize) + &" ".repeat(self.origin.1 as usize) + self.text
    }

    /// Its tokens.
    pub fn statement(&self) -> Result<Statement> {
        if self.is_open {
            return Err(Error::refused(format!("the statement at line {} has a BEGIN without an END", self.line()))
                .coded(SYNTAX));
        }
        let moved = |place: &mut Location| {
            place.column += if place.line == 1 { self.origin.1 } else { 0 };
            place.line += self.origin.0;
        };
        let mut tokens = Tokenizer::new(&Lexicon, self.text).tokenize_with_location().map_err(|mut error| {
            moved(&mut error.location);
            syntax_error(error.into())
        })?;
        tokens.retain(|token| !matches!(token.token, Token::Whitespace(_) | Token::Char('\x1A')));
        tokens.iter_mut().flat_map(|token| [&mut token.span.start, &mut token.span.end]).for_each(moved);
        if tokens.is_empty() {
            Err(Error::refused("the statement is empty").coded(SYNTAX))
        } else {
            Ok(Statement { tokens })
        }
    }
}

/// The statements of a script that has only SQL.
pub fn statements(script: &str) -> Result<Vec<Statement>> {
    Script::new(script).map(|piece| piece.statement()).collect()
}

pub(crate) fn syntax_error(error: ParserError) -> Error {
    let message = match error {
        ParserError::TokenizerError(message) | ParserError::ParserError(message) => message,
        ParserError::RecursionLimitExceeded => "the statement is nested too deeply".into(),
    };
    Error::refused(message).coded(SYNTAX)
}
