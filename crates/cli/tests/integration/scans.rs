//! What queries and edits leave unread, spill and store.

use crate::support::{Scratch, lines};

fn large() -> Scratch {
    let scratch = Scratch::with_table("n INT, city VARCHAR(9), note VARCHAR(40)");
    let row = |n: u64| format!("{n},city{},note {:x}", n * 7919 % 13, n.wrapping_mul(0x9E37_79B9_7F4A_7C15));
    scratch.load(lines(0..200_000, row), &["--chunk-size", "512K"]).exits(0);
    scratch
}

/// A counter of the last scan in a query's plan.
fn counter(scratch: &Scratch, query: &str, name: &str) -> u64 {
    let plan = scratch.sql(&format!("EXPLAIN ANALYZE {query}"));
    let (_, rest) = plan.rsplit_once(&format!("{name}=")).unwrap_or_else(|| panic!("no {name} in {plan}"));
    let number = rest.split([',', ']']).next().unwrap();
    number
        .strip_suffix(" K")
        .map_or(number.parse::<f64>(), |thousands| thousands.parse().map(|n: f64| n * 1e3))
        .unwrap() as u64
}

#[test]
fn only_the_rows_that_survive_are_decoded() {
    let scratch = large();
    let narrow = "SELECT note FROM t WHERE n BETWEEN 100000 AND 100009";
    assert!(counter(&scratch, narrow, "pages_skipped") >= 20);
    assert_eq!(counter(&scratch, narrow, "rows_decoded"), 10);
    for query in ["SELECT count(*) FROM t WHERE upper(city) LIKE '%Y3'", "SELECT city, count(*) FROM t GROUP BY city"] {
        assert_eq!(counter(&scratch, query, "values_decoded"), 0, "{query}");
    }
    assert_eq!(counter(&scratch, "SELECT count(city), min(n), max(n) FROM t", "pages_read"), 0);
    scratch.sql("CREATE TABLE few AS SELECT n FROM t WHERE n IN (5, 6)");
    assert_eq!(counter(&scratch, "SELECT note FROM t JOIN few USING (n)", "rows_decoded"), 2);
}

#[test]
fn sorts_and_joins_spill_under_a_small_memory() {
    let scratch = large();
    let wide = "(SELECT n, note || repeat(city, 40) AS note FROM t)";
    let run = |query: &str| scratch.run(&["sql", "-x", "--memory", "48M", "--parallel", "2", query]).exits(0).stdout;
    let sorted = format!(
        "SELECT count(*) FROM (SELECT note, lag(note) OVER (ORDER BY note) AS last FROM {wide}) WHERE last < note"
    );
    assert_eq!(run(&sorted).trim(), "199999");
    assert_eq!(run(&format!("SELECT count(*) FROM {wide} a JOIN {wide} b ON a.note = b.note")).trim(), "200000");
}

#[test]
fn insert_from_a_query_compresses_as_a_load_does_and_reorg_compacts() {
    let scratch = large();
    let fact = |table: &str, name: &str| scratch.run(&["describe", table, "--json"]).json()[name].as_u64().unwrap();
    scratch.sql("CREATE TABLE copied LIKE t; INSERT INTO copied SELECT * FROM t");
    assert!(fact("copied", "bytes") * 100 <= fact("t", "bytes") * 105);
    scratch
        .sql("DELETE FROM t WHERE n % 4 > 0; INSERT INTO t VALUES (1, 'new', ''); INSERT INTO t VALUES (2, 'new', '')");
    let (before, rows) = (fact("t", "bytes"), scratch.rows());
    scratch.sql("REORG TABLE t");
    assert!(scratch.rows() == rows);
    assert_eq!([fact("t", "segments"), fact("t", "deleted_rows")], [1, 0]);
    assert!(fact("t", "bytes") * 3 < before);
}

#[test]
fn blank_cells_before_the_first_number_of_an_inferred_column_count_as_null() {
    let scratch = Scratch::new();
    let rows = lines(0..6000, |n| format!("{},{}", n % 2, if n < 3000 { " " } else { "5" }));
    scratch.load_piped(format!("a,c\n{rows}"), &["--chunk-size", "4K"]).exits(0);
    assert_eq!(scratch.sql("SELECT count(c) FROM t; SELECT count(c) FROM t GROUP BY a"), "3000\n1500\n1500\n");
    assert_eq!(scratch.columns("nulls"), ["0", "3000"]);
}
