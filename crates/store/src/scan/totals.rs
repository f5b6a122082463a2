//! Counts, sums and extremes in arrays that have a slot for each group.

use longshore_core::simd::vectorized;
use longshore_core::values::float_of;
use serde::{Deserialize, Serialize};

/// With so few slots, a vector pass for each beats adding row by row.
const FEW_SLOTS: usize = 12;

/// What is kept of a measure's values.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Function {
    /// How many are not NULL.
    Count,
    /// The sum of exact numbers.
    Sum,
    /// The sum of doubles.
    FloatSum,
    /// The least key.
    Least,
    /// The greatest key.
    Greatest,
}

/// One function's value for each slot.
#[derive(Clone, Debug)]
pub enum Total {
    /// Counts, or the keys of extremes.
    Ints(Vec<i64>),
    /// Exact sums.
    Wide(Vec<i128>),
    /// Sums of doubles.
    Floats(Vec<f64>),
}

/// The slot of each row. `None` puts all into the first.
pub type Slots<'a> = Option<&'a [u32]>;

/// Counts some rows.
pub fn count(counts: &mut [i64], slots: Slots, rows: usize) {
    match slots {
        None => counts[0] += rows as i64,
        Some(slots) if counts.len() <= FEW_SLOTS => vectorized(
            #[inline(always)]
            || {
                (0..).zip(counts).for_each(|(own, count)| {
                    *count += i64::from(slots.iter().map(|&slot| u32::from(slot == own)).sum::<u32>())
                })
            },
        ),
        Some(slots) => slots.iter().for_each(|&slot| counts[slot as usize] += 1),
    }
}

/// One slot's share of some values. Masks keep this free of branches.
#[inline(always)]
fn reduce_slot(slots: &[u32], values: &[i64], own: u32, neutral: i64, with: impl Fn(i64, i64) -> i64) -> i64 {
    let (length, mut total) = (slots.len().min(values.len()), neutral);
    for row in 0..length {
        let mask = -i64::from(slots[row] == own);
        total = with(total, values[row] & mask | neutral & !mask);
    }
    total
}

#[inline(always)]
fn reduce<T>(
    totals: &mut [T],
    slots: Slots,
    values: &[i64],
    neutral: i64,
    with: impl Fn(i64, i64) -> i64 + Copy,
    add: impl Fn(&mut T, i64),
) {
    match slots {
        None => add(
            &mut totals[0],
            vectorized(
                #[inline(always)]
                || values.iter().fold(neutral, |total, &value| with(total, value)),
            ),
        ),
        // The last slot's totals are never used.
        Some(slots) if totals.len() <= FEW_SLOTS => {
            (0..totals.len() as u32 - 1).zip(totals).for_each(|(own, total)| {
                let part = vectorized(
                    #[inline(always)]
                    move || reduce_slot(slots, values, own, neutral, with),
                );
                add(total, part);
            })
        }
        Some(slots) => slots.iter().zip(values).for_each(|(&slot, &value)| add(&mut totals[slot as usize], value)),
    }
}

impl Total {
    pub(super) fn new(function: Function, slots: usize) -> Self {
        match function {
            Function::Count => Self::Ints(Vec::new()),
            Function::Sum => Self::Wide(vec![0; slots]),
            Function::FloatSum => Self::Floats(vec![0.0; slots]),
            Function::Least => Self::Ints(vec![i64::MAX; slots]),
            Function::Greatest => Self::Ints(vec![i64::MIN; slots]),
        }
    }

    /// Takes values, none of which is NULL. `is_small` says that their sum fits 64 bits.
    pub(super) fn add(&mut self, function: Function, slots: Slots, values: &[i64], is_small: bool) {
        let slot = |row: usize| slots.map_or(0, |slots| slots[row] as usize);
        match (self, function) {
            (Self::Wide(sums), _) if is_small => {
                reduce(sums, slots, values, 0, i64::wrapping_add, |sum, part| *sum += i128::from(part))
            }
            (Self::Wide(sums), _) => {
                values.iter().enumerate().for_each(|(row, &value)| sums[slot(row)] += i128::from(value))
            }
            (Self::Floats(sums), _) if slots.is_none() => sums[0] += sum_of_floats(values),
            (Self::Floats(sums), _) => {
                values.iter().enumerate().for_each(|(row, &key)| sums[slot(row)] += float_of(key))
            }
            (Self::Ints(keys), Function::Least) => {
                reduce(keys, slots, values, i64::MAX, i64::min, |least, key| *least = key.min(*least))
            }
            (Self::Ints(keys), Function::Greatest) => {
                reduce(keys, slots, values, i64::MIN, i64::max, |most, key| *most = key.max(*most))
            }
            (Self::Ints(_), _) => {}
        }
    }

    /// Its values in some slots.
    pub(super) fn at(&self, slots: &[usize]) -> Self {
        match self {
            Self::Ints(values) => Self::Ints(slots.iter().map(|&slot| values[slot]).collect()),
            Self::Wide(values) => Self::Wide(slots.iter().map(|&slot| values[slot]).collect()),
            Self::Floats(values) => Self::Floats(slots.iter().map(|&slot| values[slot]).collect()),
        }
    }
}

fn sum_of_floats(keys: &[i64]) -> f64 {
    let ((blocks, rest), mut sums) = (keys.as_chunks::<32>(), [0.0; 32]);
    vectorized(
        #[inline(always)]
        || blocks.iter().for_each(|block| (0..32).for_each(|lane| sums[lane] += float_of(block[lane]))),
    );
    sums.into_iter().chain(rest.iter().map(|&key| float_of(key))).sum()
}
