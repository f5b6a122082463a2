//! Finding a table among others by its name.

use std::collections::HashMap;

use longshore_core::TableName;

/// What a name is known by where case does not count.
pub fn folded(name: &TableName) -> (String, String) {
    (name.schema.folded(), name.name.folded())
}

/// Gives the position of the table that a name means among some.
type Finder = dyn Fn(&TableName) -> Option<usize> + Sync;

pub fn finder<'a>(names: impl Iterator<Item = &'a TableName>) -> Box<Finder> {
    let mut alike = HashMap::<_, Vec<(usize, TableName)>>::new();
    names.enumerate().for_each(|(at, name)| alike.entry(folded(name)).or_default().push((at, name.clone())));
    Box::new(move |name| {
        let alike = alike.get(&folded(name))?;
        alike
            .iter()
            .find(|(_, own)| own.is_same(name))
            .or(alike.first().filter(|_| alike.len() == 1))
            .map(|(at, _)| *at)
    })
}
