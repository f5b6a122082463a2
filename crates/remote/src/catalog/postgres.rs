//! PostgreSQL's catalog, in a few queries for any number of tables.

use std::collections::HashMap;

use longshore_core::{Check, DeleteRule, ForeignKey, Generated, Generator, Identity, Key, Result, Table};

use super::{Described, Index, Inventory, Sequence, Wanted, cells, default_of, table_name};
use crate::connection::{Connection, Row};
use crate::read::columns_of;
use crate::{Dialect, postgres};

const DIALECT: Dialect = Dialect::Postgres;
/// The relations of users, as `c`.
const OWN: &str = "
    WITH c AS (SELECT c.*, nspname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
        WHERE nspname !~ '^(pg_|information_schema$)' AND relname !~ '^longshore_staging_' AND NOT relispartition
        AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e'))";
const TABLES: &str = "
    SELECT oid, nspname, relname, (relkind = 'r' AND relhassubclass)::int,
        row_security_active(oid)::int,
        pg_relation_size(oid) + coalesce((SELECT sum(pg_relation_size(relid)) FROM pg_partition_tree(oid) WHERE level > 0), 0)
    FROM c WHERE relkind IN ('r', 'p') ORDER BY nspname, relname";
const COLUMNS: &str = "
    SELECT attrelid, attnum, attname,
        CASE typtype WHEN 'd' THEN format_type(typbasetype, typtypmod) ELSE format_type(atttypid, atttypmod) END,
        attnotnull::int, pg_get_expr(adbin, adrelid), attidentity::text, attgenerated::text
    FROM c JOIN pg_attribute ON attrelid = c.oid JOIN pg_type t ON t.oid = atttypid
    LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
    WHERE relkind IN ('r', 'p') AND attnum > 0 AND NOT attisdropped ORDER BY attrelid, attnum";
const CONSTRAINTS: &str = "
    SELECT conrelid, conname, contype::text, array_to_string(conkey, ' '), confrelid, array_to_string(confkey, ' '), confdeltype::text,
        pg_get_expr(conbin, conrelid, true),
        (condeferrable OR confupdtype IN ('c', 'n', 'd') OR confdeltype = 'd' OR confmatchtype = 'f'
            OR contype <> 'c' AND pg_get_constraintdef(k.oid) ~ 'NULLS NOT DISTINCT|SET NULL [(]')::int
    FROM c JOIN pg_constraint k ON conrelid = c.oid WHERE conparentid = 0 AND contype IN ('p', 'u', 'f', 'c', 'x') ORDER BY k.oid";
const INDEXES: &str = "
    SELECT indrelid, i.relname, indisunique::int,
        CASE WHEN indexprs IS NULL AND indpred IS NULL AND indnatts = indnkeyatts AND amname = 'btree'
            AND pg_get_indexdef(indexrelid) !~ 'NULLS NOT DISTINCT' THEN indkey::text END,
        substr(pg_get_indexdef(indexrelid), strpos(pg_get_indexdef(indexrelid), ' USING ' || amname || ' (') + 1)
    FROM c JOIN pg_index ON indrelid = c.oid JOIN pg_class i ON i.oid = indexrelid JOIN pg_am m ON m.oid = i.relam
    WHERE indisvalid AND NOT EXISTS (SELECT FROM pg_constraint WHERE conindid = indexrelid AND contype <> 'f') ORDER BY 2";
/// Each with the table and the column that own it.
const SEQUENCES: &str = "
    SELECT nspname, relname, refobjid, refobjsubid, format_type(seqtypid, NULL), seqstart, seqincrement, seqmin, seqmax, seqcycle::int,
        has_sequence_privilege(seqrelid, 'SELECT')::int,
        CASE WHEN has_sequence_privilege(seqrelid, 'SELECT, USAGE') THEN pg_sequence_last_value(seqrelid) END
    FROM c JOIN pg_sequence ON seqrelid = c.oid
    LEFT JOIN pg_depend ON classid = 'pg_class'::regclass AND objid = c.oid AND refobjsubid > 0 AND deptype IN ('a', 'i')";
const OTHERS: &str = "
    SELECT nspname, relname, CASE relkind WHEN 'v' THEN 'view' WHEN 'm' THEN 'materialized view' WHEN 'f' THEN 'foreign table'
        WHEN 'p' THEN 'the partitioning of table' ELSE 'inheritance from table' END FROM c WHERE relkind IN ('v', 'm', 'f', 'p') OR relhassubclass AND relkind = 'r'
    UNION ALL SELECT nspname, relname, format('trigger %I of', tgname) FROM c JOIN pg_trigger ON tgrelid = c.oid WHERE NOT tgisinternal
    UNION ALL SELECT nspname, relname, format('policy %I of', polname) FROM c JOIN pg_policy ON polrelid = c.oid
    UNION ALL SELECT nspname, relname, 'the grants on' FROM c WHERE relacl IS NOT NULL
    UNION ALL SELECT DISTINCT nspname, relname, 'the comments on' FROM c JOIN pg_description ON objoid = c.oid AND classoid = 'pg_class'::regclass
    UNION ALL SELECT DISTINCT nspname, relname, 'the collations of' FROM c JOIN pg_attribute ON attrelid = c.oid JOIN pg_type t ON t.oid = atttypid
        WHERE relkind IN ('r', 'p') AND attcollation <> typcollation
    UNION ALL SELECT nspname, name, kind FROM pg_namespace n JOIN (
        SELECT oid, pronamespace, proname, 'routine' FROM pg_proc UNION ALL SELECT oid, typnamespace, typname, 'type' FROM pg_type WHERE typtype IN ('e', 'd', 'r')
    ) o (id, home, name, kind) ON home = n.oid
    WHERE nspname !~ '^(pg_|information_schema$)' AND NOT EXISTS (SELECT FROM pg_depend WHERE objid = id AND deptype = 'e')";

/// A table, with what only reading the catalog needs.
struct Entry {
    described: Described,
    /// The number of each column.
    numbers: Vec<String>,
    /// What its definition leaves out.
    gaps: Vec<String>,
}

struct Catalog<'a> {
    connection: &'a mut dyn Connection,
    entries: Vec<Entry>,
    /// Their positions by their OIDs.
    positions: HashMap<String, usize>,
}

