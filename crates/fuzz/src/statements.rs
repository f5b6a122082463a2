//! Statements, which run on a small database.

use std::path::Path;

use longshore_core::{Batch, Column, Result};
use longshore_ops::Resources;
use longshore_sql::{ResultSink, Script, Session, zos};

const TABLE: &str = "CREATE TABLE t (n INT NOT NULL PRIMARY KEY, s VARCHAR(9), d DATE, m DECIMAL(9,2))";
/// These could lead out of the current folder or to a server, or ask for endless work.
const SHUNNED: [&str; 12] =
    ["/", "..", "~", "$", "odbc", "remote", "status", "utilities", "series", "range(", "repeat", "pad"];

struct Unseen;

impl ResultSink for Unseen {
    fn begin(&mut self, _: &[Column]) -> Result<()> {
        Ok(())
    }

    fn rows(&mut self, _: &Batch) -> Result<()> {
        Ok(())
    }

    fn end(&mut self) -> Result<()> {
        Ok(())
    }
}

fn with_session(input: &[u8], run: impl FnOnce(&str, &mut Session)) {
    let Ok(text) = str::from_utf8(input) else { return };
    let lower = text.to_lowercase();
    if SHUNNED.iter().any(|word| lower.contains(word)) || lower.contains("with") && lower.contains("union") {
        return;
    }
    for entry in std::fs::read_dir(".").unwrap().flatten() {
        drop(std::fs::remove_dir_all(entry.path()).or_else(|_| std::fs::remove_file(entry.path())));
    }
    std::fs::write("a", "1,a,2024-03-01,1.5\n2,,,\n2,x,y,z\n").unwrap();
    let session = &mut Session::on(Path::new("db"), Resources { parallel: 1, memory: None });
    Script::new(TABLE).for_each(|piece| drop(session.execute(&piece, &mut Unseen).unwrap()));
    run(text, session);
}

pub fn of_db2(input: &[u8]) {
    with_session(input, |text, session| {
        Script::new(text).take(4).for_each(|piece| drop(session.execute(&piece, &mut Unseen)))
    });
}

pub fn of_zos(input: &[u8]) {
    with_session(input, |text, session| {
        let mut data_sets = zos::DataSets::default();
        data_sets
            .files
            .extend([("SYSREC", "a"), ("SYSPUNCH", "b")].map(|(name, file)| (name.into(), vec![file.into()])));
        for statement in zos::statements(text).iter().flatten().take(4) {
            drop(zos::execute(statement, &mut data_sets, session, &mut Unseen));
        }
    });
}
