//! From an address to a library and a connection string.
//!
//! `odbc:` goes through the system's driver manager, so every registered driver and data source works.
//! `db2://` loads IBM's driver itself, which then needs no registering.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::OnceLock;

use longshore_core::{Error, Result};

use super::ffi::Library;
use crate::address::Url;

fn first_of(paths: impl IntoIterator<Item = OsString>, remedy: &str) -> Result<Library, String> {
    let mut causes = Vec::new();
    for path in paths {
        match Library::load(&path) {
            Ok(library) => return Ok(library),
            Err(error) => causes.push(std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string)),
        }
    }
    Err(format!("{remedy} ({})", causes.swap_remove(0)))
}

fn manager() -> Result<Library, String> {
    let names = ["libodbc.so.2", "libodbc.so", "libodbc.2.dylib", "libodbc.so.1"];
    first_of(names.map(OsString::from), "ODBC needs unixODBC, which is the package libodbc2 or unixODBC")
}

fn of_ibm() -> Result<Library, String> {
    let remedy = "db2:// needs IBM's CLI driver; set IBM_DB_HOME to its folder, or LONGSHORE_DB2_DRIVER to its library";
    if let Some(path) = std::env::var_os("LONGSHORE_DB2_DRIVER") {
        return first_of([path], remedy);
    }
    let homes = ["IBM_DB_HOME", "DB2_CLI_DRIVER_INSTALL_PATH", "DB2_HOME"]
        .into_iter()
        .filter_map(std::env::var_os)
        .map(PathBuf::from);
    let folders = homes
        .chain(std::env::home_dir().map(|home| home.join("sqllib")))
        .flat_map(|home| ["lib64", "lib"].map(|lib| home.join(lib)));
    let installed = folders
        .flat_map(|folder| ["libdb2.so", "libdb2.dylib"].map(|name| folder.join(name)))
        .filter(|path| path.exists());
    first_of(installed.map(OsString::from).chain(["libdb2.so".into()]), remedy)
}

fn pair(name: &str, value: &str) -> String {
    match value.contains([';', '{', '}']) || value.trim() != value {
        true => format!("{name}={{{}}};", value.replace('}', "}}")),
        false => format!("{name}={value};"),
    }
}

pub fn has_keyword(connection: &str, keyword: &str) -> bool {
    connection
        .split(';')
        .any(|pair| pair.split('=').next().is_some_and(|name| name.trim().eq_ignore_ascii_case(keyword)))
}

pub fn resolve(address: &str, credentials: Option<&(String, String)>) -> Result<(&'static Library, String)> {
    static LIBRARIES: [OnceLock<Result<Library, String>>; 2] = [OnceLock::new(), OnceLock::new()];
    let (library, mut connection) = if address.starts_with(['d', 'D']) {
        let url = Url::parse(address)?;
        let (host, port) = url.hosts.first().cloned().unwrap_or_default();
        let mut pairs = match &*url.path {
            "" => vec![pair("DSN", &host)],
            database => {
                let port = if port.is_empty() { "50000" } else { &port };
                vec![pair("DATABASE", database), pair("HOSTNAME", &host), pair("PORT", port), pair("PROTOCOL", "TCPIP")]
            }
        };
        pairs.extend(
            [("UID", url.user), ("PWD", url.password)]
                .into_iter()
                .filter_map(|(name, value)| Some(pair(name, &value?))),
        );
        pairs.extend(url.parameters.iter().map(|(name, value)| pair(name, value)));
        (LIBRARIES[1].get_or_init(of_ibm), pairs.concat())
    } else {
        let rest = address["odbc:".len()..].trim_end_matches(';');
        (LIBRARIES[0].get_or_init(manager), if rest.contains('=') { format!("{rest};") } else { pair("DSN", rest) })
    };
    match (credentials, std::env::var("LONGSHORE_PASSWORD")) {
        (Some((user, password)), _) => {
            let others =
                connection.split_inclusive(';').filter(|pair| !has_keyword(pair, "UID") && !has_keyword(pair, "PWD"));
            connection = String::from_iter(others) + &pair("UID", user) + &pair("PWD", password);
        }
        (None, Ok(password)) if !has_keyword(&connection, "PWD") => connection += &pair("PWD", &password),
        _ => {}
    }
    Ok((library.as_ref().map_err(Error::refused)?, connection))
}
