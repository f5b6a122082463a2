//! ASC and z/OS records, on files that these tests build byte by byte.

use crate::server::Postgres;
use crate::support::{Run, Scratch, lines};

/// Hexadecimal digits, with blanks between them anywhere.
fn bytes(digits: &str) -> Vec<u8> {
    let digits = digits.replace(' ', "");
    (0..digits.len()).step_by(2).map(|at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap()).collect()
}

fn described(record: &[u8], segment: u8) -> Vec<u8> {
    [&(record.len() as u16 + 4).to_be_bytes()[..], &[segment, 0], record].concat()
}

fn load(scratch: &Scratch, statement: &str, records: &[u8], flags: &[&str]) -> Run {
    scratch.write("load.ctl", statement);
    scratch.write("records", records);
    scratch.run(&[&["load", "records", "--control", "load.ctl", "--json", "--rejects", "bad"], flags].concat())
}

#[test]
fn asc_lines_take_their_fields_by_position() {
    let scratch = Scratch::with_table("id INT NOT NULL, name VARCHAR(6), price DECIMAL(5,2), day DATE, gone INT");
    let flags = [
        "--method",
        "L (1 3, 4 11, 13 18, 19 28, 0 0) NULL INDICATORS (0, 12, 0, 0, 0)",
        "--modified-by",
        "striptblanks",
        "--rejects",
        "bad",
    ];
    let input = "\u{FEFF}  1 Köln  N  1,502024-03-07\r\n2  ignored Y\r\n\r\n  3ab\r\n   nokey   N\r\n  5toolong N";
    for chunk in ["1", "7", "4M"] {
        assert_eq!(
            scratch
                .load_piped(input, &[&flags[..], &["--chunk-size", chunk, "--replace", "--max-rejects", "2"]].concat())
                .counts(),
            [5, 3, 2, 0]
        );
        assert_eq!(scratch.rows(), "1, Köln,1.50,2024-03-07,\n2,,,,\n3,ab,,,\n");
        assert!(scratch.read("bad.reasons.csv").contains("4,standard input,5,id,"));
    }
    scratch.load(input, &[&flags[..2], &flags[4..]].concat()).exits(2);
    assert!(scratch.read("bad.reasons.csv").contains("add the modifier striptblanks"));
    scratch.load(input, &["--format", "asc"]).exits(8).says("--method");
}

#[test]
fn asc_numbers_may_be_binary_packed_zoned_or_implied() {
    let scratch = Scratch::with_table("n INT, d DECIMAL(3,1), f DOUBLE");
    let load = |modifiers, method, records: &[u8]| {
        scratch.load(records, &["--method", method, "--modified-by", modifiers, "--rejects", "bad"])
    };
    let binary = bytes("FFFE 123D 3FF8000000000000   000A 1A3C 0000000000000000");
    load("reclen=12 binarynumerics packeddecimal", "L (1 2, 3 4, 5 12)", &binary).exits(2);
    assert!(scratch.read("bad.reasons.csv").contains("d,1A3C,") && scratch.bytes("bad") == binary[12..]);
    load("reclen=4 zoneddecimal", "L (1 1, 2 4, 0 0)", b"725{825}").exits(0);
    load("reclen=4 zoneddecimal codepage=37", "L (1 1, 2 4, 0 0)", &bytes("F9 F1F2D3")).exits(0);
    load("implieddecimal", "L (1 1, 2 4, 0 0)", b"1123\n21.5\n").exits(0);
    assert_eq!(scratch.rows(), "-2,-12.3,1.5\n7,25.0,\n8,-25.0,\n9,-12.3,\n1,12.3,\n2,1.5,\n");
    load("reclen=12 binarynumerics packeddecimal", "L (1 2, 3 4, 5 12)", &binary[..20])
        .exits(4)
        .says("byte 12: the input ends within");
    load("packeddecimal", "L (1 2, 3 4, 5 12)", &binary).exits(8).says("reclen");
    load("reclen=2", "L (1 3, 0 0, 0 0)", b"1234").exits(8).says("reaches byte 3");
}

