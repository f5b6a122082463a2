//! Following removed rows to those that depend on them, until no more go.

use std::collections::{HashMap, VecDeque};

use longshore_core::{ForeignKey, Result};
use longshore_store::{Budget, Reference, RowNumbers, Subset};

/// A foreign key between two tables of a list.
pub struct Edge<'a> {
    pub child: usize,
    /// Its position among the child's enforced foreign keys.
    pub position: usize,
    pub key: &'a ForeignKey,
    /// The child's rows that have lost their parent, whether or not they go too.
    pub orphans: RowNumbers,
    reference: Reference,
}

/// Adds to the rows that go from each table those that lose their parent under a key that `takes_along`.
/// Returns every enforced foreign key among the tables.
pub fn cascade<'a>(
    tables: &'a [Subset],
    gone: &mut [RowNumbers],
    takes_along: impl Fn(&ForeignKey) -> bool,
    budget: Budget,
) -> Result<Vec<Edge<'a>>> {
    let positions: HashMap<_, _> = tables.iter().map(|rows| rows.table.name.identity()).zip(0..).collect();
    let mut edges: Vec<Vec<Edge>> = tables.iter().map(|_| Vec::new()).collect();
    for (child, rows) in tables.iter().enumerate() {
        for (position, key) in rows.table.enforced_foreign_keys().enumerate() {
            let Some(&parent): Option<&usize> = positions.get(&key.parent.identity()) else { continue };
            let reference = Reference::new(&rows.table, key, &tables[parent].table)?;
            edges[parent].push(Edge { child, position, key, orphans: RowNumbers::new(), reference });
        }
    }
    let (mut newly, mut queue) = (gone.to_vec(), VecDeque::from_iter(0..tables.len()));
    // The rows that each table's children have been told of.
    let mut told = vec![RowNumbers::new(); tables.len()];
    while let Some(parent) = queue.pop_front() {
        let lost = std::mem::take(&mut newly[parent]);
        told[parent].extend(&lost);
        for edge in edges[parent].iter_mut().filter(|_| !lost.is_empty()) {
            let child = edge.child;
            let orphans = edge.reference.orphaned(&tables[child], &tables[parent], (&lost, &told[parent]), budget)?;
            for row in &orphans {
                edge.orphans.insert(row);
                if takes_along(edge.key) && gone[child].insert(row) {
                    queue.extend(newly[child].is_empty().then_some(child));
                    newly[child].insert(row);
                }
            }
        }
    }
    Ok(edges.into_iter().flatten().collect())
}
