//! Shell scripts of `db2` lines.

use std::os::unix::fs::PermissionsExt;

use crate::server::{PASSWORD, Postgres};
use crate::support::{Scratch, lines};

fn counters(counts: [u64; 6]) -> String {
    let labels = ["read        ", "skipped     ", "loaded      ", "rejected    ", "deleted     ", "committed   "];
    labels.iter().zip(counts).map(|(label, count)| format!("Number of rows {label} = {count}\n")).collect()
}

#[test]
fn a_script_lists_a_schemas_tables_and_copies_each_by_a_cursor() {
    let script = r#"
        for name in old new; do
            db2 create database $name using codeset UTF-8 territory US pagesize 32 K && db2 connect to $name || exit 9
            db2 "create table app.a (n int not null primary key)"; db2 "create table app.b (n int, s char(3))"
        done
        db2 connect to old
        db2 "insert into app.a values (1), (2)"; db2 "insert into app.b values (3, 'x'), (null, 'y')"
        tables=$(db2 -x "select tabname from syscat.tables where tabschema = 'APP' and type = 'T' order by 1 with ur")
        db2 connect to new
        echo "$tables" | while read table; do
            db2 "declare c1 cursor database old for select * from app.$table with ur"
            db2 "load from c1 of cursor messages $table.msg replace into app.$table nonrecoverable" || exit 9
        done
        db2 "select * from app.b"; db2 list tables for schema app; db2 describe table app.b
        db2 terminate; db2 "values 1""#;
    let (scratch, copied) = (Scratch::new(), counters([2, 0, 2, 0, 0, 2]));
    let rows = "\nN           S  \n----------- ---\n          3 x  \n          - y  \n\n  2 record(s) selected.\n";
    let listed = "A                               APP             T ";
    scratch.shell(script).exits(4).prints(&[
        "Local database alias   = NEW",
        &copied,
        &copied,
        rows,
        listed,
        "CHARACTER",
        "SQL1024N",
    ]);
    assert!(scratch.read("A.msg").starts_with("SQL3109N  ") && scratch.read("B.msg").contains("SQL3110N  "));
    let dropped = "db2 connect to old; db2 drop db old; db2 'create table t (n int)'; db2 connect to old";
    scratch.shell(dropped).exits(4).prints(&["DB20000I", "SQL1024N", "SQL1013N"]);
    assert!(!scratch.path(".local/share/longshore/old").exists());
}

