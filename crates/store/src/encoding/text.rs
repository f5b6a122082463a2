//! Streams of strings that no dictionary covers: their lengths, then their bytes end to end.
//!
//! The bytes pass through up to two stages: FSST with the column's symbol table, and zstd, either
//! in full or as a Huffman coder alone. ANALYZE picks the quickest recipe that is nearly the
//! smallest. FSST runs across the ends of strings, which halves its time on short ones.

use std::borrow::Cow;
use std::cell::RefCell;
use std::sync::OnceLock;

use fsst::{Compressor, Decompressor, Symbol};
use longshore_core::Strings;
use longshore_core::simd::{Level, vectorized};
use zstd::zstd_safe::{CCtx, CParameter, DCtx};

use super::matcher::Matcher;
use super::symbols::{Planes, expand};
use super::wire::{Cursor, Put};
use super::{Encoding, ints};

const FSST: u8 = 1;
const ZSTD: u8 = 2;

/// Recipes are trained and tried on pieces of this size.
const PIECE: usize = 4096;
/// Fewer bytes are not worth a zstd frame.
const SHORT: usize = 96;
/// Fewer sampled bytes are not worth a symbol table.
const ENOUGH_TO_TRAIN: usize = 32 << 10;
/// The most bytes on which ANALYZE compares recipes.
const TRIAL: usize = 192 << 10;
/// A page tries zstd in full once its recipe does this much worse than it did on the sample.
const DRIFT: f64 = 1.4;

/// A zstd block takes at least four bytes, and holds at most 128 KB.
const MOST_INFLATION: usize = 32 << 10;

/// The second stage.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Finish {
    None = 0,
    Huffman = 1,
    #[default]
    Zstd = 2,
}

/// How a column's strings are compressed. Without ANALYZE it is zstd in full.
#[derive(Default)]
pub struct Recipe {
    symbols: Option<Box<SymbolTable>>,
    finish: Finish,
    /// Compressed size over plain size, on the sample.
    ratio: Option<f64>,
}

struct SymbolTable {
    symbols: [Symbol; 255],
    lengths: [u8; 255],
    count: usize,
    /// Its tables take 150 KB, and readers never need them.
    matcher: OnceLock<Box<Matcher>>,
    planes: OnceLock<Box<Planes>>,
}

impl SymbolTable {
    fn train(pieces: &Vec<&[u8]>) -> Self {
        let parts = Compressor::train(pieces).into_parts();
        Self {
            symbols: parts.symbols,
            lengths: parts.lengths,
            count: parts.n_symbols.into(),
            matcher: OnceLock::new(),
            planes: OnceLock::new(),
        }
    }

    fn compress(&self, plain: &[u8]) -> Vec<u8> {
        self.matcher.get_or_init(|| Matcher::new(&self.symbols[..self.count], &self.lengths)).compress(plain)
    }
}

thread_local! {
    static COMPRESSOR: RefCell<CCtx<'static>> = RefCell::new(CCtx::create());
    static DECOMPRESSOR: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
}

/// A zstd frame of `plain`, if that is smaller.
fn zstd_frame(plain: &[u8], finish: Finish) -> Option<Vec<u8>> {
    // With long matches and a tiny table zstd finds next to none, and only its Huffman coder works.
    let (least_match, table_bits) = match finish {
        _ if plain.len() < SHORT => return None,
        Finish::None => return None,
        Finish::Huffman => (7, 6),
        Finish::Zstd => (0, 0),
    };
    COMPRESSOR.with_borrow_mut(|context| {
        for parameter in
            [CParameter::CompressionLevel(1), CParameter::MinMatch(least_match), CParameter::HashLog(table_bits)]
        {
            context.set_parameter(parameter).ok()?;
        }
        let mut frame = Vec::with_capacity(zstd::zstd_safe::compress_bound(plain.len()));
        context.compress2(&mut frame, plain).ok()?;
        (frame.len() < plain.len()).then_some(frame)
    })
}

impl Recipe {
    /// The recipe that suits some stretches of a column's bytes.
    pub fn train(sample: &[&[u8]]) -> Self {
        let pieces: Vec<&[u8]> = sample.iter().flat_map(|stretch| stretch.chunks(PIECE)).collect();
        let trial: Vec<u8> = ints::probes(&pieces, TRIAL / PIECE).flatten().copied().take(TRIAL).collect();
        if trial.len() < ENOUGH_TO_TRAIN {
            return Self::default();
        }
        let symbols = Box::new(SymbolTable::train(&pieces));
        let codes = symbols.compress(&trial);
        let size = |bytes: &[u8], finish| zstd_frame(bytes, finish).map_or(bytes.len(), |frame| frame.len()) as f64;
        // The last number is what the recipe's slowness counts for, as a factor on its size.
        let recipes = [
            (false, Finish::None, trial.len() as f64, 0.95),
            (false, Finish::Huffman, size(&trial, Finish::Huffman), 1.0),
            (true, Finish::None, codes.len() as f64, 1.0),
            (true, Finish::Huffman, size(&codes, Finish::Huffman), 1.08),
            (false, Finish::Zstd, size(&trial, Finish::Zstd), 1.3),
        ];
        let best = recipes.into_iter().min_by(|a, b| (a.2 * a.3).total_cmp(&(b.2 * b.3)));
        let (with_symbols, finish, size, _) = best.unwrap_or(recipes[0]);
        Self { symbols: with_symbols.then_some(symbols), finish, ratio: Some(size / trial.len() as f64) }
    }

