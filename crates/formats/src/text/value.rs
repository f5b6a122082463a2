//! One cell as a value of a type that is neither text nor binary: exactly, or not at all.

use longshore_core::calendar::{SECONDS_PER_DAY, join_picos};
use longshore_core::values::{float_key, real_key};
use longshore_core::{ColumnType, Shape};

use super::moment::{Clock, Moment};
use super::number::{self, Number};
use super::{Conventions, Pattern, Problem};

/// The greatest unscaled value of an exact number type.
pub fn greatest(ty: ColumnType) -> i128 {
    ty.bounds().map_or(i64::MAX.into(), |(_, greatest)| greatest)
}

/// A cell of an exact number type, with any implied point in its place.
pub fn exact(ty: ColumnType, text: &[u8], conventions: &Conventions) -> Option<Number> {
    let mut number = Number::read(text, conventions.point_in(text))?;
    if number.fraction_digits.is_none() && !number.has_exponent {
        number.exponent -= i32::from(conventions.implied_places(ty));
    }
    Some(number)
}

pub fn boolean(text: &[u8]) -> Option<bool> {
    let is_any = |words: [&str; 6]| words.iter().any(|word| text.eq_ignore_ascii_case(word.as_bytes()));
    if is_any(["true", "1", "t", "yes", "y", "on"]) {
        Some(true)
    } else {
        is_any(["false", "0", "f", "no", "n", "off"]).then_some(false)
    }
}

/// The number that stands for a cell in [`longshore_core::Values`]. `changed` counts timestamps
/// at 24.00.00, which become the next day's midnight.
pub fn read(ty: ColumnType, text: &[u8], conventions: &Conventions, changed: &mut u64) -> Result<i128, Problem> {
    let moment = |pattern: &Option<Pattern>| match pattern {
        Some(pattern) => pattern.read(text),
        None => conventions.usual_moment(text),
    };
    match ty {
        ColumnType::Boolean => boolean(text).map(i128::from).ok_or(Problem::Malformed),
        ColumnType::Real => number::float(text, conventions.point_in(text)).map(|real| real_key(real).into()),
        ColumnType::Double => number::float(text, conventions.point_in(text)).map(|double| float_key(double).into()),
        ColumnType::Date => match moment(&conventions.date)? {
            Moment { offset: Some(_), .. } => Err(Problem::Zone),
            Moment { clock: Some(clock), .. } if !clock.is_midnight() => Err(Problem::TooPrecise),
            Moment { day, .. } => Ok(day.into()),
        },
        ColumnType::Time => {
            let by_pattern = |pattern: &Pattern| {
                pattern
                    .read(text)
                    .and_then(|moment| moment.clock.filter(|_| moment.offset.is_none()).ok_or(Problem::Zone))
            };
            let clock = conventions.time.as_ref().map_or_else(|| Clock::read(text), by_pattern)?;
            if clock.picos == 0 { Ok(clock.seconds.into()) } else { Err(Problem::TooPrecise) }
        }
        ColumnType::Timestamp { precision, zoned } => {
            let date = || {
                let is_bare = |date: &Moment| date.offset.is_none() && date.clock.is_none_or(Clock::is_midnight);
                moment(&conventions.date).ok().filter(is_bare)
            };
            // A stated pattern outranks the usual forms.
            let moment = match (&conventions.timestamp, &conventions.date) {
                (Some(pattern), _) => pattern.read(text).or_else(|problem| date().ok_or(problem)),
                (None, Some(_)) => date().map_or_else(|| conventions.usual_moment(text), Ok),
                (None, None) => Moment::read(text),
            }?;
            if zoned != moment.offset.is_some() {
                return Err(Problem::Zone);
            }
            let (micros, picos) = moment.instant(precision)?;
            *changed += u64::from(moment.clock.is_some_and(|clock| clock.seconds == SECONDS_PER_DAY));
            Ok(if ty.shape() == Shape::Wide { join_picos(micros, picos) } else { micros.into() })
        }
        _ => {
            let value = exact(ty, text, conventions).ok_or(Problem::Malformed)?.scaled(ty.scale())?;
            let (least, greatest) = ty.bounds().unwrap_or_default();
            if (least..=greatest).contains(&value) { Ok(value) } else { Err(Problem::OutOfRange) }
        }
    }
}
