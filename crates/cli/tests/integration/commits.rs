//! All or nothing, and what a damaged database does.

use std::io::Write;

use crate::support::{Scratch, lines};

#[test]
fn a_killed_replace_leaves_the_old_rows_and_the_next_load_clears_up() {
    let scratch = Scratch::with_table("a INT");
    scratch.load("1\n2\n", &[]).exits(0);
    let mut child = scratch.command(&["load", "-", "--into", "t", "--replace", "--chunk-size", "4K"]).spawn().unwrap();
    // This is more than the pipe holds, so rows have been written by the time that it returns.
    child.stdin.as_mut().unwrap().write_all(lines(0..800_000, |n| n.to_string()).as_bytes()).unwrap();
    assert!(scratch.stored("segment").len() > 1);
    assert_eq!(scratch.rows(), "1\n2\n");
    child.kill().and_then(|()| child.wait()).unwrap();
    assert_eq!(scratch.rows(), "1\n2\n");
    scratch.load("3\n", &[]).exits(0);
    assert_eq!((scratch.rows(), scratch.stored("segment").len()), ("1\n2\n3\n".into(), 2));
}

#[test]
fn an_empty_pipe_does_not_replace_a_table_but_an_empty_file_does() {
    let scratch = Scratch::with_table("a INT");
    scratch.load("1\n", &[]).exits(0);
    scratch.load_piped("", &["--replace"]).exits(4).says("gave no records");
    scratch.load_piped("a\n", &["--replace"]).exits(4);
    assert_eq!(scratch.rows(), "1\n");
    scratch.run(&["load", "/dev/null", "--into", "t", "--replace"]).exits(0);
    assert_eq!((scratch.rows(), scratch.stored("segment").len()), (String::new(), 0));
}

#[test]
fn a_failed_load_creates_no_table_and_a_drop_frees_the_files() {
    let scratch = Scratch::new();
    scratch.load("a,b\n1,2\n3\n", &["--max-rejects", "0"]).exits(4);
    scratch.run(&["describe", "t"]).exits(4).says("does not exist");
    scratch.load("a,b\n1,2\n", &[]).exits(0);
    scratch.sql("DROP TABLE t");
    assert_eq!(std::fs::read_dir(scratch.path("longshore.db/tables")).unwrap().count(), 0);
}

#[test]
fn a_flipped_bit_or_a_cut_off_file_is_an_error_that_names_the_file() {
    let scratch = Scratch::with_table("a INT, b VARCHAR(9)");
    scratch.load(lines(0..500, |n| format!("{},{}", n * n, ["x", "yy"][n as usize % 2])), &[]).exits(0);
    for file in [scratch.stored("segment"), scratch.stored("dictionary")].concat() {
        let whole = std::fs::read(&file).unwrap();
        let flipped = |at: usize| [&whole[..at], &[whole[at] ^ 4], &whole[at + 1..]].concat();
        for damaged in
            [flipped(1), flipped(whole.len() - 20), flipped(whole.len() - 1), whole[..whole.len() / 2].to_vec()]
        {
            std::fs::write(&file, damaged).unwrap();
            scratch
                .run(&["sql", "SELECT * FROM t"])
                .exits(4)
                .says(file.file_name().unwrap().to_str().unwrap())
                .says("is damaged");
        }
        std::fs::write(&file, whole).unwrap();
    }
}

#[test]
fn a_newer_format_is_refused() {
    const USER_VERSION_LOW_BYTE: usize = 63;
    let scratch = Scratch::with_table("a INT");
    let mut catalog = std::fs::read(scratch.path("longshore.db/catalog.sqlite")).unwrap();
    catalog[USER_VERSION_LOW_BYTE] = 99;
    scratch.write("longshore.db/catalog.sqlite", catalog);
    scratch.run(&["describe"]).exits(4).says("has format version 99");
}

#[test]
fn a_database_whose_catalog_is_empty_or_missing_is_not_started_afresh() {
    let scratch = Scratch::new();
    scratch.load("a\n1\n", &[]).exits(0);
    scratch.write("longshore.db/catalog.sqlite", "");
    scratch.run(&["check"]).exits(4).says("catalog.sqlite is damaged");
    scratch.load("a\n1\n", &[]).exits(4).says("it is empty");
    std::fs::remove_file(scratch.path("longshore.db/catalog.sqlite")).unwrap();
    scratch.load("a\n1\n", &[]).exits(4).says("no catalog.sqlite");
    assert_eq!(scratch.stored("segment").len(), 1);
}

#[test]
fn a_folder_whose_name_looks_like_a_uri_has_its_own_catalog() {
    let scratch = Scratch::with_table("a INT");
    scratch.run(&["sql", "--db", "file:longshore.db", "CREATE TABLE u (a INT); INSERT INTO u VALUES 1"]).exits(0);
    assert_eq!(scratch.sql("SELECT tabname FROM syscat.tables"), "T\n");
}

#[test]
fn a_database_deletes_none_of_the_other_files_in_its_folder() {
    let scratch = Scratch::new();
    let script = "mkdir -p shop/utilities shop/restarts; echo 1 | tee shop/utilities/mine.json > shop/restarts/mine
        echo 1 | longshore load - --into t --db shop && longshore status --db shop &&
        db2 catalog database shop on . && db2 drop database shop";
    scratch.shell(script).exits(0);
    assert_eq!(scratch.shell("find shop -type f | sort").stdout, "shop/restarts/mine\nshop/utilities/mine.json\n");
}

#[test]
fn a_view_joins_the_schema_that_its_name_refers_to() {
    let scratch = Scratch::new();
    scratch
        .sql(r#"CREATE TABLE "s".t (a INT); INSERT INTO s.t VALUES 1; CREATE VIEW s.v AS SELECT a + 1 AS b FROM s.t"#);
    assert_eq!(scratch.sql("SELECT * FROM s.t; SELECT * FROM s.v"), "1\n2\n");
}
