//! Turning text into FSST codes, in half the instructions that the `fsst` crate's compressor takes. That is the plain twin.
//!
//! The next symbol is the one of three or more bytes that a hash of those points to, if it fits, and else what a table
//! has for the next two bytes. Each step waits for the one before, so several stretches of the text advance in turn.

#![allow(unsafe_code)]

use std::hint::select_unpredictable;

use fsst::{ESCAPE_CODE, Symbol};

const LANES: usize = 5;
/// Text is taken in stretches whose codes stay in the processor's cache, and a short one in one lane.
const STRETCH: usize = 128 << 10;
const SHORTEST_LANE: usize = 256;
const SLOT_BITS: u32 = 14;

/// A code, the bytes that it stands for from bit 8 on, and as the top bit whether it is an escape.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(transparent)]
struct Step(u16);

impl Step {
    const ESCAPE: Self = Self(1 << 15 | 1 << 8 | ESCAPE_CODE as u16);

    #[inline(always)]
    fn bytes_read(self) -> usize {
        usize::from(self.0 >> 8 & 0xF)
    }

    #[inline(always)]
    fn bytes_written(self) -> usize {
        1 + usize::from(self.0 >> 15)
    }
}

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Matcher {
    /// For each code its symbol, a mask of that one's bytes, and its step. The escape's symbol fits nothing.
    symbols: [u64; 256],
    masks: [u64; 256],
    steps: [Step; 256],
    /// The code for each hash.
    slots: [u8; 1 << SLOT_BITS],
    by_byte: [Step; 256],
    by_pair: [Step; 1 << 16],
    factor: u64,
}

/// The factor is a multiple of 256, so that only three bytes count.
#[inline(always)]
fn slot_of(word: u64, factor: u64) -> usize {
    ((word as u32).wrapping_mul(factor as u32) >> (32 - SLOT_BITS)) as usize
}

impl Matcher {
    /// Symbols of no or too many bytes, as a damaged table may have, are left out.
    pub fn new(symbols: &[Symbol], lengths: &[u8]) -> Box<Self> {
        let mut own: Box<Self> = bytemuck::zeroed_box();
        let of_length = |wanted: std::ops::RangeInclusive<u8>| {
            let all =
                symbols.iter().zip(lengths).zip(0..ESCAPE_CODE).filter(move |((_, length), _)| wanted.contains(length));
            all.map(|((symbol, &length), code)| (symbol.to_u64(), Step(u16::from_le_bytes([code, length]))))
        };
        own.by_byte.fill(Step::ESCAPE);
        of_length(1..=1).for_each(|(symbol, step)| own.by_byte[usize::from(symbol as u8)] = step);
        own.by_pair.as_chunks_mut().0.fill(own.by_byte);
        of_length(2..=2).for_each(|(symbol, step)| own.by_pair[usize::from(symbol as u16)] = step);

        let slots_used = |factor: &u64| {
            let mut slots = Vec::from_iter(of_length(3..=8).map(|(symbol, _)| slot_of(symbol, *factor)));
            slots.sort_unstable();
            slots.chunk_by(usize::eq).count()
        };
        own.factor = (0..16).map(|seed| (crate::keys::mix(seed, 0) | 1) << 8).max_by_key(slots_used).unwrap_or(0);
        own.slots.fill(ESCAPE_CODE);
        own.symbols.fill(1);
        for (symbol, step) in of_length(3..=8) {
            let code = usize::from(step.0 as u8);
            own.slots[slot_of(symbol, own.factor)] = code as u8;
            (own.symbols[code], own.masks[code], own.steps[code]) =
                (symbol, u64::MAX >> (64 - 8 * step.bytes_read()), step);
        }
        own
    }

    #[inline(always)]
    fn step(&self, word: u64) -> Step {
        let code = usize::from(self.slots[slot_of(word, self.factor)]);
        let fits = word & self.masks[code] == self.symbols[code];
        select_unpredictable(fits, self.steps[code], self.by_pair[usize::from(word as u16)])
    }

    /// The codes of some text.
    pub fn compress(&self, text: &[u8]) -> Vec<u8> {
        let (mut codes, mut outputs) = (Vec::with_capacity(text.len()), [const { Vec::new() }; LANES]);
        for stretch in text.chunks(STRETCH) {
            let mut pieces = stretch.chunks(stretch.len().div_ceil(LANES).max(SHORTEST_LANE));
            let mut rests: [&[u8]; LANES] = std::array::from_fn(|_| pieces.next().unwrap_or_default());
            self.advance(&mut rests, &mut outputs);
            for (rest, output) in rests.iter_mut().zip(&mut outputs) {
                self.advance(std::array::from_mut(rest), std::array::from_mut(output));
                self.finish(rest, output);
                codes.append(output);
            }
        }
        codes
    }

    /// Takes steps in each lane until one has less than a word left.
    fn advance<const N: usize>(&self, rests: &mut [&[u8]; N], outputs: &mut [Vec<u8>; N]) {
        while let Some(steps @ 1..) = rests.iter().map(|rest| rest.len() / 8).min() {
            outputs.iter_mut().for_each(|output| output.reserve(2 * steps));
            let mut from = rests.map(<[u8]>::as_ptr);
            let mut to = outputs.each_mut().map(|output| output.spare_capacity_mut().as_mut_ptr().cast::<u8>());
            // SAFETY: a step reads eight bytes and writes two, and moves on by no more. Each lane has that much for all
            // its steps, and every byte that it has moved past has been written.
            unsafe {
                for _ in 0..steps {
                    for lane in 0..N {
                        let word = u64::from_le(from[lane].cast::<u64>().read_unaligned());
                        let step = self.step(word);
                        to[lane].write(step.0 as u8);
                        to[lane].add(1).write(word as u8);
                        (from[lane], to[lane]) =
                            (from[lane].add(step.bytes_read()), to[lane].add(step.bytes_written()));
                    }
                }
                for lane in 0..N {
                    rests[lane] = &rests[lane][from[lane].addr() - rests[lane].as_ptr().addr()..];
                    outputs[lane].set_len(to[lane].addr() - outputs[lane].as_ptr().addr());
                }
            }
        }
    }

    /// The same for less than a word.
    fn finish(&self, mut rest: &[u8], output: &mut Vec<u8>) {
        while let Some(&first) = rest.first() {
            let step = self.step(rest.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)));
            let step = if step.bytes_read() > rest.len() { self.by_byte[usize::from(first)] } else { step };
            output.extend_from_slice(&[step.0 as u8, first][..step.bytes_written()]);
            rest = &rest[step.bytes_read()..];
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn codes_expand_to_the_text_and_are_as_few_as_the_crates() {
        let mut random = fastrand::Rng::with_seed(9);
        let words = ["the ", "quick", "größenwahn ", "a", "0123456789", "\0\0\0", "a\0"];
        for length in [0, 1, 7, 8, 9, 255, 257, 1281, 5000, STRETCH + 3].into_iter().chain(20..60) {
            let mut text = Vec::new();
            (0..length.max(3000)).for_each(|_| text.extend(words[random.usize(..words.len())].bytes()));
            let compressor = fsst::Compressor::train(&vec![&text[..5000]]);
            text.truncate(length);
            (0..length / 50).for_each(|_| text[random.usize(..length)] = random.u8(..));
            let count = compressor.n_symbols();
            let codes = Matcher::new(&compressor.symbol_table()[..count], compressor.symbol_lengths()).compress(&text);
            assert_eq!(compressor.decompressor().decompress(&codes), text);
            assert!(codes.len() <= compressor.compress(&text).len() * 101 / 100 + 30, "{length}");
        }
    }
}
