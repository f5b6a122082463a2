//! PC/IXF, on files that these tests build byte by byte.

use crate::support::Scratch;

/// Name, type code, code page, length, record and position. A name that ends in `?` takes NULL, and
/// one that ends in `!` is the key.
type Column = (&'static str, u32, u32, &'static str, u32, u32);

fn record(body: impl AsRef<[u8]>) -> Vec<u8> {
    [format!("{:06}", body.as_ref().len()).as_bytes(), body.as_ref()].concat()
}

fn application(subtype: char) -> Vec<u8> {
    record(format!("ADB2    02.00{subtype}20240101000000"))
}

fn description(columns: &[Column]) -> Vec<u8> {
    let column = |&(name, code, page, length, number, position): &Column| {
        let (nullable, key, name) = (
            if name.ends_with('?') { 'Y' } else { 'N' },
            if name.ends_with('!') { "01" } else { "N\0" },
            name.trim_end_matches(['?', '!']),
        );
        record(format!(
            "C{:03}{name:256}{nullable}NY{key}R{code}{page:05}01200{length:5}{number:03}{position:06}{:30}{:0549}",
            name.len(),
            "",
            0
        ))
    };
    let (header, table) = (
        record(format!("HIXF0002DB2    02.0020240101000000{:05}0120801200  ", 2 + columns.len())),
        record(format!("T{:538}{:05}{:1060}", "", columns.len(), "")),
    );
    [header, table, application('A')].into_iter().chain(columns.iter().map(column)).flatten().collect()
}

fn row(records: &[&[u8]]) -> Vec<u8> {
    (1..)
        .zip(records)
        .flat_map(|(number, data)| record([format!("D{number:03}    ").as_bytes(), data].concat()))
        .collect()
}

const COLUMNS: [Column; 5] = [
    ("ID!", 496, 0, "", 1, 1),
    ("PRICE?", 484, 0, "00302", 1, 5),
    ("CITY?", 448, 819, "00040", 1, 9),
    ("DAY", 384, 819, "", 2, 1),
    ("NOTE?", 464, 0, "00009", 2, 11),
];

fn numbered(id: i32, price: &[u8; 2]) -> Vec<u8> {
    row(&[&[&id.to_le_bytes()[..], b"\0\0", price, b"\0\0\x04\0K\xF6ln"].concat(), b"2024-03-07\0\0\x01\0\x67\x71"])
}

fn file(rows: &[Vec<u8>]) -> Vec<u8> {
    [description(&COLUMNS), rows.concat(), application('E')].concat()
}

#[test]
fn a_file_creates_its_table_at_any_chunk_size_from_a_file_or_a_pipe() {
    let nulls = row(&[b"\xFF\xFF\xFF\xFF\xFF\xFFxx\xFF\xFF", b"0001-01-01\xFF\xFF"]);
    let input = file(&[vec![nulls], (0..200).map(|id| numbered(id, b"\x12\x3D")).collect()].concat());
    for (chunk, load) in [
        ("1", Scratch::load as fn(&Scratch, Vec<u8>, &[&str]) -> _),
        ("333", Scratch::load_piped),
        ("4M", Scratch::load),
    ] {
        let scratch = Scratch::new();
        load(&scratch, input.clone(), &["--chunk-size", chunk, "--parallel", "3"]).exits(0);
        assert_eq!(scratch.columns("type"), ["INTEGER", "DECIMAL(3,2)", "VARCHAR(40)", "DATE", "VARGRAPHIC(9)"]);
        assert_eq!(scratch.describe()["constraints"][0], "PRIMARY KEY (ID)");
        assert_eq!(
            scratch.rows(),
            "-1,,,0001-01-01,\n".to_owned()
                + &crate::support::lines(0..200, |id| format!("{id},-1.23,Köln,2024-03-07,東"))
        );
    }
}

