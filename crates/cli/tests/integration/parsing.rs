//! Splitting and parsing: one result for a chunk boundary at every byte, from a file or a pipe.

use crate::support::{Scratch, lines};

/// `rejected` lists the record numbers.
#[track_caller]
fn loads_as(columns: &str, input: &str, args: &[&str], rows: &str, rejected: &[&str]) {
    let scratch = Scratch::with_table(columns);
    let mut times = 0;
    for chunk in (1..=input.len().min(12)).chain([4096]).map(|chunk| chunk.to_string()) {
        let args = [args, &["--chunk-size", &chunk, "--parallel", "3", "--rejects", "bad"]].concat();
        for load in [Scratch::load, Scratch::load_piped] {
            load(&scratch, input, &args).exits(if rejected.is_empty() { 0 } else { 2 });
            let reasons = std::fs::read_to_string(scratch.path("bad.reasons.csv")).unwrap_or_default();
            let numbers: Vec<_> = reasons.lines().skip(1).filter_map(|line| line.split(',').next()).collect();
            assert_eq!(numbers, rejected, "in chunks of {chunk}");
            times += 1;
        }
    }
    assert_eq!(scratch.rows(), rows.repeat(times));
}

const PAIR: &str = "id INT, v VARCHAR(20)";

#[test]
fn a_line_feed_inside_quotes_is_data_in_csv_and_del() {
    for format in ["csv", "del"] {
        loads_as(PAIR, "1,\"ab\n2,cd\"\n3,\"e\"\n", &["--format", format], "1,\"ab\n2,cd\"\n3,e\n", &[]);
    }
}

#[test]
fn a_quote_inside_an_unquoted_cell_is_data() {
    loads_as(PAIR, "1,6\" nail\n2,nut\n3,9\" pin\n", &[], "1,\"6\"\" nail\"\n2,nut\n3,\"9\"\" pin\"\n", &[]);
}

#[test]
fn the_last_record_needs_no_line_end() {
    loads_as(PAIR, "1,a\n2,b\n3,c", &[], "1,a\n2,b\n3,c\n", &[]);
}

#[test]
fn text_after_a_closing_quote_rejects_the_record() {
    loads_as(PAIR, "1,\"a\"\n2,\"b\"z\n3,\"c\"\n", &[], "1,a\n3,c\n", &["2"]);
}

#[test]
fn a_reject_has_its_true_record_number() {
    loads_as("n INT", "1\n2\n3\nx\n5\n", &[], "1\n2\n3\n5\n", &["4"]);
}

#[test]
fn the_empty_string_null_and_the_word_null_differ() {
    loads_as(PAIR, "1,\"\"\n2,\n3,\"NULL\"\n", &[], "1,\"\"\n2,\n3,NULL\n", &[]);
}

#[test]
fn a_cell_too_many_or_too_few_rejects_the_record() {
    loads_as(PAIR, "1,a\n2,b,c\n3\n4,d\n", &[], "1,a\n4,d\n", &["2", "3"]);
}

#[test]
fn windows_line_ends_and_empty_lines_change_nothing() {
    loads_as(PAIR, "\u{FEFF}id,v\r\n1,\"a\r\nb\"\r\n\r\n2,c\r\n\x1A", &[], "1,\"a\r\nb\"\n2,c\n", &[]);
}

#[test]
fn del_ignores_blanks_around_cells_unless_told_to_keep_them() {
    let input = " 1 ,  a b  \n2, \" c \" \n3,   \n";
    loads_as(PAIR, input, &["--format", "del"], "1,a b\n2, c \n3,\n", &[]);
    loads_as(PAIR, input, &["--format", "del", "--modified-by", "keepblanks"], "1,  a b  \n2, c \n3,   \n", &[]);
}

#[test]
fn an_open_quote_costs_one_record_of_a_million() {
    let input = "1,\"a\n".to_owned() + &lines(2..1_000_002, |id| format!("{id},b"));
    for (load, limit) in [(Scratch::load as fn(&Scratch, String, &[&str]) -> _, "32M"), (Scratch::load_piped, "1M")] {
        let scratch = Scratch::with_table(PAIR);
        let run = load(&scratch, input.clone(), &["--rejects", "bad", "--max-record-size", limit]).exits(2);
        assert_eq!((run.counts(), scratch.read("bad")), ([1_000_001, 1_000_000, 1, 0], "1,\"a\n".into()));
        assert_eq!(scratch.sql("SELECT count(*), min(id) FROM t"), "1000000,2\n");
    }
}

#[test]
fn a_record_past_the_size_limit_fails_the_load() {
    let scratch = Scratch::with_table("id INT, v CLOB");
    let input = format!("1,a\n2,{}\n", "b".repeat(300_000));
    scratch
        .load(&input, &["--max-record-size", "64K"])
        .exits(4)
        .says("the record at byte 4 is longer than 65536 bytes");
    scratch.load_piped(&input, &["--chunk-size", "1K"]).exits(0);
    assert_eq!(scratch.rows(), input);
}

#[test]
fn long_cells_that_look_like_records_are_not_split() {
    let scratch = Scratch::with_table("id INT, v CLOB");
    let cell = |id: u64| lines(0..id * 4000, |n| format!("{n},{}", if id == 3 { "a \"\"b\"\" c" } else { "a" }));
    let input = lines(1..5, |id| format!("{id},\"{}\"", cell(id)));
    for load in [Scratch::load, Scratch::load_piped] {
        load(&scratch, &input, &["--chunk-size", "20K", "--parallel", "4"]).exits(0);
    }
    assert!(scratch.rows() == input.repeat(2));
}

#[test]
fn modifiers_change_the_delimiters() {
    let scratch = Scratch::with_table("d DATE, n DECIMAL(5,2), v VARCHAR(9)");
    let modifiers = "coldel0x7C chardel'' decpt, dateformat=\"DD MMM YYYY\" fastparse";
    scratch.load("07 Mar 2024|+001,50|'it''s|\"'\n", &["--format", "del", "--modified-by", modifiers]).exits(0);
    assert_eq!(scratch.rows(), "2024-03-07,1.50,\"it's|\"\"\"\n");
}

#[test]
fn a_stray_quote_does_not_hide_that_lines_end_with_cr() {
    loads_as(PAIR, "1,6\" nail\r2,nut\r", &[], "1,\"6\"\" nail\"\n2,nut\n", &[]);
}

#[test]
fn utf16_without_a_mark_is_not_loaded_as_text_with_nuls() {
    for (bytes, codepage) in [(b"\0a\0,\0b\0\n\0x\0,\0y\0\n", "utf-16be"), (b"a\0,\0b\0\n\0x\0,\0y\0\n\0", "utf-16le")]
    {
        let scratch = Scratch::with_table("a VARCHAR(9), b VARCHAR(9)");
        scratch.load(bytes, &[]).exits(4).says(&format!("--codepage {codepage}"));
        scratch.load(bytes, &["--codepage", codepage]).exits(0);
        assert_eq!(scratch.rows(), "x,y\n");
    }
}

#[test]
fn the_marker_of_null_is_found_in_any_code_page() {
    let scratch = Scratch::with_table(PAIR);
    scratch.load(b"1,\x96\n", &["--codepage", "1252", "--null", "–"]).exits(0);
    assert_eq!(scratch.rows(), "1,\n");
}

#[test]
fn a_header_is_found_after_any_number_of_empty_lines() {
    let scratch = Scratch::with_table("a VARCHAR(9), b VARCHAR(9)");
    scratch.load("\n".repeat(50) + "b;a\nx;y\n", &[]).exits(0);
    assert_eq!(scratch.rows(), "y,x\n");
}
