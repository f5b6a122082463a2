//! What a fuzzer feeds to each parser and decoder. None may panic, hang or take much memory, and some have more to prove.
//! They write to the current folder, and empty it.

mod files;
mod statements;

use longshore_core::without_passwords;
use longshore_formats::Format;

/// The target of a name.
pub fn target(name: &str) -> Option<fn(&[u8])> {
    Some(match name {
        "csv" => |input| files::load(Format::Csv, input),
        "del" => |input| files::load(Format::Del, input),
        "ixf" => |input| files::load(Format::Ixf, input),
        "asc" => |input| files::load(Format::Asc, input),
        "zos" => |input| files::load(Format::Zos, input),
        "parquet" => |input| files::load(Format::Parquet, input),
        "values" => files::value,
        "statements" => statements::of_db2,
        "sysin" => statements::of_zos,
        "remote" => longshore_remote::fuzz,
        "pages" => longshore_store::fuzz,
        "lines" => |input| {
            let text = String::from_utf8_lossy(input);
            drop((
                without_passwords(&text),
                longshore_ops::parse_task(1, &text),
                longshore_core::TableName::parse(&text),
            ));
        },
        _ => return None,
    })
}
