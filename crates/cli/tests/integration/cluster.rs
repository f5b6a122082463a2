//! Loads, checks and queries on a cluster, against the same on one machine.

use std::time::Duration;

use crate::nodes::Cluster;
use crate::server::{PASSWORD, Postgres};
use crate::support::{CLUSTER_BINARY, Run, Scratch, feed, lines};

const COLUMNS: &str = "n INT NOT NULL PRIMARY KEY, k INT, note VARCHAR(900), day DATE";

/// With rejects, duplicates, and quoted lines that pass for records.
fn treacherous(rows: u64, seed: u64) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut row = |n: u64| match random.u32(..60) {
        0 => format!("{n},x,,\n"),
        1 => format!("{},1,again,\n", n / 2),
        2..8 => format!(
            "{n},{},\"\n{}\",\n",
            n % 7,
            lines(0..random.u64(..40), |line| format!("{line},1,\"\"\"\",2024-01-01"))
        ),
        _ => format!("{n},{},note {},2024-02-{:02}\n", n % 97, n % 13, 1 + n % 28),
    };
    (0..rows).map(&mut row).collect()
}

/// What a script prints and leaves in the files `bad*`.
fn outcome(scratch: &Scratch, script: &str) -> String {
    let run = scratch.shell(&format!("{script}\nfor file in bad*; do [ ! -f $file ] || cat -v $file; done")).exits(0);
    assert!(!run.stderr.contains("Error"), "{}", run.stderr);
    run.stdout
}

#[test]
fn a_load_gives_the_rows_order_rejects_and_record_numbers_of_one_machine() {
    let (cluster, text) = (Cluster::new(), treacherous(6000, 1));
    for clause in ["", "DISTRIBUTE BY HASH (k)", "DISTRIBUTE BY RANDOM"] {
        let load = |scratch: Scratch| {
            scratch.sql(&format!("CREATE TABLE t ({COLUMNS}, twice INT GENERATED ALWAYS AS (n * 2)) {clause}"));
            let run =
                scratch.load(&text, &["--chunk-size", "4K", "--rejects", "bad", "--columns", "n,k,note,day"]).exits(2);
            let rows =
                outcome(&scratch, "longshore sql --format csv 'SELECT dbpartitionnum(n), * FROM t'; longshore check");
            (run.counts(), rows, run.json()["notes"].to_string())
        };
        let ((counts, rows, _), (same_counts, same_rows, notes)) = (load(Scratch::new()), load(cluster.scratch()));
        assert!(
            counts == same_counts && rows == same_rows && counts[2] > 50 && counts[3] > 50,
            "{clause}: {counts:?}, {same_counts:?}"
        );
        assert!(notes.contains("Ran on the cluster") && notes.contains("start again"), "{notes}");
    }
    assert!(cluster.log(1).contains("load into table t") && cluster.log(2).contains("load into table t"));
}

#[test]
fn every_format_and_many_files_load_as_on_one_machine() {
    let (cluster, files) = (Cluster::new(), Scratch::with_table(COLUMNS));
    files.load(treacherous(3000, 2), &["--chunk-size", "8K"]).exits(2);
    files.write("wide.csv", format!("a,b,c\n{}7,1.5,\nx\n", lines(0..9000, |n| format!("{n},{},", n % 50))));
    files.write("late.csv", format!("a,b\n{}007,x\n", lines(0..9000, |n| format!("{n},{}", n % 50))));
    files.shell("for n in 1 2 3 4 5 6; do sed -n \"1p;${n}001,${n}900p\" wide.csv > part$n.csv; done; gzip part2.csv; echo 1,2 >> part5.csv").exits(0);
    for args in [
        &["t.ixf"][..],
        &["t.parquet"],
        &["t.del", "--codepage", "37"],
        &["t.bin", "--format", "zos", "--control", "t.txt"],
    ] {
        files.run(&[&["export", "t"], args].concat()).exits(0);
    }
    for (args, clustered) in [
        ("t.ixf", true),
        ("t.parquet t.parquet", true),
        ("t.del --codepage 37", true),
        ("t.bin --control t.txt", true),
        ("wide.csv", true),
        ("late.csv", true),
        ("part* wide.csv part1.csv", true),
        ("- < wide.csv", false),
    ] {
        let script = format!(
            "cp {}/* . 2>/dev/null; longshore load {args} --into t --chunk-size 8K --rejects bad 2>said
            longshore sql 'SELECT colname, typename, length FROM syscat.columns; SELECT * FROM t' --format csv",
            files.path("").display()
        );
        let (here, there) = (Scratch::new(), cluster.scratch());
        let expected = outcome(&here, &script);
        assert!(outcome(&there, &script) == expected && expected.len() > 40_000, "{args}: {}", there.read("said"));
        assert!(
            there.read("said").contains(if clustered { "Ran on the cluster" } else { "Ran on this machine" }),
            "{args}: {}",
            there.read("said")
        );
    }
}

