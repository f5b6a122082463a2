//! Taking the padding off cells, a word of 64 cells at a time.

use longshore_core::simd::{vectorized, words_at};

use super::Span;
use super::quick::LANES;

/// Shortens each span by the `pad` bytes that it ends in.
pub fn trim_end(data: &[u8], spans: &mut [Span], pad: u8) {
    trim::<true>(data, spans, pad);
}

/// Shortens each span by the `pad` bytes that it starts with.
pub fn trim_start(data: &[u8], spans: &mut [Span], pad: u8) {
    trim::<false>(data, spans, pad);
}

#[inline(always)]
fn shortened<const END: bool>(span: Span, by: usize) -> Span {
    Span::new(span.start() + if END { 0 } else { by }, span.length() - by, span.is_quoted())
}

fn plain<const END: bool>(data: &[u8], spans: &mut [Span], pad: u8) {
    for span in spans {
        let (bytes, is_pad) = (span.of(data).iter(), |byte: &&u8| **byte == pad);
        let padding = if END { bytes.rev().take_while(is_pad).count() } else { bytes.take_while(is_pad).count() };
        *span = shortened::<END>(*span, padding);
    }
}

fn trim<const END: bool>(data: &[u8], spans: &mut [Span], pad: u8) {
    let ((blocks, rest), pads) = (spans.as_chunks_mut::<LANES>(), u64::from_le_bytes([pad; 8]));
    let last = data.len().saturating_sub(8) as u32;
    vectorized(
        #[inline(always)]
        || {
            for block in blocks {
                let mut goes_on = data.len() >= 8;
                if !goes_on {
                    plain::<END>(data, block, pad);
                }
                while std::mem::take(&mut goes_on) {
                    // At the edges of the data a word is read further in, and shifted into place.
                    let edge = |span: Span| (span.start() + if END { span.length() } else { 0 }) as u32;
                    let mut places = [0; LANES];
                    for (place, &span) in places.iter_mut().zip(&*block) {
                        *place = if END { edge(span).saturating_sub(8) } else { edge(span).min(last) };
                    }
                    let words = words_at(data, &places, 0);
                    for lane in 0..LANES {
                        let (span, others) = (block[lane], words[lane] ^ pads);
                        let bits = match END {
                            true => (others << (8 * (places[lane] + 8 - edge(span)) % 64)).leading_zeros(),
                            false => (others >> (8 * (edge(span) - places[lane]) % 64)).trailing_zeros(),
                        };
                        let padding = (bits as usize / 8).min(span.length());
                        (block[lane], goes_on) = (shortened::<END>(span, padding), goes_on | (padding == 8));
                    }
                }
            }
        },
    );
    plain::<END>(data, rest, pad);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_are_trimmed_as_single_cells_are() {
        let mut random = fastrand::Rng::with_seed(22);
        for _ in 0..500 {
            let data: Vec<u8> =
                (0..random.usize(..60)).map(|_| if random.u8(..9) == 0 { b'a' } else { b' ' }).collect();
            let span = |_| {
                let start = random.usize(..=data.len());
                Span::new(start, random.usize(..=data.len() - start), random.bool())
            };
            let mut quick: Vec<_> = (0..LANES).map(span).collect();
            let mut slow = quick.clone();
            trim_end(&data, &mut quick, b' ');
            plain::<true>(&data, &mut slow, b' ');
            trim_start(&data, &mut quick, b' ');
            plain::<false>(&data, &mut slow, b' ');
            assert_eq!(quick, slow);
        }
    }
}
