//! What follows WHEN, NULLIF and DEFAULTIF.

use std::ops::Range;

use longshore_core::{Name, Result};
use serde::{Deserialize, Serialize};

use crate::Options;
use crate::words::Words;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Condition {
    pub(super) subject: Result<Range<usize>, Name>,
    pub(super) value: Literal,
    pub(super) wants_equal: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Literal {
    Text(String),
    Bytes(Vec<u8>),
}

pub fn read_literal(words: &mut Words) -> Result<Literal> {
    let (before, is_hexadecimal) = (*words, words.take("X"));
    match words.quoted("'") {
        Some(digits) if is_hexadecimal => {
            hex::decode(digits).map(Literal::Bytes).or_else(|_| before.expected("pairs of hexadecimal digits"))
        }
        Some(text) => Ok(Literal::Text(text)),
        None => before.expected("a constant such as 'A' or X'FF'"),
    }
}

pub fn read_position(words: &mut Words) -> Result<(usize, Option<usize>)> {
    let first = words.number("a position", 1..=Options::LARGEST)?;
    let last = words.take(":").then(|| words.number("an end", first..=Options::LARGEST)).transpose()?;
    Ok((first - 1, last.map(|last| last + 1 - first)))
}

pub fn read_condition(words: &mut Words) -> Result<Condition> {
    let mut open = 0;
    while words.take("(") {
        open += 1;
    }
    let subject = match words.peek().parse::<usize>() {
        Ok(_) => Ok(read_position(words).map(|(start, length)| start..start + length.unwrap_or(0))?),
        Err(_) => Err(words.name()?),
    };
    while open > 0 && words.take(")") {
        open -= 1;
    }
    let wants_equal = !words.take_any(&["< >", "! =", "¬ =", "^ ="]);
    if wants_equal {
        words.expect("=")?;
    }
    let value = read_literal(words)?;
    (0..open).try_for_each(|_| words.expect(")")).map(|()| Condition { subject, value, wants_equal })
}
