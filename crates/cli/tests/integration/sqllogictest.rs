//! The scripts in `tests/sql`, each statement in a process of its own, on one machine and on a cluster.

use std::io::Error;

use sqllogictest::{DB, DBOutput, DefaultColumnType, Runner};

use crate::nodes::Cluster;
use crate::support::Scratch;

struct Binary(Scratch);

impl DB for Binary {
    type Error = Error;
    type ColumnType = DefaultColumnType;

    fn run(&mut self, sql: &str) -> Result<DBOutput<DefaultColumnType>, Error> {
        let run = self.0.run(&["sql", "-x", sql]);
        let count = run.stderr.split(' ').find_map(|word| word.parse().ok());
        match run.code {
            0 | 2 if !run.stderr.is_empty() && run.stdout.is_empty() => {
                Ok(DBOutput::StatementComplete(count.unwrap_or(0)))
            }
            0 | 2 => Ok(DBOutput::Rows {
                types: Vec::new(),
                rows: run.stdout.lines().map(|line| line.split_whitespace().map(String::from).collect()).collect(),
            }),
            4 => Err(Error::other(run.stderr)),
            _ => panic!("{sql}: {run:?}"),
        }
    }
}

macro_rules! scripts {
    ($($name:ident),*) => {$(
        #[test]
        fn $name() {
            let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/sql/", stringify!($name), ".slt");
            for cluster in [None, Some(Cluster::new())] {
                let mut runner = Runner::new(|| async { Ok(Binary(cluster.as_ref().map_or_else(Scratch::new, Cluster::scratch))) });
                runner.run_file(path).unwrap_or_else(|error| panic!("{}", error.display(false)));
            }
        }
    )*};
}

scripts!(answers, catalog, constraints, db2, edits, select, subqueries, views);
