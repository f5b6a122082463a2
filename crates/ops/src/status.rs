//! What running utilities are doing, for any process to see.
//!
//! Each keeps a small file up to date and locked, so one that is not locked is of a dead process. It is in the
//! database's folder if there is one, and else among the user's own. A utility that ends at once writes none.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc;
use std::time::{Duration, SystemTime};

use longshore_core::{Phase, Progress, Stage, TableName, activity};
use longshore_remote::{Address, Aliases};
use longshore_store::{UTILITIES, is_status_file};
use serde::{Deserialize, Serialize};

const FIRST_REPORT: Duration = Duration::from_millis(50);
const REFRESH: Duration = Duration::from_millis(250);

/// A running utility.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Utility {
    /// Its process.
    pub process: u32,
    /// Such as LOAD.
    pub kind: String,
    /// Its database, without a password.
    pub database: String,
    /// Its table, if it has one.
    pub table: Option<TableName>,
    /// What it does.
    pub description: String,
    /// When it began.
    pub start: SystemTime,
    /// Its phases so far.
    pub stages: Vec<Stage>,
    /// What its process has read from files, pipes, servers and tables.
    pub bytes_read: u64,
    /// Whose lock it is waiting for, if anybody's.
    pub awaited: Option<String>,
}

/// How far a phase has come, in what people count it in.
pub struct Work {
    /// Such as `rows`.
    pub unit: &'static str,
    /// What is done.
    pub completed: u64,
    /// All of it. That of rows is worked out from the share of the input that those so far have taken.
    pub total: Option<u64>,
    /// What is done in a second.
    pub rate: f64,
    /// The time that the rest will take at that rate.
    pub left: Option<Duration>,
}

impl Work {
    /// That of a phase.
    pub fn of(stage: &Stage) -> Self {
        let Stage { done, total, rows, inherited, time, .. } = *stage;
        let (unit, completed) = match stage.phase {
            Phase::Load | Phase::Export => ("rows", rows),
            Phase::Analyze => ("columns", done),
            Phase::Build => ("keys", done),
            Phase::Delete => ("rows", done),
            Phase::Check | Phase::Commit => ("steps", done),
        };
        let (own, seconds) = (done.saturating_sub(inherited) as f64, time.as_secs_f64().max(1e-3));
        let in_unit = |work: f64| if done == 0 { work } else { work * completed as f64 / done as f64 };
        Self {
            total: total.filter(|_| done > 0 || unit != "rows").map(|total| in_unit(total as f64) as u64),
            rate: if done == 0 { completed as f64 } else { in_unit(own) } / seconds,
            left: total
                .and_then(|total| Duration::try_from_secs_f64(total.saturating_sub(done) as f64 * seconds / own).ok()),
            unit,
            completed,
        }
    }
}

fn name_of(database: &Address) -> String {
    let folder =
        database.folder().ok().and_then(|path| path.canonicalize().or_else(|_| std::path::absolute(path)).ok());
    folder.map_or_else(|| database.to_string(), |path| path.display().to_string())
}

/// Runs a utility in plain sight. That nobody can be told of it is no reason to fail.
pub fn announce<T>(
    (kind, description): (&str, String),
    (database, table): (&Address, Option<&TableName>),
    progress: &Progress,
    work: impl FnOnce() -> T,
) -> T {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    let ((working, ended), start, process) = (mpsc::channel::<()>(), SystemTime::now(), std::process::id());
    let runs_on = move |time| ended.recv_timeout(time) == Err(mpsc::RecvTimeoutError::Timeout);
    let report = move || {
        runs_on(FIRST_REPORT).then_some(())?;
        let create = |home: &Path| {
            fs::create_dir_all(home.join(UTILITIES)).ok()?;
            let micros = start.duration_since(SystemTime::UNIX_EPOCH).ok()?.as_micros();
            let path = home.join(UTILITIES).join(format!("{micros}-{process}-{}.json", COUNT.fetch_add(1, Relaxed)));
            Some((File::create_new(&path).ok().filter(|file| file.lock().is_ok())?, path))
        };
        let own = database.folder().ok().filter(|path| path.is_dir()).and_then(create);
        let ((file, path), mut longest) = (own.or_else(|| create(&crate::state_folder()))?, 0);
        let (database, table, (stages, bytes_read, awaited)) = (name_of(database), table.cloned(), Default::default());
        let mut utility =
            Utility { process, kind: kind.into(), database, table, description, start, stages, bytes_read, awaited };
        loop {
            (utility.stages, utility.bytes_read, utility.awaited) =
                (progress.stages(), activity::bytes_read(), activity::awaited());
            let mut text = serde_json::to_vec(&utility).unwrap_or_default();
            longest = longest.max(text.len());
            text.resize(longest, b' ');
            drop(file.write_all_at(&text, 0));
            if !runs_on(REFRESH) {
                return fs::remove_file(path).ok();
            }
        }
    };
    std::thread::scope(|scope| {
        drop(std::thread::Builder::new().spawn_scoped(scope, report));
        let _working = working;
        work()
    })
}

fn read(path: PathBuf) -> Option<Utility> {
    let file = File::open(&path).ok()?;
    if file.try_lock_shared().is_ok() {
        // An empty one may be about to be locked.
        return file.metadata().ok().filter(|file| file.len() > 0).and_then(|_| fs::remove_file(path).ok()).and(None);
    }
    // A read may meet a write.
    (0..3).find_map(|_| serde_json::from_slice(&fs::read(&path).ok()?).ok())
}

/// The utilities on a database, oldest first; or with `is_wide` also those on any other that this user knows.
pub fn running(database: Option<&Address>, is_wide: bool) -> Vec<Utility> {
    let aliases = is_wide.then(Aliases::open).and_then(Result::ok).unwrap_or_default();
    let known = database.cloned().into_iter().chain(aliases.list().map(|(_, address)| address));
    let mut homes = Vec::from_iter(known.filter_map(|address| address.folder().ok()?.canonicalize().ok()));
    homes.push(crate::state_folder());
    homes.sort();
    homes.dedup();
    let files = homes.iter().flat_map(|home| fs::read_dir(home.join(UTILITIES))).flatten().flatten();
    let files = files.filter(|file| is_status_file(&file.file_name().to_string_lossy()));
    let mut all = Vec::from_iter(files.filter_map(|file| read(file.path())));
    let wanted = database.map(name_of);
    all.retain(|utility| is_wide || Some(&utility.database) == wanted.as_ref());
    all.sort_by_key(|utility| utility.start);
    all
}
