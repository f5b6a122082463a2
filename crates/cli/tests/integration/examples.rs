//! The examples in the README and the guides run as they are written.

use crate::server::Postgres;
use crate::support::Scratch;

fn shell_blocks(page: &str) -> impl Iterator<Item = &str> {
    page.split("```sh\n").skip(1).map(|rest| rest.split_once("```").unwrap().0)
}

#[test]
fn the_readme_loads_queries_and_converts_a_file() {
    let block = shell_blocks(include_str!("../../../../README.md")).find(|block| block.starts_with("printf")).unwrap();
    Scratch::new().shell(&format!("set -e\n{block}")).exits(0).prints(&["24.90", "committed    = 2"]);
}

#[test]
fn the_guides_run_in_order() {
    let (scratch, server) = (Scratch::new(), Postgres::with("SELECT 1"));
    let copy = concat!("cp -R '", env!("CARGO_MANIFEST_DIR"), "/../../examples/.' .");
    let steps = String::from_iter(shell_blocks(include_str!("../../../../docs/guides.md")));
    scratch
        .shell(&format!("set -e\ntrap 'kill $! || true' EXIT\n{}\n{copy}\n{steps}", server.exports()))
        .exits(0)
        .says("Ran on the cluster");
    assert_eq!(server.sql("SELECT name FROM shop.customers WHERE id = 2"), "Quay 7, \"east\"\n");
    assert_eq!(
        server.sql("SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conname = 'paid'"),
        "CHECK ((amount > (0)::numeric))\n"
    );
    let unloaded = scratch.run(&["sql", "--db", "mainframe.db", "--format", "csv", "-x", "SELECT * FROM shop.orders"]);
    assert_eq!(unloaded.stdout, "10,1,2024-03-01,19.90\n11,2,2024-03-02,5.00\n12,2,2024-03-02,\n");
}
