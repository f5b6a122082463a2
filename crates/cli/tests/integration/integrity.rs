//! Pending tables, SET INTEGRITY, and `longshore integrity`.

use crate::support::{Run, Scratch, lines};

fn family() -> Scratch {
    let scratch = Scratch::new();
    scratch.sql(
        "CREATE TABLE app.p (id INT PRIMARY KEY);
         CREATE TABLE t (id INT PRIMARY KEY, p INT, CONSTRAINT fk_p FOREIGN KEY (p) REFERENCES app.p, CONSTRAINT ck CHECK (id < 100));
         CREATE TABLE g (t INT REFERENCES t);
         CREATE TABLE bad (id INT, p INT, at TIMESTAMP, why CLOB(32K))",
    );
    scratch
}

fn load(scratch: &Scratch, table: &str, rows: &str, args: &[&str]) -> Run {
    scratch.write("in.csv", rows);
    scratch.run(&[&["load", "in.csv", "--no-header", "--into", table], args].concat())
}

fn pending(scratch: &Scratch) -> String {
    scratch.sql("SELECT tabname FROM syscat.tables WHERE status = 'C' ORDER BY 1").trim().replace('\n', " ")
}

#[test]
fn a_load_checks_at_once_if_it_can_and_else_leaves_its_table_pending() {
    let scratch = family();
    load(&scratch, "t", "1,1\n2,2\n", &[]).exits(0).says("pending, as its parent app.p has no rows");
    for args in [&["sql", "SELECT * FROM t"][..], &["export", "t", "t.csv"], &["sql", "DELETE FROM t"]] {
        scratch.run(args).exits(4).says("SQL0668N").says("SET INTEGRITY FOR t IMMEDIATE CHECKED");
    }
    load(&scratch, "g", "1\n", &[]).exits(0).says("its parent t is pending");
    scratch.run(&["sql", "SET INTEGRITY FOR g IMMEDIATE CHECKED"]).exits(4).says("SQL3608N");
    load(&scratch, "app.p", "1\n2\n", &[]).exits(0);
    load(&scratch, "t", "3,\n", &[]).exits(0);
    assert_eq!((pending(&scratch), scratch.rows()), ("G".into(), "1,1\n2,2\n3,\n".into()));
    load(&scratch, "t", "4,7\n5,7\n", &[]).exits(2).says("2 rows violate PUBLIC.T.FK_P").says("(p) = (7)");
    assert_eq!(
        (scratch.describe()["state"].as_str(), scratch.describe()["rows"].as_u64()),
        (Some("set integrity pending"), Some(5))
    );
    scratch.sql("INSERT INTO app.p VALUES 7");
    scratch.run(&["integrity"]).exits(0).says("Checked the last 2 rows of table t");
    load(&scratch, "app.p", "1\n", &["--replace"]).exits(0).says("children of app.p are now");
    assert_eq!(pending(&scratch), "T");
}

#[test]
fn violating_rows_move_only_to_an_exception_table() {
    let scratch = family();
    scratch.sql("INSERT INTO app.p VALUES 1, 2; INSERT INTO t VALUES (1, 1), (2, 2); INSERT INTO g VALUES 1, 2");
    load(&scratch, "app.p", "1\n", &["--replace"]).exits(0);
    load(&scratch, "t", "100,9\n1,1\n", &["--exception", "bad"]).exits(2);
    let set = |rest: &str| scratch.run(&["sql", &format!("SET INTEGRITY FOR {rest}")]);
    set("t IMMEDIATE CHECKED").exits(4).says("SQL3603N").says("2 rows violate PUBLIC.T.FK_P").says("(2), (9)");
    set("t IMMEDIATE CHECKED FOR EXCEPTION IN t USE g").exits(4).says("SQL3604N");
    set("t IMMEDIATE CHECKED FOR EXCEPTION IN g USE bad").exits(4).says("SQL3606N");
    set("g IMMEDIATE CHECKED").exits(4).says("SQL3600N");
    set("t IMMEDIATE CHECKED FOR EXCEPTION IN t USE bad").exits(2).says("SQL3602W").says("SQL3601W");
    assert_eq!(
        scratch.sql("SELECT id, p, why FROM bad WHERE at IS NOT NULL"),
        "1,1,00001I0000500001\n2,2,00001F00013PUBLIC.T.FK_P\n100,9,00002F00013PUBLIC.T.FK_P : K00011PUBLIC.T.CK\n"
    );
    assert_eq!((scratch.rows(), pending(&scratch)), ("1,1\n".into(), "G".into()));
    scratch.run(&["integrity", "--exceptions"]).exits(2).says("Moved 1 row from table g to G_EXC");
    assert_eq!(scratch.sql("SELECT t FROM g; SELECT t FROM g_exc"), "1\n2\n");
}

