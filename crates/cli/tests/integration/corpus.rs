//! Real files of Db2, in the folder that `LONGSHORE_CORPUS` names. They are not ours to ship.

use std::path::PathBuf;

use crate::support::Scratch;

fn corpus(file: &str) -> String {
    PathBuf::from(std::env::var_os("LONGSHORE_CORPUS").expect("LONGSHORE_CORPUS is not set"))
        .join(file)
        .display()
        .to_string()
}

/// A new table `t` from a file, which must have so many rows and columns.
#[track_caller]
fn loaded(file: &str, flags: &[&str], shape: (u64, usize)) -> Scratch {
    let scratch = Scratch::new();
    scratch.run(&[&["load", &corpus(file), "--into", "t"], flags].concat()).exits(0);
    assert_eq!((scratch.describe()["rows"].as_u64().unwrap(), scratch.columns("type").len()), shape, "{file}");
    scratch
}

#[track_caller]
fn answers(scratch: &Scratch, query: &str, start: &str) {
    let answer = scratch.sql(&format!("SELECT {query}"));
    assert!(answer.starts_with(start), "{query} gave {answer:.400}");
}

#[test]
#[ignore = "needs LONGSHORE_CORPUS, a folder of real Db2 files"]
fn real_del_files_load_with_their_known_values() {
    let cases = [
        ("course-bank/acct.del", (605, 6), "sum(col4) FROM t", "6072600.00\n"),
        ("course-bank/branch.del", (100, 6), "sum(col3) FROM t", "40710700.00\n"),
        ("course-bank/teller.del", (1000, 7), "sum(col4) FROM t", "49710700.00\n"),
        ("course-bank/transfile.del", (4176, 2), "sum(col2) FROM t", "73542800.00\n"),
        ("course-bank/sampledata.del", (10139, 4), "sum(col4) FROM t", "178482200.00\n"),
        ("db2-samples/customers.data", (337, 11), "col7 = 38182, col11 FROM t", "true,-85.963515\n"),
        ("db2-samples/mdcdata.del", (10000, 3), "* FROM t", "0,1,1\n"),
        ("db2-samples-xml/booksreturned.del", (3, 2), "octet_length(col2) FROM t", "892\n885\n910\n"),
        ("db2-samples-xml/loaddata1.del", (4, 2), "octet_length(col2) FROM t", "335\n479\n335\n"),
        ("db2-samples-xml/loaddata2.del", (6, 2), "octet_length(col2) FROM t", "335\n479\n479\n"),
        ("db2-samples-xml/xmldata.del", (4, 2), "octet_length(col2) FROM t", "245\n"),
        ("learn-bi/bip-lls.del", (15, 9), "max(col4) FROM t", "99991231\n"),
        ("learn-bi/pack-lls.del", (1, 6), "col2 FROM t", "pack.del.001.lob.0.9886/\n"),
        ("learn-bi/dept_bi.del", (61, 7), "min(col6) FROM t", "2013-04-10 18:15:32.430885\n"),
        ("learn-bi/dept_fgrp.del", (215, 6), "col5 FROM t", "2013-05-08 21:24:12.293477\n"),
        ("learn-bi/dict_dept.del", (5, 2), "trim(col2) FROM t", "未知部门\n"),
        ("learn-bi/dim_p.del", (26, 4), "trim(col2), col3 FROM t", "其他,\n"),
        ("learn-bi/frule_d_sect.del", (269, 12), "max(col4) FROM t", "999999999999999999\n"),
        ("learn-bi/frule_pack_period.del", (13, 10), "col6 FROM t", "533339\n"),
    ];
    for (file, shape, query, start) in cases {
        let codepage = if file.contains("bip") { "1386" } else { "1208" };
        answers(&loaded(&format!("del/{file}"), &["--format", "del", "--codepage", codepage], shape), query, start);
    }
}

