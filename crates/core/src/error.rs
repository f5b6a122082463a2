//! Failures that end a command. A record that cannot be loaded is a `Reject`, not an error.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};

use crate::TableName;

/// The result of anything that can end a command.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure. Its kind is boxed, so that `Result` stays small in hot loops.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.kind)]
pub struct Error(Box<Details>);

#[derive(Debug)]
struct Details {
    kind: ErrorKind,
    code: Option<SqlCode>,
    tokens: Vec<String>,
}

/// Db2's message code for a condition, and its SQLSTATE or nothing.
pub type SqlCode = (&'static str, &'static str);

/// That of a statement that cannot be read.
pub const SYNTAX: SqlCode = ("SQL0104N", "42601");

/// What went wrong, told apart as far as a caller acts differently.
#[derive(Debug, thiserror::Error)]
pub enum ErrorKind {
    /// The request contradicts itself, whatever the data.
    #[error("{0}")]
    Usage(String),
    /// The request cannot be carried out on this input or database.
    #[error("{0}")]
    Refused(String),
    /// The operating system reported a failure.
    #[error("cannot {action}: {source}")]
    Io {
        /// What was tried, such as `read orders.csv`.
        action: String,
        /// The system's report.
        source: io::Error,
    },
    /// A database server, or its driver, has reported a failure.
    #[error("{message} (SQLSTATE {state})")]
    Server {
        /// The SQLSTATE.
        state: String,
        /// What it said.
        message: String,
    },
    /// Whoever reads standard output has seen enough, as `head` does.
    #[error("standard output was closed")]
    OutputClosed,
    /// A stored file does not hold what was written to it.
    #[error("{} is damaged: {problem}", path.display())]
    Damaged {
        /// The file.
        path: PathBuf,
        /// What gave it away.
        problem: String,
    },
    /// The database was written by a later release.
    #[error("{} has format version {found}, and this Longshore reads up to {supported}; use a newer Longshore", path.display())]
    NewerFormat {
        /// The file that states the version.
        path: PathBuf,
        /// Its version.
        found: u32,
        /// The newest version that this build reads.
        supported: u32,
    },
}

impl Error {
    /// See [`ErrorKind::Usage`].
    pub fn usage(message: impl Display) -> Self {
        ErrorKind::Usage(message.to_string()).into()
    }

    /// See [`ErrorKind::Refused`].
    pub fn refused(message: impl Display) -> Self {
        ErrorKind::Refused(message.to_string()).into()
    }

    /// See [`ErrorKind::Io`].
    pub fn io(action: impl Display, source: io::Error) -> Self {
        ErrorKind::Io { action: action.to_string(), source }.into()
    }

    /// A failure to write to standard output.
    pub fn of_stdout(source: io::Error) -> Self {
        match source.kind() {
            io::ErrorKind::BrokenPipe => ErrorKind::OutputClosed.into(),
            _ => Self::io("write to standard output", source),
        }
    }

    /// A table that a database does not have.
    pub fn no_table(table: &TableName, database: &Path) -> Self {
        Self::refused(format_args!("table {table} does not exist in {}", database.display()))
            .coded(("SQL0204N", "42704"))
            .with_tokens([table.token()])
    }

    /// Gives it the code that Db2 has for it.
    pub fn coded(mut self, code: SqlCode) -> Self {
        self.0.code = Some(code);
        self
    }

    /// Gives it the names that Db2's message has, in their order, which scripts cut out of it.
    pub fn with_tokens<const N: usize>(mut self, tokens: [String; N]) -> Self {
        self.0.tokens = tokens.into();
        self
    }

    /// Those names.
    pub fn tokens(&self) -> &[String] {
        &self.0.tokens
    }

    /// That code.
    pub fn code(&self) -> Option<SqlCode> {
        self.0.code
    }

    /// Says where a refusal came from.
    pub fn within(mut self, place: impl Display) -> Self {
        if let ErrorKind::Refused(message) | ErrorKind::Server { message, .. } = &mut self.0.kind {
            *message = format!("{place}: {message}");
        }
        self
    }

    /// See [`ErrorKind::Server`].
    pub fn of_server(state: &str, message: impl Display) -> Self {
        ErrorKind::Server { state: state.into(), message: message.to_string() }.into()
    }

    /// The SQLSTATE that a server gave, or an empty string.
    pub fn state(&self) -> &str {
        if let ErrorKind::Server { state, .. } = self.kind() { state } else { "" }
    }

    /// See [`ErrorKind::Damaged`].
    pub fn damaged(path: &Path, problem: impl Display) -> Self {
        ErrorKind::Damaged { path: path.to_owned(), problem: problem.to_string() }.into()
    }

    /// What went wrong.
    pub fn kind(&self) -> &ErrorKind {
        &self.0.kind
    }
}

impl From<ErrorKind> for Error {
    fn from(kind: ErrorKind) -> Self {
        Self(Box::new(Details { kind, code: None, tokens: Vec::new() }))
    }
}

/// Names the action and the file in an I/O error.
pub trait IoContext<T> {
    /// Turns a failure into `cannot <verb> <path>: <cause>`.
    fn doing(self, verb: &str, path: impl AsRef<Path>) -> Result<T>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn doing(self, verb: &str, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|source| Error::io(format_args!("{verb} {}", path.as_ref().display()), source))
    }
}
