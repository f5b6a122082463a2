//! Who refers to whom, so that a long chain of rows does not take a scan for each.

use std::collections::HashMap;

use longshore_core::Result;

use super::form::Side;
use crate::RowNumbers;

/// What a row takes here apart from its key, roughly.
const ROW_BYTES: usize = 96;

#[derive(Default)]
struct Family {
    parents: usize,
    children: Vec<u64>,
}

pub struct Links {
    /// One for each key.
    families: Vec<Family>,
    of_parent: HashMap<u64, usize>,
}

impl Links {
    /// Nothing, if they would take more than `memory`.
    pub fn new(child: &Side, parent: &Side, memory: usize) -> Result<Option<Self>> {
        let (mut links, mut of_key) = (Self { families: Vec::new(), of_parent: HashMap::new() }, HashMap::new());
        let mut bytes = (parent.rows.most_rows() + child.rows.most_rows() / 2) as usize * ROW_BYTES;
        for group in 0..parent.rows.group_count() {
            let (keys, rows) = parent.keys(group)?;
            bytes += keys.joined().len();
            if bytes > memory {
                return Ok(None);
            }
            for (key, row) in keys.iter().zip(rows) {
                let family = *of_key.entry(key.to_vec()).or_insert(links.families.len());
                links.families.resize_with(of_key.len(), Family::default);
                links.families[family].parents += 1;
                links.of_parent.insert(row, family);
            }
        }
        for group in 0..child.rows.group_count() {
            let (keys, rows) = child.keys(group)?;
            for (key, row) in keys.iter().zip(rows) {
                of_key.get(key).inspect(|&&family| links.families[family].children.push(row));
            }
        }
        Ok(Some(links))
    }

    /// The children that have no parent left once these rows are gone.
    pub fn remove(&mut self, parents: &RowNumbers) -> RowNumbers {
        let mut orphans = RowNumbers::new();
        for family in parents.iter().filter_map(|row| self.of_parent.remove(&row)) {
            let family = &mut self.families[family];
            family.parents -= 1;
            if family.parents == 0 {
                orphans.extend(family.children.drain(..));
            }
        }
        orphans
    }
}
