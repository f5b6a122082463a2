//! PostgreSQL's catalog, in a few queries for any number of tables.

use std::collections::HashMap;

use longshore_core::{Check, DeleteRule, ForeignKey, Generated, Generator, Identity, Key, Result, Table};

use super::{Described, Index, Inventory, Wanted, cells, default_of, table_name};
use crate::connection::Connection;
use crate::read::columns_of;
use crate::{Dialect, Field, postgres};

const DIALECT: Dialect = Dialect::Postgres;
/// The relations of users, as `c`.
const OWN: &str = "
    WITH c AS (SELECT c.*, nspname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
        WHERE nspname !~ '^(pg_|information_schema$)' AND relname !~ '^longshore_staging_' AND NOT relispartition
        AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e'))";
const TABLES: &str = "
    SELECT oid, nspname, relname, (relkind = 'r' AND relhassubclass)::int,
        pg_relation_size(oid) + coalesce((SELECT sum(pg_relation_size(relid)) FROM pg_partition_tree(oid) WHERE level > 0), 0)
    FROM c WHERE relkind IN ('r', 'p') ORDER BY nspname, relname";
const COLUMNS: &str = "
    SELECT attrelid, attnum, attname,
        CASE typtype WHEN 'd' THEN format_type(typbasetype, typtypmod) ELSE format_type(atttypid, atttypmod) END,
        attnotnull::int, pg_get_expr(adbin, adrelid), attidentity::text, attgenerated::text, seqincrement,
        CASE WHEN has_sequence_privilege(seqrelid, 'SELECT, USAGE') THEN coalesce(pg_sequence_last_value(seqrelid)::numeric + seqincrement, seqstart) END
    FROM c JOIN pg_attribute ON attrelid = c.oid JOIN pg_type t ON t.oid = atttypid
    LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
    LEFT JOIN (pg_depend JOIN pg_sequence ON seqrelid = objid AND classid = 'pg_class'::regclass AND deptype IN ('a', 'i'))
        ON refobjid = attrelid AND refobjsubid = attnum
    WHERE relkind IN ('r', 'p') AND attnum > 0 AND NOT attisdropped ORDER BY attrelid, attnum";
const CONSTRAINTS: &str = "
    SELECT conrelid, conname, contype::text, array_to_string(conkey, ' '), confrelid, array_to_string(confkey, ' '), confdeltype::text,
        pg_get_expr(conbin, conrelid, true), pg_get_constraintdef(k.oid), (condeferrable OR confupdtype IN ('c', 'n', 'd') OR confdeltype = 'd')::int
    FROM c JOIN pg_constraint k ON conrelid = c.oid WHERE conparentid = 0 AND contype IN ('p', 'u', 'f', 'c', 'x') ORDER BY k.oid";
const INDEXES: &str = "
    SELECT indrelid, i.relname, indisunique::int,
        CASE WHEN indexprs IS NULL AND indpred IS NULL AND indnatts = indnkeyatts AND amname = 'btree' THEN indkey::text END,
        substr(pg_get_indexdef(indexrelid), strpos(pg_get_indexdef(indexrelid), ' USING ' || amname || ' (') + 1)
    FROM c JOIN pg_index ON indrelid = c.oid JOIN pg_class i ON i.oid = indexrelid JOIN pg_am m ON m.oid = i.relam
    WHERE indisvalid AND NOT EXISTS (SELECT FROM pg_constraint WHERE conindid = indexrelid AND contype <> 'f') ORDER BY 2";
const SEQUENCES: &str = "
    SELECT nspname, relname, format('AS %s INCREMENT BY %s MINVALUE %s MAXVALUE %s START WITH %s%s', seqtypid::regtype, seqincrement, seqmin, seqmax,
        least(seqmax, greatest(seqmin, coalesce(pg_sequence_last_value(seqrelid)::numeric + seqincrement, seqstart))), CASE WHEN seqcycle THEN ' CYCLE' END)
    FROM c JOIN pg_sequence ON seqrelid = c.oid WHERE has_sequence_privilege(seqrelid, 'SELECT, USAGE')
    AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype IN ('a', 'i'))";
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

