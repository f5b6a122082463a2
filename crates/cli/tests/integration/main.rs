//! Tests that drive the real binary. They are one crate, so that it is linked once.

mod commits;
mod conversions;
mod corpus;
mod definitions;
mod dictionaries;
mod differential;
mod exports;
mod fixed;
mod generated;
mod inference;
mod inputs;
mod integrity;
mod ixf;
mod keys;
mod layouts;
mod modifiers;
mod orphans;
mod parquet;
mod parsing;
mod queries;
mod rejects;
mod round_trip;
mod scans;
mod sqllogictest;
mod support;
mod tasks;
