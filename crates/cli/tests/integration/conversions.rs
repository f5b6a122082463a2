//! A file as the target of a load.

use crate::support::{Scratch, feed, lines};

#[test]
fn a_chain_of_conversions_keeps_every_value_and_makes_no_database() {
    let (scratch, csv) = (
        Scratch::new(),
        "id,price,day,name\n".to_owned() + &lines(0..5000, |n| format!("{n},{n}.50,2024-03-07,ö {n}")),
    );
    scratch.write("a.csv", &csv);
    for (from, to) in [("a.csv", "b.ixf"), ("b.ixf", "c.parquet"), ("c.parquet", "d.ixf.gz"), ("d.ixf.gz", "e.zos")] {
        scratch
            .run(&["load", from, "--into", to, "--chunk-size", "64K"])
            .exits(0)
            .says(&format!("Loaded 5,000 rows into {to}"));
    }
    let back = scratch.run(&["load", "e.zos", "--control", "e.zos.ctl", "--into", "-"]).exits(0).stdout;
    assert!(back == csv.replacen("id,price,day,name", "ID,PRICE,DAY,NAME", 1));
    let made =
        std::fs::read_dir(scratch.path("")).unwrap().filter(|file| file.as_ref().unwrap().file_name() != ".local");
    assert_eq!(made.count(), 6);
}

#[test]
fn a_late_value_in_a_pipe_still_sets_the_type() {
    let (scratch, csv) = (Scratch::new(), "n\n".to_owned() + &lines(0..9000, |n| format!("{n}.0")) + "late\n");
    feed(scratch.command(&["load", "-", "--into", "a.parquet", "--chunk-size", "1K"]), csv.as_bytes()).exits(0);
    assert!(scratch.run(&["load", "a.parquet", "--into", "-"]).stdout == csv);
}

#[test]
fn an_existing_file_is_overwritten_only_when_asked_and_rejects_are_kept_beside_it() {
    let scratch = Scratch::new();
    scratch.write("in", "a,b\n1,2\n3\n");
    scratch.write("out.del", "old");
    scratch.run(&["load", "in", "--into", "out.del"]).exits(4).says("--replace");
    scratch.run(&["load", "in", "--into", "out.del", "--replace"]).exits(4).says("no file was written");
    assert_eq!(scratch.read("out.del"), "old");
    let run = scratch.run(&[
        "load",
        "in",
        "--into",
        "out.del",
        "--replace",
        "--max-rejects",
        "1",
        "--into-modified-by",
        "coldel|",
        "--json",
    ]);
    assert_eq!(scratch.read(run.exits(2).json()["rejects"]["records"][0].as_str().unwrap()), "a,b\n3\n");
    assert_eq!(scratch.read("out.del"), "1|2\n");
    scratch.run(&["load", "out.del", "--into", "out.\"DEL\""]).exits(0).says("Created table");
}
