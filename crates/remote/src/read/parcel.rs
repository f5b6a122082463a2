//! One range of a query, for an executor of a cluster to read on a connection of its own.

use longshore_core::cluster::{Parcel, decode, encode};
use longshore_core::{Result, Rows};
use serde::{Deserialize, Serialize};

use super::shape::Shape;
use super::split::Range;
use crate::{Address, Server};

#[derive(Serialize, Deserialize)]
struct Errand {
    address: Address,
    settings: Vec<String>,
    snapshot: Option<String>,
    /// The whole query, and what follows that of each range.
    body: String,
    ending: String,
    range: Range,
}

pub(super) fn of(server: &Server, snapshot: Option<&String>, shape: &Shape, range: &Range) -> Result<Parcel> {
    let errand = Errand {
        address: server.address.clone(),
        settings: server.settings.clone(),
        snapshot: snapshot.cloned(),
        body: shape.body.clone(),
        ending: shape.ending.clone(),
        range: range.clone(),
    };
    encode(&errand).map(Parcel::Live)
}

/// Starts to read what a [`Parcel::Live`] holds.
pub fn read_parcel(parcel: &[u8]) -> Result<Rows> {
    let Errand { address, settings, snapshot, body, ending, range } = decode(parcel)?;
    let server = Server::open_with(&address, settings)?;
    let fields = server.with(|connection| connection.describe(&body))?;
    let (mut connections, _) = server.begin(1, false)?;
    snapshot.iter().try_for_each(|id| super::enter_snapshot(&mut *connections[0], id))?;
    Ok(Box::new(super::start(&server, connections, vec![range], fields, ending)?))
}
