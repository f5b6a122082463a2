use std::collections::HashSet;

use arrow_buffer::NullBuffer;
use fastrand::Rng;
use longshore_core::{Column, ColumnType, Decoded, Key, Name, Place, RecordNumbers, TableName, Target, Values};

use super::*;

const TYPES: [ColumnType; 3] = [ColumnType::BigInt, ColumnType::Varchar(9), ColumnType::BigInt];

type Row = (i64, String, Option<i64>);

fn table(keys: &[&[usize]]) -> Table {
    let columns = ["a", "b", "c"].into_iter().zip(TYPES).map(|(name, ty)| Column::new(Name::plain(name), ty)).collect();
    let keys = keys
        .iter()
        .map(|columns| Key { name: None, primary: false, columns: columns.to_vec(), enforced: true })
        .collect();
    Table { keys, ..Table::new(TableName::unqualified(Name::plain("t")), columns) }
}

fn batch(rows: &[Row]) -> Batch {
    let valid: NullBuffer = rows.iter().map(|row| row.2.is_some()).collect();
    let columns = [
        Values::Ints(rows.iter().map(|row| row.0).collect()).into_array(TYPES[0], None),
        Values::Strings(rows.iter().map(|row| &row.1).collect()).into_array(TYPES[1], None),
        Values::Ints(rows.iter().map(|row| row.2.unwrap_or(0)).collect()).into_array(TYPES[2], Some(valid)),
    ];
    Batch { types: TYPES.to_vec(), columns: columns.map(Result::unwrap).to_vec(), rows: rows.len() }
}

fn rows_of(batch: &Batch) -> Vec<Row> {
    let (Values::Ints(a), Values::Strings(b), Values::Ints(c)) = (batch.values(0), batch.values(1), batch.values(2))
    else {
        panic!("other types")
    };
    (0..batch.rows)
        .map(|row| {
            (a[row], String::from_utf8(b.get(row).to_vec()).unwrap(), batch.columns[2].is_valid(row).then(|| c[row]))
        })
        .collect()
}

fn contents(snapshot: &Snapshot) -> Vec<Row> {
    let columns: Vec<_> = TYPES.into_iter().enumerate().collect();
    snapshot.groups().unwrap().iter().flat_map(|group| rows_of(&group.read(&columns).unwrap())).collect()
}

/// Writes rows in batches of 50, the last batch first.
fn written<'a>(database: &'a Database, rows: &[Row], replaces: bool, memory: usize) -> Loading<'a> {
    let snapshot = database.snapshot(&table(&[]).name).unwrap().unwrap();
    let sample = || Ok(Sample { batches: vec![batch(rows)], scale: None });
    let load = Load::into_table(database, snapshot, replaces, Budget { threads: 3, memory });
    let loading = load.analyze(DictionaryChoice::KeepUnlessOutgrown, sample, &Progress::default()).unwrap();
    let mut writer = loading.writer().unwrap();
    for (sequence, rows) in rows.chunks(50).enumerate().rev() {
        let place = Place {
            sequence: sequence as u64,
            rows_before: sequence as u64 * 50,
            records: RecordNumbers::From(sequence as u64 * 50 + 1),
        };
        writer.write(&Decoded::of(batch(rows)), &place).unwrap();
    }
    drop(writer);
    loading
}

/// Commits, and returns the record numbers and rows of the duplicates.
fn commit(loading: Loading) -> Vec<(u64, Row)> {
    let checked = loading.build(&Progress::default()).unwrap();
    let mut removed = Vec::new();
    for group in checked.groups_with_duplicates().unwrap() {
        let duplicates = checked.duplicates(&group).unwrap();
        removed.extend(duplicates.causes.iter().map(|cause| cause.0).zip(rows_of(&duplicates.batch)));
    }
    assert_eq!(checked.duplicate_count(), removed.len() as u64);
    Checked::commit(vec![checked], "a test").unwrap();
    removed
}

