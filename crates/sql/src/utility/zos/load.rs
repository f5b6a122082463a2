//! LOAD DATA.

use longshore_core::{Error, Progress, Result};
use longshore_formats::input::Location;
use longshore_formats::{Format, Mode, Options, ShareLevel};
use longshore_ops::{Checking, Destination, DictionaryOption, LoadRequest, OpenCursor, RejectLimit};
use longshore_store::Access;

use super::DataSets;
use crate::utility::cursors::Declared;
use crate::{Loaded, Outcome, Session, compile};

/// The load of a whole statement or of one of its parts, and its cursor if it has one.
fn request(format: Options, data_sets: &DataSets, session: &mut Session) -> Result<(LoadRequest, Option<Declared>)> {
    let control = format.control.clone().ok_or_else(|| Error::refused("this is no LOAD statement"))?;
    let (route, directions) = (&control.route, &control.directions);
    let cursor = route.cursor.as_deref().map(|name| Declared::named(name, session)).transpose()?;
    let files = if cursor.is_some() { &[] } else { data_sets.all(route.data_set.as_deref().unwrap_or("SYSREC"))? };
    let mut request = LoadRequest {
        inputs: files.iter().cloned().map(Location::Path).collect(),
        replace: control.mode == Mode::Replace,
        part: route.part,
        rejects: data_sets.output(route.discards.as_deref(), "SYSDISC")?,
        max_rejects: (directions.most_discards as u64).checked_sub(1).map(RejectLimit::Records),
        limit_name: "DISCARDS",
        dictionary: directions.keeps_dictionary.then_some(DictionaryOption::Keep),
        checking: if directions.defers_checks { Checking::Later } else { Checking::Rejecting },
        access: match directions.share_level {
            Some(ShareLevel::None) => Access::None,
            Some(ShareLevel::Reference) => Access::Read,
            Some(ShareLevel::Change) if control.mode != Mode::Append => {
                return Err(Error::refused("SHRLEVEL CHANGE needs RESUME YES"));
            }
            _ => Access::Change,
        },
        ..LoadRequest::new(
            session.database.clone(),
            Destination::Tables(control.tables.clone()),
            format,
            session.resources,
            compile,
        )
    };
    request.resources.parallel = if directions.parallel > 0 { directions.parallel } else { request.resources.parallel };
    if let Some(server) = session.server()? {
        let ([name], true) = (&control.tables[..], control.mode != Mode::ExpectEmpty) else {
            return Err(Error::refused("a live database takes one table at a time, with RESUME YES or REPLACE"));
        };
        crate::utility::load::aim(&mut request, name.clone(), Some(server), true)?;
    }
    Ok((request, cursor))
}

pub fn load(statement: &str, data_sets: &DataSets, session: &mut Session) -> Result<Outcome> {
    let (mut format, server) = (Options::new(Format::Zos), session.server()?);
    format.describe_in(statement, &session.schema)?;
    format.framing = data_sets.framing.filter(|_| format.format == Format::Zos);
    let mut loads =
        format.by_parts()?.into_iter().map(|format| request(format, data_sets, session)).collect::<Result<Vec<_>>>()?;
    let (session, server) = (&*session, server.as_ref());
    let feeds = loads.iter().map(|(request, cursor)| {
        (
            request,
            cursor
                .as_ref()
                .map(|cursor| Box::new(move || cursor.open(session, server, request.resources)) as OpenCursor),
        )
    });
    let report = longshore_ops::load_parts(feeds.collect(), &Progress::default())?;
    Ok(Outcome::Loaded(Loaded { request: loads.swap_remove(0).0, report }.into()))
}
