//! Work that other machines can do. A process is part of no cluster until it [`join`]s one.

use std::collections::BTreeSet;
use std::sync::{Mutex, OnceLock, PoisonError};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Error, ErrorKind, Result};

/// The messages of some tasks: all those of the first, then all those of the next.
pub type Answers = Box<dyn Iterator<Item = Result<Vec<u8>>>>;

/// Executors that each run a task on one core.
pub trait Cluster: Send + Sync {
    /// How many tasks can run at once.
    fn cores(&self) -> Result<usize>;

    /// Runs tasks that share a brief. A task may run several times, and only one run answers. Only the label is logged.
    fn run(&self, label: &str, brief: Vec<u8>, tasks: Vec<Vec<u8>>) -> Result<Answers>;
}

/// Some of a cursor's rows, which an executor can fetch for itself.
#[derive(Clone, Serialize, Deserialize)]
pub enum Parcel {
    /// A range of a live database's query. It may hold a password.
    Live(Vec<u8>),
    /// A part of the result of a query on the cluster.
    Answer(Vec<u8>),
}

/// An error on its way from an executor.
#[derive(Serialize, Deserialize)]
pub struct Failure {
    message: String,
    is_usage: bool,
    code: Option<(String, String)>,
}

static JOINED: OnceLock<&'static dyn Cluster> = OnceLock::new();

/// Has this process give its work to a cluster from now on.
pub fn join(cluster: &'static dyn Cluster) {
    JOINED.get_or_init(|| cluster);
}

/// That cluster.
pub fn joined() -> Option<&'static dyn Cluster> {
    JOINED.get().copied()
}

/// A value as a message.
pub fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    postcard::to_stdvec(value).map_err(|error| Error::refused(format!("this cannot be sent to a cluster: {error}")))
}

/// The reverse.
pub fn decode<T: DeserializeOwned>(message: &[u8]) -> Result<T> {
    postcard::from_bytes(message)
        .map_err(|_| Error::refused("a message of the cluster makes no sense; run the same Longshore on every node"))
}

/// One of the few texts that are constants in the process which sent them.
pub fn constant(text: String) -> &'static str {
    static KNOWN: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    let text = known.get(text.as_str()).copied().unwrap_or_else(|| text.leak());
    known.insert(text);
    text
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let place = if let ErrorKind::Io { .. } = error.kind() { "an executor " } else { "" };
        Self {
            message: format!("{place}{error}"),
            is_usage: matches!(error.kind(), ErrorKind::Usage(_)),
            code: error.code().map(|(code, state)| (code.into(), state.into())),
        }
    }
}

impl From<Failure> for Error {
    fn from(Failure { message, is_usage, code }: Failure) -> Self {
        let error = if is_usage { Self::usage(message) } else { Self::refused(message) };
        code.into_iter().fold(error, |error, (code, state)| error.coded((constant(code), constant(state))))
    }
}
