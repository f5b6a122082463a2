//! The prompt, with line editing and a history that lasts.

use longshore_core::{Error, Result, without_passwords};
use rustyline::error::ReadlineError;
use rustyline::{Config, DefaultEditor};

use crate::output;

const HISTORY_FILE: &str = ".longshore_history";
const HISTORY_LENGTH: usize = 1000;

/// Gives each statement that is typed to `run`, which says whether to go on, and shows why it fails if it does.
pub fn prompt(
    prompts: [&str; 2],
    is_complete: impl Fn(&str) -> bool,
    mut run: impl FnMut(&str) -> Result<bool>,
) -> Result<()> {
    let unusable = |error| Error::io("use the terminal", std::io::Error::other(error));
    let config = Config::builder().max_history_size(HISTORY_LENGTH).map_err(unusable)?;
    let mut editor =
        DefaultEditor::with_config(config.behavior(rustyline::Behavior::PreferTerm).build()).map_err(unusable)?;
    let (history, mut script) = (std::env::home_dir().map(|home| home.join(HISTORY_FILE)), String::new());
    // A history that cannot be read or kept is no reason to stop.
    history.iter().for_each(|file| drop(editor.load_history(file)));
    loop {
        match editor.readline(prompts[usize::from(!script.is_empty())]) {
            Ok(line) => script += &(line + "\n"),
            Err(ReadlineError::Interrupted) => script.clear(),
            Err(ReadlineError::Eof) => return Ok(()),
            Err(error) => return Err(unusable(error)),
        }
        if ["quit", "exit", "\\q"].iter().any(|word| script.trim().trim_end_matches(';').eq_ignore_ascii_case(word)) {
            return Ok(());
        } else if script.trim().is_empty() || is_complete(&script) {
            drop(editor.add_history_entry(without_passwords(script.trim())));
            history.iter().for_each(|file| drop(editor.append_history(file)));
            if !run(&std::mem::take(&mut script)).inspect_err(output::failure).unwrap_or(true) {
                return Ok(());
            }
        }
    }
}
