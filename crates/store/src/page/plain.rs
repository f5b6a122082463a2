//! Values without a dictionary: the stream that their type calls for.

use longshore_core::{ColumnType, Shape};

use super::Encoding;
use crate::dictionary::Dense;
use crate::encoding::bitmap::Bitmap;
use crate::encoding::floats::{self, Habit};
use crate::encoding::ints::Plan;
use crate::encoding::ranges::Ranges;
use crate::encoding::select;
use crate::encoding::text::Recipe;
use crate::encoding::wire::Cursor;

/// How some values would be stored plainly.
#[derive(Default)]
pub struct Plain {
    plan: Option<Plan>,
    floats: Habit,
}

impl Plain {
    /// Prepares for `values`, and returns the bits per value to expect.
    pub fn adapt(&mut self, ty: ColumnType, values: &Dense, recipe: &Recipe) -> f64 {
        match (values, ty) {
            (Dense::Strings(strings), _) => recipe.bits(strings.joined().len() as f64 / strings.len().max(1) as f64),
            (Dense::Ints(keys), ColumnType::Double) => self.floats.adapt::<f64>(keys),
            (Dense::Ints(keys), ColumnType::Real) => self.floats.adapt::<f32>(keys),
            (Dense::Ints(values), _) => self.plan.insert(Plan::of(values)).bits,
        }
    }

    /// Appends the values last given to [`Self::adapt`].
    pub fn encode(&self, ty: ColumnType, values: &Dense, recipe: &Recipe, out: &mut Vec<u8>) -> Encoding {
        match (values, ty) {
            (Dense::Strings(strings), _) => recipe.encode(strings, out),
            (Dense::Ints(keys), ColumnType::Double) => self.floats.encode::<f64>(keys, out),
            (Dense::Ints(keys), ColumnType::Real) => self.floats.encode::<f32>(keys, out),
            (Dense::Ints(values), _) => self.plan.unwrap_or_else(|| Plan::of(values)).encode(values, out),
        }
    }

    /// The wanted values of a stream of numbers whose keys are in a few ranges.
    pub fn within(ty: ColumnType, cursor: &mut Cursor, wanted: &Bitmap, ranges: &Ranges) -> Option<Bitmap> {
        match ty {
            ColumnType::Double => floats::within::<f64>(cursor, wanted, ranges),
            ColumnType::Real => floats::within::<f32>(cursor, wanted, ranges),
            _ => select::within(cursor, wanted, ranges),
        }
    }

    /// Reads the wanted values of a stream that nothing follows.
    pub fn decode(ty: ColumnType, cursor: &mut Cursor, wanted: &Bitmap, recipe: &Recipe) -> Option<Dense> {
        let wanted = if wanted.count(true) == 0 { &Bitmap::empty(0) } else { wanted };
        Some(match ty {
            _ if ty.shape() == Shape::Strings => Dense::Strings(recipe.decode(cursor, wanted.len())?).select(wanted),
            ColumnType::Double => Dense::Ints(floats::decode::<f64>(cursor, wanted)?.into()),
            ColumnType::Real => Dense::Ints(floats::decode::<f32>(cursor, wanted)?.into()),
            _ => Dense::Ints(select::values(cursor, wanted)?.into()),
        })
    }
}
