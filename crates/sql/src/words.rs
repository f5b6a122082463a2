//! Reading a statement word by word. Db2 has many keywords that the SQL parser does not know, so
//! words are matched by their text.

use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};
use longshore_core::{Error, Name, Result, SYNTAX, TableName};

use crate::Statement;

/// These stand in no clause that is passed over. `UPDATE name SET` is one more.
const STATEMENT_STARTS: &[&str] = &[
    "INSERT INTO",
    "DELETE FROM",
    "TRUNCATE TABLE",
    "CREATE TABLE",
    "CREATE UNIQUE",
    "CREATE VIEW",
    "ALTER TABLE",
    "DROP TABLE",
    "LOAD FROM",
    "LOAD CLIENT",
    "IMPORT FROM",
    "EXPORT TO",
    "SET INTEGRITY",
    "SET SCHEMA",
    "SET CURRENT SCHEMA",
];

/// The unread rest of a statement, and the schema of names that have none.
#[derive(Clone, Copy)]
pub struct Words<'a>(&'a [TokenWithSpan], &'a Name);

impl<'a> Words<'a> {
    pub fn new(statement: &'a Statement, schema: &'a Name) -> Self {
        Self(&statement.tokens, schema)
    }

    pub fn line(&self) -> u64 {
        self.0.first().map_or(0, |token| token.span.start.line)
    }

