//! Databases whose tables' files are in another folder, or in S3.

use std::net::TcpListener;
use std::process::{Child, Stdio};

use crate::nodes::Cluster;
use crate::support::{Scratch, lines};

const KEYS: &str = r#"{"identities": [{"name": "me", "credentials": [{"accessKey": "me", "secretKey": "hunter2"}], "actions": ["Admin"]}]}"#;

/// SeaweedFS on loopback, with a bucket named `bucket`.
struct S3 {
    server: Child,
    endpoint: String,
    home: Scratch,
}

impl S3 {
    fn new() -> Self {
        let (home, listeners) = (Scratch::new(), [(); 8].map(|()| TcpListener::bind("127.0.0.1:0").unwrap()));
        let ports = listeners.map(|listener| listener.local_addr().unwrap().port());
        home.write("keys.json", KEYS);
        let mut command = home.program(
            "weed",
            &["server", "-s3", "-s3.config=keys.json", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"],
        );
        command.args([
            "-master.telemetry=false",
            "-master.volumeSizeLimitMB=200",
            "-s3.port.iceberg=0",
            "-filer.localSocket=f",
            "-s3.localSocket=s",
        ]);
        for (part, ports) in ["master", "volume", "filer", "s3"].iter().zip(ports.chunks(2)) {
            command.args([format!("-{part}.port={}", ports[0]), format!("-{part}.port.grpc={}", ports[1])]);
        }
        let server =
            command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().expect("scripts/test installs SeaweedFS");
        let s3 = Self { server, endpoint: format!("http://127.0.0.1:{}", ports[6]), home };
        s3.request("--retry 90 --retry-delay 1 --retry-all-errors -X PUT");
        s3
    }

    fn request(&self, flags: &str) -> String {
        let curl = "curl -sf --noproxy '*' --aws-sigv4 aws:amz:us-east-1:s3 -u me:hunter2 -H x-amz-content-sha256:UNSIGNED-PAYLOAD";
        self.home.shell(&format!("{curl} {flags} {}/bucket", self.endpoint)).exits(0).stdout
    }

    fn variables(&self) -> [(&'static str, String); 4] {
        [
            ("AWS_ENDPOINT", &*self.endpoint),
            ("AWS_ALLOW_HTTP", "true"),
            ("AWS_ACCESS_KEY_ID", "me"),
            ("AWS_SECRET_ACCESS_KEY", "hunter2"),
        ]
        .map(|(name, value)| (name, value.into()))
    }
}

impl Drop for S3 {
    fn drop(&mut self) {
        drop((self.server.kill(), self.server.wait()));
    }
}

/// Takes a table through its life. `segments` counts those in the storage.
fn live_in(scratch: &Scratch, place: &str, segments: impl Fn() -> usize) {
    scratch.sql(&format!(
        "ALTER DATABASE SET STORAGE '{place}'; CREATE TABLE t (n INT NOT NULL PRIMARY KEY, word VARCHAR(9))"
    ));
    scratch.run(&["sql", "ALTER DATABASE SET STORAGE 'other'"]).exits(4).says("without tables");
    assert!(!scratch.path("other").exists());
    for (rows, deleted) in [(0..9000, 0), (8000..12_000, 1000)] {
        assert_eq!(
            scratch.load(lines(rows, |n| format!("{n},w{}", n % 9)), &["--chunk-size", "8K"]).counts()[3],
            deleted
        );
    }
    assert!(segments() > 1 && scratch.stored("segment").is_empty());
    scratch.sql("DELETE FROM t WHERE word = 'w1'; REORG TABLE t");
    let rows = String::from_iter((0..12_000).filter(|n| n % 9 != 1).map(|n| format!("{n},w{}\n", n % 9)));
    assert!(segments() == 1 && scratch.rows() == rows);
    scratch
        .shell("longshore check && longshore describe t && longshore backup copy && longshore sql 'DROP TABLE t'")
        .exits(0);
    assert_eq!(segments(), 0);
    assert!(
        scratch.run(&["sql", "--cluster=", "--db", "copy", "--format", "csv", "-x", "SELECT * FROM t"]).stdout == rows
    );
}

#[test]
fn files_can_be_in_a_folder_apart_from_the_catalog() {
    let cluster = Cluster::new();
    for scratch in [Scratch::new(), cluster.scratch()] {
        live_in(&scratch, "shared", || scratch.shell("find shared -name '*.segment'").stdout.lines().count());
        for (place, fault) in [
            ("longshore.db/tables", "outside"),
            ("s3://me:pw@bucket", "no credentials"),
            ("ftp://a", "a folder"),
            ("s3://", "a folder"),
        ] {
            scratch.run(&["sql", &format!("ALTER DATABASE SET STORAGE '{place}'")]).exits(4).says(fault);
        }
    }
}

#[test]
fn files_can_be_in_s3() {
    let s3 = S3::new();
    let cluster = Cluster::with(&s3.variables());
    let scratch = cluster.scratch();
    live_in(&scratch, "s3://bucket/shop/", || s3.request("").matches(".segment<").count());
    assert!(
        !s3.request("").contains("<Key>")
            && !String::from_utf8_lossy(&scratch.bytes("longshore.db/catalog.sqlite")).contains("hunter2")
    );

    // One segment of this goes up in several parts.
    let mut random = fastrand::Rng::with_seed(4);
    let text = String::from_iter(
        (0..300)
            .map(|_| std::iter::repeat_with(|| random.alphanumeric()).take(80_000).chain(['\n']).collect::<String>()),
    );
    scratch.sql("CREATE TABLE t (noise CLOB)");
    scratch.load_piped(&text, &["--no-header"]).exits(0);
    assert!(scratch.rows() == text);
    scratch.run(&["sql", "--cluster=", "SELECT * FROM t"]).exits(4).says("only longshore-cluster reaches S3");
}

#[test]
fn nothing_is_appended_to_storage_that_is_not_mounted() {
    let scratch = Scratch::new();
    scratch.sql("ALTER DATABASE SET STORAGE 'shared'; CREATE TABLE t (n INT); INSERT INTO t VALUES 1");
    scratch.shell("mv shared away; mkdir shared").exits(0);
    scratch.load("2\n", &["--dictionary", "reset"]).exits(4).says("shared");
    scratch.shell("rmdir shared && mv away shared").exits(0);
    assert_eq!(scratch.rows(), "1\n");
}