const PUNCH: &str = "\
  TEMPLATE U1 DSN('A.B') DISP(OLD,KEEP,KEEP)                            00000100
  LOAD DATA INDDN U1 LOG NO RESUME YES
   EBCDIC CCSID(00273,00000,00000)                                      00000300
   INTO TABLE \"PUBLIC  \".
    \"T\"
   WHEN(00001:00002) = X'0005'
   NUMRECS 120
   ( \"ID   \" POSITION(  00003:00006) INTEGER
   , \"PRICE\" POSITION(  00008:00010) DECIMAL NULLIF(00007)=X'FF'
   , \"NAME\"  POSITION(  00012:00017)
     VARCHAR NULLIF(00011)=X'FF'
   , \"RATE\" POSITION(00018:00021) FLOAT(21)
   , \"CODE\" POSITION(00022:00023) CHAR(      2) DEFAULTIF(00022)='?'
   )
";

fn punched(id: u32) -> Vec<u8> {
    bytes(&match id % 2 {
        0 => format!("0005 {id:08X} 00 12345D 00 0002E0930000 C276A000 E093"),
        _ => format!("0005 {id:08X} FF 000000 FF FFFF00000000 41100000 6F6F"),
    })
}

#[test]
fn unloaded_records_load_the_same_under_every_framing() {
    let records: Vec<_> = (0..300).map(punched).collect();
    let each = |frame: &dyn Fn(&Vec<u8>) -> Vec<u8>| records.iter().flat_map(frame).collect::<Vec<_>>();
    let blocks = records
        .chunks(7)
        .flat_map(|block| described(&block.iter().flat_map(|record| described(record, 0)).collect::<Vec<_>>(), 0));
    let files: [(Vec<u8>, &[&str]); 5] = [
        (records.concat(), &[]),
        (each(&|record| [record, &b"filler"[..]].concat()), &["--framing", "29"]),
        (each(&|record| described(record, 0)), &[]),
        (
            each(&|record| {
                [described(&record[..5], 1), described(&record[5..9], 3), described(&record[9..], 2)].concat()
            }),
            &[],
        ),
        (blocks.collect(), &[]),
    ];
    let expected =
        lines(0..300, |id| if id % 2 == 0 { format!("{id},-123.45,Öl,-118.625,Öl") } else { format!("{id},,,1.0,no") });
    for ((file, flags), chunk) in files.iter().flat_map(|file| ["50", "999", "4M"].map(|chunk| (file, chunk))) {
        let scratch =
            Scratch::with_table("id INT, price DECIMAL(5,2), name VARCHAR(4), rate REAL, code CHAR(2) DEFAULT 'no'");
        load(&scratch, PUNCH, file, &[flags, &["--chunk-size", chunk, "--parallel", "3"][..]].concat()).exits(0);
        assert_eq!(scratch.rows(), expected, "{flags:?} {chunk}");
    }
}

#[test]
fn a_statement_creates_its_table_only_if_it_gives_every_type() {
    let scratch = Scratch::new();
    load(&scratch, PUNCH, &punched(2), &[]).exits(4).says("whole type of PRICE");
    load(&scratch, &PUNCH.replace("DECIMAL", "DECIMAL(5,2)"), &punched(2), &[]).exits(0);
    assert_eq!(scratch.columns("type"), ["INTEGER", "DECIMAL(5,2)", "VARCHAR(4)", "REAL", "CHAR(2)"]);
    load(&scratch, &PUNCH.replace("RESUME YES", "REPLACE"), &punched(4), &[]).exits(4).says("pass --replace");
    load(&scratch, &PUNCH.replace("LOG NO", "FORMAT INTERNAL"), &punched(4), &[])
        .exits(4)
        .says("found FORMAT on line 2");
}

