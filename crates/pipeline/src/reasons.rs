//! Rejects as their files and a summary spell them.

use std::sync::Arc;

use longshore_core::{Origin, Reject};

pub(crate) const REASONS_HEADER: &str = "record,input,line,column,value,reason\n";
/// How many rejects are remembered for a summary.
pub(crate) const EXAMPLES: usize = 5;
/// A message shows this many characters of a value.
const SHOWN: usize = 60;

/// Rejects under one header, spelled out by any thread.
#[derive(Default)]
pub struct RejectText {
    pub(crate) origin: Option<Arc<Origin>>,
    pub(crate) records: Vec<u8>,
    pub(crate) reasons: Vec<u8>,
    pub(crate) examples: Vec<String>,
}

impl RejectText {
    /// Adds one.
    pub fn push(&mut self, reject: &Reject) {
        if self.examples.len() < EXAMPLES {
            self.examples.push(describe_reject(reject));
            self.origin = Some(reject.origin.clone());
        }
        self.records.extend_from_slice(&reject.bytes);
        let (out, mut digits) = (&mut self.reasons, itoa::Buffer::new());
        out.extend_from_slice(digits.format(reject.record).as_bytes());
        write_cell(Some(&reject.origin.name), out);
        write_cell(reject.line.map(|line| digits.format(line)), out);
        write_cell(reject.column.as_deref(), out);
        write_cell(reject.value.as_deref(), out);
        write_cell(Some(&reject.reason), out);
        out.push(b'\n');
    }

    /// The input of the rejects, if there are any.
    pub fn origin(&self) -> Option<&Origin> {
        self.origin.as_deref()
    }
}

/// Appends a comma and a cell of CSV.
#[inline]
fn write_cell(text: Option<&str>, out: &mut Vec<u8>) {
    out.push(b',');
    let Some(text) = text.map(str::as_bytes) else { return };
    let is_plain = !text.iter().fold(text.is_empty(), |any, byte| any | matches!(byte, b',' | b'"' | b'\n' | b'\r'));
    if is_plain {
        return out.extend_from_slice(text);
    }
    out.push(b'"');
    let mut start = 0;
    for quote in memchr::memchr_iter(b'"', text) {
        out.extend_from_slice(&text[start..=quote]);
        start = quote;
    }
    out.extend_from_slice(&text[start..]);
    out.push(b'"');
}

/// A value for a message: in quotes, shortened, and escaped so that it cannot act on a terminal.
pub fn excerpt(value: &str) -> String {
    let shown: String = value.chars().take(SHOWN).collect();
    format!("{shown:?}{}", if shown.len() < value.len() { "…" } else { "" })
}

/// One line that names a reject's record, column, value and reason.
fn describe_reject(reject: &Reject) -> String {
    let line = reject.line.map(|line| format!(" ({}, line {line})", reject.origin.name)).unwrap_or_default();
    let column = reject.column.as_ref().map(|column| format!(", column {column}")).unwrap_or_default();
    let value = reject.value.as_ref().map(|value| format!(", value {}", excerpt(value)));
    format!("record {}{line}{column}{}: {}", reject.record, value.unwrap_or_default(), reject.reason)
}
