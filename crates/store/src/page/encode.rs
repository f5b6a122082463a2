//! Choosing a page's encoding: the table's dictionary where it serves as its sample promised,
//! else a dictionary of the page's own where that pays, else a plain stream.

use arrow_array::Array;
use longshore_core::ColumnType;

use super::{Encoding, PAGE_DICTIONARY, PLAIN, PageSummary, Plain, TABLE_DICTIONARY, WIDE, dense, synopsis};
use crate::dictionary::table::ColumnDictionary;
use crate::dictionary::{Codes, Dense, Dictionary, Economics};
use crate::encoding::ints;
use crate::encoding::text::Recipe;

/// The table's dictionary has failed a page that misses it this much more often than the sample.
const MISS_TOLERANCE: f64 = 0.08;
/// Values this cheap, or this few, cannot gain from a page dictionary.
const CHEAP_BITS: f64 = 5.0;
const FEW_VALUES: usize = 32;
/// The most pages that pass between two tries of a page dictionary.
const LONGEST_PAUSE: u32 = 64;

/// Encodes the pages of one column, and remembers what did not pay.
#[derive(Default)]
pub struct PageEncoder {
    plain: Plain,
    unencoded: Plain,
    /// Pages to go before a page dictionary is tried again, and the length of that pause.
    rest: u32,
    pause: u32,
}

impl PageEncoder {
    /// Appends the page of `array`.
    pub fn encode(
        &mut self,
        ty: ColumnType,
        array: &dyn Array,
        shared: &ColumnDictionary,
        out: &mut Vec<u8>,
    ) -> PageSummary {
        let (valid, keys, values) = dense(ty, array);
        valid.encode(out);
        let bounds = synopsis::encode(&valid, &keys, out);
        let (encoding, coded) = match values {
            _ if keys.is_empty() => (Encoding::Nulls, 0),
            Ok(values) => self.encode_dense(ty, &values, shared, out),
            Err(wide) => {
                out.push(WIDE);
                let [high, _] = [64, 0].map(|shift| {
                    ints::encode(&wide.iter().map(|value| (value >> shift) as i64).collect::<Vec<_>>(), out)
                });
                (high, 0)
            }
        };
        PageSummary { encoding, nulls: valid.count(false) as u32, coded: coded as u32, bounds }
    }

    /// Returns the encoding, and how many values took a code of the table's dictionary.
    fn encode_dense(
        &mut self,
        ty: ColumnType,
        values: &Dense,
        shared: &ColumnDictionary,
        out: &mut Vec<u8>,
    ) -> (Encoding, usize) {
        let plain_bits = self.plain.adapt(ty, values, &shared.recipe);
        let mut best_bits = plain_bits;
        let mut table = None;
        let mut as_promised = false;
        if let Some(dictionary) =
            shared.values.as_ref().filter(|dictionary| dictionary.suits(values) && dictionary.bits < plain_bits)
        {
            let codes = dictionary.codes_of(values);
            let excess = codes.missed.count(true) as f64 / values.len() as f64 - dictionary.miss_rate;
            let bits = dictionary.bits + excess.max(0.0) * plain_bits;
            as_promised = excess <= MISS_TOLERANCE;
            if bits < plain_bits {
                (best_bits, table) = (bits, Some((dictionary, codes)));
            }
        }
        if !as_promised && let Some(dictionary) = self.page_dictionary(values, plain_bits, best_bits) {
            out.push(PAGE_DICTIONARY);
            dictionary.store(out);
            self.encode_coded(ty, values, &dictionary, dictionary.codes_of(values), &shared.recipe, out);
            return (Encoding::PageDictionary, 0);
        }
        if let Some((dictionary, codes)) = table {
            let coded = codes.missed.count(false);
            out.push(TABLE_DICTIONARY);
            self.encode_coded(ty, values, dictionary, codes, &shared.recipe, out);
            return (Encoding::TableDictionary, coded);
        }
        out.push(PLAIN);
        (self.plain.encode(ty, values, &shared.recipe, out), 0)
    }

    fn page_dictionary(&mut self, values: &Dense, plain_bits: f64, bits_to_beat: f64) -> Option<Dictionary> {
        if bits_to_beat < CHEAP_BITS || values.len() < FEW_VALUES {
            return None;
        }
        if self.rest > 0 {
            self.rest -= 1;
            return None;
        }
        let dictionary = Dictionary::build(values, Economics { plain_bits, reuse: None })
            .filter(|built| built.bits < 0.85 * bits_to_beat);
        self.pause = if dictionary.is_some() { 0 } else { (self.pause * 4).clamp(8, LONGEST_PAUSE) };
        self.rest = self.pause;
        dictionary
    }

    fn encode_coded(
        &mut self,
        ty: ColumnType,
        values: &Dense,
        dictionary: &Dictionary,
        codes: Codes,
        recipe: &Recipe,
        out: &mut Vec<u8>,
    ) {
        let unencoded = (codes.missed.count(true) > 0).then(|| values.select(&codes.missed));
        dictionary.encode(codes, out);
        if let Some(unencoded) = unencoded {
            self.unencoded.adapt(ty, &unencoded, recipe);
            self.unencoded.encode(ty, &unencoded, recipe, out);
        }
    }
}
