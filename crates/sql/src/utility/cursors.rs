//! DECLARE CURSOR.

use longshore_core::{Cursor, Error, Result};
use longshore_formats::Words;
use longshore_ops::Resources;
use longshore_remote::{Address, Aliases, Reading, Server};
use serde::{Deserialize, Serialize};

use super::databases::credentials;
use crate::{Selection, Session, Statement, cursor};

/// A query that runs when a LOAD names it, and its database unless that is the session's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Declared(Option<Address>, String);

impl Declared {
    pub fn of(query: &str) -> Self {
        Self(None, query.into())
    }

    /// Reads any DATABASE clause, then `keyword` if that is not empty, and takes the rest for the query.
    pub fn parse(mut words: Words, keyword: &str, session: &Session) -> Result<Self> {
        let mut address = None;
        if words.take("DATABASE") {
            let (alias, own) = (words.name()?, credentials(&mut words)?);
            let found = Aliases::open()?.find(alias.spelling()).ok_or_else(|| Aliases::missing(alias.spelling()))?;
            let inherited = session.address()?.credentials().filter(|_| !found.names_user());
            address = Some(found.with_user(own.or(inherited)));
        }
        words.take("WITH HOLD");
        if !keyword.is_empty() && !words.take(keyword) {
            let problem = "DECLARE CURSOR needs FOR and a query; put a password with blanks or commas in quotes";
            return Err(Error::refused(problem).coded(longshore_core::SYNTAX));
        }
        Ok(Self(address, words.rest().into()))
    }

    /// The one that a session has under a name.
    pub fn named(name: &str, session: &Session) -> Result<Self> {
        let missing = || Error::refused(format!("no cursor {name} has been declared")).coded(("SQL0504N", "34000"));
        session.connection.cursors.get(&name.to_uppercase()).cloned().ok_or_else(missing)
    }

    /// `server` is the session's, if its database is live.
    pub fn open(
        &self,
        session: &Session,
        server: Option<&std::sync::Arc<Server>>,
        resources: Resources,
    ) -> Result<Cursor> {
        match (&self.0, server) {
            (Some(address), _) => cursor::open(address, &Selection::Query(self.1.clone()), None, resources),
            (None, Some(server)) => longshore_remote::read(
                server,
                &self.1,
                &Reading { streams: resources.budget()?.threads, split_by: None },
            ),
            (None, None) => session.cursor(&Statement::only(&self.1)?),
        }
    }
}

pub fn declare(mut words: Words, session: &mut Session) -> Result<()> {
    let name = session.address().and_then(|_| words.name())?;
    let declared = words.expect("CURSOR").and_then(|()| Declared::parse(words, "FOR", session))?;
    session.connection.cursors.insert(name.folded(), declared);
    Ok(())
}
