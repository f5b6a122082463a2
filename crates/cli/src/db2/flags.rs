//! The options of Db2's command line, which are letters that are on or off.

use std::path::PathBuf;

use longshore_core::{Error, Result};
use longshore_formats::Words;

#[derive(Default)]
pub struct Flags {
    pub input: Option<PathBuf>,
    pub terminator: Option<String>,
    /// The files for a copy of all output, of results only, and for a list of the statements.
    pub copy: Option<PathBuf>,
    pub report: Option<PathBuf>,
    pub history: Option<PathBuf>,
    pub echoes: bool,
    pub stops: bool,
    pub is_bare: bool,
    pub is_silent: bool,
    pub counts_rows: bool,
    pub ignores_warnings: bool,
    /// `c` for the SQLCODE, or `s` for the SQLSTATE.
    pub shown_code: Option<char>,
}

fn wrong(problem: String) -> Error {
    Error::usage(problem).coded(("DB21001E", ""))
}

impl Flags {
    /// Takes the options that some arguments start with, and returns the others.
    pub fn take<'a>(&mut self, mut arguments: &'a [String]) -> Result<&'a [String]> {
        while let Some(option) =
            arguments.first().filter(|first| first.starts_with(['-', '+']) && !first.starts_with("--"))
        {
            let (is_on, mut letters) = (option.starts_with('-'), &option[1..]);
            arguments = &arguments[1..];
            while let Some(letter) = letters.chars().next() {
                let (letter, rest) = (letter.to_ascii_lowercase(), &letters[letter.len_utf8()..]);
                let (is_on, rest) = rest.strip_prefix('-').map_or((is_on, rest), |rest| (false, rest));
                let (value, rest) = match letter {
                    'f' | 'l' | 'r' | 'z' if is_on && rest.is_empty() => {
                        (arguments.split_off_first().map_or("", String::as_str), "")
                    }
                    'f' | 'l' | 'r' | 'z' if is_on => (rest, ""),
                    't' if rest.starts_with(['d', 'D']) => (&rest[1..], ""),
                    'e' if rest.starts_with(['c', 'C', 's', 'S']) => rest.split_at(1),
                    _ => ("", rest),
                };
                self.set(letter, is_on, value)?;
                letters = rest;
            }
        }
        Ok(arguments)
    }

    /// UPDATE COMMAND OPTIONS USING, after those words.
    pub fn update(&mut self, mut words: Words) -> Result<()> {
        while let Some(letter) = words.advance().to_lowercase().chars().next() {
            let is_on = words.take("ON") || !words.take("OFF") && words.expected::<bool>("ON or OFF")?;
            let value = if is_on && "elrz".contains(letter) { words.path()? } else { String::new() };
            self.set(letter, is_on, &value)?;
        }
        Ok(())
    }

    fn set(&mut self, letter: char, is_on: bool, value: &str) -> Result<()> {
        let file = || match value {
            "" if is_on => Err(wrong(format!("the option -{letter} needs a file"))),
            _ => Ok(is_on.then(|| value.into())),
        };
        match letter {
            'f' => self.input = file()?,
            'z' => self.copy = file()?,
            'r' => self.report = file()?,
            'l' => self.history = file()?,
            't' if value.is_empty() => self.terminator = is_on.then(|| self.terminator.take().unwrap_or(";".into())),
            't' => self.terminator = Some(value.into()),
            'e' => self.shown_code = is_on.then(|| value.to_lowercase().chars().next().unwrap_or('c')),
            'v' => self.echoes = is_on,
            's' => self.stops = is_on,
            'x' => self.is_bare = is_on,
            'o' => self.is_silent = !is_on,
            'm' => self.counts_rows = is_on,
            'w' => self.ignores_warnings = !is_on,
            'c' if !is_on => {
                return Err(wrong("autocommit cannot be turned off, as every statement commits by itself".into()));
            }
            'a' if !is_on => {}
            'b' | 'c' | 'd' | 'i' | 'n' | 'p' | 'q' => {}
            _ => return Err(wrong(format!("-{letter} is no option; `db2 ?` lists them"))),
        }
        Ok(())
    }
}
