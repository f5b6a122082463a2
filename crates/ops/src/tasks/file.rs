//! Task files: a line is `command@@tier`, and then perhaps flags with semicolons between them.

use super::shell;

/// One line that is a task.
#[derive(Clone, Debug, PartialEq)]
pub struct Task {
    pub line: usize,
    pub command: String,
    pub tier: String,
    /// The wait statuses that let the run go on. With none, any does.
    pub allowed: Vec<i32>,
    pub is_hidden: bool,
}

/// The task on a line, or why a flag is none.
pub fn parse(line: usize, text: &str) -> Option<Result<Task, String>> {
    let at = (0..text.len()).rev().find(|&at| matches!(text.as_bytes()[at..], [b'@', b'@', b'0'..=b'9', ..]))?;
    let (command, rest) = (text[..at].trim(), &text[at + 2..]);
    if command.is_empty() || command.starts_with('#') {
        return None;
    }
    let (tier, flags) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len()));
    let mut task = Task { line, command: command.into(), tier: tier.into(), allowed: Vec::new(), is_hidden: false };
    for flag in flags.split(';').map(str::trim).filter(|flag| !flag.is_empty()) {
        match flag.strip_prefix('!').map(|status| if status.is_empty() { Ok(0) } else { status.parse() }) {
            Some(Ok(status)) => task.allowed.push(status),
            None if flag == "#" => task.is_hidden = true,
            // A mistyped flag could let a failure pass or a password show.
            _ if flag.contains(['!', '#']) => {
                return Some(Err(format!("line {line} has a flag other than !, !N and #; put ; between flags")));
            }
            _ => {}
        }
    }
    Some(Ok(task))
}

impl Task {
    /// Whether its exit codes 1 and 2 are warnings, as they can only be those of Db2's command line or of this program.
    pub fn can_warn(&self) -> bool {
        shell::commands(&self.command).into_iter().all(|command| matches!(program(command), "db2" | "longshore"))
    }

    /// What a resumed run has to do again: the commands at its start that set up the session of later tasks.
    pub fn session_part(&self) -> Option<Self> {
        let commands = shell::commands(&self.command);
        match commands.iter().take_while(|command| sets_session(command)).count() {
            0 => None,
            count if count == commands.len() => Some(self.clone()),
            // It stays a list, so that it keeps a parent process of its own.
            count => Some(Self { command: commands[..count].join(" && ") + " && true", ..self.clone() }),
        }
    }

    /// What the shell gets. Db2's command line finds its connection by its parent process, so the shell gives way to it.
    pub fn script(&self) -> String {
        shell::script(&self.command, self.can_warn() && shell::commands(&self.command) == [&self.command])
    }
}

fn program(command: &str) -> &str {
    command.split_whitespace().next().and_then(|path| path.rsplit('/').next()).unwrap_or_default()
}

/// Whether a command is one CONNECT, or one SET of a special register, and so changes no data.
fn sets_session(command: &str) -> bool {
    let text = command.replace(['"', '\''], " ").to_uppercase();
    let arguments = text.split_whitespace().skip(1);
    let (options, words): (Vec<_>, Vec<_>) = arguments.partition(|word| word.starts_with(['-', '+']));
    let has_several =
        options.iter().any(|option| option.contains('T')) && text.trim_end_matches([' ', ';']).contains(';');
    let statement = match (program(command), &words[..]) {
        ("db2", statement) | ("longshore", ["DB2", statement @ ..]) => statement,
        _ => return false,
    };
    !has_several && matches!(statement, ["CONNECT", ..] | ["SET", "CURRENT" | "SCHEMA" | "PATH", ..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_cut_at_its_last_tier() {
        let task = parse(1, "echo a@@1 @@x@@02! ; !512;#\r").unwrap().unwrap();
        assert_eq!(
            (&*task.command, &*task.tier, &*task.allowed, task.is_hidden),
            ("echo a@@1 @@x", "02", &[0, 512][..], true)
        );
        assert_eq!([parse(1, "echo a@@b"), parse(1, "@@1"), parse(1, "# echo é@@1")], [None, None, None]);
        assert!(parse(1, "echo@@1;!#").unwrap().is_err());
    }
}
