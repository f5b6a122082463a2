//! Db2's modifiers and methods on delimited input, and its lenient rules.

use crate::support::{Scratch, lines};

#[test]
fn an_unknown_or_misplaced_modifier_is_an_error_and_one_that_only_tunes_is_accepted() {
    let scratch = Scratch::with_table("n INT");
    let load = |modifiers| scratch.load("1\n", &["--modified-by", modifiers]);
    load("anyorder pagefreespace=5 SUBTABLECONVERT noheader compound=10 norowwarnings").exits(0);
    load("fastprase").exits(8).says("\"fastprase\" is no modifier");
    load("striptblanks").exits(8).says("only for ASC");
    load("identityignore identitymissing").exits(8).says("contradicts");
}

#[test]
fn implied_points_defaults_and_a_dump_file() {
    let scratch = Scratch::with_table("d DECIMAL(8,2), n INT NOT NULL DEFAULT 7, v VARCHAR(3) DEFAULT 'x', w INT");
    scratch
        .load("12345,,,\n1.5,1,\"\",2\n1,x,,\n", &["--modified-by", "implieddecimal usedefaults dumpfile=dump"])
        .exits(2);
    assert_eq!((scratch.rows(), scratch.read("dump")), ("123.45,7,x,\n1.50,1,\"\",2\n".into(), "1,x,,\n".into()));
    scratch.load("1\n", &["--columns", "d", "--modified-by", "nodefaults"]).exits(4).says("no cell for column n");
}

#[test]
fn a_method_picks_cells_and_lets_others_be() {
    let scratch = Scratch::with_table("a INT, b VARCHAR(5), c INT");
    for chunk in ["1", "4M"] {
        let flags =
            ["--method", "P (3, 1, 3)", "--no-header", "--chunk-size", chunk, "--replace", "--max-rejects", "1"];
        assert_eq!(scratch.load("x,y,1,z\r\nw,,2\r\nv,u\r\n\"s,\",,4,5,6\r\n", &flags).counts(), [4, 3, 1, 0]);
        assert_eq!(scratch.rows(), "1,x,1\n2,w,2\n4,\"s,\",4\n");
    }
    scratch.load("p,q,r\n1,2,3\n", &["--method", "N (R, p)", "--columns", "c,a", "--replace"]).exits(0);
    assert_eq!(scratch.rows(), "1,,3\n");
    scratch.load("1,2\n", &["--method", "P (1)"]).exits(4).says("1 fields for 3 columns");
    scratch.run(&["load", "in.csv", "--into", "fresh", "--method", "P (2)"]).exits(0);
    assert_eq!(scratch.sql("SELECT col2 FROM fresh"), "2\n");
}

#[test]
fn lenient_rules_are_one_setting_and_each_use_is_counted() {
    let scratch = Scratch::with_table("k INT NOT NULL, v VARCHAR(2), d DECIMAL(4,1), ts TIMESTAMP(1)");
    let input = "1,äöü,-1.29,2024-03-07 01:02:03.49\n2,a,x\n3,a,1e9,,extra\nx,long,1,\n5,a,1,2024-13-01\n6,a,1,\n";
    let flags = ["--no-header", "--replace", "--max-rejects", "5"];
    assert_eq!(scratch.load(input, &flags).counts(), [6, 1, 5, 0]);
    scratch.sql("ALTER DATABASE SET LENIENT ON");
    assert_eq!(scratch.load(input, &[&flags[..], &["--exact"]].concat()).counts(), [6, 1, 5, 0]);
    for chunk in ["1", "4M"] {
        let run = scratch.load(input, &[&flags[..], &["--chunk-size", chunk]].concat());
        let uses = serde_json::json!({"cut_strings": 1, "cut_digits": 2, "nulls_for_numbers": 2, "missing_cells": 1, "extra_cells": 1});
        assert_eq!((run.counts(), &run.json()["lenient"]), ([6, 4, 2, 0], &uses));
        assert_eq!(scratch.rows(), "1,äö,-1.2,2024-03-07 01:02:03.4\n2,a,,\n3,a,,\n6,a,1.0,\n");
    }
    scratch.sql("ALTER DATABASE SET LENIENT OFF");
    scratch.write("in", "7,abc,1,\n");
    scratch.run(&["load", "in", "--into", "t", "--lenient"]).exits(2).says("1 string cut");
}

