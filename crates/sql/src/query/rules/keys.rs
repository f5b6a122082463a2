//! The keys of sorts and windows.
//!
//! DataFusion infers the order of an expression from that of its operands. That fails for some, such as `abs(k - 3)`,
//! and is wrong for others, such as a timestamp's time of day. So keys become columns, and what is computed from
//! sorted rows is hidden. It also puts minus zero before zero, where they are equal.

use std::sync::Arc;

use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::logical_expr::{Aggregate, Expr, LogicalPlan, Projection, ident};

use super::function::OPAQUE;
use super::numbers::drop_minus_zero;
use super::{columns_of, map_named, with_columns};

pub fn rewrite(plan: LogicalPlan) -> Result<LogicalPlan> {
    match plan {
        LogicalPlan::Sort(_) | LogicalPlan::Window(_) => with_plain_keys(plan),
        _ => hide_computed(plan),
    }
}

fn hide_computed(plan: LogicalPlan) -> Result<LogicalPlan> {
    let (LogicalPlan::Projection(Projection { input, .. }) | LogicalPlan::Aggregate(Aggregate { input, .. })) = &plan
    else {
        return Ok(plan);
    };
    if !input.exists(|node| Ok(matches!(node, LogicalPlan::Sort(_) | LogicalPlan::Window(_))))? {
        return Ok(plan);
    }
    map_named(plan, |item| {
        Ok(match item.clone().unalias_nested().data {
            Expr::Column(_) | Expr::Literal(..) | Expr::AggregateFunction(_) | Expr::GroupingSet(_) => item,
            computed => OPAQUE.call([computed]),
        })
    })
}

/// The keys that are computed below a node, each with its name.
struct Computed {
    schema: Arc<DFSchema>,
    keys: Vec<(Expr, String)>,
}

impl Computed {
    /// `ties_show` says whether it matters which values are equal.
    fn replace(&mut self, key: &mut Expr, ties_show: bool) -> Result<()> {
        let mut own = std::mem::take(key).unalias_nested().data;
        if ties_show {
            drop_minus_zero(&mut own, &self.schema)?;
        }
        if !own.any_column_refs() || own.try_as_col().is_some() {
            *key = own;
            return Ok(());
        }
        let known = self.keys.iter().find(|(known, _)| *known == own).map(|(_, name)| name.clone());
        *key = ident(known.unwrap_or_else(|| {
            let name = format!("\tkey {}", self.keys.len());
            self.keys.push((own, name.clone()));
            name
        }));
        Ok(())
    }
}

fn with_plain_keys(mut plan: LogicalPlan) -> Result<LogicalPlan> {
    let columns = columns_of(&plan);
    let mut computed = Computed { schema: plan.inputs()[0].schema().clone(), keys: Vec::new() };
    if let LogicalPlan::Sort(sort) = &mut plan {
        let last = sort.expr.len();
        sort.expr.iter_mut().zip(1..).try_for_each(|(key, number)| computed.replace(&mut key.expr, number < last))?;
    } else {
        let mut of_call = |mut part: Expr| {
            if let Expr::WindowFunction(call) = &mut part {
                let ordered = call.params.order_by.iter_mut().map(|key| &mut key.expr);
                call.params.partition_by.iter_mut().chain(ordered).try_for_each(|key| computed.replace(key, true))?;
            }
            Ok(Transformed::yes(part))
        };
        plan = map_named(plan, |call| Ok(call.transform_up(&mut of_call)?.data))?;
    }
    if computed.keys.is_empty() {
        return Ok(plan);
    }
    let extend = |input: LogicalPlan| {
        let keys = computed.keys.iter().map(|(key, name)| key.clone().alias(name));
        let items = columns_of(&input).into_iter().chain(keys);
        hide_computed(with_columns(input, items)?).map(Transformed::yes)
    };
    with_columns(plan.map_children(extend)?.data.recompute_schema()?, columns)
}
