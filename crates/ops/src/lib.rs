//! What Longshore does, as requests that any front end can build and reports that any can show.

mod batches;
mod edit;
mod export;
mod generate;
mod load;
mod resources;

pub use batches::Rows;
pub use edit::{Edit, EditReport};
pub use export::{ExportReport, ExportRequest, export, export_table};
pub use load::{Destination, DictionaryOption, LoadReport, LoadRequest, RejectLimit, TableReport, load};
pub use resources::Resources;