    pub fn peek(&self) -> Option<&'a Token> {
        self.0.first().map(|token| &token.token)
    }

    pub fn first(&self) -> Option<&'a TokenWithSpan> {
        self.0.first()
    }

    /// The number of tokens.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// All of it, as a statement of its own.
    pub fn rest(&self) -> Statement {
        Statement::of(self.0.to_vec())
    }

    /// What stands before `later`.
    pub fn until(&self, later: Self) -> Self {
        Self(&self.0[..self.0.len() - later.0.len()], self.1)
    }

    /// Takes everything before the next comma, or one of some phrases, that is outside parentheses.
    pub fn item(&mut self, ends: &[&str]) -> Self {
        let (start, mut depth, mut is_comparing) = (*self, 0, false);
        while let Some(token) = self.peek() {
            // FROM is also a part of IS DISTINCT FROM.
            if depth == 0 && !is_comparing && (*token == Token::Comma || self.sees(ends)) {
                break;
            }
            depth += i32::from(*token == Token::LParen) - i32::from(*token == Token::RParen);
            is_comparing = self.sees(&["DISTINCT FROM"]);
            self.advance();
        }
        start.until(*self)
    }

    /// Takes everything before the next of some phrases that is outside parentheses.
    pub fn items(&mut self, ends: &[&str]) -> Self {
        let start = *self;
        self.item(ends);
        while self.take(",") {
            self.item(ends);
        }
        start.until(*self)
    }

    /// Passes over clauses that have no effect. A statement among them has lost the terminator before it, and must
    /// not be passed over with them.
    pub fn skip_rest(&mut self) -> Result<()> {
        while self.peek().is_some() {
            let mut ahead = *self;
            let updates = ahead.take("UPDATE") && ahead.table_name().is_ok() && ahead.sees(&["SET"]);
            if updates || self.sees(STATEMENT_STARTS) || self.sees(&[";"]) && self.len() > 1 {
                return self.refuse("another statement starts before this one has its terminator");
            }
            self.advance();
        }
        Ok(())
    }

    pub fn advance(&mut self) {
        self.0.split_off_first();
    }

    /// Takes a phrase of keywords and punctuation, separated by blanks, if all of it comes next.
    pub fn take(&mut self, phrase: &str) -> bool {
        let mut rest = self.0.iter();
        let is_next = |word: &str| match rest.next().map(|next| &next.token) {
            Some(Token::Word(next)) => next.quote_style.is_none() && next.value.eq_ignore_ascii_case(word),
            Some(Token::SingleQuotedString(_)) => false,
            next => !word.starts_with(char::is_alphabetic) && next.is_some_and(|next| next.to_string() == word),
        };
        let found = phrase.split(' ').all(is_next);
        if found {
            self.0 = rest.as_slice();
        }
        found
    }

    pub fn take_any(&mut self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.take(phrase))
    }

    /// Whether one of some phrases comes next.
    pub fn sees(mut self, phrases: &[&str]) -> bool {
        self.take_any(phrases)
    }

    pub fn expect(&mut self, phrase: &str) -> Result<()> {
        if self.take(phrase) { Ok(()) } else { self.expected(phrase) }
    }

    pub fn end(&self) -> Result<()> {
        if self.0.is_empty() { Ok(()) } else { self.expected("the end of the statement") }
    }

    pub fn expected<T>(&self, what: &str) -> Result<T> {
        self.refuse(&format!("expected {what}"))
    }

    /// An error that points at the next token.
    pub fn refuse<T>(&self, problem: &str) -> Result<T> {
        Err(Error::refused(match self.0.first() {
            Some(next) => format!(
                "{problem}; found {} at line {}, column {}",
                next.token, next.span.start.line, next.span.start.column
            ),
            None => format!("{problem}; found the end of the statement"),
        })
        .coded(SYNTAX))
    }

    pub fn name(&mut self) -> Result<Name> {
        let name = match self.peek() {
            Some(Token::Word(word)) if word.quote_style.is_none() => Name::plain(&word.value),
            Some(Token::Word(word)) if !word.value.trim().is_empty() => Name::quoted(&word.value),
            _ => return self.expected("a name"),
        };
        self.advance();
        Ok(name)
    }

    pub fn table_name(&mut self) -> Result<TableName> {
        let first = self.name()?;
        Ok(if self.take(".") {
            TableName { schema: first, name: self.name()? }
        } else {
            TableName { schema: self.1.clone(), name: first }
        })
    }

    /// A name with any schema, as the statement has it.
    pub fn qualified_name(&mut self) -> Result<String> {
        let first = self.name()?;
        Ok(if self.take(".") { format!("{first}.{}", self.name()?) } else { first.to_string() })
    }

    /// A name, which may also be a string.
    pub fn name_or_text(&mut self) -> Result<Name> {
        let Some(Token::SingleQuotedString(text)) = self.peek() else { return self.name() };
        self.advance();
        Ok(Name::from_catalog(text))
    }

    /// A whole number with any sign, within some bounds.
    pub fn signed(&mut self, (least, greatest): (i128, i128)) -> Result<i128> {
        let sign = if !self.take("+") && self.take("-") { "-" } else { "" };
        let number = self.peek().and_then(|token| format!("{sign}{token}").trim_end_matches('.').parse().ok());
        match number.filter(|number| (least..=greatest).contains(number)) {
            Some(number) => {
                self.advance();
                Ok(number)
            }
            None => self.expected(&format!("a whole number from {least} to {greatest}")),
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

    /// A whole number within some bounds.
    pub fn number(&mut self, what: &str, bounds: std::ops::RangeInclusive<u64>) -> Result<u64> {
        match self.peek().and_then(|token| token.to_string().parse().ok()).filter(|number| bounds.contains(number)) {
            None => self.expected(&format!("{what} from {} to {}", bounds.start(), bounds.end())),
            Some(number) => {
                self.advance();
                Ok(number)
            }
        }
    }

    /// Takes everything up to the parenthesis that closes the next one, and returns the SQL between them.
    pub fn parenthesized(&mut self) -> Result<String> {
        self.expect("(")?;
        let (start, mut inside, mut depth) = (*self, *self, 1);
        while depth > 0 {
            let Some(token) = self.peek() else { return self.expected(")") };
            depth += i32::from(*token == Token::LParen) - i32::from(*token == Token::RParen);
            inside = *self;
            self.advance();
        }
        Ok(inside.since(start))
    }

    /// The SQL that has been taken since `earlier`.
    pub fn since(&self, earlier: Self) -> String {
        earlier.until(*self).sql()
    }

    /// The SQL of all of it. A token holds its text without the escapes, and would print it so.
    pub fn sql(&self) -> String {
        let quoted = |text: &str| format!("'{}'", text.replace('\'', "''"));
        let spell = |token: &TokenWithSpan| match &token.token {
            Token::SingleQuotedString(text) | Token::EscapedStringLiteral(text) | Token::UnicodeStringLiteral(text) => {
                quoted(text)
            }
            Token::NationalStringLiteral(text) => format!("N{}", quoted(text)),
            Token::Word(word) if word.quote_style.is_some() => Name::quoted(&word.value).to_string(),
            token => token.to_string(),
        };
        let (mut sql, mut end) = (String::new(), None);
        for token in self.0 {
            sql.extend(end.replace(token.span.end).filter(|end| *end != token.span.start).map(|_| ' '));
            sql += &spell(token);
        }
        sql
    }
}