#[test]
fn other_column_types_take_values_exactly_and_rejects_load_again() {
    let scratch = Scratch::with_table(
        "day TIMESTAMP(0), id SMALLINT PRIMARY KEY, price DECIMAL(9,1), city CHAR(4), note CLOB, extra INT DEFAULT 7",
    );
    let input = file(&[
        numbered(1, b"\x12\x0C"),
        numbered(2, b"\x12\x3C"),
        numbered(70_000, b"\x12\x0C"),
        numbered(4, b"\x1A\x3C"),
        numbered(1, b"\x00\x0C"),
    ]);
    assert_eq!(scratch.load(input, &["--rejects", "bad"]).exits(2).counts(), [5, 2, 3, 1]);
    assert_eq!(scratch.rows(), "2024-03-07 00:00:00,1,1.2,Köln,東,7\n");
    for cause in ["2,in.csv,,price,1.23,", "3,in.csv,,id,70000,", "4,in.csv,,price,1A3C,"] {
        assert!(scratch.read("bad.reasons.csv").contains(cause), "{cause}");
    }
    assert_eq!(scratch.run(&["load", "bad", "--into", "wider", "--json"]).counts(), [3, 2, 1, 0]);
    assert_eq!(scratch.read("bad.2"), "day,id,price,city,note,extra\n2024-03-07 00:00:00,1,0.0,Köln,東,7\n");
}

#[test]
fn a_file_in_parts_needs_all_of_them() {
    let scratch = Scratch::new();
    scratch.write("1", [description(&COLUMNS), numbered(1, b"\x00\x0C"), application('C')].concat());
    scratch.write("2", [application('C'), numbered(2, b"\x00\x0C"), application('E')].concat());
    scratch.run(&["load", "1", "--into", "t"]).exits(4).says("name the next part");
    scratch.run(&["load", "1", "2", "--into", "t"]).exits(0);
    assert_eq!(scratch.sql("SELECT id FROM t"), "1\n2\n");
}

#[test]
fn a_numbered_part_cannot_be_left_out() {
    let (scratch, next) = (Scratch::new(), |parts: &str| record(format!("ADB2    02.00C20240101000000{parts}")));
    scratch.write("1", [description(&COLUMNS), numbered(1, b"\x00\x0C"), next("\0\0\x01\0\x02\0")].concat());
    scratch.write("2", [numbered(2, b"\x00\x0C"), next("\x01\0\x02\0\x03\0")].concat());
    scratch.write("3", [next("\x02\0\x03\0\0\0"), numbered(3, b"\x00\x0C"), application('E')].concat());
    scratch.run(&["load", "1", "3", "--into", "t"]).exits(4).says("part 2 is due");
    scratch.run(&["load", "1", "2", "3", "--into", "t"]).exits(0);
    assert_eq!(scratch.sql("SELECT id FROM t"), "1\n2\n3\n");
}

#[test]
fn a_locator_cannot_reach_outside_the_lob_folders() {
    let scratch = Scratch::new();
    std::fs::create_dir(scratch.path("lobs")).unwrap();
    scratch.write("lobs/a.001.lob", "onetwo");
    scratch.write("secret", "secret");
    std::os::unix::fs::symlink("../secret", scratch.path("lobs/link")).unwrap();
    let absolute = format!("{}.0.6/", scratch.path("secret").display());
    let locators = ["a.001.lob.3.3/", "a.001.lob.0.-1/", "../secret.0.6/", &absolute, "link", "a.001.lob.3.4/"];
    let rows = locators.map(|locator| row(&[format!("\0\0{locator}").as_bytes()])).concat();
    let input = [description(&[("DOC?", 964, 1208, "00289", 1, 1)]), rows, application('E')].concat();
    assert_eq!(scratch.load(input, &["--lobs-from", "lobs"]).exits(2).counts(), [6, 2, 4, 0]);
    assert_eq!(scratch.rows(), "two\n\n");
}