#[test]
fn off_and_unchecked_change_only_the_state() {
    let scratch = family();
    let marks =
        || scratch.sql("SELECT access_mode, substr(const_checked, 1, 2) FROM syscat.tables WHERE tabname = 'T'");
    scratch.sql("INSERT INTO t VALUES (1, NULL)");
    scratch.run(&["sql", "SET INTEGRITY FOR t OFF READ ACCESS"]).exits(2).says("SQL3601W");
    assert_eq!((marks(), scratch.rows(), pending(&scratch)), ("R,NN\n".into(), "1,\n".into(), "G T".into()));
    load(&scratch, "t", "2,5\n", &["--no-check"]).exits(0);
    scratch.sql("SET INTEGRITY FOR t FOREIGN KEY IMMEDIATE UNCHECKED");
    assert_eq!(marks(), "N,UN\n");
    scratch.sql("SET INTEGRITY FOR t FOREIGN KEY, CHECK, g ALL IMMEDIATE UNCHECKED");
    assert_eq!((marks(), scratch.rows()), ("F,UU\n".into(), "1,\n2,5\n".into()));
    load(&scratch, "t", "3,\n", &["--no-check"]).exits(0);
    scratch.run(&["sql", "SET INTEGRITY FOR t IMMEDIATE CHECKED NOT INCREMENTAL"]).exits(4).says("(p) = (5)");
    scratch.run(&["sql", "SET INTEGRITY FOR t IMMEDIATE CHECKED INCREMENTAL"]).exits(2).says("SQL1594W");
}

#[test]
fn a_plan_joins_cycles_and_a_failure_stops_only_what_depends_on_it() {
    let scratch = family();
    scratch.sql(
        "CREATE TABLE a (id INT PRIMARY KEY, b INT, p INT REFERENCES app.p); CREATE TABLE \"it's\" (id INT PRIMARY KEY, a INT REFERENCES a);
         ALTER TABLE a ADD FOREIGN KEY (b) REFERENCES \"it's\"; INSERT INTO app.p VALUES 1",
    );
    for (table, rows) in [("t", "1,2\n"), ("g", "1\n"), ("a", "1,2,1\n"), ("\"it's\"", "2,1\n")] {
        load(&scratch, table, rows, &["--no-check"]).exits(0);
    }
    let plan = |args: &[&str]| scratch.run(&[&["integrity"], args].concat()).exits(0).stdout;
    assert_eq!(plan(&["g", "--dry-run"]), "t (1 rows)\n  g (1 rows)\n");
    assert!(plan(&["--dry-run", "dot"]).contains(r#"[label="a, \"it's\""]"#));
    let tasks = plan(&["--all", "--dry-run=tasks"]);
    assert!(
        tasks.contains(r#"db2 'SET INTEGRITY FOR "PUBLIC"."A", "PUBLIC"."it'\''s" IMMEDIATE CHECKED'@@2;!;!512"#),
        "{tasks}"
    );
    assert!(tasks.ends_with("\"G\" IMMEDIATE CHECKED'@@3;!;!512\n"));
    scratch.run(&["integrity"]).exits(4).says("Failed: t").says("Not checked, as a parent has failed: g");
    assert_eq!(pending(&scratch), "G T");
}

#[test]
fn keys_spill_and_long_chains_end() {
    let scratch = Scratch::with_table("id VARCHAR(99) PRIMARY KEY, up VARCHAR(99) REFERENCES t");
    let key = |n: u64| format!("{n:090}");
    // The last 3,000 rows hang, one from the other, on a row that is not there.
    let row = |n| format!("{},{}", key(n), key(if n < 297_000 { n * 7 % 297_000 } else { n + 1 }));
    scratch.load(lines(0..300_000, row), &["--no-header", "--no-check"]).exits(0);
    scratch.run(&["integrity", "--memory", "32M"]).exits(4).says("1 row violates");
    scratch.run(&["integrity", "--exceptions"]).exits(2).says("Moved 3000 rows");
}

#[test]
fn a_child_with_nothing_to_check_does_not_fail_for_another_parent() {
    let scratch = family();
    scratch.sql("CREATE TABLE c (p INT REFERENCES app.p, t INT REFERENCES t); CREATE TABLE q (id INT PRIMARY KEY)");
    scratch.sql("ALTER TABLE c ADD FOREIGN KEY (p) REFERENCES q; SET INTEGRITY FOR q, t OFF CASCADE DEFERRED");
    scratch.run(&["integrity", "t", "--exceptions"]).exits(0);
    assert_eq!(pending(&scratch), "Q");
}

#[test]
fn an_exception_table_can_take_every_row() {
    let scratch = Scratch::with_table("n INT CHECK (n > 0), exception_time INT");
    scratch.load("0,1\n", &[]).exits(2);
    scratch.sql("CREATE TABLE e (n INT, exception_time INT) PARTITION BY RANGE (n) (STARTING 1 ENDING 9)");
    scratch.run(&["sql", "SET INTEGRITY FOR t IMMEDIATE CHECKED FOR EXCEPTION IN t USE e"]).exits(4).says("SQL3604N");
    scratch.run(&["integrity", "--exceptions="]).exits(8);
    scratch.run(&["integrity", "--exceptions"]).exits(2);
    assert_eq!(scratch.sql("SELECT n, exception_time FROM t_exc"), "0,1\n");
}
