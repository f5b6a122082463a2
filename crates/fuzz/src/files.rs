//! Files and values.

use std::sync::{LazyLock, Mutex};

use longshore_core::{Column, ColumnType, Decoded, Name, Place, Progress, Result, Target, Writer};
use longshore_formats::delimited::RecordWriter;
use longshore_formats::input::Location;
use longshore_formats::text::{Conventions, Printer, read_value};
use longshore_formats::{Format, LoadSource, Options};

const TYPES: [ColumnType; 16] = {
    use ColumnType::*;
    [
        BigInt,
        Boolean,
        SmallInt,
        Decimal { precision: 9, scale: 2 },
        Decimal { precision: 31, scale: 4 },
        Real,
        Double,
        DecFloat { digits: 34 },
        Char(3),
        Varchar(20),
        Varbinary(9),
        Date,
        Time,
        Timestamp { precision: 6, zoned: false },
        Timestamp { precision: 12, zoned: false },
        Timestamp { precision: 6, zoned: true },
    ]
};

static COLUMNS: LazyLock<Vec<Column>> =
    LazyLock::new(|| (0..).zip(TYPES).map(|(at, ty)| Column::new(Name::plain(format!("c{at}")), ty)).collect());

/// Keeps rows as text.
#[derive(Default)]
struct Page(Mutex<Vec<u8>>);

impl Target for Page {
    fn writer(&self) -> Result<Box<dyn Writer + '_>> {
        Ok(Box::new(self))
    }
}

impl Writer for &Page {
    fn write(&mut self, decoded: &Decoded, _: &Place) -> Result<()> {
        let records = RecordWriter::of_all(decoded.rows_for(0)).records();
        self.0.lock().unwrap().extend(records.joined());
        Ok(())
    }
}

/// The rows, unless their types may yet change, and the record number of each reject.
fn read(options: Options, columns: Option<&[Column]>) -> Result<(Vec<u8>, Vec<u64>)> {
    let tables = vec![columns; options.control.as_ref().map_or(1, |control| control.tables.len())];
    let (source, page, mut rejected) =
        (LoadSource::open(vec![Location::Path("input".into())], options, &tables)?, Page::default(), Vec::new());
    let on_rejects = &mut |rejects: &[longshore_core::Reject]| {
        rejected.extend(rejects.iter().map(|reject| reject.record));
        Ok(())
    };
    longshore_pipeline::run(source.source(), &page, 1, on_rejects, &Progress::default())?;
    let is_settled = columns.is_some() || source.delimited().is_none();
    Ok((if is_settled { page.0.into_inner().unwrap() } else { Vec::new() }, rejected))
}

/// An input is its modifiers, its METHOD or LOAD statement, and the file, with a form feed after each of the first two.
/// Small chunks must give what one large one does.
pub fn load(format: Format, input: &[u8]) {
    let [modifiers, layout, file] = Vec::from_iter(input.splitn(3, |&byte| byte == b'\x0C'))[..] else { return };
    let (modifiers, layout, mut options) =
        (String::from_utf8_lossy(modifiers), String::from_utf8_lossy(layout), Options::new(format));
    options.rules.lenient = modifiers.starts_with(' ');
    options.max_record = 1 << 16;
    let described = match format {
        Format::Zos => options.describe_by(&layout),
        _ if layout.is_empty() => Ok(()),
        _ => layout.parse().map(|method| options.method = Some(method)),
    };
    if described.and_then(|()| options.modify(&modifiers)).is_err() {
        return;
    }
    std::fs::write("input", file).unwrap();
    let columns = matches!(format, Format::Del | Format::Asc).then_some(&COLUMNS[..]);
    let [whole, cut] = [Options::CHUNK, 97]
        .map(|chunk| read(Options { chunk, ..options.clone() }, columns).map_err(|error| error.to_string()));
    assert!(whole == cut || whole.is_err() && cut.is_err(), "{whole:?}\n{cut:?}");
}

/// A value that is read must print as text that is read as the same.
pub fn value(input: &[u8]) {
    for ty in TYPES.into_iter().filter(|ty| !ty.is_binary()) {
        let print =
            |text: &str| read_value(ty, text).map(|value| Printer::new(ty, &value, &Conventions::PLAIN).text(0));
        if let Ok(Some(printed)) = print(&String::from_utf8_lossy(input)) {
            assert_eq!(print(&printed).unwrap(), Some(printed), "{ty}");
        }
    }
}
