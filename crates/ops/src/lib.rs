//! What Longshore does, as requests that any front end can build and reports that any can show.

mod load;
mod resources;

pub use load::{DictionaryOption, LoadReport, LoadRequest, RejectLimit, load};
pub use resources::Resources;
