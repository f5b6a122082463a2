//! The scalar functions that the rules put into plans. Every node of a cluster knows them by name.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::plan_err;
use datafusion::error::Result;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, TypeSignature,
    Volatility,
};

static ANY: Signature =
    Signature { type_signature: TypeSignature::VariadicAny, volatility: Volatility::Immutable, parameter_names: None };

/// Gives its argument. DataFusion draws no conclusions across it.
pub const OPAQUE: Function = Function { name: "opaque", returns: None, body: |values, _| Ok(values[0].clone()) };

/// A query may call one by its name too, so none trusts its arguments.
#[derive(Clone, Debug)]
pub struct Function {
    pub name: &'static str,
    /// Without a type it returns that of its first argument.
    pub returns: Option<DataType>,
    pub body: fn(&[ArrayRef], &[FieldRef]) -> Result<ArrayRef>,
}

impl Function {
    pub fn call(self, arguments: impl IntoIterator<Item = Expr>) -> Expr {
        ScalarUDF::from(self).call(arguments.into_iter().collect())
    }

    pub fn wrap(self, expression: &mut Expr) {
        *expression = self.call([std::mem::take(expression)]);
    }
}

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Function {}

impl Hash for Function {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl ScalarUDFImpl for Function {
    fn name(&self) -> &str {
        self.name
    }

    fn signature(&self) -> &Signature {
        &ANY
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        plan_err!("the type of {} comes from fields", self.name)
    }

    fn return_field_from_args(&self, ReturnFieldArgs { arg_fields, .. }: ReturnFieldArgs) -> Result<FieldRef> {
        Ok(Arc::new(match &self.returns {
            Some(ty) => Field::new(self.name, ty.clone(), true),
            None => Field::clone(&arg_fields[0]).with_name(self.name),
        }))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        (self.body)(&ColumnarValue::values_to_arrays(&call.args)?, &call.arg_fields).map(ColumnarValue::Array)
    }
}
