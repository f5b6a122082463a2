//! What other processes may do during a load, and what they see of it.

use std::io::Write;
use std::process::Child;

use crate::support::{Run, Scratch, lines};

/// A load that has begun, and waits for the rest of its input.
fn begun(scratch: &Scratch, args: &[&str], input: &str) -> Child {
    let mut child = scratch.command(args).spawn().unwrap();
    child.stdin.as_mut().unwrap().write_all(input.as_bytes()).unwrap();
    let is_it = |utility: &serde_json::Value| {
        utility["process"] == child.id() && utility["bytes_read"].as_u64() >= Some(input.len() as u64)
    };
    scratch.await_status(|status| status["utilities"].as_array().unwrap().iter().any(is_it));
    child
}

#[test]
fn each_share_level_keeps_out_what_it_says_and_names_its_holder() {
    let scratch = Scratch::with_table("n INT NOT NULL PRIMARY KEY");
    let others = [
        "SELECT * FROM t",
        "EXPORT TO x OF DEL SELECT * FROM t",
        "RUNSTATS ON TABLE t",
        "INSERT INTO t VALUES (3)",
        "LOAD FROM (VALUES 4) OF CURSOR INSERT INTO t",
    ];
    for (clause, allowed) in [("ALLOW NO ACCESS", 0), ("ALLOW READ ACCESS", 3), ("", 5)] {
        scratch.sql("TRUNCATE t; INSERT INTO t VALUES (1)");
        let load =
            begun(&scratch, &["sql", &format!("LOAD FROM /dev/stdin OF DEL INSERT INTO t {clause}")], "2\n3\n4\n");
        for (at, statement) in others.iter().enumerate() {
            match scratch.run(&["sql", "-x", "--lock-timeout", "0.05", statement]) {
                run if at < allowed => assert_eq!(run.exits(0).stdout.trim(), if at == 0 { "1" } else { "" }),
                run => drop(
                    run.exits(4)
                        .says("SQL0911N")
                        .says(&format!("table t is held by process {} (longshore sql LOAD", load.id())),
                ),
            }
        }
        Run::of(load).exits(if allowed == 5 { 2 } else { 0 });
        assert_eq!(scratch.sql("SELECT * FROM t ORDER BY n"), "1\n2\n3\n4\n");
    }
}

#[test]
fn a_dead_holder_frees_its_table_for_one_that_waits() {
    let scratch = Scratch::with_table("n INT");
    let mut holder = begun(&scratch, &["load", "-", "--into", "t", "--shrlevel", "none"], "1\n");
    scratch.write("in.csv", "2\n");
    let waiter = scratch.command(&["load", "in.csv", "--into", "t"]).spawn().unwrap();
    scratch.await_status(|status| {
        status["utilities"][1]["waiting_for"].as_str().is_some_and(|name| name.contains(&holder.id().to_string()))
    });
    scratch.shell("db2 set current lock timeout not wait; db2 'select * from t'").exits(4).prints(&["SQL0911N"]);
    holder.kill().and_then(|()| holder.wait()).unwrap();
    Run::of(waiter).exits(0);
    assert_eq!(scratch.rows(), "2\n");
}

#[test]
fn a_running_load_shows_its_phases_to_any_process() {
    let scratch = Scratch::with_table("n INT, s VARCHAR(9)");
    scratch.shell("db2 list utilities").exits(2).prints(&["SQL1611W"]);
    let load = begun(
        &scratch,
        &["load", "-", "--into", "t", "--chunk-size", "16K"],
        &format!("x,y\n{}", lines(0..90_000, |n| format!("{n},abc"))).replacen("x,y\n", "1,a\nx,y\n", 1),
    );
    scratch.await_status(|status| status["utilities"][0]["phases"][1]["completed"].as_u64() > Some(50_000));
    scratch.run(&["status"]).exits(0).prints(&[
        "LOAD FROM standard input INSERT INTO t",
        "Executing",
        "ANALYZE",
        "done",
        "LOAD",
        "rows",
    ]);
    let detail = [
        "Type                             = LOAD",
        "   Phase Number [Current]        = 2",
        "      Completed Work             = ",
    ];
    scratch.shell("db2 list utilities show detail; db2 load query table t").exits(0).prints(&detail).prints(&[
        "SQL3532I",
        "Number of rows rejected     = 1",
        "Number of warnings          = 1",
        "Tablestate:\n  Load in Progress",
    ]);
    Run::of(load).exits(2);
    scratch.run(&["status"]).exits(0).prints(&["No utility is running"]);
}