#[test]
#[ignore = "needs LONGSHORE_CORPUS, a folder of real Db2 files"]
fn real_scripts_create_their_tables_and_those_take_their_files() {
    // Tables, primary keys, foreign keys, checks and identities.
    let cases = [
        ("course-musicdb/statements.sql", [6, 2, 2, 1, 0]),
        ("course-musicdb/create_tables.ddl", [5, 1, 0, 0, 0]),
        ("db2look-bdi/bdi_DB2LOAD.ddl", [26, 24, 0, 0, 0]),
        ("db2look-sample/sample.ddl", [57, 17, 13, 1, 0]),
        ("db2look-webstore/webstore.ddl", [4, 3, 2, 0, 3]),
    ];
    for (file, counts) in cases {
        let scratch = Scratch::new();
        scratch.run(&["sql", "-f", &corpus(&format!("ddl/{file}"))]).exits(0);
        let tables = scratch.run(&["describe", "--json"]).stdout;
        assert_eq!(
            ["\"table\":", "PRIMARY KEY", "FOREIGN KEY", "CHECK (", "AS IDENTITY"]
                .map(|what| tables.matches(what).count()),
            counts,
            "{file}"
        );
        if file.ends_with("statements.sql") {
            for table in ["albums", "artists", "concerts", "stock"] {
                scratch
                    .run(&[
                        "load",
                        &corpus(&format!("del/course-musicdb/{table}.del")),
                        "--into",
                        &format!("music.{table}"),
                    ])
                    .exits(0);
            }
            scratch.run(&["integrity"]).exits(0);
            answers(&scratch, "count(*) FROM music.albums; SELECT count(*) FROM music.artists", "264\n79\n");
            answers(&scratch, "*, count(*) OVER () FROM music.concerts", "100,1995-06-07,Sioux Falls,10\n");
            answers(&scratch, "count(sys_start), sum(price) FROM music.stock", "777,8520.23\n");
        }
    }
}

