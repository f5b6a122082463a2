//! Db2's utilities as statements. Each only builds a request.

pub mod integrity;

use longshore_core::Result;

use crate::Session;
use crate::words::Words;

/// Runs a statement if it is one of these, and says what it did.
pub fn execute(mut words: Words, session: &mut Session) -> Option<Result<String>> {
    words.take_any(&["SET INTEGRITY", "SET CONSTRAINTS"]).then(|| integrity::set(words, session))
}