/// Sequences by the OID of the table and the number of the column that own them.
type Owned = HashMap<(String, String), Vec<Sequence>>;

impl Entry {
    /// The positions of the columns in a list of their numbers.
    fn columns(&self, list: &str) -> Vec<usize> {
        list.split(' ').filter_map(|number| self.numbers.iter().position(|own| own == number)).collect()
    }
}

pub fn read(connection: &mut dyn Connection, is_wanted: Wanted) -> Result<Inventory> {
    let (mut catalog, mut inventory) =
        (Catalog { connection, entries: Vec::new(), positions: HashMap::new() }, Inventory::default());
    catalog.read_tables()?;
    let mut sequences = catalog.read_sequences(is_wanted, &mut inventory.others)?;
    catalog.read_columns(&mut sequences)?;
    catalog.read_constraints()?;
    catalog.read_indexes()?;
    inventory.sequences = sequences.into_values().flatten().collect();
    inventory.sequences.sort_by_key(|sequence| sequence.name.identity());
    for [schema, name, what] in catalog.ask(OTHERS)?.iter().map(cells) {
        let name = table_name(DIALECT, schema, name);
        inventory.others.extend(is_wanted(&name).then(|| format!("{what} {name}")));
    }
    for Entry { described, gaps, .. } in
        catalog.entries.into_iter().filter(|entry| is_wanted(&entry.described.table.name))
    {
        let name = &described.table.name;
        inventory.others.extend(gaps.into_iter().map(|gap| format!("{gap} of table {name}")));
        if described.table.columns.is_empty() {
            inventory.others.push(format!("table {name}, which has no columns"));
        } else {
            inventory.tables.push(described);
        }
    }
    Ok(inventory)
}