#[test]
#[ignore = "needs LONGSHORE_CORPUS, a folder of real Db2 files"]
fn real_ixf_files_load_with_their_known_values_and_survive_every_format() {
    let sample = "2,-5,-500,-50000,-98765043.65,-2.71828,-1.41421,DEF,World,Another CLOB,4D6F726520424C4F422044617461,3739333534382020";
    let (monitor, apart) = (|name: &str| format!("ixftools-db2mon/{name}"), corpus("ixf/ixftools-lobs/blob_dir"));
    let lobs = ("length(text), octet_length(xml_data) FROM t", "11,58\n12000,1048\n13000,1148\n");
    let mut cases: Vec<(String, _, _)> = vec![
        ("db2ixf/sample".into(), (2, 16), ("* FROM t OFFSET 1", sample)),
        ("db2ixf/sample-binary16".into(), (2, 16), ("decimal_col FROM t", "1234.56\n-987.65\n")),
        (
            "ixfcvt/test".into(),
            (18, 3),
            ("* FROM t WHERE actno IN (10, 180)", "10,MANAGE,MANAGE/ADVISE\n180,DOC,DOCUMENT\n"),
        ),
        (monitor("env_inst_info"), (1, 12), ("service_level FROM t", "DB2 v11.1.0.0\n")),
        (monitor("syscat_sequences"), (6, 26), ("maxvalue FROM t", "9223372036854775807\n")),
        (monitor("syscat_datapart_list"), (2, 6), ("status FROM t", "\"\"\n")),
        (
            "ixftools-syscat/syscat.tables".into(),
            (432, 85),
            ("tabschema, tabname, pctextendedrows FROM t", "SYSIBM  ,SYSTABLES,-1.0\n"),
        ),
        ("ixftools-lobs/blobs_ixf_default".into(), (3, 4), lobs),
        ("ixftools-lobs/blobs_ixf_lobfile".into(), (3, 4), lobs),
        ("ixftools-lobs/blobs_ixf_lobs_to_blob_dir".into(), (3, 4), lobs),
        ("pgloader/nsitra.test1".into(), (4, 7), ("* FROM t OFFSET 1", "2,,88,,abcdef,,ghijkl\n")),
        (
            "pgloader/nsitra.test2".into(),
            (2, 4),
            ("*, 'end' FROM t OFFSET 1", ",2014-07-13 12:08:59.528175,2014-07-13 12:08:59.528175,,end\n"),
        ),
        ("pgloader/nsitra.test3".into(), (3, 5), ("DISTINCT * FROM t", "5,6000000,55,55.7,55.7\n")),
        ("pgloader/nsitra.test4".into(), (4, 4), ("* FROM t OFFSET 2", ",12:08:59,,2014-07-13\n")),
    ];
    let shapes = [
        ("env_cf_sys_resources", 0, 7),
        ("mon_current_sql_plus", 1, 40),
        ("mon_get_bufferpool", 6, 196),
        ("mon_get_cf", 0, 16),
        ("mon_get_cf_cmd", 0, 7),
        ("mon_get_cf_wait_time", 0, 8),
        ("mon_get_container", 6, 29),
        ("mon_get_extended_latch_wait", 41, 6),
        ("mon_get_group_bufferpool", 1, 4),
        ("mon_get_hadr", 0, 58),
        ("mon_get_locks", 9, 9),
        ("mon_get_page_access_info", 0, 18),
        ("mon_get_pkg_cache_stmt", 25, 294),
        ("mon_get_serverlist", 0, 10),
        ("mon_get_table", 83, 88),
        ("mon_get_tablespace", 6, 228),
        ("mon_get_transaction_log", 1, 41),
        ("mon_get_utility", 0, 25),
        ("mon_get_workload", 2, 335),
        ("syscat_bufferpools", 2, 10),
        ("syscat_tables", 472, 86),
        ("syscat_tablespaces", 6, 26),
    ];
    cases.extend(shapes.map(|(name, rows, columns)| (monitor(name), (rows, columns), ("* FROM t", ""))));
    let mut of_lobs = Vec::new();
    for (file, shape, (query, start)) in cases {
        let scratch = loaded(
            &format!("ixf/{file}.ixf"),
            &["--lobs-from", &apart][..if file.ends_with("dir") { 2 } else { 0 }],
            shape,
        );
        answers(&scratch, query, start);
        let rows = scratch.rows();
        for (copy, flags) in [("a.ixf", &[][..]), ("a.parquet", &[]), ("a.zos", &["--control", "a.ctl"])] {
            scratch.run(&[&["export", "t", copy], flags].concat()).exits(0);
            scratch.run(&[&["load", copy, "--into", "copy"], flags].concat()).exits(0);
            assert!(scratch.sql("SELECT * FROM copy; DROP TABLE copy") == rows, "{file} through {copy}");
        }
        of_lobs.extend(file.contains("lobs/").then_some(rows));
    }
    assert!(of_lobs[0].contains(",000102030405,") && of_lobs.iter().all(|rows| *rows == of_lobs[0]));
}

#[test]
#[ignore = "needs LONGSHORE_CORPUS, a folder of real Db2 files"]
fn real_mainframe_records_load_with_their_known_values() {
    let scratch = Scratch::new();
    scratch.write(
        "load.ctl",
        "LOAD DATA INTO TABLE t (acctno POSITION(1) CHAR(8), \"LIMIT\" POSITION(9) DECIMAL(9,2), balance POSITION(14) DECIMAL(9,2),
         surname POSITION(19) CHAR(20), firstn CHAR(15), address1 CHAR(25), address2 CHAR(20), address3 CHAR(15),
         reserved CHAR(7), comments POSITION(121) CHAR(50))",
    );
    scratch.run(&["load", &corpus("zos-load/cobol-course/acct.ebcdic.dat"), "--control", "load.ctl"]).exits(0);
    answers(&scratch, "* FROM t", "17891797,10000.00,188.74,WASHINGTON,");
    answers(&scratch, "count(*), sum(\"LIMIT\"), sum(balance) FROM t", "45,47500000.00,23004207.47\n");
}
