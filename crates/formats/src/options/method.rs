//! Db2's METHOD clause, which picks an input's fields.

use std::ops::Range;
use std::str::FromStr;

use longshore_core::{Error, MAX_COLUMNS, Name, Result};
use serde::{Deserialize, Serialize};

use crate::words::Words;

/// The field for each column that is loaded, in their order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Method {
    /// METHOD P: by position, here from 0.
    Positions(Vec<usize>),
    /// METHOD N: by name.
    Names(Vec<Name>),
    /// METHOD L: by the bytes of a record.
    Locations(Vec<Place>),
}

/// Where METHOD L finds a field. Offsets count from 0.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Place {
    /// Its bytes. None at all make it NULL.
    pub bytes: Range<usize>,
    /// The byte that says whether it is NULL.
    pub indicator: Option<usize>,
}

impl Method {
    /// Reads what follows the word METHOD.
    pub fn read(words: &mut Words) -> Result<Self> {
        let offset = |words: &mut Words| words.number("a position", 0..=crate::Options::LARGEST);
        if words.take("P") {
            return words.list(|words| Ok(words.number("a position", 1..=MAX_COLUMNS)? - 1)).map(Self::Positions);
        }
        if words.take("N") {
            return words.list(Words::name).map(Self::Names);
        }
        if !words.take("L") {
            return words.expected("P, N or L");
        }
        let mut places = words.list(|words| {
            let first = offset(words)?;
            let last = words.number("an end", if first == 0 { 0..=0 } else { first..=crate::Options::LARGEST })?;
            Ok(Place { bytes: first.saturating_sub(1)..last, indicator: None })
        })?;
        if words.take("NULL INDICATORS") {
            let indicators = words.list(offset)?;
            if indicators.len() != places.len() {
                return words.expected("one null indicator for each field, 0 where there is none");
            }
            places.iter_mut().zip(indicators).for_each(|(place, position)| place.indicator = position.checked_sub(1));
        }
        Ok(Self::Locations(places))
    }
}

impl FromStr for Method {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut words = Words::new(text);
        words.take("METHOD");
        Self::read(&mut words).and_then(|method| words.end().map(|()| method)).map_err(Error::usage)
    }
}
