//! Reading the text of Db2's utility statements, which is not SQL: a delimiter may be any
//! character, and a file name has no quotes.
#![allow(missing_docs, reason = "the methods say what they take")]

use std::ops::RangeInclusive;

use longshore_core::{DEFAULT_SCHEMA, Error, Name, Result, SYNTAX, TableName};

/// A text, and how far it has been read.
#[derive(Clone, Copy)]
pub struct Words<'a> {
    text: &'a str,
    rest: &'a str,
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || "_#@$".contains(c)
}

impl<'a> Words<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut words = Self { text, rest: text };
        words.pass(0);
        words
    }

    /// Takes some bytes, and the blanks and comments after them.
    fn pass(&mut self, bytes: usize) -> &'a str {
        let (taken, mut rest) = self.rest.split_at(bytes);
        while let Some(comment) = rest.trim_start().strip_prefix("--") {
            rest = comment.split_once('\n').map_or("", |(_, later)| later);
        }
        self.rest = rest.trim_start();
        taken
    }

    /// The next word, text in quotes, or other character. It is empty at the end.
    pub fn peek(&self) -> &'a str {
        let length = match self.rest.chars().next() {
            Some(quote @ ('\'' | '"')) => {
                let mut ends = self.rest.match_indices(quote).skip(1).step_by(2).map(|(at, _)| at + 1);
                ends.find(|&end| !self.rest[end..].starts_with(quote)).unwrap_or(1)
            }
            Some(first) if !is_in_word(first) => first.len_utf8(),
            _ => self.rest.find(|c| !is_in_word(c)).unwrap_or(self.rest.len()),
        };
        &self.rest[..length]
    }

    pub fn advance(&mut self) -> &'a str {
        self.pass(self.peek().len())
    }

    /// Takes everything up to a blank that is outside double quotes.
    pub fn run(&mut self) -> &'a str {
        let word = self.rest.find(char::is_whitespace).unwrap_or(self.rest.len());
        let opening =
            self.rest[..word].find("=\"").map(|equals| equals + 2).or(self.rest.starts_with('"').then_some(1));
        self.pass(opening.and_then(|inside| Some(inside + 1 + self.rest[inside..].find('"')?)).unwrap_or(word))
    }

    /// Takes a phrase of keywords and punctuation, separated by blanks, if all of it comes next.
    pub fn take(&mut self, phrase: &str) -> bool {
        let mut ahead = *self;
        let found = phrase.split(' ').all(|word| ahead.advance().eq_ignore_ascii_case(word));
        *self = if found { ahead } else { *self };
        found
    }

    pub fn take_any(&mut self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.take(phrase))
    }

    pub fn sees(mut self, phrases: &[&str]) -> bool {
        self.take_any(phrases)
    }

    /// What has not been read.
    pub fn rest(&self) -> &'a str {
        self.rest
    }

    /// What has been taken since `earlier`.
    pub fn since(&self, earlier: Self) -> &'a str {
        &earlier.rest[..earlier.rest.len() - self.rest.len()]
    }

    /// The same text, which now ends where `later` stands.
    pub fn until(&self, later: Self) -> Self {
        Self { text: &self.text[..self.text.len() - later.rest.len()], rest: later.since(*self) }
    }

    /// Takes a file's name or a password: in quotes, or up to a blank or a comma.
    pub fn path(&mut self) -> Result<String> {
        let bare = self.rest.find(|c: char| c.is_whitespace() || c == ',').unwrap_or(self.rest.len());
        let taken =
            self.quoted("\"").or_else(|| self.quoted("'")).or_else(|| (bare > 0).then(|| self.pass(bare).into()));
        taken.map_or_else(|| self.expected("a name"), Ok)
    }

    pub fn is_done(&self) -> bool {
        self.rest.is_empty()
    }

    pub fn expect(&mut self, phrase: &str) -> Result<()> {
        if self.take(phrase) { Ok(()) } else { self.expected(phrase) }
    }

    pub fn end(&self) -> Result<()> {
        if self.is_done() { Ok(()) } else { self.expected("nothing more") }
    }

    pub fn expected<T>(&self, what: &str) -> Result<T> {
        self.refuse(&format!("expected {what}"))
    }

    /// An error that points at the next word.
    pub fn refuse<T>(&self, problem: &str) -> Result<T> {
        let before = &self.text[..self.text.len() - self.rest.len()];
        let (line, column) = (before.split('\n').count(), before.chars().rev().take_while(|&c| c != '\n').count() + 1);
        let found = if self.is_done() { "the end" } else { self.peek() };
        Err(Error::refused(format!("{problem}; found {found:.40} on line {line}, column {column}")).coded(SYNTAX))
    }

    /// The rest of the current line, after the last word taken, if that is a comment.
    pub fn comment_before(&self) -> Option<&'a str> {
        let line = self.text[..self.text.len() - self.rest.len()].trim_end().rsplit('\n').next()?;
        line.trim_start().strip_prefix("--").map(str::trim)
    }

    /// Takes text in these quotes, if it comes next.
    pub fn quoted(&mut self, quote: &str) -> Option<String> {
        let inside = self.peek().strip_prefix(quote)?.strip_suffix(quote)?;
        self.advance();
        Some(inside.replace(&quote.repeat(2), quote))
    }

    pub fn name(&mut self) -> Result<Name> {
        match self.quoted("\"") {
            Some(text) if !text.trim().is_empty() => Ok(Name::quoted(&text)),
            None if self.peek().starts_with(is_in_word) => Ok(Name::plain(self.advance())),
            _ => self.expected("a name"),
        }
    }

    pub fn table_name(&mut self) -> Result<TableName> {
        self.table_in(&Name::plain(DEFAULT_SCHEMA))
    }

    /// The same where a table without a schema is in this one.
    pub fn table_in(&mut self, schema: &Name) -> Result<TableName> {
        let first = self.name()?;
        Ok(if self.take(".") {
            TableName { schema: first, name: self.name()? }
        } else {
            TableName { schema: schema.clone(), name: first }
        })
    }

    pub fn number(&mut self, what: &str, bounds: RangeInclusive<usize>) -> Result<usize> {
        match self.peek().parse().ok().filter(|number| bounds.contains(number)) {
            Some(number) => Ok((number, self.advance()).0),
            None => self.expected(&format!("{what} from {} to {}", bounds.start(), bounds.end())),
        }
    }

    /// Items between parentheses, separated by commas.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.expect("(")?;
        let mut items = vec![item(self)?];
        while !self.take(")") {
            if !self.take(",") {
                return self.expected("a comma or )");
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Takes one word, or all that stands in the next parentheses.
    pub fn skip_item(&mut self) {
        let mut depth = 0;
        while !self.is_done() {
            let word = self.advance();
            depth += i32::from(word == "(") - i32::from(word == ")");
            if depth <= 0 {
                break;
            }
        }
    }
}
