//! Finding a cheap order for inner joins: the best tree for each set of relations is built from those of
//! smaller sets, and only the cheapest sets of each size are kept. For a few relations that is all of them.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::estimates::{Domain, KEPT_SHARE, odds};

/// Relations, a bit for each.
pub type Set = u64;

const KEPT_SETS: usize = 48;
/// What putting a row into a hash table costs, against looking one up or giving one out.
const BUILD_COST: f64 = 3.0;

/// What the search knows of a query.
pub struct Graph {
    pub rows: Vec<f64>,
    /// Keys that are all equal to one another, each with its relation.
    pub classes: Vec<Vec<(Set, Domain)>>,
    /// The relations that each other condition needs.
    pub conditions: Vec<Set>,
}

pub struct Tree {
    pub set: Set,
    pub rows: f64,
    cost: f64,
    /// The side that is hashed, and the side that looks up.
    pub sides: Option<[Rc<Tree>; 2]>,
}

impl Tree {
    /// The rows of its largest hash table.
    pub fn largest_build(&self) -> f64 {
        self.sides
            .as_ref()
            .map_or(0.0, |[build, probe]| build.rows.max(build.largest_build()).max(probe.largest_build()))
    }
}

impl Graph {
    fn is_linked(&self, a: Set, b: Set) -> bool {
        let touches = |class: &Vec<(Set, Domain)>, set: Set| class.iter().any(|(relation, _)| relation & set != 0);
        self.classes.iter().any(|class| touches(class, a) && touches(class, b))
    }

    fn join(&self, a: &Rc<Tree>, b: &Rc<Tree>) -> Tree {
        // The relations that have a key of every class which links the two.
        let (set, mut keys, mut holders) = (a.set | b.set, Vec::new(), a.set | b.set);
        for class in &self.classes {
            let of_side = |side: Set| {
                let own = class.iter().filter(|(relation, _)| relation & side != 0).map(|(_, domain)| *domain);
                own.min_by(|a, b| a.rows.total_cmp(&b.rows))
            };
            if let Some(pair) = of_side(a.set).zip(of_side(b.set)) {
                keys.push(pair);
                holders &= class.iter().fold(0, |all, (relation, _)| all | relation);
            }
        }
        let is_new = |needed: &&Set| *needed & !set == 0 && *needed & !a.set != 0 && *needed & !b.set != 0;
        let kept = KEPT_SHARE.powi(self.conditions.iter().filter(is_new).count() as i32);
        let pairs = a.rows * b.rows / odds(&keys, holders & a.set != 0 && holders & b.set != 0);
        let [build, probe] = if a.rows <= b.rows { [a, b] } else { [b, a] };
        let cost = a.cost + b.cost + BUILD_COST * build.rows + probe.rows + pairs;
        Tree { set, rows: (pairs * kept).max(1.0), cost, sides: Some([build.clone(), probe.clone()]) }
    }

    pub fn best(&self) -> Option<Rc<Tree>> {
        let leaf = |(at, &rows): (usize, &f64)| Rc::new(Tree { set: 1 << at, rows, cost: 0.0, sides: None });
        let mut by_size = vec![Vec::new(), self.rows.iter().enumerate().map(leaf).collect()];
        for size in 2..=self.rows.len() {
            let mut best = BTreeMap::<Set, Tree>::new();
            for smaller in 1..=size / 2 {
                for (a, b) in by_size[smaller].iter().flat_map(|a| by_size[size - smaller].iter().map(move |b| (a, b)))
                {
                    // A cross join is only for what has no key in common with anything.
                    let is_closed = |tree: &Tree| !self.is_linked(tree.set, !tree.set);
                    if a.set & b.set == 0 && (self.is_linked(a.set, b.set) || is_closed(a) || is_closed(b)) {
                        let tree = self.join(a, b);
                        if best.get(&tree.set).is_none_or(|known| tree.cost < known.cost) {
                            best.insert(tree.set, tree);
                        }
                    }
                }
            }
            let mut trees: Vec<_> = best.into_values().map(Rc::new).collect();
            trees.sort_by(|a, b| a.cost.total_cmp(&b.cost));
            trees.truncate(KEPT_SETS);
            by_size.push(trees);
        }
        by_size.pop()?.pop()
    }
}
