//! libFuzzer on the target that `FUZZ_TARGET` names. `scripts/fuzz` builds and runs it.

#![no_main]

use std::sync::LazyLock;

static TARGET: LazyLock<fn(&[u8])> = LazyLock::new(|| {
    let scratch = std::env::var_os("FUZZ_SCRATCH").and_then(|folder| std::fs::canonicalize(folder).ok());
    assert_eq!(scratch, Some(std::env::current_dir().unwrap()), "targets empty their folder, so use scripts/fuzz");
    longshore_fuzz::target(&std::env::var("FUZZ_TARGET").unwrap_or_default()).expect("no such target")
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| TARGET(input));
