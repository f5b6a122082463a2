//! Longshore's operators and functions as bytes, beside Ballista's.

use std::sync::Arc;

use ballista_core::serde::BallistaPhysicalExtensionCodec;
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::common::exec_datafusion_err;
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::logical_expr::{ScalarUDF, TypeSignature};
use datafusion_proto::bytes::{
    physical_plan_from_bytes_with_extension_codec, physical_plan_to_bytes_with_extension_codec,
};
use datafusion_proto::physical_plan::from_proto::parse_physical_expr;
use datafusion_proto::physical_plan::to_proto::serialize_physical_expr;
use datafusion_proto::physical_plan::{PhysicalExtensionCodec, PhysicalProtoConverterExtension};
use datafusion_proto::protobuf;
use longshore_core::cluster::{decode, encode};
use longshore_sql::distributed::{PortableScan, external, function};
use prost::Message;
use serde::{Deserialize, Serialize};

use crate::work::{Plan, Work, WorkExec};

#[derive(Debug, Default)]
pub struct Codec(BallistaPhysicalExtensionCodec);

/// What DataFusion or Ballista encodes is bytes here.
#[derive(Serialize, Deserialize)]
enum Operator {
    Ballista(Vec<u8>),
    Work { work: Arc<Work>, schema: Vec<u8> },
    Scan { facts: Vec<u8>, expressions: Vec<Vec<u8>>, input: Vec<u8>, output: Vec<u8> },
}

fn write_schema(schema: &Schema) -> Result<Vec<u8>> {
    Ok(protobuf::Schema::try_from(schema)?.encode_to_vec())
}

fn read_schema(bytes: &[u8]) -> Result<SchemaRef> {
    Ok(Schema::try_from(&protobuf::Schema::decode(bytes).map_err(external)?)?.into())
}

/// Protocol buffers can be written to any depth, and read only to a hundred levels.
fn readable<T: Message + Default>(bytes: Vec<u8>) -> Result<Vec<u8>> {
    T::decode(&bytes[..]).map(|_| bytes).map_err(external)
}

impl Codec {
    pub fn write_plan(&self, plan: Plan) -> Result<Vec<u8>> {
        readable::<protobuf::PhysicalPlanNode>(physical_plan_to_bytes_with_extension_codec(plan, self)?.into())
    }

    pub fn read_plan(&self, bytes: &[u8], context: &TaskContext) -> Result<Plan> {
        physical_plan_from_bytes_with_extension_codec(bytes, context, self)
    }
}

impl PhysicalExtensionCodec for Codec {
    fn try_encode(&self, node: Plan, out: &mut Vec<u8>, converter: &dyn PhysicalProtoConverterExtension) -> Result<()> {
        let operator = if let Some(WorkExec { work, .. }) = node.downcast_ref() {
            Operator::Work { work: work.clone(), schema: write_schema(&node.schema())? }
        } else if let Some(PortableScan { facts, expressions, input, output }) = PortableScan::of(&node)? {
            let expressions = expressions
                .iter()
                .map(|own| readable::<protobuf::PhysicalExprNode>(serialize_physical_expr(own, self)?.encode_to_vec()));
            Operator::Scan {
                facts,
                expressions: expressions.collect::<Result<_>>()?,
                input: write_schema(&input)?,
                output: write_schema(&output)?,
            }
        } else {
            let mut bytes = Vec::new();
            self.0.try_encode(node, &mut bytes, converter).map(|()| Operator::Ballista(bytes))?
        };
        encode(&operator).map(|bytes| out.extend(bytes)).map_err(external)
    }

    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[Plan],
        context: &TaskContext,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Plan> {
        match (decode(bytes).map_err(external)?, inputs) {
            (Operator::Ballista(bytes), _) => self.0.try_decode(&bytes, inputs, context, converter),
            (Operator::Work { work, schema }, [jobs]) => Ok(WorkExec::over(work, jobs.clone(), read_schema(&schema)?)),
            (Operator::Work { .. }, _) => Err(exec_datafusion_err!("some work has no jobs")),
            (Operator::Scan { facts, expressions, input, output }, _) => {
                let (input, output) = (read_schema(&input)?, read_schema(&output)?);
                let read = |own: &Vec<u8>| {
                    parse_physical_expr(&Message::decode(&own[..]).map_err(external)?, context, &input, self)
                };
                PortableScan { facts, expressions: expressions.iter().map(read).collect::<Result<_>>()?, input, output }
                    .into_plan()
            }
        }
    }

    /// Every node knows all other functions by their names.
    fn try_encode_udf(&self, udf: &ScalarUDF, out: &mut Vec<u8>) -> Result<()> {
        if let TypeSignature::Exact(types) = &udf.signature().type_signature
            && let Some(ty) = types.first().filter(|ty| function(udf.name(), ty).is_some())
        {
            out.extend(ty.to_string().bytes());
        }
        Ok(())
    }

    fn try_decode_udf(&self, name: &str, ty: &[u8]) -> Result<Arc<ScalarUDF>> {
        let known = String::from_utf8_lossy(ty).parse().ok().and_then(|ty| function(name, &ty));
        known.map(Arc::new).ok_or_else(|| exec_datafusion_err!("function {name} cannot run on a cluster"))
    }
}
