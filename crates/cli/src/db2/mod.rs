//! `longshore db2`, which stands in for Db2's command line processor.

mod console;
mod flags;
mod rows;
mod shell;
pub mod utilities;
mod verdict;

use std::io::{IsTerminal, Write};
use std::path::Path;
use std::process::Command;

use clap::Args;
use longshore_core::{Error, IoContext, Result, without_passwords};
use longshore_formats::Words;
use longshore_ops::Resources;
use longshore_remote::Address;
use longshore_sql::{Piece, Script, Session};

use self::console::print;
use self::flags::Flags;
use self::shell::Shell;
use self::verdict::{ERROR, FATAL, NO_ROWS, Verdict, WARNING};
use crate::USUAL_DATABASE;

const HELP: &str = "Usage: db2 [OPTIONS] [STATEMENT | -f FILE]

  -f FILE  Read statements from a file, one on each line; with neither, from standard input
  -t       Statements end with ; or, with -tdX, with X
  -v       Echo each statement
  -s       Stop at the first error
  -x       Print no headings and no count of rows
  -z FILE  Add all output to a file; -r FILE only results, and -l FILE the statements
  -m       Print how many rows a statement has changed
  -ec -es  Print each SQLCODE, or each SQLSTATE
  +o +w    Print nothing; take warnings and missing rows for success

Besides SQL it runs CONNECT, TERMINATE, CATALOG, CREATE DATABASE, LOAD, IMPORT, EXPORT, DECLARE CURSOR,
SET INTEGRITY, RUNSTATS, REORG, LOAD QUERY, LIST UTILITIES, LIST TABLES, DESCRIBE, ECHO and !COMMAND.

Exit codes, OR-ed over a script: 0 done, 1 no rows, 2 warning, 4 error, 8 wrong usage

Example:
  db2 connect to sales
  db2 \"load from orders.del of del replace into orders\"
";

#[derive(Args)]
#[command(disable_help_flag = true)]
pub struct Db2Args {
    /// Db2's options, and then a statement
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<String>,
}

struct Processor {
    flags: Flags,
    session: Session,
    shell: Shell,
    exit: u8,
}

/// `database` is what --db or its variable names.
pub fn run(args: Db2Args, database: Option<&str>) -> u8 {
    start(&args.arguments, database).unwrap_or_else(|error| verdict::of_error(&error, true).exit.max(FATAL))
}

fn start(arguments: &[String], database: Option<&str>) -> Result<u8> {
    if arguments.first().is_some_and(|first| ["?", "-h", "--help", "help"].contains(&first.as_str())) {
        return console::result(HELP).map(|()| 0);
    }
    let mut flags = Flags::default();
    flags
        .take(&Vec::from_iter(std::env::var("DB2OPTIONS").unwrap_or_default().split_whitespace().map(String::from)))?;
    let statement = flags.take(arguments)?.join(" ");
    console::follow(&flags)?;
    let usual = Some(USUAL_DATABASE).filter(|usual| Path::new(usual).is_dir());
    let home = match std::env::var("DB2DBDFT").ok().filter(|name| !name.is_empty() && database.is_none()) {
        // A name that is no database gives no connection, where a folder's name would make one.
        Some(name) => Some(Address::parse(&name)?).filter(|address| address.folder().map_or(true, Path::is_dir)),
        None => database.or(usual).map(Address::parse).transpose()?,
    };
    let (mut session, shell) = (Session::new(home, Resources::default()), Shell::find());
    session.console = Some(print);
    session.adopt(shell.connection());
    let mut processor = Processor { flags, session, shell, exit: 0 };
    let unreadable = |error: Error| error.coded(("DB21005E", ""));
    match (processor.flags.input.clone(), statement.trim()) {
        (Some(file), "") => processor.script(&longshore_core::read_script(file.as_ref()).map_err(unreadable)?, true),
        (Some(_), _) => return Err(Error::usage("give a statement or a file, and not both").coded(("DB21004E", ""))),
        (None, "") if std::io::stdin().is_terminal() => {
            let terminator = processor.flags.terminator.clone();
            let is_complete = |typed: &str| Script::ended_by(typed, terminator.clone()).is_complete();
            crate::sql::prompt::prompt(["db2 => ", "db2 (cont.) => "], is_complete, |typed| {
                Ok(processor.script(typed, true))
            })?;
            false
        }
        (None, "") => processor.script(
            &longshore_core::script_of(std::io::stdin()).doing("read", "standard input").map_err(unreadable)?,
            true,
        ),
        (None, text) if processor.flags.terminator.is_some() => processor.script(text, false),
        (None, text) => processor.statement(&Piece::whole(text)),
    };
    Ok(processor.exit
        | processor.session.end_transaction().map_or_else(|error| verdict::of_error(&error, true).exit, |()| 0))
}

