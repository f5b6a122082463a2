//! The control statements of Db2 for z/OS, which name their files by DD names.

mod load;
mod unload;

use std::collections::HashMap;
use std::path::PathBuf;

use longshore_core::{Error, Result};
use longshore_formats::{Framing, Words, without_sequence_numbers};

use crate::{Outcome, Piece, ResultSink, Session};

const STARTS: &[&str] = &["LOAD", "UNLOAD", "EXEC SQL", "TEMPLATE"];
/// These start a statement too, so that none of them is taken for an option of the one before.
const OTHER_UTILITIES: &[&str] =
    &["RUNSTATS", "REORG", "COPY", "CHECK", "REPAIR", "REBUILD", "RECOVER", "QUIESCE", "LISTDEF", "OPTIONS", "MODIFY"];

/// What a job's DD statements would say.
#[derive(Default)]
pub struct DataSets {
    /// The files of each name, in upper case. Several are read one after another.
    pub files: HashMap<String, Vec<PathBuf>>,
    /// The file of each name that its latest TEMPLATE gives. `files` overrules it.
    pub templates: HashMap<String, PathBuf>,
    /// What separates fixed records in them, unless they show it.
    pub framing: Option<Framing>,
}

impl DataSets {
    fn all(&self, name: &str) -> Result<&[PathBuf]> {
        let missing =
            || Error::usage(format!("the statement needs the data set {name}; give its file with --dd {name}=FILE"));
        self.files
            .get(name)
            .map(Vec::as_slice)
            .or(self.templates.get(name).map(std::slice::from_ref))
            .ok_or_else(missing)
    }

    /// The file that a statement writes to: the one that it names, or else the usual one if that is there.
    fn output(&self, named: Option<&str>, usual: &str) -> Result<Option<PathBuf>> {
        match named.map_or(Ok(self.all(usual).unwrap_or_default()), |name| self.all(name))? {
            [] => Ok(None),
            [only] => Ok(Some(only.clone())),
            _ => Err(Error::usage(format!("{} is written to, and can have only one file", named.unwrap_or(usual)))),
        }
    }

    /// A template whose name has no variables is a file's name.
    fn template(&mut self, mut words: Words) -> Result<()> {
        let name = words.dd_name()?;
        while !words.is_done() && !words.take_any(&["DSN", "PATH"]) {
            words.skip_item();
        }
        let is_enclosed = words.take("(");
        let path = words.path().ok().filter(|path| !path.contains('&'));
        match path.as_deref().map(|path| if is_enclosed { path.trim_end_matches(')') } else { path }) {
            Some(path) => self.templates.insert(name, path.into()),
            None => self.templates.remove(&name),
        };
        Ok(())
    }
}

/// The statements of a file, each on its own lines. Nothing ends one but the start of the next.
pub fn statements(text: &str) -> Result<Vec<String>> {
    let (text, mut all) = (without_sequence_numbers(text), Vec::new());
    let (origin, mut words) = (Words::new(&text), Words::new(&text));
    while !words.ends_statements() {
        let start = words;
        if words.sees(&["/ *"]) {
            return words.refuse("a comment starts with --, and only JCL may follow the /* that ends the statements");
        } else if !words.take_any(STARTS) {
            return words.expected("LOAD, UNLOAD, EXEC SQL or TEMPLATE");
        } else if start.sees(&["EXEC"]) {
            while !words.sees(&["ENDEXEC"]) && !words.is_done() {
                words.advance();
            }
        }
        while !(words.ends_statements()
            || words.sees(&["/ *", ";"])
            || words.sees(STARTS)
            || words.sees(OTHER_UTILITIES))
        {
            // A name may be any word.
            words.take_any(&["TABLE", ".", "INDDN", "UNLDDN", "DISCARDDN", "PUNCHDDN", "INCURSOR"]);
            words.skip_item();
        }
        let before = &text[..text.len() - origin.rest().len() + start.since(origin).len()];
        all.push(String::from_iter(before.chars().map(|c| if c == '\n' { c } else { ' ' })) + words.since(start));
        words.take(";");
    }
    Ok(all)
}

/// Runs one of those.
pub fn execute(
    statement: &str,
    data_sets: &mut DataSets,
    session: &mut Session,
    sink: &mut dyn ResultSink,
) -> Result<Outcome> {
    let mut words = Words::new(statement);
    if words.sees(&["LOAD"]) {
        load::load(statement, data_sets, session)
    } else if words.take("UNLOAD") {
        unload::unload(words, data_sets, session)
    } else if words.take("TEMPLATE") {
        data_sets.template(words).map(|()| Outcome::Done(None))
    } else {
        let start = words.expect("EXEC SQL").map(|()| words)?;
        while !words.sees(&["ENDEXEC"]) && !words.is_done() {
            words.advance();
        }
        let sql = words.since(start);
        words.expect("ENDEXEC").and_then(|()| words.end()).and_then(|()| session.execute(&Piece::whole(sql), sink))
    }
}
