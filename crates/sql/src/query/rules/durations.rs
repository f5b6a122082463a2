//! The function behind Db2's labeled durations, such as `+ 3 DAYS`.

use std::sync::Arc;

use datafusion::arrow::array::{AsArray, IntervalMonthDayNanoArray};
use datafusion::arrow::datatypes::{DataType, Int32Type, Int64Type, IntervalMonthDayNano, IntervalUnit};
use datafusion::logical_expr::{ColumnarValue, ScalarUDF, Volatility, create_udf};

use crate::query::arrays::cast;

/// `duration(months, days, nanoseconds)`
pub fn duration() -> ScalarUDF {
    let make = |arguments: &[ColumnarValue]| {
        let arrays = ColumnarValue::values_to_arrays(arguments)?;
        let (months, days) = (cast(&arrays[0], &DataType::Int32)?, cast(&arrays[1], &DataType::Int32)?);
        let parts = months.as_primitive::<Int32Type>().iter().zip(days.as_primitive::<Int32Type>());
        let parts = parts.zip(arrays[2].as_primitive::<Int64Type>());
        let durations = parts.map(|((months, days), nanos)| Some(IntervalMonthDayNano::new(months?, days?, nanos?)));
        Ok(ColumnarValue::Array(Arc::new(IntervalMonthDayNanoArray::from_iter(durations))))
    };
    let interval = DataType::Interval(IntervalUnit::MonthDayNano);
    create_udf("duration", vec![DataType::Int64; 3], interval, Volatility::Immutable, Arc::new(make))
}
