//! The utility statements of Db2 for z/OS, and the ranges that their PART needs.

use crate::support::{Run, Scratch, lines};

fn utility(scratch: &Scratch, statements: &str, data_sets: &[&str]) -> Run {
    scratch.write("sysin", statements);
    scratch.run(&[vec!["zos", "sysin"], data_sets.iter().flat_map(|data_set| ["--dd", data_set]).collect()].concat())
}

fn with_parts() -> Scratch {
    let scratch = Scratch::new();
    scratch.sql(
        "CREATE TABLE t (n INT NOT NULL PRIMARY KEY, s VARCHAR(9) CHECK (s <> 'bad')) IN db.ts
         PARTITION BY (n ASC) (PARTITION 1 ENDING AT (9), PARTITION 2 ENDING AT (19), PARTITION 3 ENDING AT (29));
         INSERT INTO t VALUES (1, 'old'), (11, 'old'), (21, 'old')",
    );
    scratch
}

#[test]
fn each_part_has_its_own_input_and_mode_and_all_commit_at_once() {
    let scratch = with_parts();
    scratch.write("a", "1,new\n12,stray\n2,bad\n");
    scratch.write("b", "22,more\n21,again\n");
    let load = "LOAD DATA UNICODE FORMAT DELIMITED PARALLEL(0) SHRLEVEL REFERENCE LOG NO NOCOPYPEND -- tuning
          INTO TABLE t PART 1 REPLACE INDDN a DISCARDDN (d)
          INTO TABLE t PART 3 RESUME YES INDDN(b) DISCARDDN d (n, s)";
    utility(&scratch, load, &["A=a", "B=missing", "D=d"]).exits(4);
    utility(&scratch, load, &["A=a", "D=d"]).exits(8).says("--dd B=FILE");
    assert_eq!(scratch.rows(), "1,old\n11,old\n21,old\n");
    utility(&scratch, load, &["A=a", "B=b", "D=d"]).exits(2).says("(12) is outside part 1, ENDING (9)");
    assert_eq!(
        (scratch.rows(), scratch.read("d")),
        ("11,old\n21,old\n1,new\n22,more\n".into(), "12,stray\n2,bad\n21,again\n".into())
    );
    let from_cursor = "EXEC SQL DECLARE c1 CURSOR FOR SELECT 'cur' AS s, n + 12 AS n FROM t WHERE n = 1 ENDEXEC\nLOAD DATA INCURSOR(c1) INTO TABLE t PART 2";
    utility(&scratch, from_cursor, &[]).exits(4).says("part 2 of table t has rows");
    utility(&scratch, &format!("{from_cursor} REPLACE"), &[]).exits(0);
    assert_eq!(scratch.sql("SELECT * FROM t WHERE n BETWEEN 10 AND 19"), "13,cur\n");
    utility(&scratch, "LOAD DATA RESUME YES UNICODE FORMAT DELIMITED INTO TABLE t PART 4", &["SYSREC=a"])
        .exits(4)
        .says("no part 4");
    utility(&scratch, "TEMPLATE x DSN a\n LOAD DATA SHRLEVL NONE INTO TABLE t", &[])
        .exits(4)
        .says("found SHRLEVL on line 2, column 12");
    utility(&scratch, "LOAD DATA REPLACE INTO TABLE t\nREORG TABLESPACE a.b", &["SYSREC=a"])
        .exits(4)
        .says("found REORG on line 2");
}

#[test]
fn what_unload_writes_loads_by_what_it_punches() {
    let scratch = with_parts();
    scratch.sql("INSERT INTO t VALUES (12, NULL), (13, 'a;\"ü')");
    let all = scratch.rows();
    for form in ["", "EBCDIC CCSID(1141) NOPAD", "DELIMITED COLDEL ';'", "EBCDIC DELIMITED COLDEL X'4F'"] {
        let unload = format!(
            "UNLOAD TABLESPACE db.ts PUNCHDDN p PARALLEL 2 SHRLEVEL CHANGE ISOLATION UR {form} FROM TABLE t\nEXEC SQL DELETE FROM t ENDEXEC"
        );
        utility(&scratch, &unload, &["SYSREC=data", "P=punch"]).exits(0);
        scratch.run(&["zos", "punch", "--dd", "sysrec=data"]).exits(0);
        assert_eq!(scratch.rows(), all, "{form}");
    }
    let cards = [
        "TEMPLATE out DSN('some')",
        "UNLOAD TABLESPACE db.ts PART 2:3 UNLDDN out DELIMITED",
        " FROM TABLE t LIMIT 2 (s) WHEN (n <> 12)",
    ];
    utility(&scratch, &lines(0..3, |at| format!("{:72}0001000{at}", cards[at as usize])), &[]).exits(0);
    assert_eq!(scratch.read("some"), "\"old\"\n\"old\"\n");
}

