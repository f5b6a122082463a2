use arrow_array::ArrayRef;
use arrow_buffer::NullBuffer;
use fastrand::Rng;
use longshore_core::values::{float_key, real_key};
use longshore_core::{Batch, Progress};

use super::*;
use crate::dictionary::table::TableDictionary;
use crate::encoding::BLOCK;
use crate::encoding::bitmap::Bitmap;

const TYPES: [ColumnType; 7] = [
    ColumnType::BigInt,
    ColumnType::Double,
    ColumnType::Real,
    ColumnType::Decimal { precision: 38, scale: 2 },
    ColumnType::timestamp(12),
    ColumnType::Varchar(1000),
    ColumnType::Varbinary(1000),
];

/// A column whose variety, skew, clustering and NULLs are all random. Columns of one `family`
/// draw on the same values.
fn column(random: &mut Rng, ty: ColumnType, rows: usize, family: u64) -> ArrayRef {
    let (variety, skew) = ([1.0, 5.0, 300.0, 1e9][random.usize(..4)], random.i32(1..6));
    let (stickiness, null_rate) =
        ([0.0, 0.0, 0.99][random.usize(..3)], [0.0, 0.0, 0.01, 0.5, 0.99, 1.0][random.usize(..6)]);
    let mut rank = 0;
    let draws: Vec<Rng> = (0..rows)
        .map(|_| {
            if random.f64() >= stickiness {
                rank = f64::powf(variety, random.f64().powi(skew)) as u64;
            }
            Rng::with_seed(rank.wrapping_mul(0x9E37_79B9_7F4A_7C15) ^ family)
        })
        .collect();
    let float = |draw: &mut Rng| {
        if family.is_multiple_of(2) && draw.u8(..) > 2 {
            f64::from(draw.i32(..) >> 12) / 100.0
        } else {
            f64::from_bits(draw.u64(..))
        }
    };
    let word = |draw: &mut Rng| ["a", "\0", "größe ", "warehouse", "0", "東"][draw.usize(..6)];
    let draws = draws.into_iter();
    let values = match (ty, ty.shape()) {
        (ColumnType::Double, _) => Values::Ints(draws.map(|mut draw| float_key(float(&mut draw))).collect()),
        (ColumnType::Real, _) => Values::Ints(draws.map(|mut draw| real_key(float(&mut draw) as f32)).collect()),
        (_, Shape::Ints) => Values::Ints(draws.map(|mut draw| draw.i64(..) >> (family % 64)).collect()),
        (_, Shape::Wide) => Values::Wide(draws.map(|mut draw| draw.i128(..) >> (family % 128)).collect()),
        (_, Shape::Strings) => {
            let longest = [1, 2, 3, 30][family as usize % 4];
            Values::Strings(
                draws
                    .map(|mut draw| (0..draw.usize(..=longest)).map(|_| word(&mut draw)).collect::<String>())
                    .collect(),
            )
        }
    };
    values.into_array(ty, Some((0..rows).map(|_| random.f64() >= null_rate).collect::<NullBuffer>())).unwrap()
}

#[test]
fn any_page_comes_back_under_any_dictionary_with_a_true_synopsis() {
    let (mut random, folder) = (Rng::with_seed(8), tempfile::tempdir().unwrap());
    let mut seen = std::collections::BTreeSet::new();
    for round in 0..210 {
        let (ty, family) = (TYPES[round % TYPES.len()], random.u64(..));
        let sample = Batch { types: vec![ty], columns: vec![column(&mut random, ty, 2000, family)], rows: 2000 };
        let path = folder.path().join(round.to_string());
        let (built, _) = TableDictionary::analyze(path.clone(), &[sample], 10.0, 1, &Progress::default()).unwrap();
        built.write().unwrap();
        let (stored, mut encoder) = (TableDictionary::at(path, 1), PageEncoder::default());
        for (rows, dictionary) in [(1, &built), (3000, &built), (100, &stored), (2048, &stored)] {
            let (array, mut bytes) = (column(&mut random, ty, rows, family), Vec::new());
            let summary = encoder.encode(ty, &array, dictionary.column(0).unwrap(), &mut bytes);
            let page = Page::open(bytes.into(), ty, rows, stored.column(0).unwrap()).unwrap();
            let decoded = page.array(&Bitmap::full(rows)).unwrap();
            assert_eq!(decoded.to_data(), array.to_data(), "{ty} as {:?}", summary.encoding);
            seen.insert(summary.encoding);

            let keys = synopsis::keys(ty, &Values::of(ty, &array));
            for (block, bounds) in page.synopsis(summary.bounds).unwrap().into_iter().enumerate() {
                let valid = (block * BLOCK..rows).take(BLOCK).filter(|&row| array.is_valid(row)).map(|row| keys[row]);
                assert_eq!(valid.clone().min().zip(valid.max()).unwrap_or(summary.bounds), bounds);
            }
        }
    }
    use Encoding as E;
    for encoding in [
        E::Nulls,
        E::TableDictionary,
        E::PageDictionary,
        E::Constant,
        E::Frame,
        E::Runs,
        E::Alp,
        E::FloatBits,
        E::Fsst,
        E::Zstd,
    ] {
        assert!(seen.contains(&encoding), "no page took {encoding:?}");
    }
}
