//! `longshore describe`.

use std::path::Path;

use clap::Args;
use indicatif::HumanCount;
use longshore_core::{Column, Distribution, Error, Part, Result, Table, TableName};
use longshore_store::{ColumnStorage, Database, Storage};
use serde_json::{Value, json};

use crate::Exit;
use crate::output::{self, Align, grid};
use crate::summary::{counted, size};

#[derive(Args)]
#[command(after_help = "Example:\n  longshore describe shop.orders --db shop.db")]
pub struct DescribeArgs {
    /// The table [default: list all]
    #[arg(value_parser = TableName::parse)]
    table: Option<TableName>,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: DescribeArgs, path: &Path) -> Result<Exit> {
    let database = Database::open_existing(path)?;
    let describe = |name: &TableName| {
        database.snapshot(name)?.map(|snapshot| Ok::<_, Error>((snapshot.storage()?, snapshot.table))).transpose()
    };
    let text = match &args.table {
        Some(name) => {
            let (storage, table) = describe(name)?.ok_or_else(|| Error::no_table(name, path))?;
            if args.json { format!("{:#}\n", as_json(&table, &storage)) } else { as_text(&table, &storage) }
        }
        None => {
            let tables: Vec<_> =
                database.tables()?.iter().filter_map(|name| describe(name).transpose()).collect::<Result<_>>()?;
            if args.json {
                format!("{:#}\n", tables.iter().map(|(storage, table)| as_json(table, storage)).collect::<Value>())
            } else {
                as_list(&tables)
            }
        }
    };
    output::result(text.as_bytes()).map(|()| Exit::Done)
}

/// Loads commit whole, so one that has stopped leaves its table normal.
fn state(storage: &Storage) -> &'static str {
    if storage.is_pending { "set integrity pending" } else { "normal" }
}

fn as_list(tables: &[(Storage, Table)]) -> String {
    let mut rows = vec![["Table", "State", "Columns", "Rows", "Size"].map(String::from).to_vec()];
    rows.extend(tables.iter().map(|(storage, table)| {
        vec![
            table.name.to_string(),
            state(storage).into(),
            table.columns.len().to_string(),
            HumanCount(storage.rows).to_string(),
            size(storage.data_bytes + storage.index_bytes),
        ]
    }));
    grid(&rows, &[Align::Left, Align::Left, Align::Right, Align::Right, Align::Right])
}

fn constraints(table: &Table) -> Vec<String> {
    let keys = table.keys.iter().map(|key| table.key_definition(key));
    let generated =
        table.columns.iter().filter_map(|column| Some(format!("{} {}", column.name, column.generated.as_ref()?)));
    let distribution = table.distribution.iter().map(|distribution| match distribution {
        Distribution::Hash(columns) => format!("DISTRIBUTE BY HASH ({})", table.column_list(columns)),
        Distribution::Random => "DISTRIBUTE BY RANDOM".into(),
    });
    let ranges = table.partitioning.iter().flat_map(|partitioning| {
        let part = |(part, number): (&Part, usize)| {
            format!(
                "  PART {number}{} {}",
                part.name.as_ref().map(|name| format!(" {name}")).unwrap_or_default(),
                part.definition
            )
        };
        let heading = format!("PARTITION BY RANGE ({})", table.column_list(&partitioning.positions()));
        [heading].into_iter().chain(partitioning.parts.iter().zip(1..).map(part))
    });
    keys.chain(table.rules()).chain(generated).chain(distribution).chain(ranges).collect()
}

fn encodings(stored: &ColumnStorage) -> String {
    stored.encodings.iter().map(|(label, _)| *label).collect::<Vec<_>>().join(", ")
}

fn as_text(table: &Table, storage: &Storage) -> String {
    let deleted = if storage.deleted_rows > 0 {
        format!(", and {} deleted", HumanCount(storage.deleted_rows))
    } else {
        String::new()
    };
    let indexes = if storage.index_bytes > 0 {
        format!(", and {} of key indexes", size(storage.index_bytes))
    } else {
        String::new()
    };
    let mut facts = vec![
        ("Table", table.name.to_string()),
        ("State", state(storage).into()),
        ("Rows", format!("{}{deleted}", HumanCount(storage.rows))),
        ("Size", format!("{} in {}{indexes}", size(storage.data_bytes), counted(storage.segments as u64, "segment"))),
        (
            "Skew",
            format!("{:.2} over {}", storage.skew(), counted(storage.partition_rows.len().max(1) as u64, "partition")),
        ),
    ];
    let rows_of = |(line, counts): (usize, &[u64])| {
        let counts =
            counts.iter().zip(line * 8..).map(|(&rows, partition)| format!("{partition}: {}", HumanCount(rows)));
        (if line == 0 { "Partitions" } else { "" }, Vec::from_iter(counts).join("   "))
    };
    facts.extend(storage.partition_rows.chunks(8).enumerate().map(rows_of).filter(|_| table.distribution.is_some()));
    facts.extend(
        storage
            .is_skewed()
            .then(|| ("Warning", "The rows are skewed; distribute by columns with more values, or BY RANDOM".into())),
    );
    facts.extend(constraints(table).into_iter().map(|constraint| ("Has", constraint)));
    let facts: Vec<_> = facts.into_iter().map(|(label, fact)| vec![label.into(), fact]).collect();

    let mut columns = vec![
        ["Column", "Type", "Encoding", "Bytes", "Bits/row", "Encoded", "Nulls", "Dictionary"]
            .map(String::from)
            .to_vec(),
    ];
    columns.extend(table.columns.iter().zip(&storage.columns).map(|(column, stored)| {
        vec![
            column.name.to_string(),
            format!("{}{}", column.ty, if column.nullable { "" } else { " NOT NULL" }),
            encodings(stored),
            HumanCount(stored.bytes).to_string(),
            format!("{:.1}", stored.bytes as f64 * 8.0 / (stored.values + stored.nulls).max(1) as f64),
            format!("{:.0}%", stored.percent_encoded().floor()),
            HumanCount(stored.nulls).to_string(),
            stored.dictionary_partitions.iter().map(usize::to_string).collect::<Vec<_>>().join(" + "),
        ]
    }));
    use Align::{Left, Right};
    grid(&facts, &[Left; 2]) + "\n" + &grid(&columns, &[Left, Left, Left, Right, Right, Right, Right, Left])
}

fn as_json(table: &Table, storage: &Storage) -> Value {
    let column = |(column, stored): (&Column, &ColumnStorage)| {
        json!({
            "name": column.name.spelling(),
            "type": column.ty.to_string(),
            "nullable": column.nullable,
            "encoding": encodings(stored),
            "bytes": stored.bytes,
            "percent_encoded": stored.percent_encoded(),
            "nulls": stored.nulls,
            "dictionary_partitions": stored.dictionary_partitions,
        })
    };
    json!({
        "table": table.name.to_string(),
        "state": state(storage),
        "rows": storage.rows,
        "deleted_rows": storage.deleted_rows,
        "bytes": storage.data_bytes,
        "index_bytes": storage.index_bytes,
        "segments": storage.segments,
        "skew": storage.skew(),
        "skewed": storage.is_skewed(),
        "partition_rows": storage.partition_rows,
        "constraints": constraints(table),
        "columns": table.columns.iter().zip(&storage.columns).map(column).collect::<Vec<_>>(),
    })
}
