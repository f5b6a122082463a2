//! IMPORT, which gives what inserting its rows one by one would.

use crate::support::{Scratch, lines};

#[test]
fn random_imports_equal_inserting_and_updating_row_by_row() {
    for seed in 0..8 {
        let (mut random, updates) = (fastrand::Rng::with_seed(seed), seed % 2 == 0);
        let unique = if seed % 4 < 2 { "UNIQUE" } else { "" };
        let scratch = Scratch::new();
        scratch.sql(&format!(
            "CREATE TABLE p (id INT NOT NULL PRIMARY KEY); INSERT INTO p VALUES (0), (1), (2), (3);
             CREATE TABLE t (id INT NOT NULL PRIMARY KEY, code INT NOT NULL {unique}, p INT REFERENCES p, n INT CHECK (n > 0))"
        ));
        let mut table: Vec<[u32; 4]> = Vec::new();
        for _ in 0..3 {
            let rows = Vec::from_iter(
                (0..60).map(|_| [random.u32(..50), random.u32(..120), random.u32(..5), random.u32(..9)]),
            );
            let [mut inserted, mut updated, mut rejected] = [0; 3];
            for row in &rows {
                let same = table.iter().position(|old| old[0] == row[0]);
                let clashes = !unique.is_empty() && table.iter().any(|old| old[1] == row[1] && old[0] != row[0]);
                if row[2] > 3 || row[3] == 0 || clashes || same.is_some() && !updates {
                    rejected += 1;
                    continue;
                }
                *same.map(|at| table.remove(at)).map_or(&mut inserted, |_| &mut updated) += 1;
                table.push(*row);
            }
            let text = |rows: &[[u32; 4]]| {
                String::from_iter(rows.iter().map(|row| row.map(|n| n.to_string()).join(",") + "\n"))
            };
            scratch.write("in.del", text(&rows));
            let mode = if updates { "insert_update" } else { "insert" };
            let counters = format!(
                "inserted     = {inserted}\nNumber of rows updated      = {updated}\nNumber of rows rejected     = {rejected}\n"
            );
            let run = scratch
                .shell(&format!("db2 import from in.del of del modified by dumpfile=bad {mode} into t"))
                .exits(2)
                .prints(&[&counters]);
            assert_eq!((scratch.rows(), scratch.read("bad").lines().count()), (text(&table), rejected), "seed {seed}");
            assert_eq!(run.stdout.matches("SQL3148W").count(), rejected);
        }
    }
}

#[test]
fn a_row_goes_with_the_rejected_row_that_it_refers_to() {
    let scratch =
        Scratch::with_table("id INT NOT NULL PRIMARY KEY CHECK (id <> 2), boss INT REFERENCES t, code INT UNIQUE");
    scratch.write("in.del", "4,3,\n3,2,\n2,1,\n1,,7\n5,1,7\n6,5,\n7,1,\n");
    scratch.run(&["sql", "IMPORT FROM in.del OF DEL INSERT INTO t"]).exits(2);
    assert_eq!(scratch.rows(), "1,,7\n7,1,\n");
}

#[test]
fn the_modes_create_replace_and_refuse_what_would_lose_values() {
    let scratch = Scratch::with_table("id INT NOT NULL PRIMARY KEY, s VARCHAR(5) DEFAULT 'x'");
    scratch.sql("INSERT INTO t VALUES (1, 'a'), (2, 'b'); EXPORT TO t.ixf OF IXF SELECT * FROM t; EXPORT TO t.del OF DEL SELECT id FROM t");
    scratch.sql("IMPORT FROM t.ixf OF IXF CREATE INTO u IN space; INSERT INTO u (id) VALUES (3); IMPORT FROM t.ixf OF IXF REPLACE_CREATE INTO v");
    assert_eq!(
        scratch.sql("SELECT * FROM u; IMPORT FROM t.ixf OF IXF REPLACE_CREATE INTO u; SELECT * FROM u"),
        "1,a\n2,b\n3,x\n1,a\n2,b\n"
    );
    scratch.sql("CREATE TABLE child (id INT REFERENCES v, s CHAR)");
    for (statement, says) in [
        ("t.ixf OF IXF CREATE INTO u", "SQL0601N"),
        ("t.del OF DEL CREATE INTO w", "SQL3303N"),
        ("t.ixf OF IXF REPLACE INTO v", "SQL3201N"),
        ("t.ixf OF IXF INSERT_UPDATE INTO child", "no primary key"),
        ("t.del OF DEL INSERT_UPDATE INTO t (id)", "no value for column s"),
    ] {
        scratch.run(&["sql", &format!("IMPORT FROM {statement}")]).exits(4).says(says);
    }
    assert_eq!(scratch.rows(), "1,a\n2,b\n");
}

#[test]
fn skipcount_and_rowcount_pick_records_and_need_no_end_of_the_input() {
    let scratch = Scratch::with_table("n INT, s VARCHAR(200)");
    let line = |n| format!("{},{n:0200}", if n % 10_000 == 0 { "x".into() } else { format!("{n}") });
    scratch.write("in.del", lines(1..60_000, line));
    let import = "db2 import from in.del of del skipcount 25000 rowcount 20000 replace into t";
    scratch.shell(import).exits(2).prints(&[
        "row \"30000\"",
        "row \"40000\"",
        "read         = 45000",
        "skipped      = 25000",
        "inserted     = 19998",
    ]);
    assert_eq!(scratch.sql("SELECT min(n), max(n), count(*) FROM t"), "25001,45000,19998\n");
    scratch.shell("yes 1,a | db2 load from /dev/stdin of del rowcount 3 replace into t").exits(0).prints(&["SQL3503W"]);
    assert_eq!(scratch.rows(), "1,a\n".repeat(3));
}

#[test]
fn a_view_and_a_long_value_are_refused_in_few_words() {
    let scratch = Scratch::with_table("s VARCHAR(3)");
    scratch.sql("CREATE VIEW v AS SELECT * FROM t");
    scratch.write("v.csv", "a\n");
    scratch.run(&["load", "v.csv"]).exits(4).says("v is a view");
    assert!(scratch.run(&["sql", "INSERT INTO t VALUES repeat('x', 5000)"]).exits(4).stderr.len() < 300);
}