#[test]
fn values_without_padding_follow_one_another() {
    let statement = "LOAD DATA RESUME YES CCSID(0, 939, 300) INTO TABLE t (
        DSN_NULL_IND_00001 POSITION(1) CHAR(1), a POSITION(*) VARCHAR MIXED NULLIF(DSN_NULL_IND_00001) = X'FF',
        b POSITION(*) VARGRAPHIC, c POSITION(*+1) DECIMAL ZONED(2,1), d INTEGER EXTERNAL(3))";
    let records = [bytes("00 0005 810E45620F 0001 4566 00 F1D5 4040F7"), bytes("FF 0000 0000 00 F0F0 60F1F2")];
    for file in [records.concat(), records.iter().flat_map(|record| described(record, 0)).collect()] {
        let scratch = Scratch::new();
        load(&scratch, statement, &file, &["--chunk-size", "5"]).exits(0);
        assert_eq!(scratch.rows(), "a日,本,-1.5,7\n,\"\",0.0,-12\n");
    }
}

#[test]
fn records_of_only_text_need_descriptor_words_or_a_stated_length() {
    let (scratch, statement) =
        (Scratch::with_table("v VARCHAR(2)"), "LOAD DATA RESUME YES INTO TABLE t (v POSITION(1) CHAR(2) STRIP)");
    load(&scratch, statement, &bytes("C1C2 C340"), &[]).exits(4).says("--framing");
    load(&scratch, statement, &bytes("C1C2 C340"), &["--framing", "2"]).exits(0);
    scratch.write("in", bytes("00060000C1C2 00050000C3"));
    scratch.run(&["load", "in", "--into", "t", "--method", "L (1 2)", "--framing", "rdw", "--codepage", "37"]).exits(0);
    assert_eq!(scratch.rows(), "AB\nC\nAB\nC\n");
}

#[test]
fn one_input_feeds_several_tables_with_one_commit() {
    let statement = "LOAD DATA RESUME YES
        INTO TABLE t WHEN (1:1) = 'A' (n POSITION(2:3) SMALLINT)
        INTO TABLE other WHEN (1) <> 'Z' IGNOREFIELDS YES (kind POSITION(1) CHAR(1), n POSITION(2:3) SMALLINT, unused POSITION(1:2))
        INTO TABLE t WHEN kind = 'B' IGNOREFIELDS YES (kind POSITION(1) CHAR(1), n POSITION(3:3) SMALLINT)";
    let records = bytes("C10001 C20102 E90003 C10500 C10001 C30004");
    for chunk in ["3", "4M"] {
        let scratch = Scratch::with_table("n DECIMAL(3) PRIMARY KEY");
        scratch.sql("CREATE TABLE other (id INT GENERATED ALWAYS AS IDENTITY, kind CHAR(1), n INT)");
        load(&scratch, statement, &records, &["--max-rejects", "1"]).exits(4);
        assert_eq!(scratch.sql("SELECT * FROM t; SELECT * FROM other"), "");
        assert_eq!(load(&scratch, statement, &records, &["--chunk-size", chunk]).exits(2).counts(), [6, 4, 2, 1]);
        assert_eq!(scratch.sql("SELECT * FROM t; SELECT * FROM other"), "1\n2\n1,A,1\n2,B,258\n3,A,1\n4,C,4\n");
        assert_eq!(scratch.bytes("bad"), records[6..12]);
        assert!(scratch.read("bad.reasons.csv").contains("\n5,\"\",,n,1,"));
    }
}

#[test]
fn a_delimited_unload_is_described_by_its_statement_too() {
    let (scratch, statement) = (
        Scratch::with_table("a INT, b VARCHAR(3)"),
        "LOAD DATA FORMAT DELIMITED COLDEL X'5E' CHARDEL X'7F' DECPT X'4B'
        INTO TABLE t (b POSITION(*) VARCHAR, a POSITION(*) INTEGER)",
    );
    assert_eq!(load(&scratch, statement, &bytes("7FC15EC27F5EF115 C35EC115"), &[]).counts(), [2, 1, 1, 0]);
    assert_eq!((scratch.rows(), scratch.read("bad")), ("1,A;B\n".into(), "\u{FEFF}C;A\n".into()));
}

