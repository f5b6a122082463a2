//! A scratch folder to run the binary in.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use serde_json::Value;

const BINARY: &str = env!("CARGO_BIN_EXE_longshore");
/// `scripts/test` builds it.
pub const CLUSTER_BINARY: &str = concat!(env!("CARGO_BIN_EXE_longshore"), "-cluster");

/// With the variables that its commands get.
pub struct Scratch(tempfile::TempDir, pub Vec<(&'static str, String)>);

#[derive(Debug)]
pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn of(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code().unwrap_or(-1), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "{text:?} is not in:\n{}", self.stderr);
        self
    }

    /// Standard output has these texts, in this order.
    #[track_caller]
    pub fn prints(self, texts: &[&str]) -> Self {
        texts.iter().fold(&self.stdout[..], |rest, text| match rest.split_once(text) {
            Some((_, rest)) => rest,
            None => panic!("{text:?} is not in its place in:\n{}{}", self.stdout, self.stderr),
        });
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("no JSON in {self:?}"))
    }

    /// A load's `read`, `loaded`, `rejected` and `deleted`.
    pub fn counts(&self) -> [u64; 4] {
        ["read", "loaded", "rejected", "deleted"].map(|name| self.json()[name].as_u64().unwrap())
    }
}

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap(), Vec::new())
    }

    /// With a table `t` of these columns.
    pub fn with_table(columns: &str) -> Self {
        let scratch = Self::new();
        scratch.sql(&format!("CREATE TABLE t ({columns})"));
        scratch
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub fn bytes(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// Loads copies of a file with a few bytes changed or cut off, none of which may end in a crash.
    pub fn survives_damage(&self, whole: &[u8], args: &[&str], seed: u64, rounds: usize) {
        let mut random = fastrand::Rng::with_seed(seed);
        for round in 0..rounds {
            let mut damaged = whole.to_vec();
            for _ in 0..random.usize(1..4) {
                damaged[random.usize(..whole.len())] = [0, 1, 0x7F, 0xFF, b'9', random.u8(..)][random.usize(..6)];
            }
            damaged.truncate(if random.u8(..8) == 0 { random.usize(..whole.len()) } else { whole.len() });
            self.write("damaged", damaged);
            // The cap turns a huge allocation into a crash.
            let mut load = Command::new("sh");
            load.args(["-c", "ulimit -d 2000000; exec \"$0\" \"$@\"", BINARY]);
            load.args([&["load", "damaged", "--into", "-"], args].concat()).current_dir(self.0.path());
            let output = load.env_remove("LONGSHORE_DB").output().unwrap();
            let stderr = String::from_utf8_lossy(&output.stderr);
            assert!(
                matches!(output.status.code(), Some(0 | 2 | 4 | 8)) && !stderr.contains("panicked"),
                "round {round}: {stderr}"
            );
        }
    }

    pub fn command(&self, args: &[&str]) -> Command {
        self.program(BINARY, args)
    }

    /// Runs a shell script that finds the binary as `longshore` and as `db2`.
    pub fn shell(&self, script: &str) -> Run {
        std::fs::create_dir_all(self.path("bin")).unwrap();
        for (name, binary) in
            [("bin/longshore", BINARY), ("bin/db2", BINARY), ("bin/longshore-cluster", CLUSTER_BINARY)]
        {
            drop(std::os::unix::fs::symlink(binary, self.path(name)));
        }
        // Without a last command of its own, a shell may give way to the script's.
        let mut command = self.program("sh", &["-c", &format!("{script}\nexit $?")]);
        command.env("PATH", format!("{}:{}", self.path("bin").display(), std::env::var("PATH").unwrap()));
        feed(command, b"")
    }

    /// Builds a shared library from a C file under `tests`, and returns its path.
    pub fn compile(&self, source: &str, library: &str) -> String {
        let (source, library) =
            (format!("{}/tests/{source}", env!("CARGO_MANIFEST_DIR")), self.path(library).display().to_string());
        assert!(
            Command::new("cc")
                .args(["-std=gnu11", "-shared", "-fPIC", &source, "-ldl", "-o", &library])
                .status()
                .unwrap()
                .success()
        );
        library
    }

    /// Asks `longshore status` until it shows something, and returns that.
    pub fn await_status(&self, is_awaited: impl Fn(&Value) -> bool) -> Value {
        let ask =
            |_| (std::thread::sleep(std::time::Duration::from_millis(20)), self.run(&["status", "--json"]).json()).1;
        (0..3000).map(ask).find(is_awaited).expect("the status never came")
    }

    pub fn program(&self, program: &str, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(args).current_dir(self.0.path()).env_remove("LONGSHORE_DB");
        command
            .env("HOME", self.0.path())
            .env_remove("XDG_CONFIG_HOME")
            .env_remove("XDG_STATE_HOME")
            .env_remove("XDG_DATA_HOME")
            .env_remove("XDG_RUNTIME_DIR")
            .env_remove("LONGSHORE_CLUSTER")
            .env_remove("LONGSHORE_CLUSTER_TLS")
            .env_remove("DB2DBDFT")
            .env_remove("DB2OPTIONS")
            .envs(self.1.iter().cloned());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn run(&self, args: &[&str]) -> Run {
        feed(self.command(args), b"")
    }

    /// Loads bytes into `t` from a file, with a JSON summary.
    pub fn load(&self, bytes: impl AsRef<[u8]>, args: &[&str]) -> Run {
        self.write("in.csv", bytes);
        self.run(&[&["load", "in.csv", "--into", "t", "--json"], args].concat())
    }

    /// The same from a pipe.
    pub fn load_piped(&self, bytes: impl AsRef<[u8]>, args: &[&str]) -> Run {
        feed(self.command(&[&["load", "-", "--into", "t", "--json"], args].concat()), bytes.as_ref())
    }

    /// A query's rows as CSV.
    #[track_caller]
    pub fn sql(&self, statements: &str) -> String {
        self.run(&["sql", "--format", "csv", "-x", statements]).exits(0).stdout
    }

    #[track_caller]
    pub fn rows(&self) -> String {
        self.sql("SELECT * FROM t")
    }

    pub fn describe(&self) -> Value {
        self.run(&["describe", "t", "--json"]).exits(0).json()
    }

    /// One fact about each column of `t`.
    pub fn columns(&self, fact: &str) -> Vec<String> {
        let text = |value: &Value| value.as_str().map_or(value.to_string(), str::to_owned);
        self.describe()["columns"].as_array().unwrap().iter().map(|column| text(&column[fact])).collect()
    }

    /// The files of all tables that have this extension.
    pub fn stored(&self, extension: &str) -> Vec<PathBuf> {
        let inside =
            |folder: PathBuf| std::fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
        inside(self.path("longshore.db/tables"))
            .flat_map(inside)
            .filter(|file| file.extension().is_some_and(|own| own == extension))
            .collect()
    }
}

pub fn feed(mut command: Command, input: &[u8]) -> Run {
    let mut child = command.spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    std::thread::scope(|scope| {
        // A command that fails early does not read everything.
        scope.spawn(move || drop(stdin.write_all(input)));
        Run::of(child)
    })
}

/// A line for each number.
pub fn lines(numbers: std::ops::Range<u64>, line: impl Fn(u64) -> String) -> String {
    numbers.map(|number| line(number) + "\n").collect()
}