#[test]
fn executors_are_not_given_a_temporary_table_that_only_the_coordinator_has() {
    let cluster = Cluster::new();
    let scratch = cluster.scratch();
    scratch.write("in.csv", "a,b\n1,2\n");
    scratch.run(&["load", "in.csv", "--into", "out.del"]).exits(0).says("Ran on this machine");
    assert_eq!((&*scratch.read("out.del"), cluster.tasks("load")), ("1,2\n", 0));
}

#[test]
fn a_faulty_load_fails_as_on_one_machine_and_leaves_nothing() {
    let (cluster, files) = (Cluster::new(), Scratch::with_table(COLUMNS));
    files.load(treacherous(3000, 3), &[]).exits(2);
    files.shell("longshore export t t.ixf; head -c -5000 t.ixf > cut.ixf").exits(0);
    for (file, more) in [("in.csv", "--max-rejects=30"), ("in.csv", "--replace"), ("cut.ixf", "--replace")] {
        let fail = |scratch: Scratch| {
            scratch.sql(&format!("CREATE TABLE t ({COLUMNS}); INSERT INTO t (n) VALUES -1"));
            let path = files.path(file).display().to_string();
            let run =
                scratch.run(&["load", &path, "--into", "t", "--chunk-size", "4K", "--rejects", "bad", more]).exits(4);
            assert_eq!((scratch.rows().as_str(), scratch.stored("segment").len()), ("-1,,,\n", 1));
            run.stderr
        };
        assert_eq!(fail(cluster.scratch()), fail(Scratch::new()));
    }
}

#[test]
fn inserts_and_checks_run_on_the_executors() {
    let cluster = Cluster::new();
    let script = r#"
        longshore sql "CREATE TABLE p (k INT NOT NULL PRIMARY KEY) DISTRIBUTE BY HASH (k);
            CREATE TABLE t (n INT CHECK (n % 1000 <> 7), k INT REFERENCES p, j INT REFERENCES p) DISTRIBUTE BY HASH (k);
            CREATE TABLE r (n INT, at TIMESTAMP DEFAULT CURRENT TIMESTAMP) DISTRIBUTE BY RANDOM; CREATE TABLE s (n SMALLINT)"
        seq 0 95 | longshore load - --into p
        longshore load in.csv --into t --no-check --chunk-size 8K
        longshore integrity --exceptions
        longshore sql --format csv "SELECT n, k, j FROM t_exc; INSERT INTO r (n) SELECT n FROM t WHERE k < 50;
            SELECT dbpartitionnum(n), n FROM r; SELECT count(DISTINCT at) FROM r;
            CREATE TABLE sums AS (SELECT k, sum(n) AS total FROM t JOIN p USING (k) GROUP BY k) WITH DATA; SELECT * FROM sums ORDER BY k;
            DELETE FROM t WHERE n % 3 = 0; UPDATE t SET j = 1 WHERE n % 5 = 0; SELECT * FROM t FETCH FIRST 3000 ROWS ONLY"
        longshore sql "INSERT INTO s SELECT n * 4 FROM t" 2>&1; longshore sql "INSERT INTO t SELECT n, k + 1, j FROM t WHERE k = 95" 2>&1 | cut -c1-70"#;
    let run = |scratch: Scratch| {
        scratch.write("in.csv", lines(0..9000, |n| format!("{n},{},{}", n % 97, n % 98)));
        outcome(&scratch, script)
    };
    let expected = run(Scratch::new());
    assert!(
        run(cluster.scratch()) == expected && expected.contains("SQL0406N") && expected.contains("SQL0530N"),
        "{}",
        &expected[expected.len() - 400..]
    );
    for kind in ["check of table t", "load into table r", "load into table sums"] {
        assert!(cluster.tasks(kind) >= 2, "{kind}");
    }
}

