//! Loads and checks on a cluster.
//!
//! The process that a user runs is the coordinator: it holds the locks, builds the dictionary and commits. Each
//! task that it gives out has a `Brief`, which its executor [`perform`]s with the code that one machine runs.

pub(crate) mod check;
pub(crate) mod dispatch;
mod refused;
mod write;

use longshore_core::cluster::{Answers, Cluster, Failure, decode, encode};
use longshore_core::{CompileExpr, Result, Rows};
use longshore_store::Budget;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub(crate) use self::write::Feed;

/// What the tasks of one job share.
#[derive(Serialize, Deserialize)]
enum Brief {
    Write(Box<write::Brief>),
    Check(Box<check::Brief>),
}

/// What an executor has for a task.
pub struct Workshop<'a> {
    /// One core, and its share of the memory.
    pub budget: Budget,
    /// What computes expressions.
    pub compile: CompileExpr,
    /// Reads a part of a query's result.
    pub fetch: &'a (dyn Fn(&[u8]) -> Result<Rows> + Sync),
    /// Sends a message to the coordinator.
    pub send: &'a (dyn Fn(Vec<u8>) -> Result<()> + Sync),
}

/// The answers to a job. A task that fails says so in its last, so that the coordinator can judge whether that counts.
struct Replies(Answers);

impl Workshop<'_> {
    fn reply(&self, message: &impl Serialize) -> Result<()> {
        (self.send)(encode(&Ok::<_, Failure>(message))?)
    }
}

impl Replies {
    fn of<T: Serialize>(cluster: &dyn Cluster, label: &str, brief: &[u8], tasks: &[T]) -> Result<Self> {
        cluster.run(label, brief.to_vec(), tasks.iter().map(encode).collect::<Result<_>>()?).map(Self)
    }

    /// The outer failure is the cluster's, and the inner a task's.
    fn next<T: DeserializeOwned>(&mut self) -> Result<Result<T>> {
        let lost = || Err(longshore_core::Error::refused("the cluster has lost a task's answer"));
        Ok(decode::<Result<T, Failure>>(&self.0.next().unwrap_or_else(lost)?)?.map_err(Into::into))
    }
}

/// Does one task, on an executor.
pub fn perform(brief: &[u8], task: &[u8], workshop: &Workshop) -> Result<()> {
    let outcome = match decode(brief)? {
        Brief::Write(brief) => brief.perform(decode(task)?, workshop),
        Brief::Check(brief) => brief.perform(decode(task)?, workshop),
    };
    outcome.or_else(|error| (workshop.send)(encode(&Err::<(), _>(Failure::from(error)))?))
}
