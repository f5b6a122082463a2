//! Creating a missing table from its input.

use crate::support::{Scratch, lines};

const TEXT: &str = "VARCHAR(32672)";

/// Loads in small chunks from a file and from a pipe, and returns the columns that took a second pass.
#[track_caller]
fn infers(input: &str, types: &[&str], rows: &str) -> String {
    let second_passes = [Scratch::load, Scratch::load_piped].map(|load| {
        let scratch = Scratch::new();
        let run = load(&scratch, input, &["--chunk-size", "2K", "--parallel", "3"]).exits(0);
        assert_eq!(scratch.columns("type"), types);
        assert!(scratch.rows() == rows, "the rows differ: {:.300}", scratch.rows());
        assert_eq!(scratch.stored("segment").len(), 1, "a first pass was left behind");
        run.json()["second_pass"].to_string()
    });
    assert_eq!(second_passes[0], second_passes[1]);
    second_passes[0].clone()
}

#[test]
fn the_table_is_named_after_the_file_and_its_columns_are_shown() {
    let scratch = Scratch::new();
    scratch.write("My sales.csv", "id,zip,Unit Price,,id\n1,01234,2.5,2024-01-02,true\n");
    let run = scratch.run(&["load", "My sales.csv"]).exits(0).says("Created table My_sales").says("rows/s");
    let shown: Vec<_> =
        run.stderr.lines().skip(1).take(5).map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    assert_eq!(shown, ["id BIGINT", "zip VARCHAR(32672)", "\"Unit Price\" DECIMAL(18,1)", "col4 DATE", "id_2 BOOLEAN"]);
    assert_eq!(scratch.sql("SELECT ZIP, \"unit price\" FROM my_sales"), "01234,2.5\n");
}

#[test]
fn a_first_record_with_numbers_is_data() {
    infers("1,a\n2,b\n", &["BIGINT", TEXT], "1,a\n2,b\n");
}

#[test]
fn a_late_value_widens_its_column_without_a_second_pass() {
    let input = "a,b,c,d,e\n".to_owned()
        + &lines(0..2000, |n| format!("{n},{n},2024-01-02,\"\",{n}.1"))
        + "0.25,99999999999999999999,2024-01-02 03:04:05.123456789,7,1e-7\n";
    let rows = lines(0..2000, |n| format!("{n}.00,{n},2024-01-02 00:00:00.000000000,,{n}.1"))
        + "0.25,99999999999999999999,2024-01-02 03:04:05.123456789,7,1e-7\n";
    assert_eq!(infers(&input, &["DECIMAL(18,2)", "DECIMAL(38,0)", "TIMESTAMP(9)", "BIGINT", "DOUBLE"], &rows), "[]");
}

