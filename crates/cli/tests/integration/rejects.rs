//! Nothing is lost: where rejects go, and when they fail a load.

use crate::support::{Scratch, lines};

const COLUMNS: &str = "id INT NOT NULL, price DECIMAL(5,2), note VARCHAR(5)";

#[test]
fn rejects_are_kept_with_their_reasons_and_can_be_loaded_once_mended() {
    let scratch = Scratch::with_table(COLUMNS);
    scratch.write("in.csv", "note,id,price\n\"a\nb\",1,1.5\nc,2,1.005\nd,,1\n");
    let run = scratch.run(&["load", "in.csv", "--into", "t", "--rejects", "bad.csv"]).exits(2);
    run.says("record 2 (in.csv, line 4), column price, value \"1.005\": DECIMAL(5,2) would have to round it; round it yourself");
    assert_eq!(scratch.read("bad.csv"), "note,id,price\nc,2,1.005\nd,,1\n");
    scratch.run(&["load", "bad.csv.reasons.csv", "--into", "why"]).exits(0);
    assert_eq!(scratch.sql("SELECT record, line, \"column\", \"value\" FROM why"), "2,4,price,1.005\n3,5,id,\n");

    scratch.write("bad.csv", scratch.read("bad.csv").replace("1.005", "1.01").replace(",,", ",3,"));
    scratch
        .run(&["load", "bad.csv", "--into", "t", "--rejects", "./bad.csv"])
        .exits(8)
        .says("would overwrite the input");
    scratch.run(&["load", "bad.csv", "--into", "t"]).exits(0);
    assert_eq!(scratch.rows(), "1,1.50,\"a\nb\"\n2,1.01,c\n3,1.00,d\n");
}

#[test]
fn without_a_place_for_rejects_the_summary_names_one() {
    let scratch = Scratch::with_table(COLUMNS);
    let paths = scratch.load("1,1,a\nx,1,a\n", &[]).exits(2).json()["rejects"].clone();
    assert_eq!(scratch.read(paths["records"][0].as_str().unwrap()), "x,1,a\n");
    assert!(scratch.read(paths["reasons"].as_str().unwrap()).contains("2,in.csv,2,id,x,"));
}

#[test]
fn too_many_rejects_leave_the_table_unchanged() {
    let scratch = Scratch::with_table(COLUMNS);
    let with_bad = |bad| lines(0..100, |n| if n < bad { "x,1,a".into() } else { format!("{n},1,a") });
    scratch.load("7,7,old\n", &[]).exits(0);
    scratch.load(with_bad(100), &[]).exits(4).says("every record was rejected");
    scratch.load(with_bad(3), &["--max-rejects", "2"]).exits(4).says("the table is unchanged");
    scratch.load(with_bad(3), &["--max-rejects", "2.5%"]).exits(4);
    scratch
        .load(with_bad(2), &["--replace"])
        .exits(4)
        .says("2 of 100 records were rejected, and --max-rejects allows 1%");
    assert_eq!(scratch.rows(), "7,7.00,old\n");
    assert_eq!(scratch.load(with_bad(1), &["--replace"]).exits(2).counts(), [100, 99, 1, 0]);
    assert_eq!(scratch.load(with_bad(2), &["--max-rejects", "2"]).exits(2).counts(), [100, 98, 2, 0]);
}

#[test]
fn a_timestamp_at_24_is_counted_as_changed() {
    let scratch = Scratch::with_table("t TIME, ts TIMESTAMP(0)");
    assert_eq!(scratch.load("24.00.00,2031-03-31-24.00.00\n", &[]).exits(0).json()["changed"], 1);
    assert_eq!(scratch.rows(), "24:00:00,2031-04-01 00:00:00\n");
}

#[test]
fn a_rejected_value_cannot_act_on_the_terminal() {
    let run = Scratch::with_table(COLUMNS).load("\x1B[2J,1,a\n", &[]).exits(4);
    assert!(!run.stderr.contains('\x1B'));
}

#[test]
fn rejects_do_not_overwrite_a_file_that_a_command_is_still_reading() {
    let scratch = Scratch::with_table(COLUMNS);
    scratch.write("bad", "x,1,a\n".to_owned() + &lines(0..400_000, |n| format!("{n},1,a")));
    let run =
        scratch.run(&["load", "--exec", "cat bad", "--into", "t", "--rejects", "bad", "--chunk-size", "64K", "--json"]);
    assert_eq!((run.exits(2).counts(), scratch.read("bad")), ([400_001, 400_000, 1, 0], "x,1,a\n".into()));
}

#[test]
fn duplicates_of_a_binary_input_are_named_for_the_csv_that_they_are() {
    let scratch = Scratch::with_table("n INT NOT NULL PRIMARY KEY");
    scratch.sql("INSERT INTO t VALUES 1; EXPORT TO t.ixf OF IXF SELECT * FROM t");
    scratch.run(&["load", "t.ixf"]).exits(2);
    scratch.sql("DELETE FROM t");
    scratch.shell("longshore load longshore.db/rejects/t-*[0-9].csv --into t").exits(0);
    assert_eq!(scratch.rows(), "1\n");
}

#[test]
fn a_load_fails_rather_than_lose_its_rejects() {
    let scratch = Scratch::with_table("n INT");
    scratch.write("in.csv", format!("1\n{}", "x\n".repeat(20_000)));
    scratch.run(&["load", "in.csv", "--into", "out.csv", "--rejects", "./out.csv"]).exits(8).says("the output");
    scratch.shell("(longshore load in.csv --into t --rejects -; echo $? > code) | head -1");
    assert_eq!(scratch.read("code"), "4\n");
}

#[test]
fn rejects_load_again_under_the_flags_that_skipped_a_title() {
    for (top, flags) in [("Prices\nof May\n", &["--skip", "2", "--delimiter", ":"][..]), ("sep=:\n", &[])] {
        let (scratch, flags) = (Scratch::with_table(COLUMNS), [flags, &["--rejects", "bad"]].concat());
        scratch.load(format!("{top}id:price:note\n1:1:a\n2:x:b\n3:x:c\n"), &flags).exits(2);
        scratch.load(scratch.read("bad").replace('x', "2"), &flags).exits(0);
        assert_eq!(scratch.rows(), "1,1.00,a\n2,2.00,b\n3,2.00,c\n");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_killed_load_leaves_no_draft_of_its_rejects() {
    use std::io::Write;
    let scratch = Scratch::with_table(COLUMNS);
    let mut load =
        scratch.command(&["load", "-", "--into", "t", "--rejects", "out/bad", "--chunk-size", "1K"]).spawn().unwrap();
    load.stdin.as_mut().unwrap().write_all("1,1,a\nx,1,a\n".repeat(10_000).as_bytes()).unwrap();
    scratch.await_status(|status| status["utilities"][0]["phases"][1]["completed"].as_u64() > Some(100));
    load.kill().and_then(|()| load.wait()).unwrap();
    assert_eq!(std::fs::read_dir(scratch.path("out")).unwrap().count(), 0);
}
