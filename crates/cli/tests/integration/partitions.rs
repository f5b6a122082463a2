//! Distributed tables, against the same rows in tables that are not.

use crate::nodes::Cluster;
use crate::support::{Scratch, lines};

fn explained(scratch: &Scratch, query: &str) -> String {
    scratch.sql(&format!("EXPLAIN {query}"))
}

#[test]
fn equal_values_of_compatible_types_share_a_partition_that_never_changes() {
    let scratch = Scratch::new();
    scratch.sql("REDISTRIBUTE DATABASE PARTITIONS 999");
    let kinds: [(&[&str], &str, &str); 4] = [
        (
            &["SMALLINT", "BIGINT", "DECIMAL(9,2)", "DECIMAL(38,20)"],
            "0\n1\n-20\n300\n\"\"\n",
            "0,972 1,583 2,697 3,112 4,374 ",
        ),
        (&["REAL", "DOUBLE"], "0\n-0\n1.5\nNaN\n", "0,972 1,972 2,528 3,517 "),
        (&["CHAR(5)", "VARCHAR(9)", "CLOB"], "\"ä\"\n\"ä  \"\n\"b\"\n", "0,282 1,282 2,760 "),
        (&["TIMESTAMP(0)", "TIMESTAMP(12)"], "2024-03-07 13:05:00\n0001-01-01\n", "0,60 1,408 "),
    ];
    for (types, values, partitions) in kinds {
        let rows =
            String::from_iter(values.replace("\"\"", "").lines().zip(0..).map(|(value, n)| format!("{n},{value}\n")));
        for ty in types {
            scratch.sql(&format!("DROP TABLE IF EXISTS t; CREATE TABLE t (n INT, k {ty}) DISTRIBUTE BY HASH (k)"));
            scratch.load(&rows, &[]).exits(0);
            assert_eq!(
                scratch.sql("SELECT n, dbpartitionnum(k) FROM t ORDER BY 1").replace('\n', " "),
                partitions,
                "{ty}"
            );
        }
    }
}

#[test]
fn rows_duplicates_and_order_do_not_depend_on_partitions_or_chunks() {
    let mut random = fastrand::Rng::with_seed(9);
    let text: String = (0..9000)
        .map(|n| format!("{n},{},{},{}\n", random.u32(..6000), random.u32(..20_000), random.u32(..50)))
        .collect();
    let columns = "CREATE TABLE t (n INT, a INT NOT NULL PRIMARY KEY, b INT UNIQUE, c INT)";
    let plain = Scratch::new();
    plain.sql(columns);
    plain.load(&text, &["--rejects", "bad"]).exits(2);
    for (distribution, args) in [
        ("HASH (c)", ["--chunk-size", "8K"]),
        ("HASH (c, a)", ["--parallel", "1"]),
        ("RANDOM", ["--chunk-size", "20K"]),
    ] {
        let scratch = Scratch::new();
        scratch.sql(&format!("{columns} DISTRIBUTE BY {distribution}"));
        scratch.load(&text, &[&["--rejects", "bad"], &args[..]].concat()).exits(2);
        assert!(scratch.read("bad") == plain.read("bad"), "{distribution}");
        for (statement, partitions) in
            [("VALUES 1", 4), ("REDISTRIBUTE DATABASE PARTITIONS 7", 7), ("REORG TABLE t", 7)]
        {
            scratch.sql(statement);
            let placed = scratch.sql("SELECT dbpartitionnum(t.n), t.* FROM t ORDER BY 1, 2");
            let in_order =
                String::from_iter(placed.lines().map(|line| line.split_once(',').unwrap().1.to_owned() + "\n"));
            scratch.run(&["export", "t", "out.del"]).exits(0);
            let is_reshuffled = (distribution, statement) == ("RANDOM", "REORG TABLE t");
            assert!(scratch.rows() == in_order || is_reshuffled, "{distribution}, {statement}");
            assert!(
                scratch.read("out.del") == scratch.rows() && scratch.sql("SELECT * FROM t ORDER BY n") == plain.rows()
            );
            let counts = scratch.sql("SELECT count(*) FROM t GROUP BY dbpartitionnum(a) ORDER BY dbpartitionnum(a)");
            assert_eq!(
                scratch.describe()["partition_rows"].to_string(),
                format!("[{}]", counts.trim().replace('\n', ","))
            );
            assert_eq!(counts.lines().count(), partitions);
        }
        assert_eq!(scratch.load(&text, &[]).exits(2).counts()[3], 9000);
        assert_eq!(scratch.stored("dictionary").len(), 1);
    }
}

