//! The proleptic Gregorian calendar, counted in days from 1970-01-01.

use std::ops::RangeInclusive;

/// Seconds in a day, and the value of TIME 24.00.00.
pub const SECONDS_PER_DAY: i64 = 86_400;
/// Microseconds in a second.
pub const MICROS_PER_SECOND: i64 = 1_000_000;
/// Microseconds in a day.
pub const MICROS_PER_DAY: i64 = SECONDS_PER_DAY * MICROS_PER_SECOND;
/// The days of the years 1 to 9999.
pub const DAYS: RangeInclusive<i64> = -719_162..=2_932_896;

/// Days from 0000-03-01 to 1970-01-01. Counting from March puts the leap day last.
const EPOCH_FROM_MARCH: i64 = 719_468;
const DAYS_PER_400_YEARS: i64 = 146_097;

/// The day number of a date in the years 1 to 9999, if that date exists.
pub fn day_number(year: u32, month: u32, day: u32) -> Option<i64> {
    let is_leap_year = year.is_multiple_of(4) && (!year.is_multiple_of(100) || year.is_multiple_of(400));
    let is_leap_day = is_leap_year && (month, day) == (2, 29);
    let (number, exists) = common_day_number(year, month, day - u32::from(is_leap_day));
    exists.then_some(i64::from(number) + i64::from(is_leap_day))
}

/// A day number, and whether the date exists in every year. Without branches, so that it vectorizes.
#[inline(always)]
pub fn common_day_number(year: u32, month: u32, day: u32) -> (i32, bool) {
    let length = if month == 2 { 28 } else { 30 + (month.wrapping_add(month >> 3) & 1) };
    let exists = (year.wrapping_sub(1) < 9999) & (month.wrapping_sub(1) < 12) & (day.wrapping_sub(1) < length);
    let (years, from_march) = if month < 3 { (year.wrapping_sub(1), month + 9) } else { (year, month - 3) };
    // The products and shifts divide by 100, and give the days before a month, within this range.
    let (years, from_march) = (years & 0x3FFF, from_march & 0xF);
    let (centuries, before_month) = ((years * 5243) >> 19, (from_march * 979 + 15) >> 5);
    let days = (years * 1461 / 4 - centuries + centuries / 4 + before_month).wrapping_add(day);
    ((days as i32).wrapping_sub(EPOCH_FROM_MARCH as i32 + 1), exists)
}

/// The year, month and day of a day number.
pub fn date_of(day_number: i64) -> (i64, u32, u32) {
    let (year, month, day) = common_date_of(day_number.rem_euclid(DAYS_PER_400_YEARS) as i32);
    (400 * day_number.div_euclid(DAYS_PER_400_YEARS) + i64::from(year), month, day)
}

/// The same for the years 1 to 9999. Without branches, so that it vectorizes.
#[inline(always)]
pub fn common_date_of(day_number: i32) -> (u32, u32, u32) {
    let quarter_days = (day_number.wrapping_add(EPOCH_FROM_MARCH as i32) as u32).wrapping_mul(4) | 3;
    let (century, in_century) =
        (quarter_days / DAYS_PER_400_YEARS as u32, (quarter_days % DAYS_PER_400_YEARS as u32) | 3);
    let (year, in_year) = (in_century / 1461, in_century % 1461 / 4);
    let from_march = (5 * in_year + 2) / 153;
    let day = in_year - (153 * from_march + 2) / 5 + 1;
    let in_next_year = from_march >= 10;
    let month = if in_next_year { from_march - 9 } else { from_march + 3 };
    (100 * century + year + u32::from(in_next_year), month, day)
}

/// A timestamp finer than microseconds as one number that sorts as time does.
pub fn join_picos(micros: i64, picos: u32) -> i128 {
    i128::from(micros) << 64 | i128::from(picos)
}

/// The microseconds of such a timestamp, and the picoseconds beyond them.
pub fn split_picos(timestamp: i128) -> (i64, u32) {
    ((timestamp >> 64) as i64, timestamp as u32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_date_follows_the_one_before_and_converts_back() {
        let mut expected = *DAYS.start();
        for year in 1..=9999 {
            for (month, day) in (1..=12).flat_map(|month| (1..=31).map(move |day| (month, day))) {
                if let Some(number) = day_number(year, month, day) {
                    assert_eq!((number, date_of(number)), (expected, (i64::from(year), month, day)));
                    expected += 1;
                }
            }
        }
        assert_eq!((expected - 1, day_number(1970, 1, 1)), (*DAYS.end(), Some(0)));
    }

    #[test]
    fn dates_that_do_not_exist_have_no_number() {
        for (year, month, day) in
            [(1900, 2, 29), (0, 2, 29), (0, 1, 1), (10_000, 1, 1), (2024, 0, 1), (2024, 99, 1), (2024, 4, 0)]
        {
            assert_eq!(day_number(year, month, day), None);
        }
    }
}
