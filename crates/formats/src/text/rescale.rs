//! From numbers of one type to those of another, where that needs no text between them.

use longshore_core::simd::vectorized;
use longshore_core::{ColumnType, POWERS_OF_TEN, Shape, Values};

/// Numbers within some bounds that are multiples of a step are multiplied by a factor.
pub struct Rescale {
    pub factor: i128,
    least: i128,
    greatest: i128,
    step: i64,
}

impl Rescale {
    pub fn between(from: ColumnType, to: ColumnType) -> Option<Self> {
        use ColumnType::*;
        let times = |factor| Self { factor, least: i128::MIN, greatest: i128::MAX, step: 1 };
        match (from, to) {
            _ if from.bounds().is_some() => {
                let (least, greatest) = to.bounds()?;
                let factor = POWERS_OF_TEN[usize::from(to.scale().checked_sub(from.scale())?)];
                Some(Self { factor, least: least / factor, greatest: greatest / factor, step: 1 })
            }
            _ if from == to => Some(times(1)),
            (Timestamp { precision: has, zoned }, Timestamp { precision, zoned: to_zoned }) if zoned == to_zoned => {
                match (from.shape(), to.shape()) {
                    (Shape::Ints, Shape::Ints) => Some(Self { step: 10i64.pow((6 - precision).into()), ..times(1) }),
                    (Shape::Ints, _) => Some(times(1 << 64)),
                    _ => (has <= precision).then(|| times(1)),
                }
            }
            _ => None,
        }
    }

    pub fn suits(&self, numbers: &Values) -> bool {
        match numbers {
            Values::Ints(numbers) => {
                let narrow = |bound: i128| bound.clamp(i64::MIN.into(), i64::MAX.into()) as i64;
                let (least, greatest) = (narrow(self.least), narrow(self.greatest));
                let any_outside = vectorized(
                    #[inline(always)]
                    || numbers.iter().fold(false, |any, &number| any | (number < least) | (number > greatest)),
                );
                !any_outside && (self.step == 1 || numbers.iter().all(|number| number % self.step == 0))
            }
            Values::Wide(numbers) => numbers.iter().all(|number| (self.least..=self.greatest).contains(number)),
            Values::Strings(_) => false,
        }
    }
}