impl Processor {
    /// Returns whether more may follow.
    fn script(&mut self, text: &str, needs_end: bool) -> bool {
        let mut script = Script::ended_by(text, self.flags.terminator.clone());
        while let Some(piece) = script.next() {
            if needs_end && !piece.is_ended {
                let problem =
                    format!("the input ends within the statement at line {}, which was not run", piece.line());
                self.exit |= verdict::of_error(&Error::usage(problem).coded(("DB21007E", "")), true).exit;
                return false;
            }
            let joined = script.terminator.is_none().then(|| piece.text.replace("\\\r\n", "\n").replace("\\\n", "\n"));
            if !self.statement(&joined.as_deref().map_or(piece, |text| piece.with_text(text))) {
                return false;
            }
        }
        true
    }

    /// Returns whether more may follow.
    fn statement(&mut self, piece: &Piece) -> bool {
        let (words, shown) = (Words::new(piece.text), || without_passwords(piece.text) + "\n");
        if words.is_done() {
            return true;
        } else if self.flags.echoes {
            print(&shown());
        }
        let noted = self
            .flags
            .history
            .iter()
            .try_for_each(|path| console::append(path)?.write_all(shown().as_bytes()).doing("write", path));
        let verdict = noted.and_then(|()| self.execute(piece)).unwrap_or_else(|error| verdict::of_error(&error, true));
        if let Err(error) = self.shell.keep(self.session.connection()) {
            self.exit |= verdict::of_error(&error.coded(("DB21016E", "")), true).exit;
        }
        self.flags
            .shown_code
            .inspect(|&kind| drop(crate::output::result(format!("{}\n", verdict.code(kind)).as_bytes())));
        self.exit |= verdict.exit & if self.flags.ignores_warnings { !(NO_ROWS | WARNING) } else { !0 };
        !(self.exit & FATAL != 0 || verdict.exit == ERROR && self.flags.stops || words.sees(&["QUIT", "TERMINATE"]))
    }

    fn execute(&mut self, piece: &Piece) -> Result<Verdict> {
        let mut words = Words::new(piece.text);
        if let Some(command) = piece.text.strip_prefix('!') {
            let status = Command::new("sh").args(["-c", command]).status().doing("run", "sh")?;
            return Ok(Verdict::new(if status.success() { 0 } else { ERROR }, ("", "")));
        } else if let Some(text) = piece.echoed() {
            print(&format!("{text}\n"));
        } else if words.take("UPDATE COMMAND OPTIONS USING") {
            self.flags.update(words).and_then(|()| console::follow(&self.flags))?;
            print("DB20000I  The UPDATE COMMAND OPTIONS command completed successfully.\n");
        } else if words.take("QUIT") {
            print("DB20000I  The QUIT command completed successfully.\n");
        } else if words.sees(&["?", "HELP"]) {
            print(HELP);
        } else {
            let (mut rows, is_command) = (rows::Rows::default(), self.session.is_command(piece));
            rows.is_bare = self.flags.is_bare;
            let outcome = self.session.execute(piece, &mut rows);
            let skipped = std::mem::take(&mut self.session.skipped);
            return Ok(match outcome {
                Ok(outcome) => verdict::of(&outcome, rows.count, &skipped, &mut self.session, &self.flags),
                Err(error) => verdict::of_error(&error, is_command),
            });
        }
        Ok(Verdict::default())
    }
}