#[test]
fn a_column_that_ends_as_text_keeps_every_spelling() {
    let row = |n: u64| {
        let pick = |spellings: &[&'static str]| spellings[(n * n / 700) as usize % spellings.len()];
        let cells = [
            pick(&["1", "1.5", "1.50", "", "-3.125"]),
            pick(&["1.0", "1e3", "+011.990", "-0.0", " 7 ", "\"\""]),
            pick(&["2024-01-02", "2024-01-02 03:04:05.5", "2024-01-02T03:04:05", "2024-01-02-03.04.05.000000"]),
            pick(&["true", "False"]),
        ];
        format!("{n},{}", cells.join(","))
    };
    let rows = lines(0..1500, row) + "1500,x,007,soon,maybe\n" + &lines(1501..1600, row);
    assert_eq!(
        infers(&format!("n,a,b,c,d\n{rows}"), &["BIGINT", TEXT, TEXT, TEXT, TEXT], &rows),
        r#"["a","b","c","d"]"#
    );
}

#[test]
fn a_value_that_no_double_holds_keeps_its_column_exact() {
    let input = "x\n".to_owned() + &"0.30000000000000004\n".repeat(500) + "12.5\n";
    let input = input + &"12.5\n".repeat(1000) + "0.30000000000000005\n";
    let rows = "0.30000000000000004\n".repeat(500) + &"12.50000000000000000\n".repeat(1001) + "0.30000000000000005\n";
    infers(&input, &["DECIMAL(38,17)"], &rows);
}

#[test]
fn a_second_pass_keeps_each_reject_once() {
    let input = "a,b\n1,2,3\n".to_owned() + &lines(0..1000, |n| format!("{n},{n}")) + "x,1\n";
    for load in [Scratch::load, Scratch::load_piped] {
        let scratch = Scratch::new();
        assert_eq!(
            load(&scratch, &input, &["--chunk-size", "1K", "--rejects", "bad"]).exits(2).counts(),
            [1002, 1001, 1, 0]
        );
        assert_eq!(scratch.read("bad"), "a,b\n1,2,3\n");
    }
}

#[test]
fn text_past_the_longest_varchar_makes_a_clob() {
    let rows = format!("{}{}\n", "short\n".repeat(1000), "é".repeat(32_673));
    infers(&format!("note\n{rows}"), &["CLOB(2G)"], &rows);
}

#[test]
fn quotes_mark_text_in_del() {
    let scratch = Scratch::new();
    scratch
        .load("40458,\"40160\",+011.99,+3.81820000000000E+004,\"2013-04-10-18.15.32.430885\"\n", &["--format", "del"])
        .exits(0);
    assert_eq!(scratch.columns("type"), ["BIGINT", TEXT, "DECIMAL(18,2)", "DOUBLE", "TIMESTAMP(6)"]);
}

#[test]
fn an_empty_input_creates_nothing() {
    let scratch = Scratch::new();
    scratch.load("", &[]).exits(4).says("no whole record");
    assert!(!scratch.path("longshore.db").exists());
}

#[test]
fn booleans_in_del_keep_their_spelling_in_a_column_that_ends_as_text() {
    for (last, printed) in [("maybe", "maybe"), ("\"true\"", "true")] {
        let (scratch, rows) = (Scratch::new(), "100000000,true\n".repeat(500));
        scratch.load_piped(format!("{rows}1,{last}\n"), &["--format", "del", "--chunk-size", "1K"]).exits(0);
        assert_eq!(scratch.columns("type"), ["BIGINT", TEXT]);
        assert!(scratch.rows() == format!("{rows}1,{printed}\n"));
    }
}

#[test]
fn a_number_that_fits_the_date_pattern_is_a_date_only_among_dates() {
    let input = "id,early,day\n".to_owned()
        + &lines(0..900, |n| {
            format!("{},{},20240307", if n == 700 { 20_240_307 } else { n }, if n < 700 { 20_240_307 } else { n })
        });
    for (load, chunk) in [(Scratch::load as fn(&Scratch, String, &[&str]) -> _, "4M"), (Scratch::load_piped, "1K")] {
        let scratch = Scratch::new();
        load(&scratch, input.clone(), &["--date-format", "YYYYMMDD", "--chunk-size", chunk]).exits(0);
        assert_eq!(scratch.columns("type"), ["BIGINT", "BIGINT", "DATE"]);
        assert_eq!(scratch.sql("SELECT max(id), max(early), min(early) FROM t"), "20240307,20240307,700\n");
    }
}

#[test]
fn a_first_record_with_any_date_time_number_or_boolean_is_data() {
    for cell in ["03/07/2024", "2024-1-2", "2024-01-02 03:04:05+01:00", "9:30", "1,5", "true"] {
        let run = Scratch::new().load(format!("a;{cell}\nb;{cell}\n"), &["--delimiter", ";"]).exits(0);
        assert_eq!(run.counts(), [2, 2, 0, 0], "{cell}");
    }
}

#[test]
fn the_marker_of_null_can_name_a_column() {
    let scratch = Scratch::new();
    scratch.load("NA,EU\n1,NA\n", &["--null", "NA"]).exits(0);
    assert_eq!(scratch.sql("SELECT eu, na FROM t"), ",1\n");
}
