//! `longshore tasks`.

use std::os::unix::fs::PermissionsExt;

use crate::support::{Run, Scratch};

fn tasks(scratch: &Scratch, lines: &str, args: &[&str]) -> Run {
    scratch.write("jobs", lines);
    scratch.run(&[&["tasks", "-i", "jobs"], args].concat())
}

#[test]
fn a_tier_runs_side_by_side_and_ends_before_the_next() {
    let scratch = Scratch::new();
    // The two ends of a pipe meet only if both run at once.
    let lines = "\u{FEFF}mkfifo pipe@@5\r\n\r\necho a > pipe@@1;!\r\ncat pipe > got; sleep 0.2; echo b >> got@@1\r\nnot a task\r\ncat got >&2@@01;! \r\n";
    let log = tasks(&scratch, lines, &["-p", "2"]).exits(0).stdout;
    let texts: Vec<_> = log.lines().map(|line| line.split('\t').nth(2).unwrap()).collect();
    assert_eq!(texts[0], "Line 5 has no @@tier, and is not run");
    assert_eq!(texts[texts.len() - 6..][..4], ["Switching to tier 01", "Executing: cat got >&2", "a", "b"]);
    assert!(!scratch.path("jobs.resume").exists());
}

#[test]
fn flags_decide_what_ends_the_run_and_any_failure_shows() {
    for (first, code, goes_on) in [
        ("exit 2@@1;!;!512", 0, true),
        ("exit 2@@1", 4, true),
        ("exit 2@@1;!2", 4, false),
        ("true@@1;!256", 4, false),
        ("nosuch@@1!", 4, false),
    ] {
        let scratch = Scratch::new();
        let run = tasks(&scratch, &format!("{first}\ntouch later@@2\n"), &[]).exits(code);
        assert_eq!(
            (scratch.path("later").exists(), run.stdout.contains("Unallowed RC")),
            (goes_on, !goes_on),
            "{first}"
        );
    }
}

#[test]
fn a_resumed_run_connects_again_and_does_only_what_is_left() {
    let scratch = Scratch::new();
    scratch.write("db2", "#!/bin/sh\necho \"$PPID $1\" >> calls\n");
    std::fs::set_permissions(scratch.path("db2"), PermissionsExt::from_mode(0o755)).unwrap();
    let lines = "./db2 connect to s user me using hunter2@@0\n./db2 \"one; two\"@@1\ntest -e mended # secret@@2;!;#\n./db2 last@@3\n";
    let log = tasks(&scratch, lines, &["--log", "log"]).exits(4).says("--resume").stdout;
    assert!(!log.contains("hunter2") && !log.contains("secret") && scratch.read("log") == log);
    scratch.write("mended", "");
    tasks(&scratch, lines, &["--resume"]).exits(0);
    let calls = scratch.read("calls");
    let (parents, words): (Vec<_>, Vec<_>) = calls.lines().map(|line| line.split_once(' ').unwrap()).unzip();
    assert_eq!(words, ["connect", "one; two", "connect", "last"]);
    assert_eq!([parents[0], parents[2]], [parents[1], parents[3]]);
    tasks(&scratch, lines, &["--resume"]).exits(4).says("cannot resume from");
}

#[test]
fn an_interrupt_ends_the_tasks_and_what_they_have_started() {
    let scratch = Scratch::new();
    // Reading the pipe ends only when the last process that holds it has gone.
    scratch.write("jobs", "mkfifo held@@0\n(sleep 600 & kill -INT $PPID; wait) > held@@1\ntouch later@@2\n");
    let child = scratch.command(&["tasks", "jobs"]).spawn().unwrap();
    while !scratch.path("held").exists() {
        std::thread::yield_now();
    }
    assert_eq!(scratch.read("held"), "");
    assert!(Run::of(child).exits(4).stdout.contains("(signal 15)"));
    assert!(!scratch.path("later").exists());
}

#[test]
fn only_a_code_that_db2_or_longshore_has_given_is_a_warning() {
    let scratch = Scratch::with_table("n INT");
    for (line, code) in [
        ("db2 'select count(*) from t where n = 1 group by n' 2>&1@@1", 2),
        ("db2 select count(*) from t@@1", 4),
        ("db2 select count(*) from t@@1;!;!512", 4),
        ("db2 values 1 && db2 select count(*) from t@@1", 4),
        ("db2 values 1 > nowhere/out@@1", 4),
        ("db2 values 1 | grep -q absent@@1", 4),
    ] {
        scratch.write("jobs", format!("# a comment@@1;!?\n{line}\n"));
        assert_eq!(scratch.shell("longshore tasks jobs").code, code, "{line}");
    }
}

#[test]
fn a_resumed_run_sets_up_the_session_again_and_repeats_no_change() {
    let scratch = Scratch::with_table("s VARCHAR(20)");
    scratch.sql("CREATE TABLE app.t (s VARCHAR(20))");
    scratch.write(
        "jobs",
        r#"db2 connect to ./longshore.db && db2 "insert into t values 'in a list'"@@0
           db2 "insert into t values 'connect to'"@@1
           db2 set schema app@@2
           test -e mended@@3;!
           db2 "insert into t values 'last'"@@4"#,
    );
    scratch.shell("longshore tasks jobs; touch mended; longshore tasks jobs --resume").exits(0);
    assert_eq!((&*scratch.rows(), &*scratch.sql("SELECT * FROM app.t")), ("in a list\nconnect to\n", "last\n"));
}

#[test]
fn a_password_that_a_task_echoes_is_masked() {
    let log = tasks(&Scratch::new(), "echo connect to s user me using hunter2@@1;#\n", &[]).exits(0).stdout;
    assert!(log.contains("user me using") && !log.contains("hunter2"), "{log}");
}

#[test]
fn under_nohup_a_hangup_ends_nothing() {
    let scratch = Scratch::new();
    scratch.write("jobs", "kill -HUP $PPID; sleep 0.3@@1\ntouch later@@2\n");
    scratch.shell("nohup longshore tasks jobs && test -e later").exits(0);
}
