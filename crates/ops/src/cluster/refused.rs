//! Rejects on their way from an executor to the coordinator.

use std::collections::HashMap;
use std::sync::Arc;

use longshore_core::cluster::constant;
use longshore_core::{Origin, Reject};
use serde::{Deserialize, Serialize};

/// Some rejects, with each origin once.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Refused {
    /// The name, preamble and epilogue of each.
    origins: Vec<(String, Vec<u8>, String)>,
    records: Vec<Record>,
}

#[derive(Serialize, Deserialize)]
struct Record {
    number: u64,
    origin: usize,
    line: Option<u64>,
    column: Option<String>,
    value: Option<String>,
    reason: String,
    code: String,
    bytes: Vec<u8>,
}

impl Refused {
    pub fn of(rejects: &[Reject]) -> Self {
        let mut all = Self::default();
        for (at, reject) in rejects.iter().enumerate() {
            let Reject { record, origin, line, column, value, reason, code, bytes } = reject.clone();
            if at == 0 || !Arc::ptr_eq(&origin, &rejects[at - 1].origin) {
                all.origins.push((
                    origin.name.clone(),
                    origin.preamble.clone(),
                    String::from_utf8_lossy(origin.epilogue).into(),
                ));
            }
            all.records.push(Record {
                number: record,
                origin: all.origins.len() - 1,
                line,
                column,
                value,
                reason,
                code: code.into(),
                bytes,
            });
        }
        all
    }

    /// With their places in the whole load, and with the names that the user has for the inputs.
    pub fn into_rejects(self, (records, lines): (u64, u64), names: Option<&HashMap<String, String>>) -> Vec<Reject> {
        let origin = |(name, preamble, epilogue): (String, _, _)| {
            Arc::new(Origin {
                name: names.and_then(|names| names.get(&name)).cloned().unwrap_or(name),
                preamble,
                epilogue: constant(epilogue).as_bytes(),
            })
        };
        let origins = Vec::from_iter(self.origins.into_iter().map(origin));
        let reject = |Record { number, origin, line, column, value, reason, code, bytes }| Reject {
            record: number + records,
            origin: origins[origin].clone(),
            line: line.map(|line| line + lines),
            code: constant(code),
            column,
            value,
            reason,
            bytes,
        };
        self.records.into_iter().map(reject).collect()
    }
}
