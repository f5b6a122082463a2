//! Live databases as sources and targets.
//!
//! An [`Address`] names a [`Server`], which hands out connections: to PostgreSQL over its own protocol, and
//! to any other database through ODBC. [`read`] splits a query into ranges and streams them side by side.
//! A [`Sink`] writes a table so that a failure leaves it as it was.

mod address;
mod aliases;
mod catalog;
mod connection;
mod define;
mod dialect;
mod fuzz;
mod odbc;
mod postgres;
mod read;
mod relay;
mod write;

pub use address::Address;
pub use aliases::Aliases;
pub use catalog::{Described, Index, Inventory, Pending, Sequence, Wanted};
pub use connection::{Field, Server};
pub use dialect::Dialect;
#[doc(hidden)]
pub use fuzz::fuzz;
pub use odbc::prepare_environment;
pub use read::{Reading, read, read_parcel};
pub use relay::Relay;
pub use write::{Db2Load, Labels, Refusal, RemoteTable, Sink, Tie, Writing};
