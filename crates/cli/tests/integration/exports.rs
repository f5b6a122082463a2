//! `longshore export`. The round trip of every type is in `round_trip`.

use crate::support::{Scratch, lines};

#[test]
fn del_takes_the_forms_of_db2() {
    let scratch = Scratch::with_table(
        "a DECIMAL(5,2), b DECIMAL(5), c DECIMAL(2,2), d CHAR(4), e DATE, f TIME, g TIMESTAMP(3), h BOOLEAN, i DOUBLE, j INT",
    );
    scratch
        .load("11.99,-55,0.5,\"Ö\"\"\",2024-03-07,24:00:00,2024-03-07 01:02:03.4,true,4.789928258849588,\n", &[])
        .exits(0);
    let exported = scratch.run(&["export", "t", "-", "--format", "del"]).exits(0).says("Exported 1 row").stdout;
    let styled = scratch
        .run(&["export", "t", "-", "--format", "del", "--modified-by", "datesiso decplusblank striplzeros"])
        .stdout;
    assert!(styled.starts_with(" 11.99,-55., .50,\"Ö\"\"  \",\"2024-03-07\","), "{styled}");
    assert_eq!(
        exported,
        "+011.99,-00055.,+.50,\"Ö\"\"  \",20240307,\"24.00.00\",\"2024-03-07-01.02.03.400\",1,4.789928258849588,\n"
    );
}

#[test]
fn a_query_is_exported_in_its_order_with_a_header() {
    let scratch = Scratch::with_table("n INT, v VARCHAR(9)");
    scratch.load(lines(0..20_000, |n| format!("{n},ö;{n}")), &["--chunk-size", "4K"]).exits(0);
    let query = "SELECT v, n * 0.5 AS half FROM t WHERE n % 2 = 1";
    let run = scratch.run(&[
        "export",
        "--query",
        query,
        "out",
        "--delimiter",
        ";",
        "--decimal-point",
        ",",
        "--parallel",
        "3",
        "--json",
    ]);
    assert_eq!(run.exits(0).json()["exported"], 10_000);
    assert!(scratch.read("out") == "v;half\n".to_owned() + &lines(0..10_000, |n| format!("\"ö;{}\";{n},5", 2 * n + 1)));
}

#[test]
fn a_failed_export_leaves_the_old_file() {
    let scratch = Scratch::with_table("n INT, v VARCHAR(9)");
    scratch
        .load(lines(0..5000, |n| format!("{n},{}", if n == 4000 { "\"東,\"" } else { "a" })), &["--chunk-size", "1K"])
        .exits(0);
    scratch.write("out", "old");
    scratch.run(&["export", "t", "out", "--codepage", "1252"]).exits(4).says("row 4001, column v");
    scratch.run(&["export", "t", "out", "--no-quote"]).exits(4).says("row 4001, column v");
    scratch.run(&["export", "--query", "SELECT 1 / (n - 4500) FROM t", "out"]).exits(4).says("zero");
    scratch.run(&["export", "--query", "SELECT nothing FROM t", "out"]).exits(4).says("NOTHING");
    scratch.run(&["export", "t", "out", "--format", "zos", "--codepage", "37"]).exits(4).says("row 4001, column v");
    scratch.run(&["export", "t", "out", "--format", "ixf", "--codepage", "819"]).exits(4).says("row 4001, column v");
    assert_eq!((scratch.read("out"), std::fs::read_dir(scratch.path("")).unwrap().count()), ("old".into(), 3));
}

#[test]
fn a_pattern_must_show_all_of_a_value() {
    let scratch = Scratch::with_table("ts TIMESTAMP");
    scratch.load("2024-03-07 13:05:00.25\n", &[]).exits(0);
    let export = |pattern| scratch.run(&["export", "t", "-", "--no-header", "--timestamp-format", pattern]);
    assert_eq!(export("D/M/YYYY H:MM:SS.UU TT").exits(0).stdout, "7/3/2024 1:05:00.25 PM\n");
    export("D/M/YYYY H:MM:SS").exits(4).says("row 1, column ts");
}