#[test]
fn lob_and_xml_cells_lead_to_side_files_and_never_out_of_their_folder() {
    let scratch = Scratch::with_table("doc CLOB, image BLOB, x XML");
    std::fs::create_dir(scratch.path("lobs")).unwrap();
    scratch.write("lobs/a.001.lob", b"K\xF6ln\x00\xFF");
    scratch.write("lobs/a.xml", "<ä/>");
    scratch.write("secret", "secret");
    let input = "\"a.001.lob.0.4/\",\"a.001.lob.4.2/\",\"<XDS FIL='a.xml' />\"\n\"a.001.lob.0.-1/\",\"a.001.lob.0.0/\",<b/>\n\"../secret.0.6/\",,\n,,\"<XDS FIL='../secret'/>\"\n";
    for chunk in ["3", "4M"] {
        let flags = [
            "--format",
            "del",
            "--lobs-from",
            "lobs",
            "--modified-by",
            "lobsinfile codepage=819",
            "--chunk-size",
            chunk,
            "--replace",
            "--max-rejects",
            "2",
        ];
        assert_eq!(scratch.load_piped(input, &flags).counts(), [4, 2, 2, 0]);
        assert_eq!(scratch.rows(), "Köln,00FF,<ä/>\n,\"\",<b/>\n");
    }
}

#[test]
fn ebcdic_text_loads_and_its_rejects_load_again_under_the_same_flags() {
    let scratch = Scratch::with_table("n INT, v VARCHAR(9)");
    scratch.load(lines(0..9000, |n| format!("{n},\"日本\n{n}\"")), &[]).exits(0);
    let rows = scratch.rows();
    scratch.run(&["export", "t", "mixed.del", "--codepage", "939"]).exits(0);
    assert!(scratch.bytes("mixed.del").starts_with(b"\xF0\x6B\x7F\x0E\x45\x62\x45\x66\x0F\x25\xF0\x7F\x25"));
    scratch.sql("CREATE TABLE narrow (n DECIMAL(3), v VARCHAR(9))");
    let load = |file, table| {
        scratch.run(&[
            "load",
            file,
            "--into",
            table,
            "--modified-by",
            "coldel0x6B codepage=939",
            "--rejects",
            "bad.del",
        ])
    };
    load("mixed.del", "narrow").exits(2);
    scratch.sql("DROP TABLE t; CREATE TABLE t (n INT, v VARCHAR(9))");
    std::fs::rename(scratch.path("bad.del"), scratch.path("again.del")).unwrap();
    load("again.del", "t").exits(0);
    assert!(scratch.sql("SELECT * FROM narrow; SELECT * FROM t") == rows);
}

#[test]
fn a_pattern_with_the_month_first_is_not_overruled_by_the_usual_form_with_dots() {
    let scratch = Scratch::with_table("ts TIMESTAMP(0)");
    let input = "03.07.2024\n03.07.2024 10:00\n";
    scratch.load(input, &["--date-format", "MM.DD.YYYY"]).exits(2);
    scratch.load(input, &["--timestamp-format", "MM.DD.YYYY HH:MM"]).exits(2);
    assert_eq!(scratch.rows(), "2024-03-07 00:00:00\n2024-03-07 10:00:00\n");
}

#[test]
fn the_offset_of_a_date_is_not_a_time_of_day() {
    Scratch::with_table("ts TIMESTAMP").load("2024-03-07-05:00\n", &[]).exits(4).says("has a time zone");
}

#[test]
fn a_new_table_needs_a_name_or_a_dash_for_each_field() {
    let scratch = Scratch::new();
    scratch.load("1,2,3\n", &["--method", "P (1, 2)", "--columns", "x"]).exits(4).says("2 fields for 1 columns");
    scratch.load("1,2,3\n", &["--method", "P (1, 2)", "--columns", "x,y"]).exits(0);
    let copy = ["load", "--from", "longshore.db", "--query", "SELECT * FROM t", "--into", "u", "--columns"];
    scratch.run(&[&copy[..], &["a"]].concat()).exits(4).says("has the columns");
    scratch.run(&[&copy[..], &["a,-"]].concat()).exits(0);
}