fn database(keys: &[&[usize]]) -> (tempfile::TempDir, Database) {
    let folder = tempfile::tempdir().unwrap();
    let database = Database::open_or_create(folder.path()).unwrap();
    database.create_table(&table(keys)).unwrap();
    (folder, database)
}

fn snapshot(database: &Database) -> Snapshot {
    database.snapshot(&table(&[]).name).unwrap().unwrap()
}

#[test]
fn loads_keep_the_rows_that_inserts_one_by_one_would_in_any_memory() {
    let mut random = Rng::with_seed(9);
    let key_sets: [&[&[usize]]; 4] = [&[&[0]], &[&[0, 1]], &[&[2]], &[&[0], &[1, 2], &[2]]];
    for (keys, memory) in key_sets.into_iter().flat_map(|keys| [(keys, 1 << 30), (keys, 2000)]) {
        let ((_folder, database), mut expected) = (database(keys), Vec::new());
        let mut taken = HashSet::new();
        for (size, replaces) in
            [(700, false), (5, false), (1, false), (40, false), (300, true), (30, false), (900, false)]
        {
            let mut row = || {
                (
                    random.i64(0..1500),
                    "x".repeat(random.usize(..3)),
                    Some(random.i64(0..2000)).filter(|value| value % 7 > 0),
                )
            };
            let rows: Vec<Row> = (0..size).map(|_| row()).collect();
            if replaces {
                (expected, taken) = (Vec::new(), HashSet::new());
            }
            let mut expected_removed = Vec::new();
            for (record, row) in (1..).zip(&rows) {
                let cells = [Some(row.0.to_string()), Some(row.1.clone()), row.2.map(|value| value.to_string())];
                let values: Vec<_> = keys
                    .iter()
                    .filter_map(|key| {
                        Some((*key, key.iter().map(|&at| cells[at].clone()).collect::<Option<Vec<_>>>()?))
                    })
                    .collect();
                if values.iter().any(|value| taken.contains(value)) {
                    expected_removed.push((record, row.clone()));
                } else {
                    taken.extend(values);
                    expected.push(row.clone());
                }
            }
            assert_eq!(commit(written(&database, &rows, replaces, memory)), expected_removed);
            assert_eq!(contents(&snapshot(&database)), expected);
        }
    }
}

fn numbered(numbers: std::ops::Range<i64>) -> Vec<Row> {
    numbers.map(|number| (number, String::new(), None)).collect()
}

#[test]
fn a_commit_checks_keys_against_what_was_committed_meanwhile() {
    let (_folder, database) = database(&[&[0]]);
    let (slow, quick) =
        (written(&database, &numbered(0..10), false, 1 << 20), written(&database, &numbered(8..12), false, 1 << 20));
    assert_eq!((commit(quick).len(), commit(slow).len()), (0, 2));
    assert_eq!(contents(&snapshot(&database)), [numbered(8..12), numbered(0..8)].concat());
}

#[test]
fn many_small_appends_leave_few_runs() {
    let (_folder, database) = database(&[&[0]]);
    for start in (0..640).step_by(10) {
        commit(written(&database, &numbered(start..start + 10), false, 1 << 20));
    }
    assert!(snapshot(&database).runs.len() <= 6);
}

#[test]
fn a_reader_keeps_its_rows_through_a_replace_and_their_files_go_afterwards() {
    let (_folder, database) = database(&[]);
    commit(written(&database, &numbered(0..100), false, 1 << 20));
    let reader = snapshot(&database);
    let old_file = reader.folder.path.join(&reader.segments[0].info.file);
    commit(written(&database, &numbered(5..7), true, 1 << 20));
    assert_eq!(contents(&reader), numbered(0..100));
    drop(reader);
    drop(written(&database, &numbered(0..3), false, 1 << 20));
    assert!(!old_file.exists());
    assert_eq!(contents(&snapshot(&database)), numbered(5..7));
}
