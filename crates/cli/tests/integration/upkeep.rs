//! Checking and copying a database, and opening one that an earlier build wrote.

use std::fs;

use crate::support::Scratch;

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/format-1");
const QUERIES: &str =
    "SELECT * FROM every ORDER BY id; SELECT dbpartitionnum(id), * FROM child ORDER BY id; SELECT * FROM sums";

fn with_fixture() -> Scratch {
    let scratch = Scratch::new();
    scratch.shell(&format!("cp -R '{FIXTURE}/database' longshore.db")).exits(0);
    scratch
}

#[test]
fn a_database_of_the_first_format_opens_whole_and_takes_more() {
    let (old, new) = (with_fixture(), Scratch::new());
    new.run(&["sql", "-f", &format!("{FIXTURE}/make.sql")]).exits(0);
    let more = "UPDATE every SET word = 'later' WHERE id < 9; DELETE FROM every WHERE id = 11; REORG TABLE child";
    for statements in ["VALUES 1", more] {
        assert!(old.sql(&format!("{statements}; {QUERIES}")) == new.sql(&format!("{statements}; {QUERIES}")));
        old.run(&["sql", "INSERT INTO child VALUES (7, 7)"]).exits(4).says("SQL0803N");
        assert_eq!(old.sql("SELECT every FROM child WHERE id = 7"), "7\n");
        old.run(&["check"]).exits(0);
    }
}

#[test]
fn a_flipped_bit_anywhere_gives_an_error_or_the_right_answer_and_costs_no_file() {
    let (scratch, mut random) = (with_fixture(), fastrand::Rng::with_seed(10));
    let (expected, catalog) = (scratch.sql(QUERIES), scratch.path("longshore.db/catalog.sqlite"));
    let files = ["segment", "dictionary", "index"].map(|kind| scratch.stored(kind)).concat();
    for file in files.iter().chain([&catalog; 40]) {
        let (whole, name) = (fs::read(file).unwrap(), file.file_name().unwrap().to_str().unwrap());
        let at = std::iter::repeat_with(|| random.usize(..whole.len())).find(|&at| whole[at] != 0).unwrap();
        fs::write(file, [&whole[..at], &[whole[at] ^ 1 << random.u8(..8)], &whole[at + 1..]].concat()).unwrap();
        let (query, check) = (scratch.run(&["sql", "--format", "csv", "-x", QUERIES]), scratch.run(&["check"]));
        let is_named = check.code == 4 && (check.stdout.contains(name) || check.stderr.contains(name));
        assert!(query.stdout == expected || query.code == 4 && is_named, "{name} at {at}: {} {check:?}", query.stderr);
        if *file == catalog {
            scratch.run(&["sql", "CREATE TABLE other AS VALUES 1; DROP TABLE other"]);
            assert!(files.iter().all(|file| file.exists()), "at {at}");
        } else {
            assert!(is_named, "{name} at {at}");
            scratch.run(&["backup", "copy"]).exits(4).says(name);
        }
        fs::write(file, whole).unwrap();
    }
    scratch.run(&["backup", "copy"]).exits(0);
    scratch.run(&["backup", "copy"]).exits(4).says("exists");
    assert!(scratch.run(&["sql", "--db", "copy", "--format", "csv", "-x", QUERIES]).stdout == expected);
}

#[test]
fn every_command_has_an_example_a_section_in_the_manual_and_completions() {
    let scratch = Scratch::new();
    let (manual, completions) =
        (scratch.run(&["manual"]).exits(0).stdout, scratch.run(&["completions", "bash"]).exits(0).stdout);
    let help = scratch.run(&["--help"]).stdout;
    let commands = help.split("Commands:\n").nth(1).unwrap().lines().take_while(|line| !line.is_empty());
    let commands = Vec::from_iter(
        commands
            .filter_map(|line| line.strip_prefix("  ")?.split(' ').next().filter(|name| !["", "help"].contains(name))),
    );
    assert!(commands.len() > 12);
    for command in commands {
        scratch.run(&[command, "--help"]).exits(0).prints(&["Example"]);
        assert!(
            manual.contains(&format!("LONGSHORE {}", command.to_uppercase())) && completions.contains(command),
            "{command}"
        );
    }
}

#[test]
fn reading_needs_no_right_to_write() {
    let scratch = Scratch::with_table("a INT");
    let before = scratch.shell("find longshore.db").stdout;
    scratch.shell("longshore sql 'SELECT * FROM t' && longshore describe t && longshore check").exits(0);
    assert_eq!(scratch.shell("find longshore.db").stdout, before);
}

#[test]
fn a_backup_has_the_folders_among_the_rejects() {
    let scratch = Scratch::with_table("a INT");
    scratch.shell("mkdir -p longshore.db/rejects/mended; echo 1 > longshore.db/rejects/mended/t.csv").exits(0);
    scratch.run(&["backup", "copy"]).exits(0);
    assert_eq!(scratch.read("copy/rejects/mended/t.csv"), "1\n");
}
