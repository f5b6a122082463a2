//! Which database a session has, and SQL for a live one.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use longshore_core::{Batch, Column, DEFAULT_SCHEMA, Error, Name, Result};
use longshore_formats::Words;
use longshore_remote::{Address, Dialect, Relay, Server};
use serde::{Deserialize, Serialize};

use crate::utility::cursors::Declared;
use crate::{Outcome, ResultSink, Session};

pub const SET_SCHEMA: &[&str] = &["SET CURRENT SCHEMA", "SET CURRENT_SCHEMA", "SET CURRENT SQLID", "SET SCHEMA"];

/// What a session does at a CONNECT. A script of definitions names the database that it came from.
#[derive(Clone, Copy, PartialEq)]
pub enum Connects {
    /// It connects, or fails.
    Always,
    /// It passes over one to a database that does not exist, unless it has connected before.
    IfFound,
    /// It passes over each, and over CREATE DATABASE and DROP DATABASE.
    Never,
}

/// All that one process has to hand on for another to continue its session.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Connection {
    /// What the last CONNECT named, with the database unless it failed.
    pub(crate) named: Option<(String, Option<Address>)>,
    schema: Option<Name>,
    /// The SET and RESET statements that a live database has taken.
    settings: Vec<String>,
    pub(crate) lock_timeout: Option<Duration>,
    /// By their folded names.
    pub(crate) cursors: BTreeMap<String, Declared>,
}

impl Connection {
    /// Whether a CONNECT has succeeded.
    pub fn is_open(&self) -> bool {
        matches!(self.named, Some((_, Some(_))))
    }

    /// Takes over the cursors that another process has declared on the same database meanwhile.
    pub fn merge(&mut self, other: Self) {
        if self.named == other.named {
            self.cursors = other.cursors.into_iter().chain(std::mem::take(&mut self.cursors)).collect();
        }
    }

    pub(crate) fn to(name: String, address: Address) -> Self {
        Self { named: Some((name, Some(address))), ..Self::default() }
    }

    /// One that has no database, not even the session's own.
    pub(crate) fn failed() -> Self {
        Self { named: Some((String::new(), None)), ..Self::default() }
    }
}

/// Whether a statement leaves no transaction open.
fn ends_transaction(mut words: Words) -> bool {
    let ends = words.take_any(&["COMMIT", "END", "ROLLBACK", "ABORT"]);
    words.take_any(&["WORK", "TRANSACTION"]);
    ends && !words.sees(&["TO", "AND CHAIN"])
}

impl Session {
    /// Where it stands.
    pub fn connection(&self) -> Connection {
        let schema = Some(self.schema.clone()).filter(|schema| schema.identity() != DEFAULT_SCHEMA);
        Connection { schema, ..self.connection.clone() }
    }

    /// Goes on from where a session stood.
    pub fn adopt(&mut self, connection: Connection) {
        if connection.lock_timeout.is_some() {
            longshore_store::set_lock_timeout(connection.lock_timeout);
        }
        self.schema = connection.schema.clone().unwrap_or(Name::plain(DEFAULT_SCHEMA));
        (self.connection, self.relay, *self.opened.get_mut()) = (connection, None, None);
        self.database = self.address().and_then(|address| address.folder().map(Into::into)).unwrap_or_default();
    }

    /// After a CONNECT that has failed there is none, so that a script cannot run on in the wrong one.
    pub(crate) fn address(&self) -> Result<&Address> {
        let address = self.connection.named.as_ref().map_or(self.home.as_ref(), |(_, address)| address.as_ref());
        address.ok_or_else(|| {
            Error::refused("there is no connection; run CONNECT TO a database").coded(("SQL1024N", "08003"))
        })
    }

    pub(crate) fn is_live(&self) -> bool {
        matches!(self.address(), Ok(Address::Live(..)))
    }

    pub(crate) fn relay(&mut self) -> Result<&mut Relay> {
        let open =
            |session: &Self| Relay::new(Server::open_with(session.address()?, session.connection.settings.clone())?);
        let relay = self.relay.take().map_or_else(|| open(self), Ok)?;
        Ok(self.relay.insert(relay))
    }

    /// The server of its database, unless that is a folder.
    pub(crate) fn server(&mut self) -> Result<Option<Arc<Server>>> {
        if self.address()?.folder().is_ok() { Ok(None) } else { self.relay().map(|relay| Some(relay.server.clone())) }
    }

    /// Fails if a transaction is open, which cannot outlast its process or reach a utility's connections.
    pub fn end_transaction(&mut self) -> Result<()> {
        if !std::mem::take(&mut self.in_transaction) {
            return Ok(());
        }
        self.relay = None;
        let problem = "a transaction was rolled back, as it needs its COMMIT in the same script and before any command";
        Err(Error::refused(problem).coded(("SQL0428N", "25001")))
    }

    /// Gives a statement to the live database as it is.
    pub(crate) fn pass_on(&mut self, sql: &str, sink: &mut dyn ResultSink) -> Result<Outcome> {
        let (mut words, mut has_rows, mut unshown) = (Words::new(sql), false, None);
        let in_transaction = self.in_transaction;
        if words.sees(&["ROLLBACK"]) && !in_transaction {
            return Err(Error::refused("there is no transaction to roll back, as each statement has committed")
                .coded(("SQL0270N", "42997")));
        }
        let relay = self.relay()?;
        let is_own_begin = words.sees(&["BEGIN"]) && relay.server.dialect == Dialect::Postgres
            || words.sees(&["BEGIN TRANSACTION", "START TRANSACTION"]);
        let receive = &mut |columns: &[Column], rows: Option<&Batch>| {
            has_rows = true;
            if unshown.is_none() {
                unshown = if let Some(rows) = rows { sink.rows(rows) } else { sink.begin(columns) }.err();
            }
            // A transaction needs its connection again, so the result is read to its end.
            unshown.take_if(|_| !in_transaction).map_or(Ok(()), Err)
        };
        let changed = match words.sees(&["SELECT", "WITH", "VALUES", "("]) {
            true => relay.query(sql, receive).map(|()| None),
            false => relay.run(sql, receive),
        };
        // Only after a server's own refusal is a connection ready for more.
        let changed = changed
            .inspect_err(|error| drop(self.relay.take_if(|_| error.state().is_empty() && !self.in_transaction)))?;
        unshown.map_or(Ok(()), Err)?;
        self.in_transaction = is_own_begin || in_transaction && !ends_transaction(words);
        if words.sees(&["SET", "RESET"])
            && !words.sees(&["SET INTEGRITY", "SET CONSTRAINTS", "SET LOCAL", "SET TRANSACTION"])
        {
            self.connection.settings.push(sql.into());
            let server = Server::open_with(self.address()?, self.connection.settings.clone())?;
            // Db2's catalog has to be asked by name.
            if server.dialect != Dialect::Postgres && words.take_any(SET_SCHEMA) {
                words.take("=");
                self.schema = words.quoted("'").map_or_else(|| words.name(), |name| Ok(Name::from_catalog(&name)))?;
            }
            self.relay()?.server = server;
        }
        Ok(match changed.filter(|_| words.sees(&["INSERT", "UPDATE", "DELETE", "MERGE"])) {
            _ if has_rows => sink.end().map(|()| Outcome::Rows)?,
            Some(rows) => Outcome::Changed(rows, format!("Changed {}", crate::edit::counted(rows))),
            None => Outcome::Done(None),
        })
    }
}