#[test]
fn a_field_means_what_it_says_whatever_the_type_of_its_column() {
    let stamp = "F2F0F2F460F0F160F0F260 F0F34BF0F44BF0F54B F0F0F0F0F0F0";
    let cases = [
        ("DOUBLE", "DECIMAL EXTERNAL(5,2)", "4060F1F2F3", Some("-1.23")),
        ("DECFLOAT", "DECIMAL EXTERNAL(1,2)", "F5", Some("0.05")),
        ("REAL", "DOUBLE PRECISION", "3FF8000000000000", Some("1.5")),
        ("DECIMAL(3)", "DECFLOAT", "22080000000000000000000000000001", Some("1")),
        ("DATE", "TIMESTAMP EXTERNAL", stamp, None),
        ("VARCHAR(2)", "CHAR(2) BIT", "404B", Some(" .")),
        ("VARBINARY(3)", "BINARY(3) STRIP", "400100", Some("4001")),
        ("INT", "CHAR(1) TRUNCATE", "C1", None),
        ("VARCHAR(9) DEFAULT 'x'", "CONSTANT(NULL)", "00", Some("")),
        ("VARBINARY(9)", "CONSTANT('12')", "00", Some("F1F2")),
        ("VARCHAR(9)", "VARCHAR NULLIF(v = '?')", "00026F40", Some("")),
        ("SMALLINT", "SMALLINT NULLIF(1:2) = X'80'", "8000", Some("")),
    ];
    for (column, field, record, value) in cases {
        let (scratch, record) = (Scratch::with_table(&format!("v {column}")), bytes(record));
        let statement = format!("LOAD DATA FLOAT(IEEE) INTO TABLE t (v {field})");
        load(&scratch, &statement, &record, &["--framing", &record.len().to_string()]).exits(value.map_or(4, |_| 0));
        assert_eq!(scratch.rows().strip_suffix('\n'), value, "{field}");
    }
}

#[test]
fn double_byte_fields_need_a_code_page_that_has_them() {
    let load_as = |scratch: &Scratch, ccsid: &str| {
        load(scratch, &format!("LOAD DATA {ccsid} INTO TABLE t (v GRAPHIC(1))"), b"\x45\x62", &["--framing", "2"])
    };
    load_as(&Scratch::new(), "").exits(4).says("name a mixed code page");
    for (ccsid, text) in [("CCSID(0,939,300)", "日\n"), ("CCSID(37,0,1200)", "\u{4562}\n")] {
        let scratch = Scratch::new();
        load_as(&scratch, ccsid).exits(0);
        assert_eq!(scratch.rows(), text);
    }
}

#[test]
fn a_new_table_leaves_out_only_the_fields_that_mark_null() {
    let scratch = Scratch::new();
    let statement = "LOAD DATA INTO TABLE t (state CHAR(1), a SMALLINT NULLIF(state = 'A'), mark CHAR(1), b SMALLINT NULLIF(mark = X'FF'))";
    load(&scratch, statement, &bytes("C1 0001 00 0002   C2 0003 FF 0000"), &["--framing", "6"]).exits(0);
    assert_eq!(scratch.rows(), "A,,2\nB,3,\n");
}

#[test]
fn a_condition_sees_the_blanks_that_a_line_has_lost() {
    let scratch = Scratch::with_table("a CHAR(1), b VARCHAR(3)");
    let statement = "LOAD DATA UNICODE INTO TABLE t WHEN (5) = ' ' (a CHAR(1), b CHAR(3) NULLIF(b = '?'))";
    load(&scratch, statement, b"a?\nb?x\n", &["--framing", "lines"]).exits(0);
    assert_eq!(scratch.rows(), "a,\nb,?x\n");
}

#[test]
fn tables_may_take_different_parts_of_a_record_and_into_minds_their_schemas() {
    let (scratch, records) = (Scratch::new(), bytes("1C2C 3C4C"));
    let statement =
        "LOAD DATA RESUME YES INTO TABLE a.t (n POSITION(1) DECIMAL(1)) INTO TABLE b.t (n POSITION(2) DECIMAL(1))";
    load(&scratch, statement, &records, &[]).exits(0);
    load(&scratch, statement, &records, &["--into", "b.t"]).exits(0);
    load(&scratch, statement, &records, &["--into", "t"]).exits(8);
    assert_eq!(scratch.sql("SELECT * FROM a.t; SELECT * FROM b.t"), "1\n3\n2\n4\n2\n4\n");
}