#[test]
fn a_statement_takes_the_latest_template_and_the_current_schema() {
    let scratch = Scratch::with_table("n INT");
    scratch.sql("CREATE TABLE x.t (n INT); INSERT INTO t VALUES (7)");
    scratch.write("a", "1\n");
    scratch.write("b", "2\n");
    let load = "LOAD DATA INDDN f RESUME YES UNICODE FORMAT DELIMITED INTO TABLE t";
    let job = format!(
        "EXEC SQL SET SCHEMA x ENDEXEC TEMPLATE f DSN a {load} TEMPLATE f DSN b {load} UNLOAD DELIMITED FROM TABLE public.t\n/*\n"
    );
    utility(&scratch, &job, &["SYSREC=out"]).exits(0);
    assert_eq!((scratch.sql("SELECT * FROM x.t"), scratch.read("out")), ("1\n2\n".into(), "7\n".into()));
    utility(&scratch, &format!("TEMPLATE f DSN a\n/* next */\n{load}"), &[]).exits(4).says("a comment starts with --");
}

#[test]
fn a_table_takes_only_rows_within_its_ranges() {
    let cases: [(&str, &str, &[&str], &[&str]); 5] = [
        (
            "n INT",
            "(n) (STARTING (0) ENDING (30) EXCLUSIVE EVERY (10), PART p STARTING 40 EXCLUSIVE ENDING MAXVALUE IN ts)",
            &["0", "29", "41", "NULL"],
            &["-1", "30", "40"],
        ),
        (
            "n DECIMAL(30,1)",
            "(n NULLS FIRST) (STARTING MINVALUE, STARTING -1.5 ENDING 2)",
            &["NULL", "-9", "2"],
            &["2.1"],
        ),
        (
            "d DATE",
            "(d) (STARTING '1/31/2024' ENDING '12/31/2024' EVERY 1 MONTH)",
            &["'2024-01-31'", "'2024-12-31'"],
            &["'2024-01-30'", "'2025-01-01'", "NULL"],
        ),
        ("s CHAR(4)", "(s) (STARTING 'b' ENDING 'd')", &["'b'", "'d  '"], &["'a'", "'da'"]),
        (
            "a INT, b INT",
            "(a, b) (STARTING (1, 5) ENDING (2, MAXVALUE), ENDING (3, 1))",
            &["1, 5", "2, NULL", "3, 1"],
            &["1, 4", "3, 2"],
        ),
    ];
    for (columns, ranges, inside, outside) in cases {
        let scratch = Scratch::new();
        scratch.sql(&format!("CREATE TABLE t ({columns}) PARTITION BY RANGE {ranges}"));
        scratch.sql(&String::from_iter(inside.iter().map(|row| format!("INSERT INTO t VALUES ({row});"))));
        for row in outside {
            scratch.run(&["sql", &format!("INSERT INTO t VALUES ({row})")]).exits(4).says("SQL0327N");
        }
        if columns == "d DATE" {
            scratch
                .run(&["describe", "t"])
                .prints(&["PART 2 STARTING ('2024-02-29') ENDING ('2024-03-31') EXCLUSIVE", "PART 12"]);
        }
    }
    let scratch = with_parts();
    scratch.run(&["sql", "UPDATE t SET n = n + 9"]).exits(4).says("(30) is outside every range");
    scratch.run(&["sql", "ALTER TABLE t ADD PARTITION STARTING 25 ENDING 39"]).exits(4).says("overlaps");
    scratch.sql("ALTER TABLE t ADD PARTITION ENDING AT (39); UPDATE t SET n = n + 9");
    assert_eq!(scratch.load("39,in\n40,out\n", &[]).exits(2).counts(), [2, 1, 1, 0]);
}
