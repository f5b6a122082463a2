//! A folder of data files: db2move's, one with a db2look script, or one that a move has written.

use std::fs;
use std::path::{Path, PathBuf};

use longshore_core::{Column, Error, ForeignKey, Generator, IoContext, Name, Result, Table, TableName};
use longshore_formats::input::Location;
use longshore_formats::{Format, LoadSource, Options, Words};
use longshore_pipeline::StagedFile;
use longshore_remote::{Described, Dialect, Inventory, Wanted};

use super::Languages;

const LIST: &str = "db2move.lst";
const SCRIPT: &str = "schema.sql";
const HEADING: &str = "-- Written by Longshore. Names in quotes are meant as they are spelled.";

/// How the data files of a move are read and written. Generated values are data like any other.
pub fn options(format: Format) -> Result<Options> {
    let mut options = Options::new(format);
    options
        .modify("identityoverride generatedoverride periodoverride transactionidoverride rowchangetimestampoverride")
        .map(|()| options)
}

/// The files that hold a table, one for each part.
pub fn inputs(described: &Described) -> (Vec<Location>, Format) {
    let paths = Vec::from_iter(described.sql.split('\0').filter(|path| !path.is_empty()).map(PathBuf::from));
    let format = paths.first().and_then(|path| Format::of_path(path)).unwrap_or(Format::Del);
    (paths.into_iter().map(Location::Path).collect(), format)
}

/// Each table that db2move's list names, with its file.
fn listed(folder: &Path) -> Result<Vec<(TableName, PathBuf)>> {
    let (path, mut tables) = (folder.join(LIST), Vec::new());
    for (number, line) in (1..).zip(longshore_core::read_script(&path)?.lines()) {
        let mut words = Words::new(line);
        if words.is_done() {
            continue;
        }
        let name = words.expect("!").and_then(|()| words.table_name()).ok();
        let file =
            words.rest().split('!').nth(1).filter(|file| Path::new(file).file_name().is_some_and(|own| own == *file));
        let malformed = || {
            Error::refused(format!("line {number} of {} is not !\"SCHEMA\".\"TABLE\"!FILE!MESSAGES!", path.display()))
        };
        let (name, file) = name.zip(file).ok_or_else(malformed)?;
        tables.push((
            TableName {
                schema: Name::from_catalog(name.schema.spelling()),
                name: Name::from_catalog(name.name.spelling()),
            },
            folder.join(file),
        ));
    }
    Ok(tables)
}

/// The table that a file such as `shop.orders.del.gz` is named for. Without a schema that is empty.
fn named(file: &Path) -> Option<(TableName, PathBuf)> {
    let (name, extension) = (file.file_name()?.to_str()?, format!(".{}", Format::of_path(file)?.extension()));
    let stem = &name[..name.to_ascii_lowercase().rfind(&extension).or(name.rfind('.'))?];
    let (schema, name) = stem.split_once('.').unwrap_or(("", stem));
    Some((TableName { schema: Name::from_label(schema), name: Name::from_label(name) }, file.into()))
}

/// db2look quotes every name, and those in upper case are the plain ones of its database.
fn unquote(Table { name, columns, keys, foreign_keys, checks, .. }: &mut Table) {
    let mut names = vec![&mut name.schema, &mut name.name];
    names.extend(columns.iter_mut().map(|column| &mut column.name));
    names.extend(
        keys.iter_mut().flat_map(|key| &mut key.name).chain(checks.iter_mut().flat_map(|check| &mut check.name)),
    );
    for ForeignKey { name, parent, parent_columns, .. } in foreign_keys {
        names.extend(name.iter_mut().chain([&mut parent.schema, &mut parent.name]).chain(parent_columns));
    }
    for name in names.into_iter().filter(|name| name.spelling() == name.folded()) {
        *name = Name::from_catalog(name.spelling());
    }
}

