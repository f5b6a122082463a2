//! A fuzzer's way to the decoders of pages and dictionaries, which checksums keep a damaged file from reaching.

use std::convert::Infallible;

use arrow_array::ArrayRef;
use arrow_buffer::NullBuffer;
use longshore_core::values::{float_key, real_key};
use longshore_core::{Batch, ColumnType, Shape, Values};

use crate::Ranges;
use crate::dictionary::table::{ColumnDictionary, analyze_column};
use crate::encoding::bitmap::Bitmap;
use crate::encoding::select;
use crate::encoding::wire::Cursor;
use crate::page::{Page, PageEncoder, synopsis};

const TYPES: [ColumnType; 5] = [
    ColumnType::BigInt,
    ColumnType::Double,
    ColumnType::Real,
    ColumnType::Decimal { precision: 38, scale: 0 },
    ColumnType::Varbinary(1000),
];

/// Each cell fills a run of rows, in turn, and the step makes its value drift. An empty cell is NULL.
fn column(ty: ColumnType, cells: &[&[u8]], rows: usize, run: usize, step: u8) -> ArrayRef {
    let cell = |row: usize| cells[row / run % cells.len()];
    let drift = |row: usize| row * usize::from(step) / 64;
    let number = |row| {
        cell(row)
            .iter()
            .fold(0i128, |number, &byte| number << 8 ^ i128::from(byte as i8))
            .wrapping_add(drift(row) as i128)
    };
    let key = |row| match (ty, number(row) as i64) {
        (ColumnType::Double, short) if cell(row).len() < 8 => float_key(short as f64 / 100.0),
        (ColumnType::Real, short) if cell(row).len() < 4 => real_key(short as f32 / 100.0),
        (ColumnType::Real, bits) => i64::from(bits as i32),
        (_, bits) => bits,
    };
    let text = |row| [&cell(row)[..cell(row).len().min(99)], drift(row).to_string().as_bytes()].concat();
    let values = match ty.shape() {
        Shape::Ints => Values::Ints((0..rows).map(key).collect()),
        Shape::Wide => Values::Wide((0..rows).map(number).collect()),
        Shape::Strings => Values::Strings((0..rows).map(text).collect()),
    };
    let valid: NullBuffer = (0..rows).map(|row| !cell(row).is_empty()).collect();
    values.into_array(ty, Some(valid)).expect("the values have their type's shape")
}

/// Those of some rows whose key is in some ranges, by each means that a page has.
fn tested(page: &Page, ty: ColumnType, rows: &Bitmap, ranges: &Ranges) -> Vec<Option<Bitmap>> {
    let test = |values: Values| Ok::<_, Infallible>(select::among(&synopsis::keys(ty, &values), ranges));
    let mut outcomes = vec![page.with_values(rows, test).and_then(Result::ok)];
    outcomes.extend(page.is_packed().then(|| page.within(rows, ranges)));
    if let Some((dictionary, _)) = page.dictionary() {
        let Ok(passes) = test(dictionary.entries().clone().into_values_of(ty));
        let passing = dictionary.passing_codes(passes.into_arrow().iter().collect());
        outcomes.push(page.codes(rows).and(page.with_codes(rows, &passing, test)).and_then(Result::ok));
    }
    outcomes
}

/// Encodes a page, which must give back its values and pass the same rows as they do. Then it damages the page and
/// its dictionary, and reads them in every way again.
///
/// An input has a byte each for the type, the rows in sixteens and their rest, the run, the step, the sampled share and
/// the wanted rows. Then come a count of changed bytes, each with its place in two more, and cells with commas between.
///
/// # Panics
///
/// At a fault of an encoder or a decoder.
pub fn fuzz(input: &[u8]) {
    let Some((&[ty, sixteens, rest, run, step, sampled, mask, changes], input)) = input.split_first_chunk() else {
        return;
    };
    let Some((changes, cells)) = input.split_at_checked(3 * usize::from(changes % 8)) else { return };
    let (ty, rows) = (TYPES[usize::from(ty) % TYPES.len()], 1 + 16 * usize::from(sixteens) + usize::from(rest % 16));
    let cells: Vec<_> = cells.split(|&byte| byte == b',').collect();
    let array = column(ty, &cells, rows, 1 + usize::from(run.saturating_sub(128)), step.saturating_sub(128));
    let sample = Batch::of_one(ty, array.slice(0, rows * usize::from(sampled) / 255));
    let (built, _) = analyze_column(&[sample], 0, 10.0).expect("one batch has one type");
    let mut bytes = Vec::new();
    built.store(&mut bytes);
    let page_start = bytes.len();
    let summary = PageEncoder::default().encode(ty, &array, &built, &mut bytes);

    let wanted = Bitmap::new(vec![u64::from_le_bytes([!mask; 8]); rows.div_ceil(64)], rows);
    let keys = synopsis::keys(ty, &Values::of(ty, &array));
    let ranges = Ranges::of([(keys[0].into(), keys[rows / 2].into()), (keys[rows - 1].into(), keys[rows - 1].into())]);
    let read = |bytes: &[u8]| {
        let dictionary = ColumnDictionary::restore(&mut Cursor(&bytes[..page_start]))?;
        let page = Page::open(bytes[page_start..].to_vec().into(), ty, rows, &dictionary)?;
        let passed = tested(&page, ty, &wanted, &ranges);
        Some((page.array(&wanted), page.synopsis(summary.bounds).is_some(), passed))
    };

    let (decoded, has_synopsis, passed) = read(&bytes).expect("a whole page opens");
    let kept = arrow_select::filter::filter(&array, &wanted.clone().into_arrow().into()).ok();
    // Arrow compares the bits of floats here, so NaN equals itself.
    assert_eq!(decoded.map(|array| array.to_data()), kept.map(|array| array.to_data()));
    let passing = select::among(&keys, &ranges).and(&crate::page::dense(ty, &array).0).and(&wanted);
    assert!(has_synopsis && passed.iter().all(|passed| passed.as_ref() == Some(&passing)), "{ty} as {summary:?}");

    for &[low, high, byte] in changes.as_chunks().0 {
        let place = usize::from(u16::from_le_bytes([low, high])) % bytes.len();
        bytes[place] = byte;
    }
    read(&bytes);
}

#[cfg(test)]
mod tests {
    #[test]
    fn pages_pass_the_rows_that_their_values_do_and_damaged_ones_cause_no_panic() {
        let mut random = fastrand::Rng::with_seed(11);
        for _ in 0..600 {
            let (commas, kinds) = (random.u8(2..12), random.u8(1..));
            let mut input: Vec<_> = (0..32).map(|_| random.u8(..)).collect();
            input.extend(
                (0..random.usize(..900)).map(|_| if random.u8(..commas) == 0 { b',' } else { random.u8(..=kinds) }),
            );
            super::fuzz(&input);
        }
    }
}
