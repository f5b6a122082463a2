//! Task files: a line is `command@@tier`, and then perhaps flags with semicolons between them.

/// One line that is a task.
#[derive(Debug, PartialEq)]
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
    (!command.is_empty() && !command.starts_with('#')).then_some(Ok(task))
}

impl Task {
    /// Whether it runs Db2's command line or this program, whose exit codes 1 and 2 are warnings.
    pub fn runs(&self, program: &str) -> bool {
        self.command.split_whitespace().next().is_some_and(|first| first.rsplit('/').next() == Some(program))
    }

    /// Whether it makes the connection that later tasks use.
    pub fn connects(&self) -> bool {
        let words = self.command.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        self.runs("db2")
            && words.map(str::to_uppercase).collect::<Vec<_>>().windows(2).any(|pair| pair == ["CONNECT", "TO"])
    }

    /// What the shell gets. Db2's command line finds its connection by its parent process, so the shell gives way to it.
    pub fn script(&self) -> String {
        let (mut quote, mut is_escaped, mut is_simple) = (None, false, true);
        for character in self.command.chars() {
            match (quote, character) {
                _ if std::mem::take(&mut is_escaped) => {}
                (None | Some('"'), '\\') => is_escaped = true,
                (None, '"' | '\'') => quote = Some(character),
                (Some(open), _) if open == character => quote = None,
                (None, ';' | '|') => is_simple = false,
                _ => {}
            }
        }
        let is_simple = is_simple && !self.command.replace(">&", "").contains("&&") && !self.command.ends_with('&');
        format!("{}{}", if self.runs("db2") && is_simple { "exec " } else { "" }, self.command)
    }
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
