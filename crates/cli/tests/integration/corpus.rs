//! Real exports of Db2, in the folder that `LONGSHORE_CORPUS` names. They are not ours to ship.

use crate::support::Scratch;

fn corpus() -> std::path::PathBuf {
    std::env::var_os("LONGSHORE_CORPUS").expect("LONGSHORE_CORPUS is not set").into()
}

#[test]
#[ignore = "needs LONGSHORE_CORPUS, a folder of real Db2 files"]
fn real_del_files_load_with_their_known_values() {
    let cases = [
        ("course-bank/acct.del", "count(*), sum(col4)", "605,6072600.00"),
        ("course-musicdb/stock.del", "count(*), sum(col3)", "777,8520.23"),
        ("course-musicdb/albums.del", "count(*)", "264"),
        ("course-musicdb/artists.del", "count(*)", "79"),
        ("db2-samples/customers.data", "count(*), max(CASE WHEN col1 = 40458 THEN col11 END)", "337,-85.963515"),
        ("db2-samples/mdcdata.del", "count(col3)", "10000"),
        ("db2-samples-xml/booksreturned.del", "count(*)", "3"),
        ("db2-samples-xml/loaddata1.del", "count(*)", "4"),
        ("learn-bi/bip-lls.del", "count(*)", "15"),
        ("learn-bi/dept_bi.del", "count(*), min(col6)", "61,2013-04-10 18:15:32.430885"),
        ("learn-bi/frule_d_sect.del", "count(*)", "269"),
    ];
    for (file, query, expected) in cases {
        let (scratch, path) = (Scratch::new(), corpus().join("del").join(file));
        let codepage = if file.contains("bip") { "1386" } else { "1208" };
        scratch
            .run(&["load", path.to_str().unwrap(), "--into", "t", "--format", "del", "--codepage", codepage])
            .exits(0);
        assert_eq!(scratch.sql(&format!("SELECT {query} FROM t")).trim_end(), expected, "{file}");
    }
}

#[test]
#[ignore = "needs LONGSHORE_CORPUS, a folder of real Db2 files"]
fn real_ixf_files_load_with_their_known_values() {
    let load = |file: &str, options: &[&str]| {
        let (scratch, path) = (Scratch::new(), corpus().join("ixf").join(file));
        scratch.run(&[&["load", path.to_str().unwrap(), "--into", "t"], options].concat()).exits(0);
        scratch
    };
    let starts = [
        (
            "db2ixf/sample.ixf",
            "* FROM t OFFSET 1",
            "2,-5,-500,-50000,-98765043.65,-2.71828,-1.41421,DEF,World,Another CLOB,4D6F726520424C4F422044617461,3739333534382020",
        ),
        ("ixfcvt/test.ixf", "count(*), min(actno), max(actno) FROM t", "18,10,180"),
        ("ixftools-db2mon/syscat_tables.ixf", "count(*) FROM t", "472"),
        ("ixftools-db2mon/mon_get_pkg_cache_stmt.ixf", "count(*) FROM t", "25"),
        ("ixftools-db2mon/syscat_sequences.ixf", "max(maxvalue) >= 9223372036854775807 FROM t", "true"),
        (
            "ixftools-syscat/syscat.tables.ixf",
            "tabschema, tabname, pctextendedrows, count(*) OVER () FROM t",
            "SYSIBM  ,SYSTABLES,-1.0,432",
        ),
        ("pgloader/nsitra.test1.ixf", "* FROM t OFFSET 1", "2,,88,,abcdef,,ghijkl\n"),
        ("pgloader/nsitra.test3.ixf", "* FROM t", "5,6000000,55,55.7,55.7\n"),
        ("pgloader/nsitra.test4.ixf", "* FROM t OFFSET 2", ",12:08:59,,2014-07-13\n"),
    ];
    for (file, query, start) in starts {
        let answer = load(file, &[]).sql(&format!("SELECT {query}"));
        assert!(answer.starts_with(start), "{file} gave {answer:.300}");
    }
    for folder in ["db2ixf", "ixftools-db2mon", "pgloader"] {
        for file in std::fs::read_dir(corpus().join("ixf").join(folder)).unwrap() {
            load(file.unwrap().path().to_str().unwrap(), &[]);
        }
    }
    let (inline, apart) =
        (load("ixftools-lobs/blobs_ixf_default.ixf", &[]), corpus().join("ixf/ixftools-lobs/blob_dir"));
    assert_eq!(inline.sql("SELECT length(text), octet_length(xml_data) FROM t"), "11,58\n12000,1048\n13000,1148\n");
    assert!(load("ixftools-lobs/blobs_ixf_lobfile.ixf", &[]).rows() == inline.rows());
    assert!(
        load("ixftools-lobs/blobs_ixf_lobs_to_blob_dir.ixf", &["--lobs-from", apart.to_str().unwrap()]).rows()
            == inline.rows()
    );
}