#[test]
fn no_part_of_a_statement_is_dropped_in_silence() {
    let scratch = Scratch::with_table("a SMALLINT, b SMALLINT");
    let cases = [
        ("LOAD DATA INTO TABLE t /* swapped */ (b, a)", "a comment starts with --"),
        ("LOAD FROM f OF DEL INSERT INTO t /* swapped */ (b, a)", "a comment starts with --"),
        ("LOAD DATA RESUME YES REPLACE INTO TABLE t", "RESUME YES cannot"),
        ("LOAD DATA INTO TABLE t REPLACE INTO TABLE u RESUME YES", "before the first INTO TABLE"),
        ("LOAD DATA INTO TABLE t INDDN a INTO TABLE u INDDN b", "before the first INTO TABLE"),
        ("LOAD DATA FORMAT DELIMITED INTO TABLE t (a VARCHAR CLOBF)", "LOB files"),
    ];
    for (statement, message) in cases {
        load(&scratch, statement, b"", &[]).exits(4).says(message);
    }
    load(&scratch, "LOAD DATA INTO TABLE t (b, a)\n/*\n//SYSREC DD DSN=A\n", &bytes("0001 0002"), &["--framing", "4"])
        .exits(0);
    assert_eq!(scratch.rows(), "2,1\n");
}

#[test]
fn a_server_fills_the_columns_that_have_neither_a_field_nor_a_constant() {
    let (scratch, server) =
        (Scratch::new(), Postgres::with("CREATE TABLE t (id serial, n int, k int, d int DEFAULT 3 + 4)"));
    let statement = "LOAD DATA RESUME YES INTO TABLE t (n SMALLINT, k CONSTANT(5))";
    load(&scratch, statement, &bytes("0009"), &["--framing", "2", "--db", &server.url()]).exits(0);
    assert_eq!(server.sql("SELECT t::text FROM t").trim(), "(1,9,5,7)");
}

#[test]
fn an_export_is_what_unload_writes() {
    let scratch = Scratch::with_table("id SMALLINT NOT NULL, price DECIMAL(4,2), name VARCHAR(3)");
    scratch.load("-2,-12.34,Öl\n7,,\n", &[]).exits(0);
    scratch.run(&["export", "t", "out", "--format", "zos", "--codepage", "273"]).exits(0).says("Also wrote out.ctl");
    assert_eq!(scratch.bytes("out"), bytes("0001 FFFE 00 01234D 00 0002E09300   0001 0007 FF 00000C FF 0000000000"));
    assert!(scratch.read("out.ctl").contains("POSITION(00006:00008) DECIMAL(4,2)\n    NULLIF(00005)=X'FF'"));
    scratch.run(&["export", "t", "-", "--format", "zos"]).exits(8).says("--control");
    scratch.run(&["export", "t", "out", "--format", "asc", "--date-format", "DD.MM.YYYY"]).exits(8).says("one form");
}

#[test]
fn damaged_records_and_statements_never_crash() {
    let scratch = Scratch::with_table("id INT, price DECIMAL(5,2), name VARCHAR(4), rate REAL, code CHAR(2)");
    let records: Vec<_> = (0..40).flat_map(|id| described(&punched(id), 0)).collect();
    scratch.write("load.ctl", PUNCH);
    for (seed, framing) in (1..).zip(["rdw", "bdw", "none", "lines"]) {
        scratch.survives_damage(
            &records,
            &["--control", "load.ctl", "--framing", framing, "--chunk-size", "200"],
            seed,
            30,
        );
    }
    scratch.survives_damage(b"  1 abc\n  2\n 33 defgh\n", &["--method", "L (1 3, 4 9) NULL INDICATORS (0, 4)"], 5, 30);
    let mut random = fastrand::Rng::with_seed(6);
    let words: Vec<_> = PUNCH.split_inclusive([' ', '(', ')', ':']).collect();
    for _ in 0..150 {
        let mut changed = words.clone();
        (0..2).for_each(|_| {
            changed[random.usize(..words.len())] =
                [words[random.usize(..words.len())], "0", "99999999", "*"][random.usize(..4)]
        });
        let run = load(&scratch, &changed.concat(), &records, &[]);
        assert!([0, 2, 4, 8].contains(&run.code), "{run:?}");
    }
}
