//! One PostgreSQL on loopback for all tests, each of which gets a database of its own.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::support::{Run, Scratch};

pub const PASSWORD: &str = "hunter2";

/// Prints the server's folder, and stops it when its input ends, as that does with this process.
const SCRIPT: &str = r#"
    set -e
    PATH=$PATH:$(ls -d /usr/lib/postgresql/*/bin 2>/dev/null | sort -V | tail -1)
    folder=$(mktemp -d); cd "$folder"; echo hunter2 > password
    openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext subjectAltName=DNS:localhost -keyout key -out certificate 2>/dev/null
    chmod 600 key; as=
    if [ "$(id -u)" = 0 ]; then chown -R nobody .; as="setpriv --reuid=nobody --regid=nogroup --clear-groups"; fi
    $as initdb -D data -U me --pwfile password -A scram-sha-256 -E UTF8 --locale=C --no-sync >/dev/null
    $as pg_ctl -D data -w -l log start -o "-p $0 -h 127.0.0.1 -k $folder -F -c ssl=on -c ssl_cert_file=$folder/certificate -c ssl_key_file=$folder/key" >/dev/null
    echo "$folder"
    exec >/dev/null 2>&1
    read -r _ || true
    $as pg_ctl -D data -m immediate stop; rm -rf "$folder"
"#;

pub struct Postgres {
    pub port: u16,
    /// Where its socket and its certificate are.
    pub folder: &'static str,
    pub database: String,
}

impl Postgres {
    /// A new database, in which these statements have run.
    pub fn with(statements: &str) -> Self {
        static SERVER: OnceLock<(u16, String, Child)> = OnceLock::new();
        static DATABASES: AtomicUsize = AtomicUsize::new(0);
        let (port, folder, _) = SERVER.get_or_init(|| {
            let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
            let mut command = Command::new("sh");
            let mut child = command
                .args(["-c", SCRIPT, &port.to_string()])
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .spawn()
                .unwrap();
            let folder = BufReader::new(child.stdout.take().unwrap()).lines().next();
            (port, folder.expect("PostgreSQL has not started; scripts/test installs it").unwrap(), child)
        });
        let (mut server, database) = (
            Self { port: *port, folder, database: "postgres".into() },
            format!("d{}", DATABASES.fetch_add(1, Relaxed)),
        );
        server.sql(&format!("CREATE DATABASE {database}"));
        server.database = database;
        server.sql(statements);
        server
    }

    pub fn url(&self) -> String {
        format!("postgres://me:{PASSWORD}@127.0.0.1:{}/{}", self.port, self.database)
    }

    /// Its connection string without a driver.
    pub fn keywords(&self) -> String {
        format!("Server=127.0.0.1;Port={};Database={};UID=me;PWD={PASSWORD}", self.port, self.database)
    }

    /// The same as a shell command that sets libpq's variables.
    pub fn exports(&self) -> String {
        format!(
            "export PGHOST=127.0.0.1 PGPORT={} PGDATABASE={} PGUSER=me PGPASSWORD='{PASSWORD}'",
            self.port, self.database
        )
    }

    pub fn odbc(&self) -> String {
        format!("odbc:Driver={{PostgreSQL Unicode}};{}", self.keywords())
    }

    /// What psql prints.
    #[track_caller]
    pub fn sql(&self, statements: &str) -> String {
        let mut psql = Command::new("psql");
        psql.args(["-XAtq", "-P", "null=NULL", "-c", statements, &self.url()])
            .env("PGTZ", "UTC")
            .env("PGCLIENTENCODING", "UTF8");
        Run::of(psql.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()).exits(0).stdout
    }

    pub fn tables(&self) -> String {
        self.sql("SELECT string_agg(tablename, ' ' ORDER BY tablename) FROM pg_tables WHERE schemaname = 'public'")
            .trim()
            .into()
    }
}

impl Scratch {
    /// Loads a query's rows into `t`, in place of any that it has.
    pub fn pull(&self, from: &str, query: &str, args: &[&str]) -> Run {
        self.run(&[&["load", "--from", from, "--query", query, "--into", "t", "--replace"], args].concat())
    }
}
