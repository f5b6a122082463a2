//! DECLARE CURSOR, and the aliases that it names databases by.

use longshore_core::{Cursor, Error, Result};
use longshore_formats::Words;
use longshore_ops::Resources;
use longshore_remote::{Address, Aliases};

use crate::{Selection, Session, cursor, statements};

/// A query that runs when a LOAD names it, and its database unless that is the session's.
#[derive(Clone)]
pub struct Declared(Option<Address>, String);

impl Declared {
    /// Reads any DATABASE clause, then `keyword` if that is not empty, and takes the rest for the query.
    pub fn parse(mut words: Words, keyword: &str) -> Result<Self> {
        let mut address = None;
        if words.take("DATABASE") {
            let alias = words.name()?;
            let user = words.take("USER").then(|| words.path()).transpose()?;
            let password = user.as_ref().map(|_| words.expect("USING").and_then(|()| words.path())).transpose();
            // The word that a message would point at may be the password.
            let password = password.map_err(|_| Error::refused("USER needs USING and a password"))?;
            let found = Aliases::open()?.find(alias.spelling()).ok_or_else(|| Aliases::missing(alias.spelling()))?;
            address = Some(found.with_user(user.zip(password)));
        }
        words.take("WITH HOLD");
        if !keyword.is_empty() && !words.take(keyword) {
            return Err(Error::refused(
                "DECLARE CURSOR needs FOR and a query; put a password with blanks or commas in quotes",
            ));
        }
        Ok(Self(address, words.rest().into()))
    }

    pub fn open(&self, session: &Session, resources: Resources) -> Result<Cursor> {
        match (&self.0, self.0.is_none().then(|| statements(&self.1)).transpose()?.as_deref()) {
            (Some(address), _) => cursor::open(address, &Selection::Query(self.1.clone()), None, resources),
            (None, Some([query])) => session.cursor(query),
            _ => Err(Error::refused("a cursor needs exactly one query")),
        }
    }
}

pub fn declare(mut words: Words, session: &mut Session) -> Result<()> {
    let name = words.name()?;
    words.expect("CURSOR")?;
    session.cursors.insert(name.folded(), Declared::parse(words, "FOR")?);
    Ok(())
}

/// CATALOG, after that word. A database is an address in quotes, or a name at a node.
pub fn catalog(mut words: Words) -> Result<String> {
    if words.take("TCPIP NODE") {
        let (node, host) = (words.name()?, words.expect("REMOTE").and_then(|()| words.path())?);
        let port = words.expect("SERVER").and_then(|()| words.number("a port", 1..=65_535))?;
        let security = if words.take("SECURITY SSL") { "?Security=SSL" } else { "" };
        words.end()?;
        Aliases::change(|aliases| {
            aliases.nodes.insert(node.folded(), format!("{host}:{port}/{security}"));
            Ok(())
        })?;
        return Ok(format!("Catalogued node {node}"));
    } else if !words.take_any(&["DATABASE", "DB"]) {
        return words.expected("DATABASE or TCPIP NODE");
    }
    let database = words.path()?;
    let alias = if words.take("AS") { words.name()?.spelling().into() } else { database.clone() };
    let node = words.take("AT NODE").then(|| words.name()).transpose()?;
    if words.take("AUTHENTICATION") {
        words.advance();
    }
    words.end()?;
    Aliases::change(|aliases| {
        let address = match node {
            None => Address::parse(&database)?,
            Some(node) => {
                let server = aliases
                    .nodes
                    .get(&node.folded())
                    .ok_or_else(|| Error::refused(format!("there is no node {node}")))?;
                Address::parse(&format!("db2://{}", server.replace('/', &format!("/{database}"))))?
            }
        };
        aliases.set(&alias, &address)
    })?;
    Ok(format!("Catalogued database {alias}"))
}

pub fn uncatalog(mut words: Words) -> Result<String> {
    let is_node = words.take("NODE");
    if !is_node && !words.take_any(&["DATABASE", "DB"]) {
        return words.expected("DATABASE or NODE");
    }
    let name = words.name().and_then(|name| words.end().map(|()| name))?;
    Aliases::change(|aliases| {
        if is_node {
            aliases
                .nodes
                .remove(&name.folded())
                .map(drop)
                .ok_or_else(|| Error::refused(format!("there is no node {name}")))
        } else {
            aliases.remove(name.spelling())
        }
    })?;
    Ok(format!("Removed {name} from the aliases"))
}
