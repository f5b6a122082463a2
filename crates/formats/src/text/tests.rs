use fastrand::Rng;
use longshore_core::ColumnType::{self, *};
use longshore_core::MAX_VARCHAR_LENGTH;

use super::column::Leeway;
use super::*;

const MONEY: ColumnType = Decimal { precision: 5, scale: 2 };
const ZONED: ColumnType = Timestamp { precision: 6, zoned: true };
const TEXT: ColumnType = Varchar(MAX_VARCHAR_LENGTH);

/// The cells as one stretch, with room around them for whole words.
fn stretch(cells: &[impl AsRef<str>]) -> (Vec<u8>, Vec<Span>) {
    let mut data = vec![b'9'; 32];
    let span = |cell: &str| {
        data.extend(cell.bytes().chain(*b"7.-"));
        Span::new(data.len() - 3 - cell.len(), cell.len(), false)
    };
    let spans = cells.iter().map(AsRef::as_ref).map(span).collect();
    data.extend([b'9'; 32]);
    (data, spans)
}

fn read_all(
    ty: ColumnType,
    cells: &[impl AsRef<str>],
    conventions: &Conventions,
    leeway: Leeway,
) -> Vec<Result<Option<String>, Problem>> {
    let ((data, spans), mut builder, mut faults) = (stretch(cells), ColumnBuilder::new(ty, true), Vec::new());
    let cells = Cells { data: &data, spans: &spans, doubled: None, is_utf8: true, conventions };
    builder.append_with(&cells, leeway, &mut faults, &mut |_, _| {});
    let (array, plain) = (builder.finish().unwrap(), Conventions::PLAIN);
    let printer = Printer::new(ty, &array, &plain);
    (0..spans.len())
        .map(|row| {
            faults.iter().find(|fault| fault.row == row).map_or(Ok(printer.text(row)), |fault| Err(fault.problem))
        })
        .collect()
}

#[track_caller]
fn check(conventions: &Conventions, cases: &[(ColumnType, &str, Result<&str, Problem>)]) {
    for &(ty, cell, expected) in cases {
        assert_eq!(
            read_all(ty, &[cell], conventions, Leeway::Full),
            [expected.map(|text| Some(text.into()))],
            "{cell:?} as {ty}"
        );
    }
}

#[test]
fn numbers_are_exact_or_rejected() {
    let nines = "9".repeat(38);
    check(
        &Conventions::PLAIN,
        &[
            (MONEY, "1.005", Err(Problem::TooPrecise)),
            (MONEY, "1.500", Ok("1.50")),
            (MONEY, "+011.99", Ok("11.99")),
            (MONEY, "-.5", Ok("-0.50")),
            (MONEY, " 25e-1 ", Ok("2.50")),
            (MONEY, "1000", Err(Problem::OutOfRange)),
            (MONEY, "1,5", Err(Problem::Malformed)),
            (MONEY, ".", Err(Problem::Malformed)),
            (Integer, "7.0", Ok("7")),
            (Integer, "7.5", Err(Problem::TooPrecise)),
            (Integer, "1e99999999999999999999", Err(Problem::OutOfRange)),
            (SmallInt, "-32768", Ok("-32768")),
            (SmallInt, "32768", Err(Problem::OutOfRange)),
            (BigInt, "-9223372036854775808", Ok("-9223372036854775808")),
            (BigInt, "18446744073709551617", Err(Problem::OutOfRange)),
            (Decimal { precision: 19, scale: 2 }, "12345678901234567.89", Ok("12345678901234567.89")),
            (Decimal { precision: 38, scale: 0 }, &format!("{nines}.000"), Ok(&nines)),
            (Decimal { precision: 38, scale: 0 }, &format!("{nines}.001"), Err(Problem::TooPrecise)),
            (Decimal { precision: 38, scale: 0 }, &format!("{nines}9"), Err(Problem::OutOfRange)),
            (Double, "4.789928258849588", Ok("4.789928258849588")),
            (Double, "-8.59635150000000E+001", Ok("-85.963515")),
            (Double, "-0.0", Ok("-0.0")),
            (Double, "-inf", Ok("-Infinity")),
            (Double, "1e400", Err(Problem::OutOfRange)),
            (Real, "1e-60", Err(Problem::OutOfRange)),
            (DecFloat { digits: 16 }, "1.10", Ok("1.10")),
            (DecFloat { digits: 16 }, "1.0000000000000001", Err(Problem::TooPrecise)),
            (DecFloat { digits: 34 }, "-sNaN", Ok("-sNaN")),
        ],
    );
    check(
        &Conventions { point: b',', ..Conventions::PLAIN },
        &[
            (MONEY, "8,25", Ok("8.25")),
            (MONEY, "1.234", Err(Problem::Malformed)),
            (Double, "1,5e3", Ok("1500.0")),
            (Double, "1.234", Err(Problem::Malformed)),
        ],
    );
}