#[test]
fn exit_codes_are_ored_over_a_file_and_flags_combine() {
    let scratch = Scratch::with_table("n INT NOT NULL PRIMARY KEY, s VARCHAR(3)");
    scratch.write("in.del", "1;a\nx;b\n;c\n1;d\n");
    scratch.write("s.sql", "\u{FEFF}-- it's a script\r\nselect n from t;\r\necho it's here;\nload from in.del of del modified by coldel;\n  insert into t;\n!echo $((6 * 7));\nselect * from missing;\nvalues 'last';\n");
    let loaded = counters([4, 0, 2, 2, 1, 4]);
    let messages = ["SQL3120W  The record in row \"2\" and column \"1\"", "SQL3116W", "SQL3509W", &loaded, "SQL3107W"];
    scratch.shell("db2 -tvf s.sql -z all.log").exits(7).prints(&messages).prints(&[
        "select n from t\n",
        "0 record(s)",
        "it's here\n",
        "42\n",
        "DB21034E",
        "SQL0204N  \"PUBLIC.MISSING\"",
        "SQLSTATE=42704",
        "last",
    ]);
    assert!(scratch.read("all.log").contains(&loaded));
    assert!(!scratch.shell("db2 +w -stf s.sql").exits(4).stdout.contains("last"));
    scratch.write("at.sql", "values ';'@\n--#SET TERMINATOR !\nvalues 2!\nvalues 3");
    assert_eq!(
        scratch
            .shell("db2 -x -td@ -f at.sql")
            .exits(8)
            .prints(&["DB21007E"])
            .stdout
            .split_whitespace()
            .take(2)
            .collect::<String>(),
        ";2"
    );
    scratch.write("lines.sql", "select s \\\n from t\n\n-- no\ndelete from t where n = 9\nupdate command options using m on\nupdate t set s = 'z'\nquit\nnonsense\n");
    scratch.shell("db2 -x < lines.sql").exits(1).prints(&["a  \n", "SQL0100W", "Number of rows affected : 1"]);
    assert_eq!(
        scratch.shell("db2 +o -ec insert into t values '(1, null)'; DB2OPTIONS=+o db2 -es values 1").stdout,
        "-803\n00000\n"
    );
    for (arguments, code) in [
        ("-y values 1", "DB21001E"),
        ("+c values 1", "DB21001E"),
        ("-f s.sql values 1", "DB21004E"),
        ("-tf none", "DB21005E"),
    ] {
        scratch.shell(&format!("db2 {arguments}")).exits(8).prints(&[code]);
    }
    for (statement, says) in [
        (
            "load from in.del of del insert into t statistics maybe",
            "SQL0104N  this is no clause of LOAD that Longshore honours; found statistics on line 1, column 39",
        ),
        ("load from in.del of del modified by fast insert into t", "SQL3016N"),
        ("load from in.del of del messages ./in.del insert into t", "would add to the input"),
        ("load from none of del insert into t", "SQL2036N"),
        ("load from in.del of del insert into u", "SQL3304N"),
        ("load from in.del of del restart into u", "SQL3304N"),
        ("load from in.del of del modified by coldel; warningcount 2 insert into t", "SQL3502N"),
        ("export to /proc/none/x of del values 1", "SQL3001C"),
        ("runstats on table u", "SQL2306N"),
        ("call mine()", "SQL0270N"),
        ("rollback", "SQL0270N"),
        ("create table t (n int)", "SQL0601N"),
        ("select m from t", "SQL0206N"),
    ] {
        scratch.shell(&format!("db2 '{statement}'")).exits(4).prints(&[says]);
    }
    scratch.shell("db2 'create index i on t (s)' && db2 'grant select on t to me'").exits(2).prints(&[
        "index i",
        "DB20000I",
        "privilege",
    ]);
}

#[test]
fn after_a_failed_connect_nothing_runs_on_another_database() {
    let scratch = Scratch::with_table("n INT");
    scratch.shell("db2 connect to typo; db2 insert into t values 1").exits(4).prints(&["SQL1013N", "SQL1024N"]);
    scratch.shell("DB2DBDFT=typo db2 insert into t values 1").exits(4).prints(&["SQL1024N"]);
    scratch
        .shell("db2 create db other && db2 connect to other && sh -c 'db2 insert into t values 2; exit $?'")
        .exits(0);
    scratch.write(
        "look.ddl",
        "-- This CLP file was created using DB2LOOK\nCONNECT TO other;\nCREATE TABLE u (n INT);\nTERMINATE;",
    );
    scratch.run(&["sql", "-f", "look.ddl"]).exits(0);
    assert_eq!(
        scratch.sql("SELECT * FROM t; SELECT * FROM u; CONNECT TO other; SELECT count(*) FROM syscat.tables"),
        "2\n0\n"
    );
}

#[test]
fn an_export_feeds_a_load_through_a_named_pipe() {
    let scratch = Scratch::with_table("n INT, s VARCHAR(20)");
    let text = lines(0..30_000, |n| format!("{n},row {n}"));
    scratch.load(&text, &[]).exits(0);
    for format in ["del", "ixf"] {
        let script = format!(
            "rm -f p; mkfifo p; db2 'create table if not exists u like t'
            db2 'export to p of {format} select * from t where n >= 0' > out &
            db2 'load from p of {format} replace into u' && wait $! && cat out"
        );
        scratch.shell(&script).exits(0).prints(&[
            &counters([30_000, 0, 30_000, 0, 0, 30_000]),
            "SQL3105N",
            "Number of rows exported: 30000",
        ]);
        assert_eq!(scratch.sql("SELECT * FROM u"), text);
    }
}

