//! Real exports of Db2, in the folder that `LONGSHORE_CORPUS` names. They are not ours to ship.

use crate::support::Scratch;

#[test]
#[ignore = "needs LONGSHORE_CORPUS, a folder of real Db2 files"]
fn real_del_files_load_with_their_known_values() {
    let corpus = std::path::PathBuf::from(std::env::var_os("LONGSHORE_CORPUS").expect("LONGSHORE_CORPUS is not set"));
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
        let (scratch, path) = (Scratch::new(), corpus.join("del").join(file));
        let codepage = if file.contains("bip") { "1386" } else { "1208" };
        scratch
            .run(&["load", path.to_str().unwrap(), "--into", "t", "--format", "del", "--codepage", codepage])
            .exits(0);
        assert_eq!(scratch.sql(&format!("SELECT {query} FROM t")).trim_end(), expected, "{file}");
    }
}