#[test]
fn queries_of_every_shape_give_the_rows_of_one_machine() {
    let (cluster, scratch, mut random) = (Cluster::new(), Scratch::new(), fastrand::Rng::with_seed(5));
    for (name, rows) in [("t", 3000), ("u", 400)] {
        scratch.sql(&format!("CREATE TABLE {name} (n INT NOT NULL, k SMALLINT, m DECIMAL(31,2), f DECFLOAT, \"s.é\" CHAR(4), at TIMESTAMP(12))"));
        let row = |n| {
            let k = if random.u8(..9) == 0 { String::new() } else { random.u32(..rows / 8).to_string() };
            format!(
                "{n},{k},{}.25,{}.{},w{},2024-01-01 00:00:{}.000000000001\n",
                random.i32(..),
                n % 9,
                "0".repeat(1 + n as usize % 2),
                n % 7,
                10 + n % 40
            )
        };
        scratch.write("in.csv", String::from_iter((0..rows).map(row)));
        scratch.run(&["load", "in.csv", "--into", name, "--chunk-size", "4K"]).exits(0);
    }
    let queries = Vec::from_iter(include_str!("../sql/shapes.sql").split_terminator(";\n").map(String::from));
    cluster.agrees(&scratch, &[], &queries);
    let deep = |depth| format!("SELECT n FROM t WHERE n < 99 AND k{} > 900", " + n".repeat(depth));
    cluster.agrees(&scratch, &[], &[deep(20), deep(60)]);
    // The same where a table is one row group, and where it is empty.
    cluster.agrees(&scratch, &["REORG TABLE t", "REORG TABLE u"], &queries);
    cluster.agrees(&scratch, &["TRUNCATE u"], &queries[..queries.len() - 1]);
    for (query, fault) in [
        ("SELECT sum(n / (k - 3)) FROM t", "Divide by zero"),
        ("SELECT n * 2000000000 * 2000000000 * 9 FROM t", "Overflow"),
    ] {
        scratch.run(&["sql", "--cluster", &cluster.address, query]).exits(4).says(fault);
    }
}

#[test]
fn executors_read_a_live_cursor_in_one_snapshot_and_log_no_password() {
    let cluster = Cluster::with(&[("LONGSHORE_LOG", "debug".into())]);
    let server = Postgres::with(
        "CREATE TABLE o AS SELECT n, repeat('x', n % 90) AS pad FROM generate_series(1, 60000) n; ANALYZE o",
    );
    let scratch = cluster.scratch();
    scratch.pull(&server.url(), "SELECT * FROM o", &[]).exits(0).says("Ran on the cluster as 8 tasks");
    assert_eq!(
        scratch.sql("SELECT count(DISTINCT n), sum(length(pad)) FROM t"),
        server.sql("SELECT count(*) || ',' || sum(length(pad)) FROM o")
    );
    scratch
        .pull(&server.url(), "SELECT n, random() FROM o", &["--columns", "n,-"])
        .exits(0)
        .says("Ran on this machine");
    assert!((0..3).all(|node| !cluster.log(node).contains(PASSWORD)) && cluster.log(0).contains("WorkExec"));
}

#[test]
fn an_executor_that_is_killed_costs_and_doubles_no_row() {
    let mut cluster = Cluster::new();
    let scratch = cluster.scratch();
    scratch.sql("CREATE TABLE t (n BIGINT, text VARCHAR(40)); INSERT INTO t VALUES (-1, 'old')");
    scratch.write("in.csv", lines(0..400_000, |n| format!("{n},text {}", n * n % 9973)));
    let mut codes = Vec::new();
    for victim in [1, 2] {
        let before = cluster.log(victim).len();
        let load = scratch.command(&["load", "in.csv", "--into", "t", "--chunk-size", "64K"]).spawn().unwrap();
        (0..6000)
            .find(|_| (std::thread::sleep(Duration::from_millis(5)), cluster.log(victim)[before..].contains("Began")).1)
            .unwrap();
        cluster.nodes[victim].kill().unwrap();
        codes.push(Run::of(load).code);
        let run = scratch.run(&[
            "sql",
            "--cluster=",
            "--format",
            "csv",
            "-x",
            "SELECT count(*), count(DISTINCT n), sum(n) FROM t",
        ]);
        assert_eq!(run.stdout, "400001,400001,79999799999\n");
    }
    // The other executor has taken over, and then there was none.
    assert_eq!(codes, [0, 4]);
    scratch.run(&["check"]).exits(0);
    scratch.run(&["sql", "SELECT * FROM t"]).exits(4).says("has no executors");
}

