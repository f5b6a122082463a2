//! What Db2's command line says of a statement, and its exit code for that.

use longshore_core::{Error, ErrorKind, SqlCode};
use longshore_sql::{Outcome, Session, Skipped};

use super::console::print;
use super::flags::Flags;
use super::utilities;
use crate::sql::SKIPPED;
use crate::summary;

pub const NO_ROWS: u8 = 1;
pub const WARNING: u8 = 2;
pub const ERROR: u8 = 4;
pub const FATAL: u8 = 8;

const NOT_FOUND: SqlCode = ("SQL0100W", "02000");
/// Db2's codes for what other servers report, by the start of an SQLSTATE.
const SERVER_CODES: [(&str, &str); 12] = [
    ("08", "SQL30081N"),
    ("28", "SQL30082N"),
    ("22001", "SQL0433N"),
    ("23502", "SQL0407N"),
    ("23503", "SQL0530N"),
    ("23505", "SQL0803N"),
    ("23514", "SQL0545N"),
    ("40", "SQL0911N"),
    ("42601", "SQL0104N"),
    ("42703", "SQL0206N"),
    ("42P01", "SQL0204N"),
    ("42P07", "SQL0601N"),
];

/// An exit code, and the message code and SQLSTATE behind it.
#[derive(Default)]
pub struct Verdict {
    pub exit: u8,
    code: String,
    state: String,
}

fn said(exit: u8, (code, state): (&str, &str), text: &str) -> Verdict {
    print(&format!(
        "{code}  {text}{}\n\n",
        if state.is_empty() { String::new() } else { format!("  SQLSTATE={state}") }
    ));
    Verdict::new(exit, (code, state))
}

fn lines(lines: impl IntoIterator<Item = String>) {
    print(&String::from_iter(lines.into_iter().map(|line| line + "\n")));
}

pub fn of_error(error: &Error, is_command: bool) -> Verdict {
    let (text, tokens) =
        (error.to_string(), String::from_iter(error.tokens().iter().map(|token| format!("\"{token}\": "))));
    // Db2 itself has its code in its message.
    let is_code = |word: &&str| {
        word.starts_with("SQL") && word.ends_with(['N', 'C']) && word[3..word.len() - 1].parse::<u32>().is_ok()
    };
    let (code, text) = match (error.code(), error.kind()) {
        (_, ErrorKind::OutputClosed) => return Verdict::default(),
        (Some(code), _) => (code, &text),
        (None, ErrorKind::Server { state, message }) => {
            let known = SERVER_CODES.iter().find(|(start, _)| state.starts_with(start)).map(|(_, code)| *code);
            ((message.split_whitespace().find(is_code).or(known).unwrap_or("SQL1822N"), state.as_str()), message)
        }
        (None, ErrorKind::Io { .. } | ErrorKind::Damaged { .. } | ErrorKind::NewerFormat { .. }) => {
            (("SQL1036C", "58030"), &text)
        }
        _ if is_command => (("SQL3015N", ""), &text),
        _ => (("SQL0438N", "42000"), &text),
    };
    if !is_command {
        print("DB21034E  This was run as an SQL statement, which has failed:\n");
    }
    said(
        if code.0.starts_with("DB2") { FATAL } else { ERROR },
        code,
        &format!("{tokens}{}.", text.trim_end_matches('.')),
    )
}

/// `rows` is the size of its result, and `skipped` what it has defined in vain.
pub fn of(outcome: &Outcome, rows: Option<u64>, skipped: &[Skipped], session: &mut Session, flags: &Flags) -> Verdict {
    let changed = std::mem::take(&mut session.changed);
    let mut warnings: Vec<(SqlCode, String)> = std::mem::take(&mut session.warnings);
    warnings
        .extend(summary::changes(changed).filter(|_| changed.lenient() > 0).map(|text| (("SQL0445W", "01004"), text)));
    for what in skipped {
        if what.is_harmless {
            lines([format!("{SKIPPED} {what}")]);
        } else {
            warnings.push((("SQL20271W", "01665"), format!("{SKIPPED} {what}")));
        }
    }
    session.notes.clear();
    if let (Outcome::Changed(rows, _), true) = (outcome, flags.counts_rows) {
        lines([format!("  Number of rows affected : {rows}")]);
    }
    let done =
        |name| lines(warnings.is_empty().then(|| format!("DB20000I  The {name} command completed successfully.")));
    let mut verdict = Verdict::default();
    match outcome {
        Outcome::Changed(0, _) => verdict = said(NO_ROWS, NOT_FOUND, "The statement has found no row."),
        Outcome::Done(_) | Outcome::Changed(..) => done("SQL"),
        Outcome::Command(name, _) => done(name),
        Outcome::Rows if rows == Some(0) => verdict = Verdict::new(NO_ROWS, NOT_FOUND),
        Outcome::Rows => {}
        Outcome::Called(_) => lines((!flags.is_bare).then(|| "  Return Status = 0\n".into())),
        Outcome::Connected(facts) => {
            print("\n   Database Connection Information\n\n");
            let labels = ["Database server", "SQL authorization ID", "Local database alias"];
            lines(labels.iter().zip(facts).map(|(label, fact)| format!(" {label:23}= {fact}")).chain([String::new()]));
        }
        Outcome::Exported(report) => lines([format!("\nNumber of rows exported: {}\n", report.rows)]),
        Outcome::Loaded(loaded) => {
            let line = |(name, count)| {
                if name == "exported" {
                    format!("Number of rows exported: {count}")
                } else {
                    utilities::counter(&format!("rows {name}"), count)
                }
            };
            lines([String::new()].into_iter().chain(loaded.counters().into_iter().map(line)).chain([String::new()]));
        }
        Outcome::Utilities(all, _) if all.is_empty() => {
            warnings.push((("SQL1611W", "00000"), "No utility is running".into()))
        }
        Outcome::Utilities(all, is_detailed) => lines(utilities::listed(all, *is_detailed)),
        Outcome::LoadState(load, states) => lines(utilities::load_state(load.as_deref(), states)),
    }
    let loaded = if let Outcome::Called(inner) = outcome { inner } else { outcome };
    if let (Outcome::Loaded(loaded), true) = (loaded, outcome.has_warning()) {
        let kept =
            loaded.report.rejects.as_ref().map(|kept| format!(". The reasons are in {}", kept.reasons.display()));
        warnings.push((
            ("SQL3107W", ""),
            format!("At least one row was rejected, removed or changed{}", kept.unwrap_or_default()),
        ));
    }
    let said = warnings.iter().map(|(code, text)| match flags.ignores_warnings {
        true => Verdict::new(WARNING, *code),
        false => said(WARNING, *code, &format!("{text}.")),
    });
    said.fold(verdict, |_, last| last)
}

impl Verdict {
    pub fn new(exit: u8, (code, state): (&str, &str)) -> Self {
        Self { exit, code: code.into(), state: state.into() }
    }

    /// Its SQLCODE for `c`, and else its SQLSTATE.
    pub fn code(&self, kind: char) -> String {
        let number: i32 = self.code.trim_matches(char::is_alphabetic).parse().unwrap_or(0);
        match kind {
            'c' => (if self.exit >= ERROR { -number } else { number }).to_string(),
            _ => format!("{:0>5}", self.state),
        }
    }
}