pub fn inventory(folder: &Path, is_wanted: Wanted, languages: Languages) -> Result<Inventory> {
    let mut files = fs::read_dir(folder)
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>, _>>())
        .doing("read", folder)?;
    files.sort();
    let is_script = |file: &&PathBuf| {
        file.extension().is_some_and(|own| ["sql", "ddl"].iter().any(|known| own.eq_ignore_ascii_case(known)))
    };
    let scripts = Vec::from_iter(files.iter().filter(is_script).cloned());
    let (mut tables, others) = (languages.define)(&scripts)?;
    if !scripts.iter().any(|script| longshore_core::read_script(script).is_ok_and(|text| text.starts_with(HEADING))) {
        tables.iter_mut().for_each(unquote);
    }
    let (mut inventory, defined) = (Inventory { others, ..Inventory::default() }, tables.len());
    let data = if folder.join(LIST).exists() {
        listed(folder)?
    } else {
        files.iter().filter_map(|file| named(file)).collect()
    };
    let mut homes = vec![Vec::new(); defined];
    for (name, file) in data {
        let has_schema = !name.schema.spelling().is_empty();
        let alike = Vec::from_iter((0..tables.len()).filter(|&at| {
            let own = &tables[at].name;
            own.name.folded() == name.name.folded() && (!has_schema || own.schema.folded() == name.schema.folded())
        }));
        let name = if has_schema { name } else { TableName::unqualified(name.name) };
        match alike.iter().find(|&&at| tables[at].name.is_same(&name)).or(alike.first().filter(|_| alike.len() == 1)) {
            Some(&at) => homes[at].push(file),
            None if !is_wanted(&name) => {}
            None if !alike.is_empty() => {
                return Err(Error::refused(format!(
                    "{} may be of several tables; name it SCHEMA.TABLE",
                    file.display()
                )));
            }
            None => {
                let source = LoadSource::open(
                    vec![Location::Path(file.clone())],
                    options(Format::of_path(&file).unwrap_or(Format::Ixf))?,
                    &[None],
                )?;
                if source.delimited().is_some() {
                    inventory.others.push(format!("{}, whose table no script defines", file.display()));
                    continue;
                }
                inventory.others.extend(source.left_out());
                tables.push(source.new_table(0, name, false));
                homes.push(vec![file]);
            }
        }
    }
    for (table, files) in tables.into_iter().zip(homes).filter(|(table, _)| is_wanted(&table.name)) {
        inventory
            .others
            .extend(files.is_empty().then(|| format!("any rows of table {}, which has no file", table.name)));
        if let Some([one, other]) = files.windows(2).find(|pair| Format::of_path(&pair[0]) != Format::of_path(&pair[1]))
        {
            return Err(Error::refused(format!(
                "table {} has files of two formats, {} and {}; take one away",
                table.name,
                one.display(),
                other.display()
            )));
        }
        let bytes =
            files.iter().map(|file| file.metadata().map(|facts| facts.len()).doing("read", file)).sum::<Result<_>>()?;
        let sql = Vec::from_iter(files.iter().map(|file| file.to_string_lossy())).join("\0");
        inventory.tables.push(Described { sql, ..Described::new(table, bytes) });
    }
    Ok(inventory)
}

/// The name of the file of the table at a position.
pub fn file_name(position: usize, format: Format) -> String {
    format!("tab{}.{}", position + 1, format.extension())
}

/// CREATE TABLE in Db2's words, and then ALTER TABLE for each foreign key.
pub fn definition(table: &Table) -> (String, Vec<String>) {
    let mut table = table.clone();
    // Only this word would start something else there.
    table
        .columns
        .iter_mut()
        .filter(|column| column.name.folded() == "CONSTRAINT")
        .for_each(|column| column.name = Name::quoted(column.name.spelling()));
    let column = |column: &Column| {
        let generated = column.generated.as_ref().map(|generated| format!(" {generated}")).unwrap_or_default();
        let is_numbered =
            matches!(column.generated.as_ref().map(|generated| &generated.by), Some(Generator::Identity(_)));
        let (not_null, hidden) = (
            if column.nullable && !is_numbered { "" } else { " NOT NULL" },
            if column.hidden { " IMPLICITLY HIDDEN" } else { "" },
        );
        format!("{} {}{not_null}{}{generated}{hidden}", column.name, column.ty, Dialect::Db2.default_clause(column))
    };
    let keys = table.keys.iter().map(|key| table.key_definition(key));
    let parts = Vec::from_iter(
        table.columns.iter().map(column).chain(keys).chain(table.checks.iter().map(|check| check.definition())),
    );
    let references = table
        .foreign_keys
        .iter()
        .map(|key| format!("ALTER TABLE {} ADD {}", table.name, table.foreign_key_definition(key)));
    (format!("CREATE TABLE {} (\n  {}\n)", table.name, parts.join(",\n  ")), references.collect())
}

/// Writes the script and the list that make a folder a source.
pub fn describe(folder: &Path, tables: &[&Table], format: Format) -> Result<()> {
    let (creates, alters): (Vec<_>, Vec<_>) = tables.iter().map(|table| definition(table)).unzip();
    let script = creates.into_iter().chain(alters.concat()).map(|statement| statement + ";\n");
    let line = |(position, table): (usize, &&Table)| {
        let (schema, name) = table.name.identity();
        format!(
            "!\"{:8}\".{}!{}!tab{}.msg!\n",
            schema.replace('"', "\"\""),
            Name::quoted(&name),
            file_name(position, format),
            position + 1
        )
    };
    for (name, text) in [
        (SCRIPT, format!("{HEADING}\n{}", String::from_iter(script))),
        (LIST, tables.iter().enumerate().map(line).collect()),
    ] {
        let mut file = StagedFile::create(folder.join(name))?;
        file.write(text.as_bytes()).and_then(|()| file.finish())?;
    }
    Ok(())
}
