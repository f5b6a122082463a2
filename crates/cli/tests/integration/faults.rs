//! Deaths and failing disks at each step of a commit, after which a database is the old one or the new one.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use crate::support::{Scratch, feed, lines};

const STATE: &str = "SELECT status FROM syscat.tables ORDER BY tabname; SELECT dbpartitionnum(n), * FROM t ORDER BY n; SELECT n FROM e; SELECT count(*) FROM syscat.columns";

/// Builds the folder that a loss of power would leave: of each file and folder what was last synced, or else what it was before.
fn durable(path: &Path, before: &Path, synced: &HashMap<&str, Vec<u8>>, out: &Path) {
    let own = synced.get(path.to_str().unwrap());
    let name = |entry: fs::DirEntry| {
        format!("{}{}", entry.file_name().display(), if entry.path().is_dir() { "/" } else { "" })
    };
    let names: Vec<_> = match own {
        Some(listing) => String::from_utf8_lossy(listing).lines().map(String::from).collect(),
        None => fs::read_dir(before).into_iter().flatten().flatten().map(name).collect(),
    };
    fs::create_dir(out).unwrap();
    for name in names.iter().filter(|name| !name.starts_with('.')) {
        let [path, before, out] = [path, before, out].map(|folder| folder.join(name.trim_end_matches('/')));
        match synced.get(path.to_str().unwrap()) {
            _ if name.ends_with('/') => durable(&path, &before, synced, &out),
            bytes => fs::write(out, bytes.cloned().unwrap_or_else(|| fs::read(before).unwrap_or_default())).unwrap(),
        }
    }
}

fn survives(prepare: &str, args: &[&str], seed: u64) {
    let scratch = Scratch::new();
    scratch.write("old.del", lines(0..300, |n| format!("{n},{},old", n % 7)));
    scratch.write("new.csv", lines(280..900, |n| format!("{n},{},new {n}", n % 7)));
    scratch.sql(&format!(
        "CREATE TABLE t (n INT NOT NULL PRIMARY KEY, k INT, s VARCHAR(9)) DISTRIBUTE BY HASH (n); CREATE TABLE e LIKE t;
         LOAD FROM old.del OF DEL INSERT INTO t; DELETE FROM t WHERE n = 5; {prepare}"
    ));
    let (library, home) = (scratch.compile("faults/disk.c", "disk.so"), scratch.path("").canonicalize().unwrap());
    scratch.shell("mv longshore.db before").exits(0);
    let state = |database: &str| scratch.run(&["sql", "--db", database, STATE]).exits(0).stdout;
    let run = |fault: &str| {
        scratch
            .shell("rm -rf longshore.db durable powerless struck; mkdir durable; cp -R before longshore.db")
            .exits(0);
        let mut command = scratch.command(args);
        command.env("LD_PRELOAD", &library).env("FAULT", fault).env("DURABLE", home.join("durable"));
        let (run, log) = (feed(command, b""), fs::read_to_string(scratch.path("durable/log")).unwrap_or_default());
        let synced =
            log.lines().zip(0..).map(|(path, line)| (path, scratch.bytes(&format!("durable/{line}")))).collect();
        durable(&home.join("longshore.db"), &home.join("before"), &synced, &home.join("powerless"));
        (run, log.lines().count())
    };
    let ((_, syncs), old, new) = (run("none"), state("before"), state("longshore.db"));
    assert!(old != new && state("powerless") == new && syncs > 4, "{syncs}");
    let mut random = fastrand::Rng::with_seed(seed);
    let at_syncs = (1..=syncs).flat_map(|moment| ["kill", "fail"].map(|action| format!("sync {action} {moment}")));
    let at_writes =
        ["kill", "interrupt", "fail", "kill", "fail"].map(|action| format!("write {action} {}", random.usize(1..30)));
    for fault in at_syncs.chain(at_writes) {
        let (run, _) = run(&fault);
        assert!(matches!(run.code, -1 | 0 | 2 | 4) && !run.stderr.contains("panicked"), "{fault}: {run:?}");
        for database in ["longshore.db", "powerless"] {
            let now = state(database);
            assert!(now == new || now == old && !matches!(run.code, 0 | 2), "{fault}, {database}: {run:?}");
            scratch.run(&["check", "--db", database]).exits(0);
        }
        scratch.sql("TRUNCATE t; TRUNCATE e; DROP TABLE IF EXISTS u");
        assert_eq!([scratch.stored("segment"), scratch.stored("index")].concat().len(), 0, "{fault}");
    }
}

