//! A scheduler and two executors, as processes on loopback.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::process::Child;

use crate::support::{CLUSTER_BINARY, Scratch};

pub struct Cluster {
    pub address: String,
    /// The scheduler, and then the executors.
    pub nodes: Vec<Child>,
    home: Scratch,
}

impl Cluster {
    pub fn new() -> Self {
        Self::with(&[])
    }

    /// With variables that its nodes and the commands of its scratch folders get.
    pub fn with(variables: &[(&'static str, String)]) -> Self {
        let mut cluster = Self { address: String::new(), nodes: Vec::new(), home: Scratch::new() };
        cluster.home.1 = variables.to_vec();
        cluster.address = cluster.start(&["scheduler", "--listen", "127.0.0.1:0", "--patience", "7"]);
        for _ in 0..2 {
            cluster.start(&["executor", "--parallel", "1", "--scheduler", &cluster.address.clone()]);
        }
        cluster
    }

    fn start(&mut self, args: &[&str]) -> String {
        let (mut command, node) = (self.home.program(CLUSTER_BINARY, args), self.nodes.len());
        command.env("TMPDIR", self.home.path("")).stderr(File::create(self.home.path(format!("{node}.log"))).unwrap());
        self.nodes.push(command.spawn().expect("scripts/test builds longshore-cluster"));
        let line = BufReader::new(self.nodes[node].stdout.take().unwrap()).lines().next();
        line.unwrap_or_else(|| panic!("{}", self.log(node))).unwrap().replace("Listening on ", "")
    }

    pub fn log(&self, node: usize) -> String {
        self.home.read(&format!("{node}.log"))
    }

    /// How many tasks of some kind the executors have begun.
    pub fn tasks(&self, kind: &str) -> usize {
        (1..self.nodes.len()).map(|node| self.log(node).matches(&format!("Began a task of the {kind}")).count()).sum()
    }

    /// Some queries give the same rows here as on one machine, after some other statements.
    #[track_caller]
    pub fn agrees(&self, scratch: &Scratch, first: &[&str], queries: &[String]) {
        let script = format!("{}; {}", first.join(";"), queries.join("; VALUES '--';"));
        let run =
            |place: &str| scratch.run(&["sql", "--cluster", place, "--format", "csv", "-x", &script]).exits(0).stdout;
        let (here, there) = (run(""), run(&self.address));
        assert_eq!(there.split("--\n").count(), queries.len());
        for ((here, there), query) in here.split("--\n").zip(there.split("--\n")).zip(queries) {
            assert!(here == there, "{query}\n{here:.300}\n{there:.300}");
        }
    }

    /// A folder whose commands run on it.
    pub fn scratch(&self) -> Scratch {
        let mut scratch = Scratch::new();
        scratch.1 = [&self.home.1[..], &[("LONGSHORE_CLUSTER", self.address.clone())]].concat();
        scratch
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.nodes.iter_mut().for_each(|node| drop((node.kill(), node.wait())));
    }
}
