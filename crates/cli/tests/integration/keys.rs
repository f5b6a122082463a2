//! Primary and unique keys.

use crate::support::{Scratch, lines};

#[test]
fn the_earlier_row_stays_and_the_duplicate_is_kept_as_the_input_had_it() {
    let scratch = Scratch::with_table("a INT, b CHAR(3), v VARCHAR(9), PRIMARY KEY (a, b)");
    scratch.load("1,x,existing\n", &[]).exits(0);
    let run = scratch.load("v;b;a\nloses;x  ;1\nfirst;y;1\nbad;y;z\n\"se;cond\";y;1\n", &["--rejects", "bad"]).exits(2);
    assert_eq!(run.counts(), [4, 3, 1, 2]);
    assert_eq!(scratch.rows(), "1,x,existing\n1,y,first\n");
    assert_eq!(scratch.read("bad"), "v;b;a\nbad;y;z\nloses;x;1\n\"se;cond\";y;1\n");
    assert!(
        scratch
            .read("bad.reasons.csv")
            .contains("4,in.csv,,\"a, b\",\"1, y\",\"repeats an earlier row's PRIMARY KEY (a, b)")
    );
}

#[test]
fn the_first_row_stays_among_very_many_with_a_key() {
    let scratch = Scratch::with_table("k INT PRIMARY KEY, n INT");
    // Half of the rows share one key, and the others repeat in threes.
    let input = lines(0..300_000, |n| format!("{},{n}", if n % 2 == 0 { 0 } else { n % 100_000 }));
    assert_eq!(scratch.load(input, &["--rejects", "bad"]).exits(2).counts()[3], 249_999);
    assert_eq!(scratch.sql("SELECT count(*), count(nullif(k, n)) FROM t"), "50001,0\n");
}

#[test]
fn keys_compare_values_and_not_spellings() {
    let cases = [
        (
            "TIMESTAMP(12)",
            "2030-01-01-00.00.00.000000000001\n2030-01-01-00.00.00.000000000002\n2030-01-01 00:00:00.000000000001\n",
            1,
        ),
        ("DECFLOAT", "1.0\n1.00\n10E-1\n2\n", 2),
        ("DOUBLE", "0.0\n-0.0\n", 1),
        ("DECIMAL(31,1)", "1\n1.0\n18446744073709551617\n", 1),
        ("VARCHAR(2)", "a\na \nA\n\n\n", 0),
    ];
    for (ty, input, duplicates) in cases {
        assert_eq!(
            Scratch::with_table(&format!("k {ty} UNIQUE")).load(input, &["--no-header"]).counts()[3],
            duplicates,
            "{ty}"
        );
    }
}

#[test]
fn replace_forgets_the_old_keys_and_a_key_not_enforced_is_not_checked() {
    let scratch = Scratch::with_table("a INT PRIMARY KEY, b INT UNIQUE NOT ENFORCED");
    scratch.load("1,1\n2,1\n", &[]).exits(0);
    scratch.load("2,5\n", &["--replace"]).exits(0);
    assert_eq!(scratch.load("1,5\n2,5\n", &[]).counts(), [2, 2, 0, 1]);
    assert_eq!(scratch.rows(), "2,5\n1,5\n");
}

#[test]
fn a_small_append_reads_no_rows_of_the_table() {
    let scratch = Scratch::with_table("a INT PRIMARY KEY");
    scratch.load(lines(0..20_000, |n| (2 * n).to_string()), &[]).exits(0);
    scratch.stored("segment").iter().for_each(|segment| std::fs::write(segment, "").unwrap());
    assert_eq!(scratch.load("1\n3\n", &[]).exits(0).counts(), [2, 2, 0, 0]);
}

#[test]
fn loads_at_the_same_time_keep_each_key_once() {
    let scratch = Scratch::with_table("a INT PRIMARY KEY");
    (0..4).for_each(|part| scratch.write(&part.to_string(), lines(part * 1000..part * 1000 + 2000, |n| n.to_string())));
    let children =
        ["0", "1", "2", "3"].map(|part| scratch.command(&["load", part, "--into", "t", "--json"]).spawn().unwrap());
    assert_eq!(children.map(|child| crate::support::Run::of(child).counts()[3]).iter().sum::<u64>(), 3000);
    assert_eq!(scratch.sql("SELECT count(*), count(DISTINCT a) FROM t"), "5000,5000\n");
}

#[test]
fn a_refused_or_dropped_key_leaves_no_index() {
    let scratch = Scratch::with_table("a INT PRIMARY KEY, b INT");
    scratch.load("1,1\n2,1\n", &[]).exits(0);
    scratch.run(&["sql", "ALTER TABLE t ADD UNIQUE (b)"]).exits(4).says("repeat an earlier row");
    assert_eq!(scratch.stored("index").len(), 1);
    scratch.sql("ALTER TABLE t DROP PRIMARY KEY");
    assert_eq!(scratch.stored("index").len(), 0);
}
