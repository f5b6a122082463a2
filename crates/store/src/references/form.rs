//! The keys of both sides in one form, in which equal values have equal numbers or bytes.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type};
use longshore_core::{Batch, ColumnType, MAX_LOB_LENGTH, Result, Strings, Values, widen};

use crate::Subset;
use crate::encoding::bitmap::Bitmap;
use crate::keys::{identities, unpadded};
use crate::page::is_integral;

const BYTES: ColumnType = ColumnType::Blob(MAX_LOB_LENGTH);

/// How a column of a foreign key is compared with the parent's.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    /// As the 64-bit numbers that both hold.
    Stored,
    /// As strings without their trailing blanks.
    Trimmed,
    /// As values of this type.
    Widened(ColumnType),
}

/// Some rows, and the columns of their key.
#[derive(Clone, Copy)]
pub struct Side<'a> {
    pub rows: &'a Subset,
    pub columns: &'a [usize],
    pub forms: &'a Arc<[Form]>,
}

impl Form {
    pub fn of(a: ColumnType, b: ColumnType) -> Option<Self> {
        let (common, both) = (a.common_with(b)?, [a, b]);
        let is_alike = a.arrow() == b.arrow() || a.is_number() && a.scale() == b.scale();
        Some(if both.into_iter().all(is_integral) && is_alike {
            Self::Stored
        } else if a.is_text() || both.iter().any(|ty| matches!(ty, ColumnType::BitChar(_))) {
            Self::Trimmed
        } else {
            Self::Widened(common)
        })
    }
}

/// The rows that have no NULL.
pub fn complete(keys: &Batch) -> Bitmap {
    let nulls = keys.columns.iter().filter_map(|column| column.nulls());
    nulls.fold(Bitmap::full(keys.rows), |all, valid| all.and(&Bitmap::from_arrow(valid.inner())))
}

/// The key of each of some rows as bytes.
pub fn bytes(keys: &Batch, forms: &[Form], rows: &Bitmap) -> Result<Strings> {
    let mut alike = keys.clone();
    for (position, form) in forms.iter().enumerate() {
        let (ty, array) = (keys.types[position], &keys.columns[position]);
        (alike.types[position], alike.columns[position]) = match *form {
            Form::Trimmed if let Values::Strings(texts) = keys.values(position) => {
                if !texts.iter().any(|text| text.ends_with(b" ")) {
                    continue;
                }
                (BYTES, Values::Strings(texts.iter().map(unpadded).collect()).into_array(BYTES, None)?)
            }
            Form::Widened(to @ ColumnType::Double) if ty == ColumnType::Real => {
                (to, Arc::new(array.as_primitive::<Float32Type>().unary::<_, Float64Type>(f64::from)) as _)
            }
            Form::Widened(to) => (to, widen(array.clone(), ty, to)?),
            _ => continue,
        };
    }
    Ok(identities(&alike, Vec::from_iter(rows.positions(true)).into_iter()))
}

impl Side<'_> {
    /// The keys without a NULL in one row group, and the numbers of their rows.
    pub fn keys(&self, group: usize) -> Result<(Strings, Vec<u64>)> {
        let mut scan = self.rows.scan(group);
        let keys = scan.batch(self.columns)?;
        let whole = complete(&keys);
        Ok((bytes(&keys, self.forms, &whole)?, whole.keep(scan.row_numbers().collect())))
    }
}