#[test]
fn a_killed_coordinator_resumes_from_a_point_between_jobs() {
    let (cluster, text) = (Cluster::new(), treacherous(40_000, 6));
    let (whole, scratch, args) = (
        Scratch::with_table(COLUMNS),
        cluster.scratch(),
        ["--chunk-size", "512", "--rejects", "bad", "--savecount", "1"],
    );
    let expected = whole.load(&text, &["--rejects", "bad"]).exits(2).counts();
    scratch.sql(&format!("CREATE TABLE t ({COLUMNS})"));
    scratch.write("in.csv", &text);
    let mut load = scratch.command(&[&["load", "in.csv", "--into", "t"], &args[..]].concat()).spawn().unwrap();
    // A job has 16 tasks, and some are run again.
    (0..60_000).find(|_| (std::thread::sleep(Duration::from_millis(2)), cluster.tasks("load") > 32).1).unwrap();
    load.kill().and_then(|()| load.wait()).unwrap();
    let run = scratch.run(&[&["load", "in.csv", "--into", "t", "--resume", "--json"], &args[..]].concat()).exits(2);
    assert_eq!(run.prints(&["Went on from the consistency point", "Ran on the cluster"]).counts(), expected);
    assert!(scratch.rows() == whole.rows());
    for file in ["bad", "bad.reasons.csv"] {
        let (ours, theirs) = (scratch.read(file), whole.read(file));
        assert!(ours == theirs, "{file}: {:?}", ours.lines().zip(theirs.lines()).find(|(a, b)| a != b));
    }
}

#[test]
fn a_mistyped_port_is_not_taken_for_the_usual_one() {
    Scratch::new().run(&["sql", "--cluster", "localhost:500500", "VALUES 1"]).exits(8).says("a host and a port");
}

#[test]
fn only_mutual_tls_reaches_beyond_loopback() {
    let keys = Scratch::new();
    let guide = include_str!("../../../../docs/cluster.md")
        .split("```sh\n")
        .find(|block| block.starts_with("mkdir tls"))
        .unwrap();
    let script = guide.split_once("```").unwrap().0.replace("DNS:node1", "IP:127.0.0.1");
    keys.shell(&format!("set -e\n{script}\nmv tls other\n{script}\ncp tls/ca.pem other")).exits(0);
    let folder = |name: &str| keys.path(name).display().to_string();
    let cluster = Cluster::with(&[("LONGSHORE_CLUSTER_TLS", folder("tls"))]);
    let scratch = cluster.scratch();
    scratch.load(lines(0..9000, |n| format!("{n},{}", n % 50)), &["--chunk-size", "8K"]).exits(0);
    assert_eq!(
        scratch.sql("SELECT count(*) FROM t a JOIN t b ON a.col1 = b.col2 + 1 GROUP BY a.col2 % 2 ORDER BY 1"),
        "4500\n4500\n"
    );
    scratch
        .run(&["sql", "--cluster-tls", &folder("other"), "SELECT * FROM t"])
        .exits(4)
        .says("cannot reach the scheduler");
    keys.load("1,2\n", &["--cluster", &cluster.address]).exits(4).says("cannot reach the scheduler");
    for node in ["scheduler", "executor"] {
        feed(keys.program(CLUSTER_BINARY, &[node, "--listen", "0.0.0.0:0"]), b"").exits(8).says("needs mutual TLS");
    }
    keys.run(&["sql", "--cluster", "head.invalid", "VALUES 1"]).exits(8).says("needs mutual TLS");
}