#[test]
fn dates_and_times_are_exact_or_rejected() {
    let (micros, picos) = (ColumnType::timestamp(6), ColumnType::timestamp(12));
    check(
        &Conventions::PLAIN,
        &[
            (Date, "20240229", Ok("2024-02-29")),
            (Date, "2023-02-29", Err(Problem::NoSuchMoment)),
            (Date, "0000-01-01", Err(Problem::NoSuchMoment)),
            (Date, "7.3.2024", Ok("2024-03-07")),
            (Date, "07-MAR-2024", Ok("2024-03-07")),
            (Date, "March 7, 2024", Ok("2024-03-07")),
            (Date, "03/07/2024", Err(Problem::DayOrMonth)),
            (Date, "2024-03-07 00:00:00", Ok("2024-03-07")),
            (Date, "2024-03-07 00:00:01", Err(Problem::TooPrecise)),
            (Time, "24.00.00", Ok("24:00:00")),
            (Time, "24:00:01", Err(Problem::NoSuchMoment)),
            (Time, "12:05 AM", Ok("00:05:00")),
            (Time, "10:00:00.5", Err(Problem::TooPrecise)),
            (micros, "2031-03-31-24.00.00", Ok("2031-04-01 00:00:00.000000")),
            (micros, "9999-12-31-24.00.00", Err(Problem::OutOfRange)),
            (micros, "2030-05-06T07:08:09.000321000", Ok("2030-05-06 07:08:09.000321")),
            (micros, "2030-05-06 07:08:09.0003211", Err(Problem::TooPrecise)),
            (micros, "2030-05-06 07:08:09Z", Err(Problem::Zone)),
            (ColumnType::timestamp(9), "9999-01-02-03.04.05", Ok("9999-01-02 03:04:05.000000000")),
            (picos, "0001-01-01-00.00.00.000000000001", Ok("0001-01-01 00:00:00.000000000001")),
            (ZONED, "2030-05-06 00:08:09+05:30", Ok("2030-05-05 18:38:09.000000+00:00")),
            (ZONED, "2030-05-06 00:08:09", Err(Problem::Zone)),
        ],
    );
    let (date, timestamp) = ("MM/DD/YYYY".parse().ok(), "DDMMYYYY H:MM:SS.UUU TT".parse().ok());
    check(
        &Conventions { date, timestamp, ..Conventions::PLAIN },
        &[
            (Date, "3/7/2024", Ok("2024-03-07")),
            (Date, "13/07/2024", Err(Problem::NoSuchMoment)),
            (micros, "07032024 1:02:03.45 PM", Ok("2024-03-07 13:02:03.450000")),
        ],
    );
}

#[test]
fn strings_are_exact_or_rejected() {
    check(
        &Conventions::PLAIN,
        &[
            (Char(2), "Öl   ", Ok("Öl")),
            (Varchar(2), "東京", Ok("東京")),
            (Varchar(2), "ab ", Err(Problem::TooLong(3))),
            (Binary(3), "0x0aFF", Ok("0AFF00")),
            (BitChar(2), "41", Ok("4120")),
            (Varbinary(9), "abc", Err(Problem::Malformed)),
        ],
    );
}

