//! Db2's utilities as statements. Each only builds a request.

pub mod cursors;
pub mod integrity;
mod load;

use longshore_core::Result;
use longshore_formats::Words;

use crate::Session;

/// Runs a statement that is not SQL, and may say what it did.
pub fn execute(text: &str, session: &mut Session) -> Result<Option<String>> {
    let mut words = Words::new(text);
    match words.advance().to_uppercase().as_str() {
        "LOAD" => load::load(words, session).map(|()| None),
        "DECLARE" => cursors::declare(words, session).map(|()| None),
        "CATALOG" => cursors::catalog(words).map(Some),
        _ => cursors::uncatalog(words).map(Some),
    }
}
