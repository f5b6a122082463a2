//! Random schemas with cycles, NULLs and orphans keep and lose the rows that a naive checker says.

use std::collections::{BTreeSet, HashSet};

use fastrand::Rng;

use crate::support::Scratch;

/// The types of a parent's column and of its child's, and how each writes a number.
type Kind = [(&'static str, fn(u32) -> String); 2];
const KINDS: [Kind; 6] = [
    [("INTEGER", |n| n.to_string()), ("BIGINT", |n| n.to_string())],
    [("BIGINT", |n| (i64::from(n) * 999_999_937).to_string()); 2],
    [("DECIMAL(31,0)", |n| n.to_string()), ("DECIMAL(9,2)", |n| format!("{n}.00"))],
    [("CHAR(9)", |n| format!("k{n}")), ("VARCHAR(9)", |n| format!("k{n}{}", &"  "[..n as usize % 3]))],
    [("DATE", |n| format!("{}-01-01", 1000 + n)), ("TIMESTAMP", |n| format!("{}-01-01 00:00:00", 1000 + n))],
    [("DOUBLE", |n| format!("{n}.5")), ("REAL", |n| format!("{n}.5"))],
];

struct Table {
    /// Row `n` has the key `n`, or with two columns its quotient and remainder.
    key: Vec<Kind>,
    ids: Vec<u32>,
    /// For each foreign key its parent, and what each row refers to.
    references: Vec<(usize, Vec<Option<u32>>)>,
    /// A check refuses the ids that this divides.
    divisor: Option<u32>,
}

impl Table {
    fn cells(&self, id: Option<u32>, side: usize) -> String {
        // Only the last part of a missing key is NULL.
        let parts = if self.key.len() == 1 { vec![id] } else { vec![Some(id.unwrap_or(777) / 7), id.map(|id| id % 7)] };
        let cell = |(kind, part): (&Kind, Option<u32>)| part.map(kind[side].1).unwrap_or_default();
        self.key.iter().zip(parts).map(cell).collect::<Vec<_>>().join(",")
    }

    /// The declarations of its key's columns under a prefix, and their names.
    fn columns(&self, prefix: &str, side: usize) -> (String, String) {
        let names = Vec::from_iter((0..self.key.len()).map(|at| format!("{prefix}_{at}")));
        let declared = names.iter().zip(&self.key).map(|(name, kind)| format!(", {name} {}", kind[side].0));
        (declared.collect(), names.join(", "))
    }
}

fn schema(random: &mut Rng) -> Vec<Table> {
    let sizes = Vec::from_iter((0..random.usize(1..6)).map(|_| [1, 30, 400, 1500][random.usize(..4)]));
    let table = |&size: &u32| {
        let gaps = random.u32(..2);
        let mut ids = Vec::from_iter((0..size).filter(|_| random.u32(..200) >= gaps));
        random.shuffle(&mut ids);
        let reference = |_| {
            let (parent, nulls, excess) =
                (random.usize(..sizes.len()), [0, 10, 70][random.usize(..3)], random.u32(..2));
            let is_chain = random.u8(..4) == 0;
            let refer = |&id: &u32| {
                let target = if is_chain { id + 1 } else { random.u32(..) } % (sizes[parent] + excess);
                (random.u32(..100) >= nulls).then_some(target)
            };
            (parent, ids.iter().map(refer).collect())
        };
        let references = (0..(size as usize + gaps as usize) % 3 + gaps as usize).map(reference).collect();
        let key = (0..random.usize(1..3)).map(|_| KINDS[random.usize(..KINDS.len())]).collect();
        Table { key, ids, references, divisor: random.bool().then_some(97) }
    };
    sizes.iter().map(table).collect()
}

/// The table and id of each row that stays when those that `goes` picks are removed, and then all orphans.
fn survivors(tables: &[Table], goes: impl Fn(usize, u32) -> bool) -> BTreeSet<(usize, u32)> {
    let rows = || {
        tables
            .iter()
            .enumerate()
            .flat_map(|(at, table)| table.ids.iter().enumerate().map(move |(row, &id)| (at, row, id)))
    };
    let mut live: HashSet<_> = rows().map(|(at, _, id)| (at, id)).filter(|&(at, id)| !goes(at, id)).collect();
    loop {
        let before = live.len();
        for (at, row, id) in rows() {
            if tables[at]
                .references
                .iter()
                .any(|(parent, targets)| targets[row].is_some_and(|target| !live.contains(&(*parent, target))))
            {
                live.remove(&(at, id));
            }
        }
        if live.len() == before {
            return live.into_iter().collect();
        }
    }
}

fn create(tables: &[Table], random: &mut Rng) -> Scratch {
    let (scratch, mut creates, mut alters) = (Scratch::new(), String::new(), String::new());
    for (at, table) in tables.iter().enumerate() {
        let (mut columns, key) = table.columns("k", 0);
        for (number, (parent, _)) in table.references.iter().enumerate() {
            let (declared, names) = tables[*parent].columns(&format!("r{number}"), 1);
            columns += &declared;
            alters += &format!("ALTER TABLE t{at} ADD FOREIGN KEY ({names}) REFERENCES t{parent} ON DELETE CASCADE;");
        }
        let check = table.divisor.map(|divisor| format!(", CHECK (id % {divisor} <> 5)")).unwrap_or_default();
        creates += &format!("CREATE TABLE t{at} (id INT {columns}, PRIMARY KEY ({key}){check});");
        creates += &format!("CREATE TABLE t{at}_exc (id INT {columns});");
    }
    scratch.sql(&(creates + &alters));
    for (at, table) in tables.iter().enumerate() {
        let line = |(row, &id): (usize, &u32)| {
            let references =
                table.references.iter().map(|(parent, targets)| format!(",{}", tables[*parent].cells(targets[row], 1)));
            format!("{id},{}{}\n", table.cells(Some(id), 0), String::from_iter(references))
        };
        let lines = Vec::from_iter(table.ids.iter().enumerate().map(line));
        for part in lines.chunks(random.usize(500..2000)) {
            scratch.write("in.csv", part.concat());
            let check = ["--no-check", "--json"][random.usize(..2)];
            let run = scratch.run(&[
                "load",
                "in.csv",
                "--no-header",
                "--chunk-size",
                "4K",
                "--into",
                &format!("t{at}"),
                check,
            ]);
            assert!(run.code <= 2, "{run:?}");
        }
    }
    scratch
}

fn stored(scratch: &Scratch, tables: usize, suffix: &str) -> Vec<(usize, u32)> {
    let script: String = (0..tables).map(|at| format!("SELECT {at}, id FROM t{at}{suffix} ORDER BY id;")).collect();
    let pair = |line: &str| line.split_once(',').map(|(at, id)| (at.parse().unwrap(), id.parse().unwrap())).unwrap();
    scratch.sql(&script).lines().map(pair).collect()
}

#[test]
fn checks_and_cascades_remove_what_a_naive_checker_does() {
    for seed in 0..24 {
        let random = &mut Rng::with_seed(seed);
        let tables = schema(random);
        let (scratch, threads) = (create(&tables, random), ["1", "2", "7"][seed as usize % 3]);
        let fails = |at: usize, id: u32| tables[at].divisor.is_some_and(|divisor| id % divisor == 5);
        let kept = survivors(&tables, fails);
        let all = tables.iter().enumerate().flat_map(|(at, table)| table.ids.iter().map(move |&id| (at, id)));
        let removed = Vec::from_iter(BTreeSet::from_iter(all).difference(&kept).copied());
        let run = scratch.run(&["integrity", "--exceptions", "--parallel", threads]);
        assert_eq!(run.code, if removed.is_empty() { 0 } else { 2 }, "seed {seed}: {run:?}");
        assert_eq!(stored(&scratch, tables.len(), ""), Vec::from_iter(kept), "seed {seed}");
        assert_eq!(stored(&scratch, tables.len(), "_exc"), removed, "seed {seed}");
        scratch.run(&["sql", "--parallel", threads, "DELETE FROM t0 WHERE id % 50 = 0"]).exits(0);
        let kept = survivors(&tables, |at, id| fails(at, id) || at == 0 && id % 50 == 0);
        assert_eq!(stored(&scratch, tables.len(), ""), Vec::from_iter(kept), "seed {seed}");
    }
}
