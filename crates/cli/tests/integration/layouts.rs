//! Files as people save them: headers, delimiters and encodings.

use crate::support::Scratch;

const COLUMNS: &str = "id INT NOT NULL, city VARCHAR(9), unit_price DECIMAL(5,2) DEFAULT 9";
const ROWS: &str = "1,Köln,2.50\n2,Lyon,3.00\n";

fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn other_spellings_of_a_file_load_as_the_clean_one_does() {
    let variants: [(Vec<u8>, &[&str]); 15] = [
        (ROWS.into(), &[]),
        ("id, city, unit_price\n1, Köln, 2.5\n2, \"Lyon\", 3\n".into(), &[]),
        ("id,city,unit_price,\n1,Köln,2.5,\n2,Lyon,3,\n".into(), &[]),
        ("ID,City,Unit Price\n1,Köln,2.5\n2,Lyon,3\n".into(), &[]),
        ("unit_price,id,city\n2.5,1,Köln\n3,2,Lyon\n".into(), &[]),
        ("a,b,c\n1,Köln,2.5\n2,Lyon,3\n".into(), &["--header"]),
        ("\n\nid;city;unit_price\n1;Köln;2,5\n2;Lyon;3\n\n".into(), &["--decimal-point", ","]),
        ("sep=|\n1|Köln|2.5\n2|Lyon|3\n".into(), &[]),
        ("id\tcity\tunit_price\r1\tKöln\t2.5\r2\tLyon\t3\r".into(), &[]),
        ("\"1\", \"Köln\" ,\"2.5\"\n 2 ,Lyon, 3\n".into(), &[]),
        ("Prices\n\nid,city,unit_price\n1,Köln,2.5\n2,Lyon,3\n".into(), &["--skip", "2"]),
        ("x,Köln,1,2.5,\ny,Lyon,2,3,\n".into(), &["--columns", "-,city,id,unit_price,-"]),
        (utf16("\u{FEFF}id,city,unit_price\r\n1,Köln,2.5\r\n2,Lyon,3\r\n"), &[]),
        (utf16(ROWS), &["--codepage", "utf-16le"]),
        (b"1,K\xF6ln,2.5\n2,Lyon,3\n".into(), &["--codepage", "819"]),
    ];
    let scratch = Scratch::with_table(COLUMNS);
    for (input, args) in variants {
        scratch.load(&input, &[args, &["--replace"]].concat()).exits(0);
        assert_eq!(scratch.rows(), ROWS, "{}", input.escape_ascii());
    }
}

#[test]
fn an_unclear_file_gets_a_message_with_the_cause_and_the_option() {
    let cases: [(&[u8], &str); 10] = [
        (
            b"Prices\n\nid,city,unit_price\n1,a,2\n",
            "line 3 looks like the header, with a title above it; pass --skip 2",
        ),
        (b"Prices,,\nid,city,unit_price\n1,a,2\n", "--skip 1"),
        (b"id,city,unit_price,extra\n1,a,2,b\n", "cell 4 of its header is \"extra\""),
        (b"id,city,unit_price,\n1,a,2,b\n", "value \"b\": stands in a cell that the header gives no name"),
        (b"nr,town,cost\n", "If this line is a header, pass --header"),
        (b"city,unit_price\na,2\n", "no cell for column id"),
        (b"1;a;2,5\n", "--decimal-point ','"),
        (b"1,K\xF6ln,2\n", "not valid UTF-8; name the input's encoding with --codepage"),
        (b"1,a,\\N\n", "pass --null '\\N'"),
        (b"PK\x03\x04\x14\x00", "Excel workbook"),
    ];
    let scratch = Scratch::with_table(COLUMNS);
    for (input, message) in cases {
        scratch.load(input, &[]).exits(4).says(message);
    }
    Scratch::new().load("1,5;2,5\n3,5;4,5\n", &[]).exits(4).says("say which with --delimiter");
    Scratch::new().load("Prices\nid,city\n1,a\n2,b\n", &[]).exits(4).says("--skip 1");
}

#[test]
fn what_may_be_a_misreading_is_pointed_out() {
    let scratch = Scratch::new();
    scratch.write("t.csv", "day;price;n;since\n01/02/2024;1,5;1;17.03.2024\n;;;\n;;Total;17 Mar 2024\n");
    scratch
        .run(&["load", "t.csv"])
        .exits(0)
        .says("--date-format")
        .says("--decimal-point")
        .says("it has numbers")
        .says("1 record had only empty cells");
    assert_eq!(scratch.rows(), "01/02/2024,\"1,5\",1,2024-03-17\n,,,\n,,Total,2024-03-17\n");
    Scratch::new().load("Who,,What\nid,city,price\n1,a,2\n", &[]).exits(4).says("--skip 1");
}

#[test]
fn a_column_without_a_cell_takes_its_default_or_null() {
    let scratch = Scratch::with_table(COLUMNS);
    scratch.load("id\n7\n", &[]).exits(0);
    assert_eq!(scratch.rows(), "7,,9.00\n");
}

#[test]
fn a_null_marker_counts_only_without_quotes() {
    let scratch = Scratch::with_table(COLUMNS);
    scratch.load("1,NA,NA\n2,\"NA\",\"\"\n", &["--null", "NA"]).exits(0);
    assert_eq!(scratch.rows(), "1,,\n2,NA,\n");
}

#[test]
fn a_delimiter_inside_a_double_byte_character_does_not_split_it() {
    let scratch = Scratch::with_table("id INT, v VARCHAR(1)");
    scratch.load(b"1|\x83\x7C\n", &["--codepage", "943", "--delimiter", "|"]).exits(0);
    assert_eq!(scratch.rows(), "1,ポ\n");
}

#[test]
fn binary_cells_are_raw_bytes_in_del() {
    let scratch = Scratch::with_table("b VARCHAR(4) FOR BIT DATA, v VARCHAR(1)");
    scratch.load(b"\"\xFF\x00\"\"\n\",\"\xC3\xA9\"\n", &["--format", "del"]).exits(0);
    assert_eq!(scratch.rows(), "FF00220A,é\n");
}