#[test]
fn an_append_is_whole_or_absent() {
    survives("", &["load", "new.csv", "--into", "t", "--chunk-size", "4K"], 1);
}

#[test]
fn a_replace_is_whole_or_absent() {
    survives("", &["load", "new.csv", "--into", "t", "--replace"], 2);
}

#[test]
fn set_integrity_moves_all_its_rows_or_none() {
    let prepare = "SET INTEGRITY FOR t OFF; ALTER TABLE t ADD CHECK (k > 0); SET INTEGRITY FOR t ALL IMMEDIATE UNCHECKED; SET INTEGRITY FOR t OFF READ ACCESS";
    survives(prepare, &["sql", "SET INTEGRITY FOR t IMMEDIATE CHECKED FOR EXCEPTION IN t USE e"], 3);
}

#[test]
fn a_reorg_is_whole_or_absent() {
    survives(
        "DROP TABLE t; CREATE TABLE t (n INT, s INT) DISTRIBUTE BY RANDOM; INSERT INTO t VALUES (1, 1), (2, 2), (3, 3), (4, 4), (5, 5)",
        &["sql", "REORG TABLE t"],
        4,
    );
}

#[test]
fn a_redistribution_is_whole_or_absent() {
    survives(
        "CREATE TABLE u AS (SELECT * FROM t) WITH DATA DISTRIBUTE BY HASH (n)",
        &["sql", "REDISTRIBUTE DATABASE PARTITIONS 3"],
        5,
    );
}

#[test]
fn eight_processes_at_once_lose_and_double_nothing() {
    let scratch = Scratch::with_table("n INT NOT NULL PRIMARY KEY, s VARCHAR(9)");
    scratch.sql("CREATE TABLE log (n INT) DISTRIBUTE BY RANDOM");
    let work = |worker: u64| {
        for round in 0..6 {
            // Each lot of a hundred keys is loaded by two processes.
            let (first, count) =
                (100 * (worker / 2 * 6 + round), "SELECT count(*) % 100, count(*) - count(DISTINCT n) FROM t");
            match worker {
                0..4 => assert!(matches!(
                    scratch.load_piped(lines(first..first + 100, |n| format!("{n},v{n}")), &[]).code,
                    0 | 2
                )),
                4 => drop(scratch.sql(&format!(
                    "INSERT INTO log VALUES ({round}); UPDATE t SET s = 'changed' WHERE n % 9 = {round}"
                ))),
                5 => drop(scratch.sql(&format!("REORG TABLE t; REORG TABLE log; INSERT INTO log VALUES ({round})"))),
                6 => assert_eq!(scratch.sql(count), "0,0\n"),
                _ => {
                    scratch.run(&["backup", &format!("copy{round}")]).exits(0);
                    assert_eq!(
                        scratch.run(&["sql", "--db", &format!("copy{round}"), "--format=csv", "-x", count]).stdout,
                        "0,0\n"
                    );
                }
            }
        }
    };
    std::thread::scope(|scope| (0..8).for_each(|worker| drop(scope.spawn(move || work(worker)))));
    assert_eq!(scratch.sql("SELECT count(*), sum(n) FROM t; SELECT count(*), sum(n) FROM log"), "1200,719400\n12,30\n");
    scratch.run(&["check"]).exits(0);
}
