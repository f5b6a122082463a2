//! What to connect to, by libpq's conventions: the URL, then a service file, then PG* variables, then `.pgpass`.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use longshore_core::{Error, IoContext, Result};

use crate::address::Url;

/// Each parameter, with its variable.
const KNOWN: [(&str, &str); 17] = [
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("passfile", "PGPASSFILE"),
    ("service", "PGSERVICE"),
    ("options", "PGOPTIONS"),
    ("application_name", "PGAPPNAME"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("gssencmode", "PGGSSENCMODE"),
];
/// These ask for what happens anyway, or only tune libpq.
const WITHOUT_EFFECT: [&str; 6] = [
    "client_encoding",
    "fallback_application_name",
    "keepalives",
    "keepalives_idle",
    "keepalives_interval",
    "keepalives_count",
];

pub struct Settings(HashMap<String, String>);

impl Settings {
    pub fn new(url: &str, credentials: Option<&(String, String)>) -> Result<Self> {
        let url = Url::parse(url)?;
        let (hosts, ports): (Vec<_>, Vec<_>) = url.hosts.into_iter().unzip();
        let parts = [
            ("host", Some(hosts.join(","))),
            ("port", Some(ports.join(","))),
            ("dbname", Some(url.path)),
            ("user", url.user),
            ("password", url.password),
        ];
        let mut settings = Self(
            parts
                .into_iter()
                .filter_map(|(name, value)| Some((name.into(), value.filter(|value| !value.is_empty())?)))
                .collect(),
        );
        for (name, value) in url.parameters {
            if KNOWN.iter().all(|(known, _)| *known != name) && !WITHOUT_EFFECT.contains(&&*name) {
                return Err(Error::usage(format!("the connection parameter {name} is not supported")));
            }
            settings.0.insert(name, value);
        }
        settings.0.extend(
            credentials
                .cloned()
                .into_iter()
                .flat_map(|(user, password)| [("user".into(), user), ("password".into(), password)]),
        );
        if let Some(service) = settings.0.get("service").cloned().or(std::env::var("PGSERVICE").ok()) {
            settings.add_service(&service)?;
        }
        for (name, value) in KNOWN.iter().filter_map(|(name, variable)| Some((name, std::env::var(variable).ok()?))) {
            settings.0.entry(name.to_string()).or_insert(value);
        }
        let user = settings.0.entry("user".into()).or_insert_with(|| whoami::username().unwrap_or_default()).clone();
        settings.0.entry("dbname".into()).or_insert(user);
        Ok(settings)
    }

    fn add_service(&mut self, service: &str) -> Result<()> {
        let path = std::env::var_os("PGSERVICEFILE")
            .map_or_else(|| std::env::home_dir().unwrap_or_default().join(".pg_service.conf"), PathBuf::from);
        let (text, heading) = (fs::read_to_string(&path).doing("read", &path)?, format!("[{service}]"));
        let mut lines = text.lines().map(str::trim).skip_while(|line| *line != heading);
        lines.next().ok_or_else(|| Error::refused(format!("{} has no service {service}", path.display())))?;
        for (name, value) in lines.take_while(|line| !line.starts_with('[')).filter_map(|line| line.split_once('=')) {
            self.0.entry(name.trim().into()).or_insert(value.trim().into());
        }
        Ok(())
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// The file that a parameter names, or else the usual one if it exists.
    pub fn file(&self, name: &str, usual: &str) -> Option<PathBuf> {
        self.get(name)
            .map(PathBuf::from)
            .or_else(|| Some(std::env::home_dir()?.join(usual)).filter(|path| path.exists()))
    }

    /// Each host to try, with its address and port. A path is the folder of a socket.
    pub fn hosts(&self) -> Result<Vec<(String, String, u16)>> {
        let list = |name: &str| Vec::from_iter(self.get(name).unwrap_or_default().split(','));
        let (hosts, addresses, ports) = (list("host"), list("hostaddr"), list("port"));
        let host = |at: usize| {
            let port =
                ports.get(at).or(ports.first()).filter(|port| !port.is_empty()).map_or(Ok(5432), |port| port.parse());
            let port = port.map_err(|_| Error::usage("the port is not a number"))?;
            let socket = ["/var/run/postgresql", "/tmp"]
                .into_iter()
                .find(|folder| fs::exists(format!("{folder}/.s.PGSQL.{port}")).unwrap_or(false));
            let [host, address] =
                [&hosts, &addresses].map(|list| list.get(at).copied().filter(|item| !item.is_empty()));
            let host = host.or(address).or(socket).unwrap_or("localhost");
            Ok((host.into(), address.unwrap_or(host).into(), port))
        };
        (0..hosts.len().max(addresses.len())).map(host).collect()
    }

    pub fn password(&self, host: &str, port: u16) -> Result<String> {
        let missing =
            |why: &str| Error::refused(format!("the server wants a password; put it in PGPASSWORD or ~/.pgpass{why}"));
        if let Some(password) = self.get("password") {
            return Ok(password.into());
        }
        let path = self.file("passfile", ".pgpass").ok_or_else(|| missing(""))?;
        if path.metadata().doing("read", &path)?.permissions().mode() & 0o077 != 0 {
            return Err(missing(&format!(". Others can read {}, so it is not used; chmod 600 it", path.display())));
        }
        let (port, local) = (port.to_string(), if host.starts_with('/') { "localhost" } else { host });
        let matching = |line: &str| {
            let (mut fields, mut characters) = (vec![String::new()], line.chars());
            while let Some(character) = characters.next() {
                match character {
                    ':' => fields.push(String::new()),
                    _ => fields.last_mut()?.extend(if character == '\\' { characters.next() } else { Some(character) }),
                }
            }
            let wanted =
                [[host, local], [&port; 2].map(String::as_str), [self.get("dbname")?; 2], [self.get("user")?; 2]];
            fields
                .iter()
                .zip(wanted)
                .all(|(field, wanted)| field == "*" || wanted.contains(&&**field))
                .then(|| fields.get(4).cloned())?
        };
        fs::read_to_string(&path).doing("read", &path)?.lines().find_map(matching).ok_or_else(|| missing(""))
    }
}
