//! Naming databases, making them, and connecting to them.

use std::path::PathBuf;

use longshore_core::{Error, IoContext, Result};
use longshore_formats::Words;
use longshore_remote::{Address, Aliases};
use longshore_store::Database;

use crate::{Connection, Connects, Outcome, Session, Skipped};

/// Text is always UTF-8 and compares by its bytes, and these say no more than that, or only tune Db2.
const WITHOUT_EFFECT: &[&str] =
    &["AUTOMATIC STORAGE YES", "AUTOMATIC STORAGE NO", "COLLATE USING IDENTITY", "COLLATE USING SYSTEM", "RESTRICTIVE"];
/// The same, with a value each.
const TUNING: &[&str] = &["USING CODESET", "TERRITORY", "DFT_EXTENT_SZ", "NUMSEGS", "DBPATH ON", "WITH"];
/// A script goes on after the clauses of Db2 for z/OS, a database that is there already, and one that is gone already.
const FORGIVEN: &[&str] = &["SQL0104N", "SQL1005N", "SQL1013N"];

/// Takes any `USER … USING …`.
pub fn credentials(words: &mut Words) -> Result<Option<(String, String)>> {
    let user = words.take("USER").then(|| words.path()).transpose()?;
    let password = user.as_ref().map(|_| words.expect("USING").and_then(|()| words.path())).transpose();
    // The word that a message would point at may be the password.
    Ok(user.zip(password.map_err(|_| Error::refused("USER needs USING and a password").coded(longshore_core::SYNTAX))?))
}

/// CONNECT, DISCONNECT or TERMINATE, after that word.
pub fn change_connection(verb: &str, mut words: Words, session: &mut Session) -> Result<Outcome> {
    if verb == "CONNECT" && words.is_done() {
        return describe(session);
    } else if verb == "CONNECT" && !words.take("RESET") {
        return if session.connects == Connects::Never { stay(session) } else { connect(words, session) };
    } else if verb == "DISCONNECT" {
        // A session has one connection, whatever this calls it.
        words.advance();
        words.take("SQL");
    }
    words.end()?;
    if session.connects != Connects::Never {
        session.adopt(Connection::default());
    }
    Ok(if verb == "TERMINATE" { Outcome::Command("TERMINATE", None) } else { Outcome::Done(None) })
}

fn stay(session: &Session) -> Result<Outcome> {
    Ok(Outcome::Done(Some(format!("Passed over CONNECT, and stayed in {}", session.address()?))))
}

/// The CREATE or DROP of a database, after that word.
pub fn define(creates: bool, mut words: Words, line: u64, session: &mut Session) -> Result<Outcome> {
    words.take_any(&["DATABASE", "DB"]);
    let mut what = format!("{}database {} at line {line}", if creates { "" } else { "DROP of " }, words.peek());
    if session.connects != Connects::Never {
        let is_forgiven = |error: &Error| error.code().is_some_and(|(code, _)| FORGIVEN.contains(&code));
        match if creates { create(words) } else { destroy(words, session) } {
            Err(error) if session.is_forgiving && is_forgiven(&error) => what = format!("{what} ({error})"),
            outcome => return outcome,
        }
    }
    session.skipped.push(Skipped::new(what));
    Ok(Outcome::Done(None))
}

fn connect(mut words: Words, session: &mut Session) -> Result<Outcome> {
    let earlier = session.connection();
    session.adopt(Connection::failed());
    let name = words.expect("TO").and_then(|()| words.path())?;
    words.take("IN SHARE MODE");
    let address = Address::parse(&name)?.with_user(credentials(&mut words)?);
    if !words.is_done() {
        let problem = "CONNECT takes only TO, USER and USING; put a password with blanks or commas in quotes";
        return Err(Error::refused(problem).coded(longshore_core::SYNTAX));
    }
    let address = match address {
        Address::Folder(path) if Database::open(&path)?.is_some() => {
            Address::Folder(path.canonicalize().doing("find", &path)?)
        }
        Address::Folder(_) if session.connects == Connects::IfFound && earlier.named.is_none() => {
            session.adopt(earlier);
            return stay(session);
        }
        Address::Folder(_) => return Err(Aliases::missing(&name)),
        live => live,
    };
    let shown = if name.contains([':', '/']) { address.to_string() } else { name.to_uppercase() };
    session.adopt(Connection::to(shown, address));
    describe(session).inspect_err(|_| session.adopt(Connection::failed()))
}

pub fn describe(session: &mut Session) -> Result<Outcome> {
    let own = concat!("Longshore ", env!("CARGO_PKG_VERSION"));
    let (system, address) = (session.server()?.map_or(own, |server| server.dialect.system()), session.address()?);
    let user = address.credentials().map(|(user, _)| user).or(std::env::var("USER").ok()).unwrap_or_default();
    let name = session.connection.named.as_ref().map_or_else(|| address.to_string(), |(name, _)| name.clone());
    Ok(Outcome::Connected([system.into(), user.to_uppercase(), name]))
}

/// A database is a folder of its name, and an alias for that.
fn create(mut words: Words) -> Result<Outcome> {
    let name = words.name()?.spelling().to_lowercase();
    let usual = || std::env::home_dir().unwrap_or_default().join(".local/share");
    let mut parent = std::env::var_os("XDG_DATA_HOME").map_or_else(usual, PathBuf::from).join("longshore");
    let mut alias = name.clone();
    while !words.is_done() {
        if words.take("ON") {
            parent = super::paths(&mut words)?.swap_remove(0);
        } else if words.take("ALIAS") {
            alias = words.name()?.spelling().into();
        } else if words.take("PAGESIZE") {
            words.advance();
            words.take("K");
        } else if words.take_any(TUNING) {
            words.path()?;
        } else if !words.take_any(WITHOUT_EFFECT) {
            return words.refuse("this is no clause of CREATE DATABASE that Longshore honours");
        }
    }
    let folder = parent.join(&name);
    Aliases::change(|aliases| {
        aliases.clone().set(&name, &Address::Folder(folder.clone()))?;
        if aliases.find(&alias).is_some() || Database::open(&folder)?.is_some() {
            return Err(Error::refused(format!("there is already a database {alias}")).coded(("SQL1005N", "")));
        }
        aliases.set(&alias, &Address::Folder(folder.clone()))?;
        Database::open_or_create(&folder).map(drop)
    })?;
    Ok(Outcome::Command("CREATE DATABASE", Some(format!("Created database {alias} in {}", folder.display()))))
}

fn destroy(mut words: Words, session: &mut Session) -> Result<Outcome> {
    let alias = words.name().and_then(|name| words.end().map(|()| name.spelling().to_owned()))?;
    Aliases::change(|aliases| {
        let address = aliases.find(&alias).ok_or_else(|| Aliases::missing(&alias))?;
        Database::open(address.folder()?)?.map_or(Ok(()), Database::destroy).and_then(|()| aliases.remove(&alias))
    })?;
    // The next CREATE on a connection to it would make its folder again.
    if session.connection.is_open() && !session.is_live() && Database::open(&session.database)?.is_none() {
        session.adopt(Connection::failed());
    }
    Ok(Outcome::Command("DROP DATABASE", Some(format!("Dropped database {alias}"))))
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
    let database = if words.take("ON") {
        PathBuf::from(words.path()?).join(database.to_lowercase()).display().to_string()
    } else {
        database
    };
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
