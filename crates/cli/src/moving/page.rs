//! A move's report as one page that needs no other file and runs no script.

use super::report::{HEADINGS, Report};

const HEAD: &str = r#"<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Longshore move</title>
<style>
:root { color-scheme: light dark }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 70rem; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.25rem; overflow-wrap: anywhere } h2 { font-size: 1.05rem; margin-top: 2rem }
table { border-collapse: collapse } td, th { padding: .15rem .8rem .15rem 0; text-align: right; font-variant-numeric: tabular-nums }
td:first-child, th:first-child { text-align: left; overflow-wrap: anywhere } th { border-bottom: 1px solid #8888 }
.timeline { width: 100%; table-layout: fixed } .timeline td:first-child { width: 28% } .timeline td:nth-child(2) { width: 5rem }
.timeline td:last-child { background: #8881; padding: 0 }
.bar { height: .8rem; min-width: 2px; background: #7aa5cf } .critical { background: #e08a1e } .failed { background: #d33 }
.key { display: inline-block; width: .8rem; margin: 0 .3rem 0 .8rem }
pre { white-space: pre-wrap; overflow-wrap: anywhere; font-size: .85rem }
</style>
"#;

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

fn section(title: &str, lines: &[String]) -> String {
    if lines.is_empty() {
        String::new()
    } else {
        format!("<h2>{title}</h2>\n<pre>{}</pre>\n", escaped(&lines.join("\n")))
    }
}

fn row(tag: &str, cells: &[String]) -> String {
    format!("<tr>{}</tr>\n", String::from_iter(cells.iter().map(|cell| format!("<{tag}>{}</{tag}>", escaped(cell)))))
}

pub fn render(report: &Report) -> String {
    let critical = report.critical_path();
    let mut ran =
        Vec::from_iter(report.moved.steps.iter().enumerate().filter_map(|(step, ran)| Some((step, ran.as_ref()?))));
    ran.sort_by_key(|(_, ran)| ran.time.start);
    let whole = ran.iter().map(|(_, ran)| ran.time.end.as_secs_f64()).fold(1e-9, f64::max);
    let mut timeline = String::new();
    for (step, ran) in ran {
        let (start, seconds) = (ran.time.start.as_secs_f64(), (ran.time.end - ran.time.start).as_secs_f64());
        let class = if ran.outcome.is_err() {
            "failed"
        } else if critical.contains(&step) {
            "critical"
        } else {
            ""
        };
        timeline += &format!(
            "<tr><td>{}</td><td>{seconds:.2} s</td><td><div class=\"bar {class}\" style=\"margin-left:{:.2}%;width:{:.2}%\"></div></td></tr>\n",
            escaped(&report.label(step)),
            99.5 * start / whole,
            99.5 * seconds / whole
        );
    }
    let counts = row("th", &HEADINGS.map(String::from))
        + &String::from_iter(report.counts().iter().map(|cells| row("td", cells)));
    let keys = [("", "step"), ("critical", "critical path"), ("failed", "failed")]
        .map(|(class, name)| format!("<span class=\"bar key {class}\"></span>{name}"));
    [
        format!("{HEAD}<h1>{}</h1>\n", escaped(&report.headline())),
        section("Failures", &report.failures()),
        format!("<h2>Tables</h2>\n<table>\n{counts}</table>\n"),
        section("Rejects and differences", &report.findings()),
        format!(
            "<h2>Timeline</h2>\n<p>0 to {whole:.2} s {}</p>\n<table class=\"timeline\">\n{timeline}</table>\n",
            keys.concat()
        ),
        section("Critical path", &Vec::from_iter(critical.iter().map(|&step| report.label(step)))),
        section("Changes", &report.plan.changes),
        section("Not carried over", &report.left_out()),
    ]
    .concat()
}
