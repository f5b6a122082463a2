//! Keeping, resetting and only building a table's dictionary.

use crate::support::{Scratch, lines};

fn cities(prefix: &str, rows: u64) -> String {
    lines(0..rows, |n| format!("{prefix} city {}", n * n % 23))
}

#[test]
fn replace_resets_the_dictionary_unless_told_to_keep_it() {
    let scratch = Scratch::with_table("city VARCHAR(20)");
    scratch.load(cities("old", 2000), &[]).exits(0);
    scratch.load(cities("new", 2000), &["--replace", "--dictionary", "keep"]).exits(0);
    assert_eq!([scratch.columns("encoding"), scratch.columns("percent_encoded")].concat(), ["page dictionary", "0.0"]);
    scratch.load(cities("new", 2000), &["--replace"]).exits(0);
    assert_eq!([scratch.columns("encoding"), scratch.columns("percent_encoded")].concat(), ["dictionary", "100.0"]);
    assert_eq!((scratch.rows(), scratch.stored("dictionary").len()), (cities("new", 2000), 1));
}

#[test]
fn old_segments_keep_their_version_of_the_dictionary() {
    let scratch = Scratch::with_table("city VARCHAR(20)");
    scratch.load(cities("old", 2000), &[]).exits(0);
    scratch.load(cities("new", 2000), &["--dictionary", "reset"]).exits(0);
    assert_eq!((scratch.columns("percent_encoded"), scratch.stored("dictionary").len()), (vec!["100.0".into()], 2));
    assert_eq!(scratch.rows(), cities("old", 2000) + &cities("new", 2000));
}

#[test]
fn a_dictionary_built_alone_serves_later_loads_of_any_size() {
    let scratch = Scratch::with_table("city VARCHAR(20)");
    assert_eq!(scratch.load_piped(cities("a", 100), &["--dictionary", "only"]).exits(0).counts(), [0; 4]);
    let built = scratch.stored("dictionary");
    scratch.load(cities("a", 20_000), &[]).exits(0);
    assert_eq!((scratch.columns("percent_encoded"), scratch.stored("dictionary")), (vec!["100.0".into()], built));
    assert_eq!(scratch.describe()["rows"], 20_000);
}

#[test]
fn a_tiny_first_load_does_not_harm_later_ones() {
    let scratch = Scratch::with_table("city VARCHAR(20)");
    scratch.load("a town\n", &[]).exits(0);
    scratch.load(cities("a", 20_000), &[]).exits(0);
    assert!(scratch.columns("percent_encoded")[0].parse::<f64>().unwrap() > 99.9);
}

#[test]
fn describe_shows_each_column_and_the_table() {
    let scratch = Scratch::with_table("id INT PRIMARY KEY, city VARCHAR(20)");
    scratch.load(lines(0..3000, |n| format!("{n},city {}", n * n % 7)), &[]).exits(0);
    let shown = scratch.run(&["describe", "T"]).exits(0).stdout.split_whitespace().collect::<Vec<_>>().join(" ");
    for fact in [
        "State normal",
        "Rows 3,000",
        "Skew 1.00",
        "PRIMARY KEY (id)",
        "id INTEGER NOT NULL delta",
        "city VARCHAR(20) dictionary",
        "100%",
    ] {
        assert!(shown.contains(fact), "{fact} is not in {shown}");
    }
}

#[test]
fn nulls_are_not_among_the_distinct_values_of_a_column() {
    let scratch = Scratch::with_table("u INT UNIQUE, z VARCHAR(3)");
    scratch.sql("INSERT INTO t VALUES (NULL, NULL), (NULL, NULL), (1, NULL)");
    for statement in ["COMMIT", "RUNSTATS ON TABLE t"] {
        assert_eq!(scratch.sql(&format!("{statement}; SELECT colcard FROM syscat.columns ORDER BY colno")), "1\n0\n");
    }
}