#[test]
fn joins_and_groupings_equal_those_of_undistributed_tables_in_every_mixture() {
    let (scratch, cluster, mut random) = (Scratch::new(), Cluster::new(), fastrand::Rng::with_seed(3));
    let tables = [
        ("a", "INT", "HASH (k)"),
        ("b", "BIGINT", "HASH (k)"),
        ("c", "DECIMAL(9,1)", "HASH (k)"),
        ("d", "INT", "HASH (v)"),
        ("e", "DOUBLE", "HASH (k)"),
        ("f", "INT", "RANDOM"),
        ("g", "INT", "HASH (k, v)"),
    ];
    for (name, ty, distribution) in tables {
        scratch.sql(&format!("CREATE TABLE plain.{name} (k {ty}, v INT); CREATE TABLE dealt.{name} (k {ty}, v INT) DISTRIBUTE BY {distribution}"));
        let cell = |random: &mut fastrand::Rng, most| {
            if random.u8(..12) == 0 { "NULL".into() } else { random.u32(..most).to_string() }
        };
        let rows = Vec::from_iter((0..150).map(|_| format!("({}, {})", cell(&mut random, 120), cell(&mut random, 9))))
            .join(", ");
        scratch.sql(&format!("INSERT INTO plain.{name} VALUES {rows}; INSERT INTO dealt.{name} VALUES {rows}"));
    }
    let mut queries = Vec::new();
    for other in ["a", "b", "c", "d", "e", "f", "g", "plain.b"] {
        for kind in ["", "LEFT", "RIGHT", "FULL"] {
            queries.push(format!("SELECT y.k, count(*), sum(x.v) FROM a x {kind} JOIN {other} y ON x.k = y.k AND x.v <= y.v GROUP BY 1 ORDER BY 1"));
            queries.push(format!("SELECT count(*), sum(z.v) FROM (b x {kind} JOIN {other} y ON x.k = y.k) JOIN c z ON z.k IS NOT DISTINCT FROM x.k"));
        }
        queries.push(format!(
            "SELECT * FROM g x WHERE NOT EXISTS (SELECT 1 FROM {other} y WHERE x.k = y.k AND x.v = y.v) ORDER BY 1, 2"
        ));
        queries.push(format!("SELECT count(*) FROM a WHERE k NOT IN (SELECT k FROM {other} WHERE v = 3)"));
        queries.push(format!("SELECT k, count(DISTINCT v) FROM {other} WHERE k IN (1, 2, 3, 50, 99) AND v IN (1, 2, 7) OR k = 7 GROUP BY ROLLUP (k) ORDER BY 1"));
        queries.push(format!(
            "SELECT DISTINCT k, v FROM {other} WHERE k IN (1, 2, 3, 4, 5, 50, 99) AND v IN (1, 2, 7) ORDER BY 1, 2"
        ));
    }
    let run = |schema: &str| scratch.sql(&format!("SET SCHEMA {schema}; {}", queries.join(";")));
    let expected = run("plain");
    cluster.agrees(&scratch, &["SET SCHEMA dealt"], &queries);
    for partitions in [4, 37] {
        scratch.sql(&format!("REDISTRIBUTE DATABASE PARTITIONS {partitions}"));
        assert!(run("dealt") == expected, "{partitions}");
    }
    for (query, is_local) in [
        ("SELECT count(*) FROM dealt.a JOIN dealt.c USING (k)", true),
        ("SELECT k, sum(v) FROM dealt.b GROUP BY k", true),
        ("SELECT count(*) FROM dealt.a JOIN dealt.d USING (k)", false),
        ("SELECT count(*) FROM dealt.a JOIN dealt.e USING (k)", false),
        ("SELECT k, count(*) FROM dealt.g GROUP BY k", false),
    ] {
        assert_eq!(explained(&scratch, query).contains("CollocatedExec: 37 partitions"), is_local, "{query}");
    }
    for filter in ["k = 7 AND v = 2", "dbpartitionnum(k) = 3"] {
        assert!(
            explained(&scratch, &format!("SELECT * FROM dealt.g WHERE {filter}")).contains("partitions=1 of 37"),
            "{filter}"
        );
    }
}

#[test]
fn a_collocated_check_finds_the_orphans_and_describe_warns_of_skew() {
    let scratch = Scratch::new();
    scratch.sql("CREATE TABLE p (id DECIMAL(9,2) NOT NULL PRIMARY KEY) DISTRIBUTE BY HASH (id); CREATE TABLE t (n INT, p BIGINT REFERENCES p) DISTRIBUTE BY HASH (p)");
    scratch.write("p.csv", lines(1..500, |n| n.to_string()));
    scratch.run(&["load", "p.csv"]).exits(0);
    scratch.load(lines(0..3000, |n| format!("{n},{}", if n < 600 { n } else { 7 })), &[]).exits(2);
    scratch.run(&["sql", "REDISTRIBUTE DATABASE PARTITIONS 2"]).exits(4).says("pending");
    scratch.run(&["integrity", "--exceptions"]).exits(2);
    assert_eq!(
        scratch.sql(
            "SELECT count(*), sum(p) FROM t_exc; DELETE FROM t WHERE dbpartitionnum(n) = 9; SELECT count(*) FROM t"
        ),
        "101,54950\n2899\n"
    );
    scratch.run(&["describe", "t"]).prints(&["over 4 partitions", "Partitions  0: ", "Warning"]);
    scratch.run(&["sql", "ALTER TABLE t DISTRIBUTE BY RANDOM"]).exits(4).says("has rows");
}

#[test]
fn no_part_is_replaced_from_a_pipe_that_gave_nothing() {
    let scratch = Scratch::new();
    scratch
        .sql("CREATE TABLE t (n INT) PARTITION BY RANGE (n) (STARTING 0 ENDING 9 EVERY 5); INSERT INTO t VALUES 1, 7");
    let part = |part| format!("INTO TABLE t PART {part} REPLACE INDDN P{part} (n INTEGER EXTERNAL)");
    scratch.write("job", format!("LOAD DATA UNICODE FORMAT DELIMITED {} {}", part(1), part(2)));
    scratch.write("first", "2\n");
    scratch.run(&["zos", "job", "--dd", "P1=first", "--dd", "P2=/dev/stdin"]).exits(4).says("gave no records");
    assert_eq!(scratch.rows(), "1\n7\n");
}