/// A spelling of a number, date or time, often with one character changed.
fn nearly_valid(random: &mut Rng, kind: usize, longest: usize) -> String {
    let mut digits = |most: usize| (0..random.usize(..=most)).map(|_| random.digit(10)).collect::<String>();
    let (whole, places, fraction) = (digits(longest), digits(longest / 2), digits(7));
    let date = format!("{:04}-{:02}-{:02}", random.u32(..10_000), random.u32(..14), random.u32(..33));
    let time = format!("{:02}:{:02}:{:02}", random.u32(..26), random.u32(..62), random.u32(..62))
        .replace(':', [":", "."][random.usize(..2)]);
    let mut pick = |options: &[&'static str]| options[random.usize(..options.len())];
    let mut text = match kind {
        0 => format!("{}{whole}", pick(&["", "", "-", "+"])),
        1 => {
            let exponent = pick(&["e7", "E-011", "e+22", "e-250", "e300", "e", "E-", "e1e1", "e0000012", "e-00000012"]);
            let exponent = if longest.is_multiple_of(2) { "" } else { pick(&["", exponent]) };
            format!("{}{whole}{}{places}{exponent}", pick(&["", "", "-", "+"]), pick(&[".", ".", ""]))
        }
        2 => date.replace('-', if longest > 8 { "-" } else { "" }),
        3 => time,
        4 => format!(
            "{date}{}{time}{}{fraction}{}",
            pick(&[" ", "T", "-"]),
            pick(&[".", ".", ""]),
            pick(&["", "", "Z", "+00:00"])
        ),
        _ => pick(&["true", "FALSE", "t", "F", "1", "0", "no", "\u{11}"]).into(),
    };
    if !text.is_empty() && random.u8(..4) == 0 {
        let at = random.usize(..text.len());
        text.replace_range(at..=at, ["0", ".", "-", "/", ":", " ", "é", ""][random.usize(..8)]);
    }
    text
}

#[test]
fn quick_readers_agree_with_the_general_ones() {
    let (mut random, conventions) = (Rng::with_seed(13), Conventions::PLAIN);
    let decimal = |precision, scale| Decimal { precision, scale };
    let kinds: [&[ColumnType]; 6] = [
        &[SmallInt, Integer, BigInt],
        &[MONEY, decimal(18, 0), decimal(18, 9), decimal(38, 4), decimal(38, 19), decimal(38, 30), Double],
        &[Date],
        &[Time],
        &[
            ColumnType::timestamp(0),
            ColumnType::timestamp(3),
            ColumnType::timestamp(6),
            ColumnType::timestamp(12),
            ZONED,
        ],
        &[Boolean],
    ];
    for (kind, longest) in (0..kinds.len()).flat_map(|kind| [2, 3, 4, 9, 14, 17, 26].map(|longest| (kind, longest))) {
        let cells: Vec<_> = (0..500).map(|_| nearly_valid(&mut random, kind, longest)).collect();
        for &ty in kinds[kind] {
            let general = read_all(ty, &cells, &conventions, Leeway::None);
            for leeway in [
                Leeway::Full,
                Leeway::Printed {
                    greatest: u64::MAX,
                    digits: (9, 9),
                    takes_exponents: true,
                    as_printed: longest % 2 == 0,
                },
            ] {
                for ((quick, general), cell) in
                    read_all(ty, &cells, &conventions, leeway).iter().zip(&general).zip(&cells)
                {
                    assert_eq!(quick, general, "{cell:?} as {ty}");
                }
            }
        }
    }
}

#[test]
fn long_decimals_become_the_nearest_double_even_beside_a_tie() {
    let mut random = Rng::with_seed(16);
    let near_tie = |random: &mut Rng| {
        // Doubles of this size are whole numbers, so each half is a tie.
        let places = random.usize(1..=3);
        let scaled = (2 * random.u64(1 << 52..(1 << 52) + (1 << 44)) + 1) * 5 * 10u64.pow(places as u32 - 1)
            + random.u64(..3)
            - 1;
        format!("{}.{:0places$}", scaled / 10u64.pow(places as u32), scaled % 10u64.pow(places as u32))
    };
    let cell = |random: &mut Rng| match random.u8(..5) {
        0 => near_tie(random),
        3 => format!("{:e}", f64::from_bits(random.u64(..f64::MAX.to_bits()))),
        4 => format!("{}e{}", random.u64(..) >> random.u32(..64), random.i32(-280..280)),
        1 => format!("{}", random.u64(..) >> random.u32(..12)),
        _ => format!("{:?}", random.f64() * 10f64.powi(random.i32(-2..16))),
    };
    let cells: Vec<_> = (0..60_000).map(|_| cell(&mut random)).collect();
    for (read, cell) in read_all(Double, &cells, &Conventions::PLAIN, Leeway::Full).into_iter().zip(&cells) {
        assert_eq!(read.unwrap().unwrap().parse::<f64>(), cell.parse::<f64>(), "{cell}");
    }
}

/// The type of cells that arrive one stretch at a time.
fn inferred(stretches: &[&[&str]]) -> ColumnType {
    let (conventions, mut known) = (Conventions::PLAIN, Evidence::default());
    for cells in stretches {
        let (data, spans) = stretch(cells);
        loop {
            let mut builder = InferringBuilder::new(known, false);
            builder.append(
                &Cells { data: &data, spans: &spans, doubled: None, is_utf8: true, conventions: &conventions },
                &mut Vec::new(),
            );
            builder.finish().unwrap();
            if !std::mem::replace(&mut known, builder.evidence).is_outdated_by(known) {
                break;
            }
        }
    }
    known.ty()
}

#[test]
fn inference_loses_nothing_in_any_order() {
    let decimal = |precision, scale| Decimal { precision, scale };
    let cases: [(&[&str], ColumnType); 22] = [
        (&["1", "-20", "", " "], BigInt),
        (&["1", "007"], TEXT),
        (&["1", "+4930123"], TEXT),
        (&["1", "2.50", "0.125"], decimal(18, 3)),
        (&["+011.99", "-000.50"], decimal(18, 2)),
        (&["1.5", "01.5"], TEXT),
        (&["1", "9223372036854775808"], decimal(38, 0)),
        (&["123456789012345", "0.12345"], Double),
        (&["123456789012345678", "0.5"], decimal(38, 1)),
        (&["0.30000000000000004", "12.5", "1e-07", "NaN"], Double),
        (&["0.30000000000000005", "12.5"], decimal(38, 17)),
        (&["9007199254740993", "1e3"], TEXT),
        (&["1", "12e45678"], TEXT),
        (&["true", "FALSE"], Boolean),
        (&["true", "1"], TEXT),
        (&["2024-01-02", "2024-02-29"], Date),
        (&["2024-01-02", "2024-02-30"], TEXT),
        (&["2024-01-02", "2024-01-02T03:04:05.1234567"], ColumnType::timestamp(9)),
        (&["2024-01-02 03:04:05Z", "2024-01-02 03:04:05+00:00"], ZONED),
        (&["2024-01-02 03:04:05Z", "2024-01-02 03:04:05+01:00"], TEXT),
        (&["03:04:05", "24:00:00"], Time),
        (&["01/02/2024", ""], TEXT),
    ];
    for (cells, expected) in cases {
        let singly: Vec<_> = cells.chunks(1).collect();
        let backwards: Vec<_> = cells.chunks(1).rev().collect();
        assert_eq!([inferred(&[cells]), inferred(&singly), inferred(&backwards)], [expected; 3], "{cells:?}");
    }
}

#[test]
fn printed_doubles_are_known_to_survive() {
    let mut random = Rng::with_seed(14);
    for _ in 0..5000 {
        let double = random.f64() * 10f64.powi(random.i32(-30..30));
        for text in [format!("{double:?}"), format!("{double:.16e}"), format!("{double:.18e}")] {
            assert!(number::Number::read(text.as_bytes(), b'.').unwrap().survives_as(double), "{text}");
        }
    }
}

#[test]
fn inference_passes_over_no_number_that_its_double_changes() {
    let mut random = Rng::with_seed(17);
    let cell = |_| match (random.f64() * 10f64.powi(random.i32(-20..20)), random.usize(13..19)) {
        (double, 13) => format!("{double:?}"),
        (double, places) => format!("{double:.places$e}").replacen("3e", "4e", 1).replacen("7e", "9e", 1),
    };
    let cells = Vec::from_iter((0..20_000).map(cell));
    let ((data, spans), conventions, mut seen) = (stretch(&cells), &Conventions::PLAIN, Vec::new());
    let leeway = Leeway::Printed { greatest: 0, digits: (30, 30), takes_exponents: true, as_printed: false };
    let all = Cells { data: &data, spans: &spans, doubled: None, is_utf8: true, conventions };
    ColumnBuilder::new(Double, true).append_with(&all, leeway, &mut Vec::new(), &mut |span, _| seen.push(span.start()));
    for (cell, _) in cells.iter().zip(&spans).filter(|(_, span)| seen.binary_search(&span.start()).is_err()) {
        assert!(number::Number::read(cell.as_bytes(), b'.').unwrap().survives_as(cell.parse().unwrap()), "{cell}");
    }
    assert!((1000..4000).contains(&seen.len()), "{}", seen.len());
}
