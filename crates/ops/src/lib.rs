//! What Longshore does, as requests that any front end can build and reports that any can show.

mod backup;
mod batches;
pub mod cluster;
mod edit;
mod export;
mod generate;
mod integrity;
mod load;
pub mod moving;
mod resources;
pub mod status;
mod tasks;
mod turns;

pub use backup::back_up;
pub use batches::cursor_of;
pub use edit::{Edit, EditReport, redistribute};
pub use export::{ExportReport, ExportRequest, export, export_table};
pub use integrity::{
    CheckRequest, Exceptions, Integrity, Plan, StepChecked, TableChecked, check_added, plan_live, run_live,
};
pub use load::{
    Checking, Destination, DictionaryOption, LoadReport, LoadRequest, OnRejects, OpenCursor, RejectLimit, Stopped,
    TableReport, load, load_cursor, load_parts, stopped_loads, terminate,
};
pub use resources::{Resources, state_folder};
pub use tasks::{TASKS_VARIABLE, TasksReport, TasksRequest, parse_task, run_tasks};