#[test]
fn a_column_name_that_the_code_page_lacks_is_refused() {
    let scratch = Scratch::with_table("\"東\" INT");
    for codepage in ["819", "1252"] {
        scratch.run(&["export", "t", "-", "--codepage", codepage]).exits(4).says("a column name cannot be written");
    }
}

#[test]
fn the_padding_of_char_needs_no_quotes() {
    let scratch = Scratch::with_table("c CHAR(3), n INT");
    scratch.load("a,1\n", &[]).exits(0);
    let export = |modifiers| scratch.run(&["export", "t", "-", "--format", "del", "--modified-by", modifiers]);
    assert_eq!(export("nochardel").exits(0).stdout, "a  ,1\n");
    assert_eq!(export("chardel\"\" coldel;").exits(0).stdout, "\"a  \";1\n");
}

#[test]
fn the_words_of_a_pattern_are_written_in_the_code_page() {
    let scratch = Scratch::with_table("d DATE");
    scratch.load("2024-03-07\n", &[]).exits(0);
    scratch.run(&["export", "t", "out", "--codepage", "1251", "--date-format", "DD.MM.YYYY г."]).exits(0);
    assert_eq!(scratch.bytes("out"), b"d\n07.03.2024 \xE3.\n");
}

#[test]
fn ascii_and_latin1_by_any_name_have_only_their_own_characters() {
    let scratch = Scratch::with_table("v VARCHAR(9)");
    scratch.load("a\né\n€\n", &[]).exits(0);
    for (codepage, row) in [("ascii", "row 2"), ("367", "row 2"), ("latin1", "row 3"), ("ISO8859-1", "row 3")] {
        scratch.run(&["export", "t", "out", "--codepage", codepage]).exits(4).says(row);
    }
}

#[test]
fn a_first_value_is_not_taken_for_a_mark_when_it_is_loaded_again() {
    for value in ["\u{FEFF}a", "sep=;"] {
        let scratch = Scratch::with_table("v VARCHAR(9)");
        scratch.load(format!("v\n{value}\nb\n"), &[]).exits(0);
        scratch.run(&["export", "t", "out", "--no-header"]).exits(0);
        assert_eq!(scratch.read("out"), format!("\"{value}\"\nb\n"));
        scratch.run(&["export", "t", "out", "--no-header", "--no-quote"]).exits(4).says("row 1, column v");
    }
}

#[test]
fn a_column_name_that_needs_quotes_is_refused_without_them() {
    Scratch::with_table("\"a,b\" INT").run(&["export", "t", "-", "--no-quote"]).exits(4).says("needs quotes");
}

#[test]
fn del_with_bytes_in_a_multibyte_code_page_loads_back() {
    let scratch = Scratch::with_table("v VARCHAR(9), b VARBINARY(2)");
    scratch.load("ソ,8322\n", &[]).exits(0);
    scratch.run(&["export", "t", "out.del", "--codepage", "943"]).exits(0);
    scratch.run(&["load", "out.del", "--into", "t", "--codepage", "943"]).exits(0);
    assert_eq!(scratch.rows(), "ソ,8322\n".repeat(2));
}

#[test]
fn a_link_to_a_file_that_is_yet_to_be_stays_a_link() {
    let scratch = Scratch::with_table("n INT");
    scratch.sql("INSERT INTO t VALUES 1");
    scratch.shell("mkdir out; ln -s ../real.del out/link.del; longshore export t out/link.del").exits(0);
    assert_eq!(scratch.read("real.del"), "1\n");
}

#[test]
fn no_output_replaces_a_catalog() {
    let (scratch, catalog) = (Scratch::with_table("n INT"), "longshore.db/catalog.sqlite");
    scratch.load("1\n", &[]).exits(0);
    scratch.run(&["export", "t", catalog]).says("is the catalog of a database");
    scratch.load("2\nx\n", &["--rejects", catalog]).says("is the catalog of a database");
    assert_eq!(scratch.rows(), "1\n");
}
