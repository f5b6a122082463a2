//! Where a database is.

use std::fmt;
use std::path::{Path, PathBuf};

use longshore_core::{CATALOG_FILE, Error, Result, without_passwords};
use percent_encoding::percent_decode_str;

use crate::Aliases;

/// A Longshore database's folder, or a live database. It never shows its password.
#[derive(Clone, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Address {
    /// A folder.
    Folder(PathBuf),
    /// A URL or an ODBC connection string, with a user and a password that were given apart from it.
    Live(String, Option<(String, String)>),
}

/// The parts of a URL, without their escapes.
#[derive(Default)]
pub(crate) struct Url {
    pub user: Option<String>,
    pub password: Option<String>,
    /// Each with its port, which may be empty.
    pub hosts: Vec<(String, String)>,
    pub path: String,
    pub parameters: Vec<(String, String)>,
}

/// Whether text is what another program takes for a server, and so is no name for a new folder.
fn is_foreign_address(text: &str) -> bool {
    let starts =
        ["postgres:", "postgresql:", "db2:", "jdbc:", "driver=", "dsn=", "database=", "host=", "dbname=", "service="];
    let lower = text.to_ascii_lowercase();
    starts.iter().any(|start| lower.starts_with(start)) || text.contains("://") || without_passwords(text) != text
}

impl Address {
    /// Reads a URL, `odbc:` and a connection string, an alias, or a folder. A database in a folder outranks an alias.
    pub fn parse(text: &str) -> Result<Self> {
        let scheme = text.split_once(':').map(|(scheme, rest)| (scheme.to_ascii_lowercase(), rest.starts_with("//")));
        match scheme.as_ref().map(|(scheme, is_url)| (scheme.as_str(), *is_url)) {
            Some(("postgres" | "postgresql" | "db2", true) | ("odbc", _)) => Ok(Self::Live(text.into(), None)),
            _ if is_foreign_address(text) && !Path::new(text).is_dir() => {
                Err(Error::usage("a database is a folder, postgres://…, db2://…, odbc:… or an alias"))
            }
            _ if text.contains('/') || Path::new(text).join(CATALOG_FILE).exists() => Ok(Self::Folder(text.into())),
            _ => Ok(Aliases::open()?.find(text).unwrap_or_else(|| Self::Folder(text.into()))),
        }
    }

    /// The same where a folder of data files would do too, so that any folder outranks an alias.
    pub fn parse_place(text: &str) -> Result<Self> {
        if Path::new(text).is_dir() { Ok(Self::Folder(text.into())) } else { Self::parse(text) }
    }

    /// The same database as another user.
    pub fn with_user(self, credentials: Option<(String, String)>) -> Self {
        match self {
            Self::Live(text, known) => Self::Live(text, credentials.or(known)),
            folder => folder,
        }
    }

    /// The user and password that were given apart from it.
    pub fn credentials(&self) -> Option<(String, String)> {
        if let Self::Live(_, credentials) = self { credentials.clone() } else { None }
    }

    /// Whether its own text says who connects.
    pub fn names_user(&self) -> bool {
        matches!(self, Self::Live(text, _) if ["@", "uid=", "user="].iter().any(|mark| text.to_lowercase().contains(mark)))
    }

    /// The folder, for a command that works only on one.
    pub fn folder(&self) -> Result<&Path> {
        match self {
            Self::Folder(path) => Ok(path),
            Self::Live(..) => Err(Error::usage("this command works only on a Longshore database, which is a folder")),
        }
    }
}

impl Url {
    pub fn parse(text: &str) -> Result<Self> {
        let plain = |part: &str| {
            percent_decode_str(part)
                .decode_utf8()
                .map(String::from)
                .map_err(|_| Error::usage("a URL's escapes are not UTF-8"))
        };
        let rest = text.split_once("://").unwrap_or_default().1;
        // A password is often pasted without its escapes, and must not be taken for a host.
        let at = rest.rfind('@').filter(|&at| {
            !rest[..at].split_once('?').is_some_and(|(_, after)| after.contains('=')) || rest[at..].contains('/')
        });
        let (account, rest) = at.map_or(("", rest), |at| (&rest[..at], &rest[at + 1..]));
        let (rest, parameters) = rest.split_once('?').unwrap_or((rest, ""));
        let (hosts, path) = rest.split_once('/').unwrap_or((rest, ""));
        let (user, password) =
            account.split_once(':').map_or((account, None), |(user, password)| (user, Some(password)));
        let mut url = Self {
            user: Some(plain(user)?).filter(|user| !user.is_empty()),
            password: password.map(plain).transpose()?,
            path: plain(path)?,
            ..Self::default()
        };
        for host in hosts.split(',').filter(|_| !hosts.is_empty()) {
            let (name, port) = host.rsplit_once(':').filter(|(_, port)| !port.contains(']')).unwrap_or((host, ""));
            if !port.is_empty() && port.parse::<u16>().is_err() {
                return Err(Error::usage("the port in a URL is not a number"));
            }
            url.hosts.push((plain(name.trim_matches(['[', ']']))?, port.into()));
        }
        for pair in parameters.split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) = pair.split_once('=').ok_or_else(|| Error::usage("a parameter in a URL has no ="))?;
            url.parameters.push((plain(name)?, plain(value)?));
        }
        Ok(url)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Folder(path) => path.display().fmt(f),
            // A blank in a password would end a URL within a command.
            Self::Live(text, _) if text.contains("://") => f.write_str(&without_passwords(&text.replace(' ', "%20"))),
            Self::Live(text, _) => f.write_str(&without_passwords(text)),
        }
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