pub fn read(connection: &mut dyn Connection, is_wanted: Wanted) -> Result<Inventory> {
    let (mut inventory, mut all, mut positions) = (Inventory::default(), Vec::new(), HashMap::new());
    let mut ask = |query: &str| connection.query(&format!("{OWN} {query}"), &[]);
    for row in ask(TABLES)? {
        let [id, schema, name, has_heirs, bytes] = cells(&row);
        let sql = format!(
            "{}{}.{}",
            if has_heirs == "1" { "ONLY " } else { "" },
            DIALECT.quoted(schema),
            DIALECT.quoted(name)
        );
        positions.insert(id.to_owned(), all.len());
        all.push(Described {
            sql,
            ..Described::new(Table::new(table_name(DIALECT, schema, name), Vec::new()), bytes.parse().unwrap_or(0))
        });
    }
    // What each table's definition leaves out, and the number of each of its columns.
    let (mut gaps, mut numbers) = (vec![Vec::new(); all.len()], vec![Vec::new(); all.len()]);
    for rows in ask(COLUMNS)?.chunk_by(|a, b| a[0] == b[0]) {
        let Some(&at) = positions.get(cells::<1>(&rows[0])[0]) else { continue };
        let fields: Vec<Field> = rows
            .iter()
            .map(cells)
            .map(|[_, _, label, native]| postgres::types::field(label.into(), native.into()))
            .collect();
        let Described { table, natives, native_defaults, .. } = &mut all[at];
        for (mut column, row) in columns_of(&fields).into_iter().zip(rows) {
            let [_, number, _, _, not_null, default, identity, computed, increment, next] = cells(row);
            let numbering = Identity::of(column.ty).zip(increment.parse().ok()).filter(|_| table.identity().is_none());
            column.nullable = not_null == "0";
            if let Some((usual, increment)) =
                numbering.filter(|_| !identity.is_empty() || default.starts_with("nextval("))
            {
                let (next, least) = (next.parse().unwrap_or(1), if increment < 0 { -usual.greatest } else { 1 });
                let numbers = Identity { increment, next, start: next, least: least.min(next), ..usual };
                column.generated = Some(Generated { always: identity == "a", by: Generator::Identity(numbers) });
            } else if !computed.is_empty() {
                gaps[at].push(format!("computing column {}, whose values are moved,", column.name));
            } else if !default.is_empty() {
                column.default = default_of(&column, default);
                native_defaults.extend(column.default.is_none().then(|| (column.name.clone(), default.to_owned())));
            }
            numbers[at].push(number.to_owned());
            table.columns.push(column);
        }
        natives.extend(fields.into_iter().map(|field| field.native));
    }
    let columns = |at: usize, list: &str| {
        Vec::from_iter(list.split(' ').filter_map(|number| numbers[at].iter().position(|own| own == number)))
    };
    for row in ask(CONSTRAINTS)? {
        let [id, label, kind, own, parent, theirs, rule, condition, definition, has_more] = cells(&row);
        let (Some(&at), name) = (positions.get(id), Some(DIALECT.name_of(label))) else { continue };
        match (kind, positions.get(parent)) {
            ("p" | "u", _) => {
                all[at].table.keys.push(Key { name, primary: kind == "p", columns: columns(at, own), enforced: true })
            }
            ("c", _) => all[at].table.checks.push(Check { name, condition: condition.into(), enforced: true }),
            ("f", Some(&parent)) => {
                let on_delete = [("r", DeleteRule::Restrict), ("c", DeleteRule::Cascade), ("n", DeleteRule::SetNull)]
                    .into_iter()
                    .find(|(letter, _)| *letter == rule);
                let key = ForeignKey {
                    parent_columns: columns(parent, theirs)
                        .into_iter()
                        .map(|column| all[parent].table.columns[column].name.clone())
                        .collect(),
                    parent: all[parent].table.name.clone(),
                    on_delete: on_delete.map_or(DeleteRule::NoAction, |(_, rule)| rule),
                    columns: columns(at, own),
                    enforced: true,
                    name,
                };
                all[at].table.foreign_keys.push(key);
                all[at].native_foreign_keys.push((DIALECT.quoted(label), definition.into()));
            }
            _ => gaps[at].push(format!("constraint {label}")),
        }
        gaps[at]
            .extend((has_more == "1").then(|| format!("DEFERRABLE, ON UPDATE or SET DEFAULT in constraint {label}")));
    }
    for row in ask(INDEXES)? {
        let [id, label, unique, list, native] = cells(&row);
        let Some(&at) = positions.get(id) else { continue };
        let (name, columns, is_unique) = (DIALECT.name_of(label), columns(at, list), unique == "1");
        match is_unique && !columns.is_empty() {
            true => all[at].table.keys.push(Key { name: Some(name), primary: false, columns, enforced: true }),
            false => all[at].indexes.push(Index { name, is_unique, columns, native: Some(native.into()) }),
        }
    }
    for (described, gaps) in all.into_iter().zip(gaps).filter(|(described, _)| is_wanted(&described.table.name)) {
        let name = &described.table.name;
        inventory.others.extend(gaps.into_iter().map(|gap| format!("{gap} of table {name}")));
        match described.table.columns.is_empty() {
            true => inventory.others.push(format!("table {name}, which has no columns")),
            false => inventory.tables.push(described),
        }
    }
    let mut named = |query| {
        let rows = ask(query)?;
        let named =
            rows.iter().map(cells).map(|[schema, name, text]| (table_name(DIALECT, schema, name), text.to_owned()));
        Ok::<_, longshore_core::Error>(Vec::from_iter(named.filter(|(name, _)| is_wanted(name))))
    };
    inventory.sequences = named(SEQUENCES)?;
    inventory.others.extend(named(OTHERS)?.into_iter().map(|(name, what)| format!("{what} {name}")));
    Ok(inventory)
}
