//! What a z/OS LOAD statement says beyond the form of its records.

use longshore_core::Result;
use serde::{Deserialize, Serialize};

use crate::words::Words;

/// These only tune Db2's own work, or describe what always happens.
const WITHOUT_EFFECT: &[&str] = &[
    "DATA",
    "REUSE",
    "NOCOPYPEND",
    "NOCHECKPEND",
    "NOSUBS",
    "PREFORMAT",
    "PRESORT",
    "STATISTICS",
    "KEYCARD",
    "NONUNIQUE",
    "FLOAT ( S390 )",
    "FLOAT S390",
    "FORMAT SPANNED NO",
    "BACKOUT YES",
    "BACKOUT NO",
    "BACKOUT",
    "ENFORCE CONSTRAINTS",
    "ENFORCE ( CONSTRAINTS )",
    "SORTKEYS NO",
];
/// The same, each with a word or a list after it.
const TUNING: &[&str] = &[
    "LOG",
    "COPYDDN",
    "RECOVERYDDN",
    "FCCOPYDDN",
    "WORKDDN",
    "ERRDDN",
    "MAPDDN",
    "SORTDEVT",
    "SORTNUM",
    "FLASHCOPY",
    "PRESORTED",
    "ROWFORMAT",
    "RBALRSN_CONVERSION",
    "INDEXDEFER",
    "COPYDICTIONARY",
    "DRAIN_WAIT",
    "RETRY",
    "RETRY_DELAY",
    "NUMRECS",
    "DEFINEAUX",
    "KEEP_EMPTY_PAGES",
    "UPDMAXASSIGNEDVAL",
    "SAMPLE",
    "REPORT",
    "UPDATE",
    "HISTORY",
    "FORCEROLLUP",
    "INVALIDATECACHE",
];

/// Where the records of a statement, or of one of its parts, come from and go to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Route {
    /// The part by range, from 1.
    pub part: Option<usize>,
    /// The DD name of INDDN.
    pub data_set: Option<String>,
    /// The name of INCURSOR.
    pub cursor: Option<String>,
    /// The DD name of DISCARDDN.
    pub discards: Option<String>,
}

/// What SHRLEVEL said.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "the variants are Db2's own names")]
pub enum ShareLevel {
    None,
    Reference,
    Change,
}

/// How a statement is to run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Directions {
    /// The degree of PARALLEL, or 0 to have it chosen.
    pub parallel: usize,
    /// The count of DISCARDS, or 0.
    pub most_discards: usize,
    /// Its SHRLEVEL.
    pub share_level: Option<ShareLevel>,
    /// Whether it says ENFORCE NO.
    pub defers_checks: bool,
    /// Whether it says KEEPDICTIONARY.
    pub keeps_dictionary: bool,
}

impl Words<'_> {
    /// Whether nothing is left but the `/*` that ends a data set within a job, and JCL.
    pub fn ends_statements(&self) -> bool {
        self.rest().lines().all(|line| matches!(line.trim(), "" | "/*") || line.starts_with("//"))
    }

    /// Takes an option's value, with or without parentheses.
    pub fn operand<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let (is_enclosed, value) = (self.take("("), read(self)?);
        if is_enclosed { self.expect(")").map(|()| value) } else { Ok(value) }
    }

    /// Takes the name of a data set or of a cursor.
    pub fn dd_name(&mut self) -> Result<String> {
        self.operand(Self::name).map(|name| name.folded())
    }

    /// Takes the degree after PARALLEL, which is 0 if there is none.
    pub fn degree(&mut self) -> Result<usize> {
        let is_stated = self.sees(&["("]) || self.peek().parse::<usize>().is_ok();
        if is_stated {
            self.operand(|words| words.number("a degree", 0..=32_767)).map(|degree| degree.min(1024))
        } else {
            Ok(0)
        }
    }
}

impl Route {
    /// Takes one of its options, if one comes next.
    pub(super) fn take(&mut self, words: &mut Words) -> Result<bool> {
        let options =
            [("INDDN", &mut self.data_set), ("INCURSOR", &mut self.cursor), ("DISCARDDN", &mut self.discards)];
        let Some((_, name)) = options.into_iter().find(|(keyword, _)| words.take(keyword)) else { return Ok(false) };
        *name = Some(words.dd_name()?);
        Ok(true)
    }

    /// With what it leaves open taken from the statement's.
    pub(super) fn or(self, outer: &Self) -> Self {
        let input = if self.data_set.is_some() || self.cursor.is_some() { &self } else { outer };
        let (data_set, cursor) = (input.data_set.clone(), input.cursor.clone());
        Self { part: self.part, data_set, cursor, discards: self.discards.or(outer.discards.clone()) }
    }
}

impl Directions {
    /// Takes one of its options, or one without effect, if one comes next.
    pub(super) fn take(&mut self, words: &mut Words) -> Result<bool> {
        if words.take("PARALLEL") {
            self.parallel = words.degree()?;
        } else if words.take("DISCARDS") {
            self.most_discards = words.operand(|words| words.number("a count", 0..=i32::MAX as usize))?;
        } else if words.take("SHRLEVEL") {
            let levels =
                [("NONE", ShareLevel::None), ("REFERENCE", ShareLevel::Reference), ("CHANGE", ShareLevel::Change)];
            self.share_level =
                Some(words.operand(|words| match levels.into_iter().find(|(word, _)| words.take(word)) {
                    Some((_, level)) => Ok(level),
                    None => words.expected("NONE, REFERENCE or CHANGE"),
                })?);
        } else if words.take_any(&["ENFORCE NO", "ENFORCE ( NO )"]) {
            self.defers_checks = true;
        } else if words.take("KEEPDICTIONARY") {
            self.keeps_dictionary = true;
        } else if words.take_any(WITHOUT_EFFECT) {
        } else if words.take_any(TUNING) {
            words.skip_item();
        } else if words.take_any(&["SORTKEYS", "TABLE", "INDEX", "COLUMN"]) {
            if words.sees(&["(", "ALL"]) || words.peek().parse::<u64>().is_ok() {
                words.skip_item();
            }
        } else {
            return Ok(false);
        }
        Ok(true)
    }
}
