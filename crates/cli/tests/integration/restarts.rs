//! Going on from a consistency point.

use crate::support::{Scratch, lines};

const POINTS: [&str; 6] = ["--savecount", "1", "--chunk-size", "8K", "--rejects", "bad"];

/// Every hundredth record is bad, and some repeat a key from far earlier.
fn records(count: u64) -> String {
    lines(0..count, |n| match n % 100 {
        7 => format!("{n},too long for it"),
        9 if n > count / 2 => format!("{},again", n - count / 2),
        _ => format!("{n},v{}", n % 13),
    })
}

#[test]
fn a_killed_load_goes_on_to_the_result_of_one_that_was_not() {
    let columns = "n INT NOT NULL PRIMARY KEY, s VARCHAR(5), id INT GENERATED ALWAYS AS IDENTITY";
    let (whole, killed) = (Scratch::with_table(columns), Scratch::with_table(columns));
    let args = [&["load", "in.csv", "--into", "t", "--columns", "n,s", "--json"], &POINTS[..]].concat();
    for scratch in [&whole, &killed] {
        scratch.write("in.csv", records(300_000));
        scratch.sql("INSERT INTO t (n, s) VALUES (-1, 'old')");
    }
    let (counts, resume) = (whole.run(&args).exits(2).counts(), [&args[..], &["--resume"]].concat());
    let mut kept = 0;
    for args in [&args, &resume] {
        let mut child = killed.command(args).spawn().unwrap();
        let rows = |status: &serde_json::Value| {
            status["utilities"][0]["phases"].as_array()?.iter().find(|phase| phase["phase"] == "LOAD")?["completed"]
                .as_u64()
        };
        killed.await_status(|status| rows(status).is_some_and(|rows| rows > kept + 5000));
        killed.run(&resume).exits(4).says("still running");
        child.kill().and_then(|()| child.wait()).unwrap();
        let now = killed.run(&["status", "--json"]).json();
        assert!(now["utilities"][0].is_null() && now["stopped"][0]["records"].as_u64().unwrap() > kept, "{now}");
        kept = now["stopped"][0]["records"].as_u64().unwrap();
        // This sweeps the table's folder.
        assert_eq!(killed.sql("REORG TABLE t; SELECT * FROM t"), "-1,old,1\n");
    }
    let run = killed.run(&resume).exits(2);
    assert_eq!((run.counts(), run.json()["resumed_after"].as_u64()), (counts, Some(kept)));
    assert!(
        killed.rows() == whole.rows()
            && ["bad", "bad.reasons.csv"].iter().all(|file| killed.read(file) == whole.read(file))
    );
    assert_eq!(killed.run(&resume).exits(0).counts(), [0; 4]);
    assert!(killed.rows() == whole.rows() && killed.run(&["status", "--json"]).json()["stopped"][0].is_null());
}

#[test]
fn every_kind_of_file_goes_on_in_its_middle_also_into_a_new_table() {
    let scratch = Scratch::with_table("n INT, s VARCHAR(20)");
    scratch.load(records(6000), &[]).exits(0);
    scratch.sql("CREATE TABLE u (n INT, s VARCHAR(5))");
    for (file, control) in
        [("a.csv", None), ("a.csv.gz", None), ("a.ixf", None), ("a.parquet", None), ("a.bin", Some("a.ctl"))]
    {
        let control = Vec::from_iter(control.into_iter().flat_map(|path| ["--control", path]));
        scratch.run(&[&["export", "t", file], &control[..]].concat()).exits(0);
        let load = |more: &[&str]| {
            scratch.run(
                &[&["load", file, file, "--into", "u", "--replace", "--json"], &control[..], &POINTS, more].concat(),
            )
        };
        load(&["--max-rejects", "100"]).exits(4);
        let run = load(&["--max-rejects", "200", "--resume"]).exits(2);
        assert!(
            run.counts() == [12_000, 11_880, 120, 0] && run.json()["resumed_after"].as_u64() > Some(0),
            "{file}: {run:?}"
        );
        assert!(
            scratch.sql("SELECT * FROM u") == scratch.sql("SELECT * FROM t WHERE length(s) < 6").repeat(2),
            "{file}"
        );
    }
    let text = format!("a,b\n0.5,007\n{}x\n3,4\n", lines(0..9000, |n| format!("{n},{n}")));
    scratch.write("new.csv", &text);
    scratch.run(&[&["load", "new.csv", "--max-rejects", "0"], &POINTS[..]].concat()).exits(4);
    scratch.sql("CREATE TABLE other AS SELECT * FROM t");
    scratch.run(&[&["load", "new.csv", "--resume"], &POINTS[..]].concat()).exits(2).says("Went on from");
    assert_eq!(scratch.sql("SELECT count(*), sum(a), min(b) FROM new"), "9002,40495503.5,0\n");
}

#[test]
fn restart_repeats_the_mode_refuses_a_changed_input_and_terminate_frees_the_space() {
    let scratch = Scratch::with_table("n INT, s VARCHAR(200)");
    scratch.sql("INSERT INTO t VALUES (-1, 'old')");
    let (text, files) = (lines(0..70_000, |n| format!("{n},{n:0200}")) + "x,y\n", scratch.stored("segment"));
    let load = |clauses: &str| {
        scratch.shell(&format!(
            "db2 load from in.del of del savecount 1 {clauses} into t; rc=$?; db2 load query table t; exit $rc"
        ))
    };
    scratch.write("in.del", &text);
    load("restart").exits(4).prints(&["SQL27902N", "Normal"]);
    load("warningcount 1 replace").exits(4).prints(&["SQL3502N", "Tablestate:\n  Load Pending"]);
    scratch.write("in.del", text.replace("x,y", "7,y"));
    load("restart").exits(4).prints(&["have changed"]);
    load("terminate").exits(0).prints(&["Normal"]);
    assert_eq!((scratch.stored("segment"), scratch.rows()), (files, "-1,old\n".into()));
    scratch.write("in.del", &text);
    load("warningcount 1 replace").exits(4);
    let run = load("restart").exits(2).prints(&["read         = 70001", "rejected     = 1", "Normal"]);
    assert!(!run.stdout.contains("skipped      = 0"));
    assert_eq!(scratch.sql("SELECT count(*), count(DISTINCT n), min(n) FROM t"), "70000,70000,0\n");
    load("restart").exits(4).prints(&["SQL27902N"]);
    scratch.load_piped("1,a\n", &["--resume"]).exits(8).says("cannot be read twice");
}

#[test]
fn resume_knows_whether_its_own_load_has_committed() {
    let scratch = Scratch::with_table("n INT");
    scratch.load("1\nx\n", &["--no-header"]).exits(2);
    let load = |more| scratch.run(&["load", "in.csv", "--into", "t", "--no-header", more]);
    scratch.sql("REORG TABLE t");
    load("--resume").exits(0).says("Nothing was left to do");
    assert_eq!(scratch.rows(), "1\n");
    scratch.sql("DELETE FROM t");
    load("--max-rejects=0").exits(4);
    load("--resume").exits(2);
    assert_eq!(scratch.rows(), "1\n");
}

#[test]
fn a_load_does_not_go_on_under_other_rules() {
    let scratch = Scratch::with_table("n INT, s VARCHAR(5)");
    scratch.write("in.csv", records(6000));
    let load = |more| scratch.run(&[&["load", "in.csv", "--into", "t", more], &POINTS[..]].concat());
    load("--max-rejects=50").exits(4);
    scratch.sql("ALTER DATABASE SET LENIENT ON");
    load("--resume").exits(4).says("LENIENT setting has changed");
}