#[test]
fn a_dictionary_from_a_sample_is_kept() {
    let scratch = Scratch::with_table("n INT, s VARCHAR(20)");
    scratch.write("all.del", lines(0..20_000, |n| format!("{n},word number {}", n * n % 11)));
    let script = "db2 'create table raw like t'; db2 load from all.del of del insert into raw
        db2 'declare s cursor for select * from raw where mod(n, 20) = 0'
        db2 load from s of cursor modified by cdeanalyzefrequency=100 replace resetdictionaryonly into t";
    scratch.shell(script).exits(0);
    let built = scratch.stored("dictionary");
    assert_eq!((built.len(), scratch.rows()), (2, String::new()));
    let run = scratch
        .shell("db2 load from all.del of del insert into t; db2 load from all.del of del replace keepdictionary into t")
        .exits(0);
    assert!(!run.stdout.contains("ANALYZE") && scratch.stored("dictionary") == built);
    assert_eq!(scratch.sql("SELECT pctencoded FROM syscat.columns WHERE tabname = 'T' AND colname = 'S'"), "100\n");
}

#[test]
fn tasks_share_the_connection_of_tier_0_and_check_a_cycle() {
    let scratch = Scratch::new();
    scratch.write("one.del", "1,1\n");
    scratch.write("make.sql", "create db shop; connect to shop;
        create table a (id int not null primary key, b int); create table b (id int not null primary key, a int references a);
        alter table a add foreign key (b) references b; create table c (id int, a int references a); create table d (id int, b int references b);
        load from one.del of del insert into a; load from one.del of del insert into b;
        load from one.del of del insert into c; load from one.del of del insert into d;\n");
    scratch.write("tasks", "db2 connect to shop > /dev/null && echo in@@0;!\ndb2 set integrity for a, b immediate checked@@1;!
        db2 \"set integrity for c immediate checked\"@@2;!\ndb2 load query table d | grep Pending && db2 set integrity for d immediate checked@@2;!\n");
    let parent =
        "db2 -stf make.sql > /dev/null; db2 set integrity for c immediate checked | grep SQL3608N | cut -d'\"' -f4";
    assert_eq!(scratch.shell(parent).stdout, "PUBLIC.A\n");
    scratch.shell("longshore tasks tasks").exits(0);
    assert_eq!(scratch.sql("CONNECT TO shop; SELECT status, count(*) FROM syscat.tables GROUP BY 1"), "N,4\n");
}

#[test]
fn the_statement_forms_of_public_scripts_run() {
    let scratch = Scratch::with_table(
        "id INT NOT NULL GENERATED ALWAYS AS IDENTITY PRIMARY KEY, amount DECIMAL(7,2), note CLOB(1K), doc XML",
    );
    scratch.sql("INSERT INTO t (amount, note, doc) VALUES (-1.5, 'a, \"b\"', '<a/>'), (20, NULL, NULL); CREATE TABLE u LIKE t; CREATE TABLE e LIKE t");
    scratch.sql("CREATE TABLE f (stamp TIMESTAMP, amount DECIMAL(5,2), word VARCHAR(9)); CREATE TABLE line (text VARCHAR(2000))");
    scratch.write("f.asc", "31122024 0150ab  N\n31122024 0150ab  Y\nnonsense 0150ab  N\n");
    scratch.write("forms.sql", r#"
EXPORT TO "t 1.txt" OF IXF LOBS TO lobs LOBFILE l XML TO xml XMLFILE x MODIFIED BY lobsinfile METHOD N (a, b, c, d) MESSAGES e.msg SELECT * FROM t WITH UR@
IMPORT FROM "t 1.txt" OF IXF LOBS FROM lobs XML FROM xml COMMITCOUNT 1000 MESSAGES i.msg INSERT INTO u@
export to t.data of del lobs to lobs modified by coldel0x09 striplzeros codepage=1208
  select id, amount, note from t@
load client from t.data of del lobs from lobs modified by coldel0x09 delprioritychar fastparse anyorder identityoverride
  method P (1, 2, 3) messages on server tempfiles path /tmp replace into t (id, amount, note) for exception e
  statistics yes with distribution and detailed indexes all copy yes to copies indexing mode autoselect@
EXPORT TO plain.csv OF DEL MODIFIED BY nochardel coldel, striplzeros decplusblank SELECT id, amount FROM t@
LOAD FROM f.asc OF ASC MODIFIED BY timestampformat="DDMMYYYY" dumpfile=f.bad implieddecimal striptblanks nullindchar=Y
  METHOD L (1 8, 10 13, 14 17) NULL INDICATORS (0, 0, 18) INSERT INTO f NONRECOVERABLE@
IMPORT FROM plain.csv OF ASC MODIFIED BY striptblanks METHOD L(1 2000) COMMITCOUNT AUTOMATIC REPLACE INTO line(text)@
CALL SYSPROC.ADMIN_CMD('LOAD FROM (SELECT ''x'' FROM u) OF CURSOR ROWCOUNT 1 MESSAGES ON SERVER INSERT INTO line')@
LOAD FROM /dev/null OF DEL REPLACE INTO e@
CALL ADMIN_CMD('RUNSTATS ON TABLE u WITH DISTRIBUTION AND INDEXES ALL')@
"#);
    scratch.shell("db2 -td@ -svf forms.sql").exits(2).prints(&[
        "Number of rows inserted     = 2",
        "SQL3191W",
        "ROWS_READ",
        "Return Status = 0",
    ]);
    assert_eq!(scratch.sql("SELECT * FROM u"), "1,-1.50,\"a, \"\"b\"\"\",<a/>\n2,20.00,,\n");
    assert!(scratch.path("lobs/l.001.lob").exists() && scratch.read("f.bad").starts_with("nonsense"));
    assert_eq!(
        scratch.sql("SELECT amount, word FROM f; SELECT * FROM line"),
        "1.50,ab\n1.50,\n\"1,-1.50\"\n\"2, 20.00\"\nx\n"
    );
    scratch.shell("db2 load from copies/* of parquet insert into e").exits(0);
    assert_eq!(scratch.sql("SELECT * FROM e"), scratch.rows());
}

#[test]
fn a_live_database_gets_sql_as_it_is_and_utilities_through_the_pipeline() {
    let (server, scratch) = (Postgres::with("CREATE SCHEMA shop"), Scratch::new());
    scratch.run(&["catalog", "far", &server.url().replace(PASSWORD, "wrong")]).exits(0);
    scratch.write("in.del", "1,a\n1,b\n2,c\n");
    scratch.write("do.sql", "DO $$ BEGIN INSERT INTO t VALUES (9, 'it''s'); END $$;\nBEGIN TRANSACTION;\nDELETE FROM t;\nROLLBACK;\nSHOW search_path;\n");
    let script = format!(
        r#"db2 connect to far; db2 -v connect to far user me using {PASSWORD}; db2 set search_path = shop
        db2 "create table t (n int primary key, s text)"; db2 load from in.del of del insert into t
        db2 -tf do.sql; db2 begin; db2 rollback; db2 "update t set s = s where n = 7"; db2 "insert into t values (1)"
        db2 -x "select n, s, array[n] from t order by n"; db2 export to out.del of del "select * from t order by n"
        db2 runstats on table t; db2 list tables for all; db2 describe table shop.t; ls .local/state/longshore/connections*/*"#
    );
    let run = scratch.shell(&script).exits(0).prints(&[
        "SQL30082N",
        "using ***",
        "= PostgreSQL",
        &counters([3, 0, 2, 1, 0, 3]),
        "shop",
        "was rolled back",
        "no transaction",
        "SQL0100W",
        "SQL0803N",
        "9 it's {9}",
        "exported: 3",
        "RUNSTATS command",
        "SHOP",
        "INTEGER",
    ]);
    assert_eq!(scratch.read("out.del"), "1,\"a\"\n2,\"c\"\n9,\"it's\"\n");
    let kept = scratch.path(run.stdout.lines().last().unwrap());
    assert!(!run.stdout.contains(PASSWORD) && kept.metadata().unwrap().permissions().mode() & 0o077 == 0);
    scratch.shell("db2 connect to none");
    assert!(!kept.exists());
    assert_eq!(
        scratch
            .run(&[
                "sql",
                "--db",
                &server.odbc(),
                "--format",
                "csv",
                "DELETE FROM shop.t WHERE n > 1; SELECT * FROM shop.t"
            ])
            .exits(0)
            .says("Changed 2 rows")
            .stdout,
        "n,s\n1,a\n"
    );
}

#[test]
fn a_script_runs_whole_whatever_ends_its_lines() {
    for end in ["\n", "\r\n", "\r"] {
        let scratch = Scratch::with_table("n INTEGER");
        let write = |name: &str, text: &str| scratch.write(name, format!("\u{FEFF}{}", text.replace('\n', end)));
        write("script", "-- two rows\nINSERT INTO t VALUES (1), (2);\nDELETE FROM t -- but one\nWHERE n = 2;\n");
        write(
            "sysin",
            "-- a third\nLOAD DATA RESUME YES FORMAT DELIMITED UNICODE\nINTO TABLE T (N INTEGER EXTERNAL)\n",
        );
        write("jobs", "# the input\necho 3 > three@@1\n");
        scratch.run(&["sql", "-f", "script"]).exits(0);
        scratch.run(&["db2", "-tf", "script"]).exits(0);
        scratch.run(&["tasks", "jobs"]).exits(0);
        scratch.run(&["zos", "sysin", "--dd", "SYSREC=three"]).exits(0);
        assert_eq!(scratch.rows(), "1\n1\n3\n", "{end:?}");
    }
}

#[test]
fn a_script_that_its_reader_cuts_short_fails_if_work_is_left() {
    let scratch = Scratch::with_table("n INT");
    scratch.load(lines(0..50_000, |n| n.to_string()), &[]).exits(0);
    let code =
        |rest: &str| scratch.shell(&format!("(longshore sql 'SELECT * FROM t; {rest}'; echo code $? >&2) | true"));
    code("VALUES 1").says("code 0");
    code("DELETE FROM t").says("were not run").says("code 4");
}

#[test]
fn json_has_a_member_for_each_of_two_columns_with_one_name() {
    let run = Scratch::with_table("n INT").run(&[
        "sql",
        "--format",
        "json",
        "INSERT INTO t VALUES 1, 2; SELECT a.n, b.n, 3 AS n_2 FROM t a, t b WHERE a.n < b.n",
    ]);
    assert_eq!(run.json(), serde_json::json!([{"n": 1, "n_3": 2, "n_2": 3}]));
}

#[test]
fn flags_mean_what_they_say_or_are_refused() {
    let scratch = Scratch::with_table(r#""a" INT, "A" INT"#);
    scratch.load("1\n", &["--columns", r#""a""#]).exits(0);
    assert_eq!(scratch.shell("LONGSHORE_DB= longshore sql -x --format csv 'SELECT * FROM t'").stdout, "1,\n");
    for flag in [["--db", ""], ["--into-modified-by", "coldel;"], ["--db2-copy-to", "copies"]] {
        scratch.load("1,2\n", &flag).exits(8).says(flag[0]);
    }
    scratch.run(&["catalog", "typo"]).exits(4).says("no alias typo");
}

#[test]
fn a_live_transaction_outlasts_a_closed_output_and_a_reset_reaches_the_next_call() {
    let server = Postgres::with("CREATE SCHEMA shop; CREATE TABLE t (n int); CREATE TABLE shop.t (n int)");
    let scratch = Scratch::new();
    scratch.run(&["catalog", "far", &server.url()]).exits(0);
    scratch.write("s.sql", "BEGIN; SELECT generate_series(1, 200000); INSERT INTO t VALUES (1); COMMIT;");
    scratch.shell("db2 connect to far; db2 set search_path = shop; db2 reset search_path; db2 -tf s.sql | true");
    assert_eq!(server.sql("TABLE t"), "1\n");
}