    /// What a string of the given length counts for against a code, in bits. Repeats that zstd finds
    /// are not credited in full, as codes are far quicker to write and to scan.
    pub fn bits(&self, length: f64) -> f64 {
        4.0 + 8.0 * length * self.ratio.unwrap_or(0.5).max(0.25)
    }

    pub fn store(&self, out: &mut Vec<u8>) {
        out.push(self.finish as u8);
        out.put_number(self.ratio.map_or(0, |ratio| 1 + (ratio * 1000.0) as u64));
        out.push(self.symbols.is_some().into());
        if let Some(table) = &self.symbols {
            out.put_bytes(&table.lengths[..table.count]);
            for (symbol, &length) in table.symbols.iter().zip(&table.lengths[..table.count]) {
                out.extend_from_slice(&symbol.to_u64().to_le_bytes()[..length.into()]);
            }
        }
    }

    pub fn restore(cursor: &mut Cursor) -> Option<Self> {
        let finish = *[Finish::None, Finish::Huffman, Finish::Zstd].get(usize::from(cursor.byte()?))?;
        let ratio = Some(cursor.number()?).filter(|&ratio| ratio > 0).map(|ratio| ratio as f64 / 1000.0);
        if cursor.byte()? == 0 {
            return Some(Self { symbols: None, finish, ratio });
        }
        let lengths = cursor.bytes()?;
        let mut table = SymbolTable {
            symbols: [Symbol::ZERO; 255],
            lengths: [0; 255],
            count: lengths.len(),
            matcher: OnceLock::new(),
            planes: OnceLock::new(),
        };
        table.lengths.get_mut(..lengths.len())?.copy_from_slice(lengths);
        for (symbol, &length) in table.symbols.iter_mut().zip(lengths) {
            let mut bytes = [0; 8];
            bytes.get_mut(..length.into())?.copy_from_slice(cursor.take(length.into())?);
            *symbol = Symbol::from_slice(&bytes);
        }
        Some(Self { symbols: Some(Box::new(table)), finish, ratio })
    }

    /// Appends a stream. No strings take no bytes.
    pub fn encode(&self, strings: &Strings, out: &mut Vec<u8>) -> Encoding {
        let mut lengths = vec![0; strings.len()];
        vectorized(
            #[inline(always)]
            || lengths.iter_mut().zip(strings.lengths()).for_each(|(wide, length)| *wide = length.into()),
        );
        ints::encode(&lengths, out);
        let plain = strings.joined();
        if plain.is_empty() {
            return Encoding::Constant;
        }
        let (mut stages, mut bytes) = (0, Cow::Borrowed(plain));
        if let Some(codes) =
            self.symbols.as_ref().map(|table| table.compress(plain)).filter(|codes| codes.len() < plain.len())
        {
            (stages, bytes) = (FSST, codes.into());
        }
        if let Some(frame) = zstd_frame(&bytes, self.finish) {
            (stages, bytes) = (stages | ZSTD, frame.into());
        }
        let mut finish = self.finish;
        let drifted = self.ratio.is_some_and(|ratio| bytes.len() as f64 > plain.len() as f64 * ratio * DRIFT);
        if drifted
            && self.finish != Finish::Zstd
            && let Some(frame) = zstd_frame(plain, Finish::Zstd).filter(|frame| frame.len() < bytes.len())
        {
            (stages, bytes, finish) = (ZSTD, frame.into(), Finish::Zstd);
        }
        out.push(stages);
        out.put_bytes(&bytes);
        match (stages, finish) {
            (0, _) => Encoding::Uncompressed,
            (ZSTD, Finish::Zstd) => Encoding::Zstd,
            (ZSTD, _) => Encoding::Huffman,
            _ => Encoding::Fsst,
        }
    }

    /// Reads a stream of `count` strings.
    pub fn decode(&self, cursor: &mut Cursor, count: usize) -> Option<Strings> {
        let (lengths, mut offsets, mut total, mut all_bits) =
            (ints::decode(cursor, count)?, vec![0; count + 1], 0i64, 0);
        for (end, length) in offsets[1..].iter_mut().zip(lengths) {
            (total, all_bits) = (total.wrapping_add(length), all_bits | length);
            *end = total as i32;
        }
        let total = ((total | all_bits) >> 31 == 0).then_some(total as usize)?;
        let (stages, stored) = if total == 0 { (0, &[][..]) } else { (cursor.byte()?, cursor.bytes()?) };
        let mut bytes = Cow::Borrowed(stored);
        if stages & ZSTD != 0 {
            let mut inflated = Vec::with_capacity(total.min(stored.len() * MOST_INFLATION));
            DECOMPRESSOR.with_borrow_mut(|context| context.decompress(&mut inflated, stored)).ok()?;
            bytes = inflated.into();
        }
        if stages & FSST != 0 {
            // FSST panics at a last escape that escapes nothing.
            let last_escapes = bytes.iter().rev().take_while(|&&code| code == fsst::ESCAPE_CODE).count();
            let table = self.symbols.as_ref().filter(|_| last_escapes.is_multiple_of(2))?;
            let planes = table.planes.get_or_init(|| Planes::new(&table.symbols, &table.lengths));
            bytes =
                expand(Level::best(), planes, &Decompressor::new(&table.symbols, &table.lengths), &bytes, total).into();
        }
        (bytes.len() == total).then(|| Strings { offsets: offsets.into(), bytes: bytes.into_owned().into() })
    }
}
