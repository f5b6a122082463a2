//! Several tables as one target, each of which gets its share of a split.

use longshore_core::{Decoded, Place, RecordNumbers, Result, Target, Writer};

pub struct Router<'a, T>(pub &'a [T]);

struct Writers<'a>(Vec<Box<dyn Writer + 'a>>);

impl<T: Target> Target for Router<'_, T> {
    fn writer(&self) -> Result<Box<dyn Writer + '_>> {
        Ok(Box::new(Writers(self.0.iter().map(Target::writer).collect::<Result<_>>()?)))
    }
}

impl Writer for Writers<'_> {
    fn write(&mut self, decoded: &Decoded, place: &Place) -> Result<()> {
        if decoded.shares.is_empty() {
            return self.0[0].write(decoded, place);
        }
        self.0.iter_mut().zip(&decoded.shares).try_for_each(|(writer, share)| {
            let records = RecordNumbers::Listed(share.records.iter().map(|&row| place.records.of(row)).collect());
            writer.write(
                &Decoded::of(share.batch.clone()),
                &Place { sequence: place.sequence, rows_before: share.rows_before, records },
            )
        })
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.0.into_iter().try_for_each(Writer::finish)
    }
}
