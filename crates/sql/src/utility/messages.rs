//! A utility's messages, under the codes that scripts look for and with their tokens in Db2's order.

use std::fmt::Display;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use longshore_core::{Change, Column, IoContext, Name, Phase, Progress, Reject, Result};
use longshore_ops::{LoadReport, LoadRequest, OnRejects};

/// Where they go: to the end of a file, or else to the console if there is one.
#[derive(Clone)]
pub struct Messages {
    file: Option<Arc<(File, PathBuf)>>,
    console: Option<fn(&str)>,
}

/// A time as Db2's utilities show it.
pub fn clock(time: std::time::SystemTime) -> impl Display {
    chrono::DateTime::<chrono::Local>::from(time).format("%m/%d/%Y %H:%M:%S%.6f")
}

fn line(code: &str, text: impl Display) -> String {
    format!("{code}  {text}\n\n")
}

/// Data may hold anything, and a line that starts with a code must be a message.
fn of_reject(reject: &Reject, columns: &[Column], is_import: bool) -> String {
    let Reject { record, code, reason, .. } = reject;
    let value = reject.value.as_ref().map(|value| format!(", value {:?}", String::from_iter(value.chars().take(60))));
    let (name, value, reason) = (
        reject.column.as_deref().unwrap_or_default(),
        value.unwrap_or_default(),
        reason.replace(char::is_control, " "),
    );
    let position = Name::from_catalog(name).find_in(columns.iter().map(|column| &column.name));
    match (code.ends_with('N'), position) {
        (true, _) => {
            line(code, format_args!("{name}{value}: {reason}."))
                + &line(
                    if is_import { "SQL3148W" } else { "SQL3185W" },
                    format_args!("That was row \"{record}\", which is rejected."),
                )
        }
        (false, Some(at)) => line(
            code,
            format_args!(
                "The record in row \"{record}\" and column \"{}\" ({name}{value}) is rejected: {reason}.",
                at + 1
            ),
        ),
        (false, None) => line(code, format_args!("The record in row \"{record}\" is rejected: {reason}.")),
    }
}

impl Messages {
    pub fn open(path: Option<&Path>, console: Option<fn(&str)>) -> Result<Self> {
        let open = |path: &Path| {
            File::options()
                .create(true)
                .append(true)
                .open(path)
                .doing("open", path)
                .map(|file| Arc::new((file, path.into())))
        };
        Ok(Self { file: path.map(open).transpose().map_err(|error| error.coded(("SQL3006C", "")))?, console })
    }

    fn write(&self, text: &str) -> Result<()> {
        match (self.file.as_deref(), self.console) {
            (Some((file, path)), _) => (&*file).write_all(text.as_bytes()).doing("write", path)?,
            (None, Some(print)) => print(text),
            (None, None) => {}
        }
        Ok(())
    }

    pub fn say(&self, code: &str, text: impl Display) -> Result<()> {
        self.write(&line(code, text))
    }

    /// Adds a failure to the file. The front end shows it too.
    pub fn note<T>(&self, outcome: Result<T>) -> Result<T> {
        outcome.inspect_err(|error| {
            drop(self.file.as_ref().map(|_| self.say(error.code().map_or("SQL3015N", |(code, _)| code), error)))
        })
    }

    /// What tells of each reject of a table with these columns, if anybody listens.
    pub fn on_rejects(&self, columns: Vec<Column>, is_import: bool) -> Option<OnRejects> {
        let own = self.clone();
        let tell = move |rejects: &[Reject]| {
            own.write(&String::from_iter(rejects.iter().map(|reject| of_reject(reject, &columns, is_import))))
        };
        (self.file.is_some() || self.console.is_some()).then(|| Arc::new(tell) as _)
    }

    /// What there is to say of a load that has committed. It has, whether or not that can be written.
    pub fn conclude(&self, request: &LoadRequest, report: &LoadReport, progress: &Progress) {
        let LoadReport { read, skipped, loaded, rejected, deleted, changed, .. } = *report;
        let (mut text, is_import) = (String::new(), request.utility == "IMPORT");
        for stage in
            progress.stages().iter().filter(|stage| !is_import && !matches!(stage.phase, Phase::Commit | Phase::Export))
        {
            text += &line("SQL3500W", format_args!("Phase \"{}\" began at \"{}\".", stage.phase, clock(stage.start)));
            text += &line(
                "SQL3515W",
                format_args!("Phase \"{}\" ended at \"{}\".", stage.phase, clock(stage.start + stage.time)),
            );
        }
        let mut add = |is_due: bool, code, message: String| text.extend(is_due.then(|| line(code, message)));
        add(
            read == request.records.end,
            "SQL3503W",
            format!("It has stopped after \"{}\" rows, as ROWCOUNT asks.", read - skipped),
        );
        add(true, "SQL3110N", format!("It has finished, and \"{read}\" rows were read."));
        add(deleted > 0 && !is_import, "SQL3509W", format!("It has deleted \"{deleted}\" rows that repeat a key."));
        let cuts = changed[Change::CutString] + changed[Change::CutDigits];
        add(cuts > 0, "SQL3125W", format!("Under the lenient rules, {cuts} values were cut."));
        add(
            changed.lenient() > cuts,
            "SQL3119W",
            format!("Under the lenient rules, {} values or records were mended.", changed.lenient() - cuts),
        );
        let codes = if is_import { ["SQL3221W", "SQL3222W"] } else { ["SQL3519W", "SQL3520W"] };
        add(true, codes[0], format!("The commit covers \"{read}\" records."));
        add(true, codes[1], "The commit has succeeded.".into());
        let (taken, refused) = (loaded - deleted, rejected + deleted);
        add(
            is_import,
            "SQL3149N",
            format!("\"{read}\" rows were processed, \"{taken}\" were taken, and \"{refused}\" were rejected."),
        );
        let pending = report
            .tables
            .iter()
            .filter(|table| table.pending.is_some())
            .map(|table| format!("Table {} is set integrity pending", table.name));
        let children = report
            .tables
            .iter()
            .filter(|table| table.unsettled_children)
            .map(|table| format!("The children of table {} are set integrity pending", table.name));
        let files = report
            .beside
            .iter()
            .map(|path| format!("Also wrote {}", path.display()))
            .chain(report.rejects.iter().map(ToString::to_string));
        let left_out = report.left_out.iter().map(|what| format!("Not carried over: {what}"));
        text.extend(
            report
                .notes
                .iter()
                .cloned()
                .chain(pending)
                .chain(children)
                .chain(left_out)
                .chain(files)
                .map(|note| note + "\n\n"),
        );
        drop(self.write(&text));
    }
}
