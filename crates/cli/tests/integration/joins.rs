//! The filters that operators pass down to scans while a query runs.

use crate::support::{Scratch, lines};

const NAMES: [&str; 3] = ["n", "k", "v"];

#[test]
fn a_joins_keys_filter_only_the_columns_that_they_are_joined_to() {
    let (scratch, mut random) = (Scratch::new(), fastrand::Rng::with_seed(7));
    let tables = [120, 60, 20, 4]
        .map(|rows| Vec::from_iter((0..rows).map(|n| [n, random.i64(..).rem_euclid(40), random.i64(0..9)])));
    for (name, rows) in tables.iter().enumerate() {
        let values = Vec::from_iter(rows.iter().map(|[n, k, v]| format!("({n}, {k}, {v})"))).join(", ");
        scratch.sql(&format!("CREATE TABLE t{name} (n INT, k INT, v INT); INSERT INTO t{name} VALUES {values}"));
    }
    let (mut script, mut expected) = (String::new(), String::new());
    for _ in 0..60 {
        let ([p, q, w], columns) = ([(); 3].map(|()| random.usize(..3)), [(); 5].map(|()| random.usize(..3)));
        let ([a, b, c, d, e], [na, nb, nc, nd, ne]) = (columns, columns.map(|at| NAMES[at]));
        let fits = |x: &[i64; 3], y: &[i64; 3]| x[a] == y[b] && x.iter().sum::<i64>() != y.iter().sum::<i64>();
        let on = format!("x.{na} = y.{nb} AND x.n + x.k + x.v <> y.n + y.k + y.v");
        let of_small = |row: &[i64; 3]| tables[3].iter().filter(|z| z[c] == row[d]).count();

        script += &format!(
            "SELECT count(*) FROM (SELECT * FROM t{p} x WHERE EXISTS (SELECT 1 FROM t{q} y WHERE {on})) s JOIN t3 z ON z.{nc} = s.{nd};"
        );
        let matched = tables[p].iter().filter(|x| tables[q].iter().any(|y| fits(x, y)));
        expected += &format!("{}\n", matched.map(of_small).sum::<usize>());

        script += &format!(
            "SELECT count(*) FROM t{p} x LEFT JOIN t{q} y ON {on} JOIN t{w} w ON w.n = x.{ne} AND w.k + x.{nd} > coalesce(y.{nd}, 0) JOIN t3 z ON z.{nc} = x.{nd};"
        );
        let of_row = |x: &[i64; 3]| {
            let ys = Vec::from_iter(tables[q].iter().filter(|y| fits(x, y)).map(|y| y[d]));
            let with = |y: &i64| tables[w].iter().filter(|w| w[0] == x[e] && w[1] + x[d] > *y).count();
            of_small(x) * if ys.is_empty() { with(&0) } else { ys.iter().map(with).sum() }
        };
        expected += &format!("{}\n", tables[p].iter().map(of_row).sum::<usize>());
    }
    assert_eq!(scratch.sql(&script), expected);
}

#[test]
fn a_min_that_has_met_only_nulls_still_gets_its_rows() {
    let scratch = Scratch::with_table("n INT, v INT");
    let row = |n| if n < 99_000 { format!("{},", 300_000 - n) } else { format!("1,{n}") };
    scratch.load(lines(0..100_000, row), &["--chunk-size", "64K"]).exits(0);
    let script = "CREATE TABLE u (p INT); INSERT INTO u VALUES 0, 1; SELECT max(n), min(v) FROM t JOIN u ON n % 2 = p";
    assert_eq!(scratch.run(&["sql", "--parallel", "2", "--format", "csv", "-x", script]).stdout, "300000,99000\n");
}