#[test]
fn a_cut_off_file_is_an_error_and_a_damaged_one_never_a_crash() {
    let (scratch, mut random) = (Scratch::new(), fastrand::Rng::with_seed(15));
    let whole = file(&[numbered(1, b"\x12\x3C"), numbered(2, b"\x12\x3C")]);
    for length in [11, 100, 2000].into_iter().chain((whole.len() - 180..whole.len()).step_by(7)) {
        scratch.load(&whole[..length], &[]).exits(4).says("cut off");
    }
    let places: Vec<_> = (10..whole.len())
        .filter(|&at| whole[at] != b' ' && whole[at - 3..at].iter().any(|byte| !b"0 ".contains(byte)))
        .collect();
    for table in 0..150 {
        let mut damaged = whole.clone();
        (0..3).for_each(|_| {
            damaged[places[random.usize(..places.len())]] = [b'0', b'9', b'1', 0xFF, 0][random.usize(..5)]
        });
        scratch.write("damaged", damaged);
        let run = scratch.run(&["load", "damaged", "--into", &format!("t{table}")]);
        assert!([0, 2, 4].contains(&run.code), "{run:?}");
    }
    scratch.survives_damage(
        &file(&(0..200).map(|id| numbered(id, b"\x12\x3C")).collect::<Vec<_>>()),
        &["--chunk-size", "500"],
        16,
        100,
    );
}

#[test]
fn an_export_keeps_the_key_the_defaults_and_the_identity() {
    let scratch = Scratch::with_table(
        "id INT GENERATED ALWAYS AS IDENTITY (START WITH 3 INCREMENT BY 87) CONSTRAINT pk PRIMARY KEY, \"it's\" VARCHAR(9) DEFAULT 'a''b', n INT",
    );
    scratch.load("n\n1\n2\n", &[]).exits(0);
    scratch.run(&["export", "t", "a.ixf"]).exits(0);
    scratch.sql("DROP TABLE t");
    scratch.run(&["load", "a.ixf", "--into", "t"]).exits(0);
    assert_eq!(scratch.describe()["constraints"][0], "CONSTRAINT PK PRIMARY KEY (ID)");
    scratch.load("n\n3\n", &[]).exits(0);
    assert_eq!(scratch.rows(), "3,a'b,1\n90,a'b,2\n177,a'b,3\n");
}

#[test]
fn an_export_enforces_no_key_that_its_table_did_not() {
    let scratch = Scratch::with_table(
        "n INT NOT NULL PRIMARY KEY NOT ENFORCED, b BOOLEAN DEFAULT TRUE, at TIMESTAMP WITH TIME ZONE DEFAULT CURRENT TIMESTAMP",
    );
    scratch.load("n\n1\n1\n", &[]).exits(0);
    scratch.run(&["export", "t", "a.ixf"]).exits(0);
    scratch.sql("DROP TABLE t");
    scratch.run(&["load", "a.ixf", "--into", "t"]).exits(0);
    scratch.load("n\n1\n", &[]).exits(0);
    assert_eq!(scratch.sql("SELECT count(at) FROM t WHERE b"), "3\n");
}

#[test]
fn a_method_picks_columns_by_name_or_by_position() {
    let scratch = Scratch::with_table("town VARCHAR(9), n INT");
    for method in ["N (city, id)", "P(3,1)"] {
        scratch.load(file(&[numbered(5, b"\x12\x3C")]), &["--method", method]).exits(0);
    }
    assert_eq!(scratch.rows(), "Köln,5\nKöln,5\n");
    scratch.load(file(&[]), &["--method", "N (city, nr)"]).exits(4).says("METHOD N names nr");
}

#[test]
fn a_value_too_long_for_a_record_goes_to_a_side_file() {
    let (scratch, long) = (Scratch::with_table("doc CLOB(1M), x XML"), "é".repeat(40_000));
    scratch.load(format!("{long},<a/>\n\"\",\n"), &["--no-header"]).exits(0);
    scratch.run(&["export", "t", "out/a.ixf"]).exits(0).says("Also wrote out/a.ixf.001.lob");
    scratch.run(&["load", "out/a.ixf", "--into", "t", "--replace"]).exits(0);
    assert!(scratch.rows() == format!("{long},<a/>\n\"\",\n"));
    scratch.run(&["export", "--query", "SELECT doc FROM t", "b.ixf"]).exits(4).says("lobsinfile");
}
