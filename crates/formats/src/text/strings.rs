//! Cells as text, binary and DECFLOAT values.

use std::borrow::Cow;

use longshore_core::simd::{Level, vectorized};
use longshore_core::{ColumnType, StringsBuilder};

use super::{Cells, Fault, Problem, Span, number, unquote};

/// So many cells are looked at for a guess whether any has a blank.
const PROBES: usize = 16;

/// Appends text cells in a code page that keeps ASCII, a string for each. NULLs and faulty cells get one too.
pub fn append_text(ty: ColumnType, cells: &Cells, out: &mut StringsBuilder, faults: &mut Vec<Fault>) {
    if !ty.ignores_trailing_blanks() {
        return append_exactly(ty, cells, out, faults);
    }
    // Codes often have no blank at all, and one search of their copy shows that sooner than a look at each.
    if !cells.spans.iter().take(PROBES).any(|span| span.of(cells.data).contains(&b' ')) {
        let (strings, bytes, earlier_faults) = (out.offsets.len() - 1, out.bytes.len(), faults.len());
        append_exactly(ty, cells, out, faults);
        if memchr::memchr(b' ', &out.bytes[bytes..]).is_none() && faults.len() == earlier_faults {
            return;
        }
        out.truncate(strings);
        faults.truncate(earlier_faults);
    }
    let mut unpadded = cells.spans.to_vec();
    super::trim_end(cells.data, &mut unpadded, b' ');
    append_exactly(ty, &Cells { spans: &unpadded, ..*cells }, out, faults);
}

fn append_exactly(ty: ColumnType, cells: &Cells, out: &mut StringsBuilder, faults: &mut Vec<Fault>) {
    let first = out.offsets.len() - 1;
    let longest = vectorized(
        #[inline(always)]
        || cells.spans.iter().fold(0, |longest, span| span.length().max(longest)),
    );
    let (first_byte, codepage) = (out.bytes.len(), cells.conventions.codepage);
    copy(cells, longest, out);
    if !cells.is_utf8 && !out.bytes[first_byte..].is_ascii() {
        out.truncate(first);
        for (row, &span) in cells.spans.iter().enumerate() {
            if !codepage.decode_into(&cells.bytes(span), &mut out.bytes) {
                faults.push(Fault { row, problem: Problem::NotInCodePage });
            }
            out.end_string();
        }
    }
    // No code page has more characters than bytes.
    let limit = ty.length().unwrap_or_default() as usize;
    if longest > limit {
        for (row, ends) in
            out.offsets[first..].windows(2).enumerate().filter(|(_, ends)| (ends[1] - ends[0]) as usize > limit)
        {
            let characters =
                out.bytes[ends[0] as usize..ends[1] as usize].iter().filter(|&&byte| byte & 0xC0 != 0x80).count();
            faults.extend((characters > limit).then_some(Fault { row, problem: Problem::TooLong(characters) }));
        }
    }
}

fn copy(cells: &Cells, longest: usize, out: &mut StringsBuilder) {
    let (level, data) = (Level::best(), cells.data);
    let (first, first_byte) = (out.offsets.len() - 1, out.bytes.len());
    let unquoted = |quote, out: &mut StringsBuilder| {
        level.run(
            #[inline(always)]
            || {
                for span in cells.spans {
                    if span.is_quoted() {
                        unquote::append(level, span.of(data), quote, &mut out.bytes)
                    } else {
                        out.bytes.extend_from_slice(span.of(data))
                    }
                    out.end_string();
                }
            },
        )
    };
    // Long text is likely to have quotes in it. Short text is copied first and searched once.
    if let Some(quote) = cells.doubled.filter(|_| longest > 256) {
        return unquoted(quote, out);
    }
    out.extend_from(data, longest, cells.spans.iter().map(|span| (span.start(), span.length())));
    if let Some(quote) = cells.doubled.filter(|&quote| memchr::memchr(quote, &out.bytes[first_byte..]).is_some()) {
        out.truncate(first);
        unquoted(quote, out);
    }
}

/// The bytes that stand for a cell of a binary type or DECFLOAT.
pub fn read_bytes<'a>(ty: ColumnType, cells: &Cells<'a>, span: Span) -> Result<Cow<'a, [u8]>, Problem> {
    let text = span.of(cells.data).trim_ascii();
    let mut bytes = match ty {
        ColumnType::DecFloat { digits } => {
            return Ok(number::decfloat(text, cells.conventions.point_in(text), digits)?.encode().to_vec().into());
        }
        _ if cells.conventions.del => cells.bytes(span),
        _ => from_hexadecimal(text).ok_or(Problem::Malformed)?.into(),
    };
    let limit = ty.length().unwrap_or_default() as usize;
    match ty {
        _ if bytes.len() > limit => return Err(Problem::TooLong(bytes.len())),
        ColumnType::Binary(_) => bytes.to_mut().resize(limit, 0),
        ColumnType::BitChar(_) => bytes.to_mut().resize(limit, b' '),
        _ => {}
    }
    Ok(bytes)
}

pub fn from_hexadecimal(text: &[u8]) -> Option<Vec<u8>> {
    let digits = text.strip_prefix(b"\\x").or(text.strip_prefix(b"0x")).unwrap_or(text);
    hex::decode(digits).ok()
}
