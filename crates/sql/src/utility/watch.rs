//! LIST UTILITIES and LOAD QUERY, after those words.

use std::path::PathBuf;

use longshore_core::Result;
use longshore_formats::Words;
use longshore_ops::status;
use longshore_store::Database;

use super::messages::Messages;
use crate::{Outcome, Session};

pub fn list_utilities(mut words: Words, session: &Session) -> Result<Outcome> {
    let is_detailed = words.take("SHOW DETAIL");
    words.end().map(|()| Outcome::Utilities(status::running(session.address().ok(), true), is_detailed))
}

pub fn load_query(mut words: Words, session: &Session) -> Result<Outcome> {
    let (name, address) = (words.expect("TABLE").and_then(|()| words.table_in(&session.schema))?, session.address()?);
    let file = words.take("TO").then(|| words.path().map(PathBuf::from)).transpose()?;
    let (has_counters, has_messages) = (!words.take("NOSUMMARY"), !words.take("SUMMARYONLY"));
    words.take("SHOWDELTA");
    words.end()?;
    let is_its_load = |utility: &status::Utility| {
        ["LOAD", "IMPORT"].contains(&&*utility.kind) && utility.table.as_ref().is_some_and(|table| table.is_same(&name))
    };
    let (running, mut states) = (status::running(Some(address), false).into_iter().find(is_its_load), Vec::new());
    states.extend(running.as_ref().map(|_| "Load in Progress"));
    if let Ok(folder) = address.folder() {
        let standing = Database::existing(folder, &name)?.1.standing;
        states.extend((!longshore_ops::stopped_loads(folder, Some(&name))?.is_empty()).then_some("Load Pending"));
        states.extend(standing.is_pending().then_some("Set Integrity Pending"));
        states.extend(standing.readable_below.filter(|_| standing.is_pending()).map(|_| "Read Access Only"));
    }
    states.extend(states.is_empty().then_some("Normal"));
    if let Some(stage) = running.as_ref().and_then(|load| load.stages.last()).filter(|_| has_messages) {
        Messages::open(file.as_deref(), session.console)?
            .say("SQL3532I", format_args!("The load is in its \"{}\" phase.", stage.phase))?;
    }
    Ok(Outcome::LoadState(running.filter(|_| has_counters).map(Box::new), states))
}
