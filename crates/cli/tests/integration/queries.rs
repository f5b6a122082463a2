//! SELECT, and how its results are printed.

use crate::support::{Scratch, lines};

fn table(columns: &str, rows: &str) -> Scratch {
    let scratch = Scratch::with_table(columns);
    scratch.load(rows, &["--no-header"]).exits(0);
    scratch
}

#[track_caller]
fn answers(scratch: &Scratch, cases: &[(&str, &str)]) {
    for (query, expected) in cases {
        assert_eq!(scratch.sql(query).trim_end().replace('\n', " "), *expected, "{query}");
    }
}

#[test]
fn results_print_as_a_table_as_csv_and_as_json() {
    let scratch =
        table("id INT, \"My Note\" VARCHAR(9), Price DECIMAL(20,2)", "1,\"a,\nb\",123456789012345678.90\n22,,\n");
    let printed = |format| {
        scratch
            .run(&["sql", "--timing", "--format", format, "select *, id as Again from T"])
            .exits(0)
            .says("Time: ")
            .stdout
    };
    assert_eq!(printed("csv"), "id,My Note,Price,Again\n1,\"a,\nb\",123456789012345678.90,1\n22,,,22\n");
    assert_eq!(
        printed("json").lines().nth(1),
        Some(r#"{"id":1,"My Note":"a,\nb","Price":123456789012345678.90,"Again":1},"#)
    );
    assert_eq!(
        printed("table").lines().collect::<Vec<_>>(),
        [
            "id  My Note                  Price  Again",
            "--  -------  ---------------------  -----",
            " 1  a,\\nb    123456789012345678.90      1",
            "22  NULL                      NULL     22",
        ]
    );
}

#[test]
fn a_filtered_select_gives_load_order_and_joins_and_groups_work() {
    let scratch = Scratch::with_table("n INT, g INT");
    scratch.load(lines(0..30_000, |n| format!("{},{}", n * 7919 % 30_011, n % 3)), &["--chunk-size", "4K"]).exits(0);
    let picked =
        scratch.run(&["sql", "-x", "--format", "csv", "--parallel", "4", "SELECT n FROM t WHERE g = 0"]).stdout;
    assert!(picked == lines(0..10_000, |n| (3 * n * 7919 % 30_011).to_string()));
    answers(
        &scratch,
        &[("SELECT a.g, count(*) FROM t a JOIN t b ON a.n = b.n GROUP BY a.g ORDER BY 1", "0,10000 1,10000 2,10000")],
    );
}

#[test]
fn db2_clauses_work_and_expressions_are_headed_as_typed() {
    let scratch = table("n INT", "3\n1\n2\n");
    let run = scratch.run(&[
        "sql",
        "--format",
        "csv",
        "SELECT n + 1 FROM t ORDER BY n OFFSET 1 ROWS FETCH FIRST ROW ONLY WITH UR",
    ]);
    assert_eq!(run.exits(0).stdout, "n + 1\n3\n");
    assert!(scratch.sql("EXPLAIN SELECT n FROM t").starts_with("logical_plan\nTableScan"));
}

#[test]
fn arithmetic_is_exact_or_an_error() {
    let nines = "9".repeat(38);
    let scratch = table("b BIGINT, d DECIMAL(38), x DOUBLE", &format!("9223372036854775807,{nines},0.1\n").repeat(2));
    answers(
        &scratch,
        &[
            ("SELECT sum(b) FROM t", "18446744073709551614"),
            ("SELECT sum(d) FROM t", &format!("1{}8", &nines[1..])),
            (
                "SELECT 0.1 + 0.2, 12345678901234567890.123, 1e3, 7 / 2, -(-5)",
                "0.3,12345678901234567890.123,1000.0,3,5",
            ),
            ("SELECT count(*), max(x * 2.5) FROM t WHERE x = 0.1 AND x < 0.10000000000000002", "2,0.25"),
        ],
    );
    scratch.run(&["sql", "SELECT b + 1 FROM t"]).exits(4).says("verflow");
}

#[test]
fn no_number_is_rounded_to_meet_another() {
    let scratch = table("d DECIMAL(5,2), x DOUBLE, r REAL", "0.30,0.30000000000000004,0.1\n1.01,1e-30,1e30\n");
    answers(
        &scratch,
        &[
            ("SELECT count(*) FROM t WHERE x = 0.3 OR x IN (0.0, 7.5) OR x = d OR x BETWEEN -1.0 AND 0.0", "0"),
            ("SELECT count(*) FROM t WHERE d = '1.005' OR d BETWEEN '1.011' AND '1.014'", "0"),
            ("SELECT d FROM t WHERE x = 0.30000000000000004 AND r = 0.1 AND d = '0.3'", "0.30"),
            (
                "SELECT coalesce(x, 1.5), CASE WHEN d > 0 THEN x ELSE d END, x * 1.0 FROM t WHERE r > 1.5",
                "1e-30,1e-30,1e-30",
            ),
            ("SELECT count(*) FROM t a JOIN t b ON a.x = b.d", "0"),
        ],
    );
    answers(&table("x DOUBLE", "-0.0\n0.0\n"), &[("SELECT count(*) FROM t WHERE x IN (0, 1, 2, 3, 4)", "2")]);
    for query in ["SELECT x FROM t UNION SELECT d FROM t", "SELECT 1 FROM t WHERE x IN (SELECT d FROM t)"] {
        scratch.run(&["sql", query]).exits(4).says("CAST one");
    }
}

#[test]
fn char_ignores_trailing_blanks_and_varchar_does_not() {
    let scratch = table("c CHAR(4), v VARCHAR(4)", "Q7 ,Q7 \n");
    answers(
        &scratch,
        &[(
            "SELECT c = 'Q7  ', c IN ('x', 'Q7 '), v = 'Q7', v = 'Q7 ', CASE c WHEN 'Q7 ' THEN 1 END FROM t",
            "true,true,false,true,1",
        )],
    );
}

#[test]
fn dates_and_times_work_over_their_whole_range() {
    let scratch = table("t TIME, ts TIMESTAMP", "24.00.00,9999-12-31-23.59.59.999999\n00:00:00,0001-01-01 00:00:00\n");
    answers(
        &scratch,
        &[
            ("SELECT max(t), min(ts) FROM t", "24:00:00,0001-01-01 00:00:00.000000"),
            ("SELECT t FROM t WHERE ts > '9999-12-31-00.00.00' AND t = '24.00.00'", "24:00:00"),
            (
                "SELECT count(*) FROM t WHERE ts BETWEEN TIMESTAMP '0001-01-01 00:00:00' AND TIMESTAMP '5000-01-01 00:00:00'",
                "1",
            ),
            ("SELECT t FROM t WHERE ts < current_timestamp", "00:00:00"),
        ],
    );
}

#[test]
fn decfloat_and_picoseconds_compare_exactly_and_refuse_the_rest() {
    let at = |picos: u32| format!("2030-01-01 00:00:00.{picos:012}");
    let scratch = table(
        "n INT, d DECFLOAT, p TIMESTAMP(12)",
        &format!("1,1.00,{}\n2,1.0,{}\n3,-2E+9,{}\n4,,\n", at(2), at(1), at(2)),
    );
    answers(
        &scratch,
        &[
            ("SELECT d FROM t WHERE d = 1", "1.00 1.0"),
            ("SELECT n FROM t WHERE d BETWEEN -3e9 AND -0.5", "3"),
            ("SELECT n FROM t ORDER BY d, n DESC", "3 2 1 4"),
            ("SELECT d, count(*) FROM t WHERE d IS NOT NULL GROUP BY d ORDER BY d", "-2E+9,1 1,2"),
            ("SELECT count(DISTINCT d), min(d), max(p) FROM t", &format!("2,-2E+9,{}", at(2))),
            ("SELECT count(*) FROM (SELECT DISTINCT d FROM t)", "3"),
            ("SELECT count(*) FROM t a JOIN t b ON a.d = b.d; SELECT count(*) FROM t a JOIN t b USING (d)", "5 5"),
            (&format!("SELECT n FROM t WHERE p = '{}' OR p IN (TIMESTAMP '2030-01-01 00:00:00')", at(1)), "2"),
            (&format!("SELECT n FROM t WHERE p > TIMESTAMP '{}'", at(1)), "1 3"),
        ],
    );
    for query in [
        "SELECT sum(d) FROM t",
        "SELECT CAST(p AS VARCHAR) FROM t",
        "SELECT n FROM t WHERE d = n",
        "SELECT md5(d) FROM t",
        "SELECT d FROM t UNION SELECT 'x'",
    ] {
        scratch.run(&["sql", query]).exits(4);
    }
}

#[test]
fn a_bad_statement_ends_the_script_with_its_place() {
    let scratch = Scratch::new();
    let run = scratch.run(&["sql", "-x", "VALUES (1);\nSELECT 1 FROM FROM; VALUES (2)"]).exits(4);
    assert_eq!(run.stdout, "1\n");
    scratch.run(&["sql", "SELECT (1"]).exits(4).says("Expected");
    scratch.run(&["sql", "COPY (SELECT 1) TO 'x.csv'"]).exits(4).says("no supported statement");
    assert_eq!(std::fs::read_dir(scratch.path("")).unwrap().count(), 0);
}

#[test]
fn long_chains_of_operators_are_run_or_refused() {
    let scratch = Scratch::with_table("n INT");
    scratch.sql("INSERT INTO t VALUES 1, 700, 2000");
    let chain = |part: fn(usize) -> String, operator| Vec::from_iter((0..1000).map(part)).join(operator);
    let alternatives = chain(|at| format!("n - 1 = {at}"), " OR ");
    assert_eq!(scratch.sql(&format!("SELECT count(*) FROM t WHERE {alternatives}")), "2\n");
    let digits = |at: usize| (at % 10).to_string();
    assert_eq!(scratch.sql(&format!("VALUES '{}'", chain(digits, "' || '"))), chain(digits, "") + "\n");
    let rows = chain(|at| format!("SELECT {at} AS m"), " UNION ALL ");
    assert_eq!(scratch.sql(&format!("SELECT sum(m) FROM ({rows}) x")), "499500\n");
    scratch.run(&["sql", &format!("SELECT {} FROM t", ["n"; 30_000].join("+"))]).exits(4).says("over 500 operators");
}
