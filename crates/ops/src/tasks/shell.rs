//! As much of the shell's grammar as it takes to tell whose exit code a task has.

/// The commands of a list or a pipeline. What stands in quotes or parentheses is not taken apart.
pub fn commands(line: &str) -> Vec<&str> {
    let (mut commands, mut start) = (Vec::new(), 0);
    let (mut quote, mut depth, mut is_escaped) = (None, 0_usize, false);
    for (at, character) in line.char_indices() {
        match (quote, character) {
            _ if std::mem::take(&mut is_escaped) => {}
            (None | Some('"' | '`'), '\\') => is_escaped = true,
            (None, '"' | '\'' | '`') => quote = Some(character),
            (Some(open), _) if open == character => quote = None,
            (None, '(') => depth += 1,
            (None, ')') => depth = depth.saturating_sub(1),
            (None, ';' | '|' | '&') if depth == 0 && !line[..at].ends_with(['>', '<']) => {
                commands.push(line[start..at].trim());
                start = at + 1;
            }
            _ => {}
        }
    }
    commands.push(line[start..].trim());
    commands.retain(|command| !command.is_empty());
    commands
}

/// A script that runs a line, in the shell's own place if that `gives_way`.
///
/// A shell that cannot parse the line, or open a file for it, exits with 1 or 2, which would pass for a warning. Until
/// the line runs, a trap makes that 127, as for a command that is not found.
pub fn script(line: &str, gives_way: bool) -> String {
    format!("trap 'exit 127' EXIT\n{} {line}", if gives_way { "exec" } else { "trap - EXIT;" })
}