impl Catalog<'_> {
    fn ask(&mut self, query: &str) -> Result<Vec<Row>> {
        self.connection.query(&format!("{OWN} {query}"), &[])
    }

    fn read_tables(&mut self) -> Result<()> {
        for [id, schema, name, has_heirs, hides_rows, bytes] in self.ask(TABLES)?.iter().map(cells) {
            let described = Described {
                sql: format!("{}{}", if has_heirs == "1" { "ONLY " } else { "" }, DIALECT.labelled(schema, name)),
                hides_rows: hides_rows == "1",
                ..Described::new(Table::new(table_name(DIALECT, schema, name), Vec::new()), bytes.parse().unwrap_or(0))
            };
            self.positions.insert(id.into(), self.entries.len());
            self.entries.push(Entry { described, numbers: Vec::new(), gaps: Vec::new() });
        }
        Ok(())
    }

    /// The sequences that are wanted, or whose tables are.
    fn read_sequences(&mut self, is_wanted: Wanted, others: &mut Vec<String>) -> Result<Owned> {
        let mut sequences = Owned::new();
        for row in self.ask(SEQUENCES)? {
            let [schema, label, table, column, ty, start, increment, least, greatest, cycles, is_readable, last] =
                cells(&row);
            let (name, owner) = (table_name(DIALECT, schema, label), self.positions.get(table));
            if !is_wanted(owner.map_or(&name, |&at| &self.entries[at].described.table.name)) {
                continue;
            }
            let [start, increment, least, greatest] =
                [start, increment, least, greatest].map(|number| number.parse().unwrap_or(1i128));
            let next = match last.parse::<i128>() {
                Ok(last) => last + increment,
                // One that is new or has been restarted shows its next number only itself.
                Err(_) if is_readable == "1" => {
                    let query = format!("SELECT last_value FROM {}", DIALECT.labelled(schema, label));
                    self.connection.value(&query, &[])?.and_then(|number| number.parse().ok()).unwrap_or(start)
                }
                Err(_) => {
                    others.push(format!("the position, which this user may not read, of sequence {name}"));
                    start
                }
            };
            let numbers = Identity { start, increment, least, greatest, cycles: cycles == "1", next };
            sequences.entry((table.into(), column.into())).or_default().push(Sequence { name, ty: ty.into(), numbers });
        }
        Ok(sequences)
    }

    /// A table has one identity, whose sequence is taken from `sequences`.
    fn read_columns(&mut self, sequences: &mut Owned) -> Result<()> {
        for rows in self.ask(COLUMNS)?.chunk_by(|a, b| a[0] == b[0]) {
            let Some(&at) = self.positions.get(cells::<1>(&rows[0])[0]) else { continue };
            let field = |[_, _, label, native]: [&str; 4]| postgres::types::field(label.into(), native.into());
            let fields = Vec::from_iter(rows.iter().map(cells).map(field));
            let Entry { described: Described { table, natives, native_defaults, .. }, numbers, gaps } =
                &mut self.entries[at];
            for (mut column, row) in columns_of(&fields).into_iter().zip(rows) {
                let [id, number, _, _, not_null, default, identity, computed] = cells(row);
                let is_numbered = !identity.is_empty() || default.starts_with("nextval(");
                let bounds = Identity::of(column.ty)
                    .and(column.ty.bounds())
                    .filter(|_| is_numbered && table.identity().is_none());
                let sequence = bounds.and_then(|_| sequences.get_mut(&(id.into(), number.into()))?.pop());
                column.nullable = not_null == "0";
                if let Some((Sequence { numbers: own, .. }, (least, greatest))) = sequence.zip(bounds) {
                    let own = Identity { least: own.least.max(least), greatest: own.greatest.min(greatest), ..own };
                    column.generated = Some(Generated { always: identity == "a", by: Generator::Identity(own) });
                } else if !identity.is_empty() {
                    gaps.push(format!("numbering column {}", column.name));
                } else if !computed.is_empty() {
                    gaps.push(format!("computing column {}, whose values are moved,", column.name));
                } else if !default.is_empty() {
                    column.default = default_of(&column, default);
                    native_defaults.extend(column.default.is_none().then(|| (column.name.clone(), default.to_owned())));
                }
                numbers.push(number.to_owned());
                table.columns.push(column);
            }
            natives.extend(fields.into_iter().map(|field| field.native));
        }
        Ok(())
    }

    fn read_constraints(&mut self) -> Result<()> {
        for [id, label, kind, own, parent, theirs, rule, condition, has_more] in
            self.ask(CONSTRAINTS)?.iter().map(cells)
        {
            let (Some(&at), name) = (self.positions.get(id), Some(DIALECT.name_of(label))) else { continue };
            let parent = self.positions.get(parent).map(|&parent| {
                let (entry, table) = (&self.entries[parent], &self.entries[parent].described.table);
                (
                    table.name.clone(),
                    entry.columns(theirs).into_iter().map(|at| table.columns[at].name.clone()).collect::<Vec<_>>(),
                )
            });
            let columns = self.entries[at].columns(own);
            let Entry { described: Described { table, .. }, gaps, .. } = &mut self.entries[at];
            match (kind, parent) {
                ("p" | "u", _) => table.keys.push(Key { name, primary: kind == "p", columns, enforced: true }),
                ("c", _) => table.checks.push(Check { name, condition: condition.into(), enforced: true }),
                ("f", Some((parent, parent_columns))) => {
                    let on_delete = match rule {
                        "r" => DeleteRule::Restrict,
                        "c" => DeleteRule::Cascade,
                        "n" => DeleteRule::SetNull,
                        _ => DeleteRule::NoAction,
                    };
                    table.foreign_keys.push(ForeignKey {
                        name,
                        columns,
                        parent,
                        parent_columns,
                        on_delete,
                        enforced: true,
                    });
                }
                _ => gaps.push(format!("constraint {label}")),
            }
            if has_more == "1" {
                gaps.push(format!("options such as DEFERRABLE, ON UPDATE or MATCH FULL in constraint {label}"));
            }
        }
        Ok(())
    }

    fn read_indexes(&mut self) -> Result<()> {
        for [id, label, unique, list, native] in self.ask(INDEXES)?.iter().map(cells) {
            let Some(&at) = self.positions.get(id) else { continue };
            let (name, columns, is_unique) = (DIALECT.name_of(label), self.entries[at].columns(list), unique == "1");
            let Described { table, indexes, .. } = &mut self.entries[at].described;
            if is_unique && !columns.is_empty() {
                table.keys.push(Key { name: Some(name), primary: false, columns, enforced: true });
            } else {
                indexes.push(Index { name, is_unique, columns, native: Some(native.into()) });
            }
        }
        Ok(())
    }
}
