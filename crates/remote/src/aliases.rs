//! A user's names for databases. They are kept in one file that only that user can read.

use std::collections::BTreeMap;
use std::fs;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use longshore_core::{Error, IoContext, Result};
use serde::{Deserialize, Serialize};

use crate::Address;

/// The aliases, and Db2's nodes, which are names for servers. Both match in any case.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Aliases {
    databases: BTreeMap<String, String>,
    /// The host and port of each node, by its name in upper case.
    pub nodes: BTreeMap<String, String>,
}

fn path() -> Option<PathBuf> {
    let own = std::env::var_os("LONGSHORE_ALIASES").map(PathBuf::from);
    let folder =
        std::env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".config")));
    own.or(folder.map(|folder| folder.join("longshore/aliases.json")))
}

impl Aliases {
    /// Reads them.
    pub fn open() -> Result<Self> {
        let Some(path) = path() else { return Ok(Self::default()) };
        match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Self::default()),
            read => serde_json::from_slice(&read.doing("read", &path)?)
                .map_err(|error| Error::damaged(&path, format!("line {} makes no sense", error.line()))),
        }
    }

    /// Changes them, one process at a time.
    pub fn change(change: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let path = std::path::absolute(path().unwrap_or_default()).doing("find a place for", "the aliases")?;
        let folder = path.parent().unwrap_or(&path);
        let turn = fs::create_dir_all(folder).and_then(|()| fs::File::open(folder)).doing("create", folder)?;
        turn.lock().doing("lock", folder)?;
        let mut aliases = Self::open()?;
        change(&mut aliases)?;
        let write = || {
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(&serde_json::to_vec_pretty(&aliases)?)?;
            file.as_file().sync_all()?;
            file.persist(&path).map(drop).map_err(|error| error.error)
        };
        write().doing("write", &path)
    }

    /// The database of an alias.
    pub fn find(&self, alias: &str) -> Option<Address> {
        let text = self.databases.get(&alias.to_uppercase())?;
        Some(if text.starts_with('/') { Address::Folder(text.into()) } else { Address::Live(text.clone(), None) })
    }

    /// Each with its database.
    pub fn list(&self) -> impl Iterator<Item = (&str, Address)> {
        self.databases.keys().filter_map(|alias| Some((alias.as_str(), self.find(alias)?)))
    }

    /// Adds an alias, or gives it another database.
    pub fn set(&mut self, alias: &str, address: &Address) -> Result<()> {
        if alias.is_empty() || !alias.chars().all(|c| c.is_alphanumeric() || "_#@$".contains(c)) {
            return Err(Error::usage("an alias is one word of letters, digits and underscores"));
        }
        let text = match address {
            Address::Folder(path) => std::path::absolute(path).doing("find", path)?.to_string_lossy().into_owned(),
            Address::Live(text, _) => text.clone(),
        };
        self.databases.insert(alias.to_uppercase(), text);
        Ok(())
    }

    /// Removes one.
    pub fn remove(&mut self, alias: &str) -> Result<()> {
        self.databases.remove(&alias.to_uppercase()).map(drop).ok_or_else(|| Self::missing(alias))
    }

    /// What to say of an alias that there is not.
    pub fn missing(alias: &str) -> Error {
        Error::refused(format!("there is no alias {alias}; add it with `longshore catalog {alias} DATABASE`"))
            .coded(("SQL1013N", "42705"))
    }
}
