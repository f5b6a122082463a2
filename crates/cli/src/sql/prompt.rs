//! The prompt, with line editing and a history that lasts.

use longshore_core::{Error, Result, without_passwords};
use rustyline::error::ReadlineError;
use rustyline::{Config, DefaultEditor};

use crate::output;

const HISTORY_FILE: &str = ".longshore_history";
const HISTORY_LENGTH: usize = 1000;

/// Gives each statement that is typed to `run`, and shows why it fails if it does.
pub fn prompt(mut run: impl FnMut(&str) -> Result<()>) -> Result<()> {
    let unusable = |error| Error::io("use the terminal", std::io::Error::other(error));
    let config = Config::builder().max_history_size(HISTORY_LENGTH).map_err(unusable)?;
    let mut editor =
        DefaultEditor::with_config(config.behavior(rustyline::Behavior::PreferTerm).build()).map_err(unusable)?;
    let (history, mut script) = (std::env::home_dir().map(|home| home.join(HISTORY_FILE)), String::new());
    // A history that cannot be read or kept is no reason to stop.
    history.iter().for_each(|file| drop(editor.load_history(file)));
    output::message("End a statement with ; and leave with Ctrl-D or quit.");
    loop {
        match editor.readline(if script.is_empty() { "longshore> " } else { "        -> " }) {
            Ok(line) => script += &(line + "\n"),
            Err(ReadlineError::Interrupted) => script.clear(),
            Err(ReadlineError::Eof) => return Ok(()),
            Err(error) => return Err(unusable(error)),
        }
        if ["quit", "exit", "\\q"].iter().any(|word| script.trim().trim_end_matches(';').eq_ignore_ascii_case(word)) {
            return Ok(());
        } else if script.trim().is_empty() || longshore_sql::is_complete(&script) {
            drop(editor.add_history_entry(without_passwords(script.trim())));
            history.iter().for_each(|file| drop(editor.append_history(file)));
            run(&std::mem::take(&mut script)).unwrap_or_else(|error| output::failure(&error));
        }
    }
}
