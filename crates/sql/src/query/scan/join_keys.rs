//! The keys of a hash join, as sets of bits for the scans on its other side.
//!
//! DataFusion passes down a lookup in its hash table, which costs a scan as much as the join itself would.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, OnceLock};

use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::common::NullEquality;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExprRef;
use datafusion::physical_plan::joins::{HashJoinExec, PartitionMode};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use futures::StreamExt;
use longshore_core::{ColumnType, Values};
use longshore_store::Members;
use parking_lot::Mutex;

use crate::query::arrays::type_for;

type Plan = Arc<dyn ExecutionPlan>;

/// One key of a join, of whole numbers or dates.
pub struct JoinKey {
    expression: PhysicalExprRef,
    ty: ColumnType,
    seen: Mutex<Vec<ArrayRef>>,
    members: OnceLock<Option<Arc<Members>>>,
}

/// The keys of each join, by the number of its filter.
#[derive(Default)]
pub struct JoinKeys(pub HashMap<u64, Arc<[Option<JoinKey>]>>);

/// Passes on the rows that a join hashes, and keeps their keys.
#[derive(Clone)]
struct KeysExec {
    input: Plan,
    keys: Arc<[Option<JoinKey>]>,
}

impl JoinKey {
    /// To be asked once the join has all its rows.
    pub fn members(&self) -> Option<Arc<Members>> {
        let make = || {
            let arrays = std::mem::take(&mut *self.seen.lock());
            let numbers = |array: &ArrayRef| match (Values::of(self.ty, array), array.logical_nulls()) {
                (Values::Ints(numbers), Some(nulls)) => nulls.valid_indices().map(|row| numbers[row]).collect(),
                (Values::Ints(numbers), None) => numbers,
                _ => Vec::new().into(),
            };
            Members::of(&arrays.iter().map(numbers).collect::<Vec<_>>()).map(Arc::new)
        };
        self.members.get_or_init(make).clone()
    }
}

impl JoinKeys {
    /// A plan whose joins keep their keys here.
    pub fn gather(&mut self, plan: Plan) -> Result<Plan> {
        let with_keys = |plan: Plan| {
            let is_plain = |join: &&HashJoinExec| {
                (*join.partition_mode(), join.null_equality())
                    == (PartitionMode::CollectLeft, NullEquality::NullEqualsNothing)
                    && !join.null_aware
            };
            let filter = plan.dynamic_expressions_produced().first().and_then(|filter| filter.expression_id());
            let Some((join, filter)) = plan.downcast_ref::<HashJoinExec>().filter(is_plain).zip(filter) else {
                return Ok(Transformed::no(plan));
            };
            let key = |(expression, _): &(PhysicalExprRef, _)| {
                let arrow = expression.data_type(&join.left().schema()).ok()?;
                let (ty, (seen, members)) = (type_for(&arrow), Default::default());
                let suits = (arrow.is_integer() || ty == ColumnType::Date) && ty.arrow() == arrow;
                suits.then(|| JoinKey { expression: expression.clone(), ty, seen, members })
            };
            let keys = KeysExec { input: join.left().clone(), keys: join.on().iter().map(key).collect() };
            self.0.insert(filter, keys.keys.clone());
            join.builder()
                .with_new_children(vec![Arc::new(keys), join.right().clone()])?
                .build_exec()
                .map(Transformed::yes)
        };
        Ok(plan.transform_up(with_keys)?.data)
    }
}

impl ExecutionPlan for KeysExec {
    fn name(&self) -> &str {
        "KeysExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.input.properties()
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Plan>) -> Result<Plan> {
        Ok(Arc::new(Self { input: children.swap_remove(0), keys: self.keys.clone() }))
    }

    /// Scans that run again have no filters from joins.
    fn reset_state(self: Arc<Self>) -> Result<Plan> {
        Ok(self.input.clone())
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&PhysicalExprRef) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let keys = self.keys.clone();
        let keep = move |batch: Result<RecordBatch>| {
            let batch = batch?;
            for key in keys.iter().flatten() {
                key.seen.lock().push(key.expression.evaluate(&batch)?.into_array(batch.num_rows())?);
            }
            Ok(batch)
        };
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), self.input.execute(partition, context)?.map(keep))))
    }
}

impl DisplayAs for KeysExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{self:?}")
    }
}

impl fmt::Debug for KeysExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
