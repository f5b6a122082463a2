//! Dividing inputs of records among executors. Each guesses where its portion starts, as a split does, and the
//! load confirms that against the end of the portion before.

use longshore_core::{Error, Result};

use super::{Confirmed, Cursor, Reader, Splits};
use crate::portion::{Divisible, Ending, Portion};

impl<R: Reader> Divisible for Splits<R> {
    fn portions(&self, size: u64) -> Result<Option<Vec<Portion>>> {
        let (cursor, size) = (self.cursor.lock(), size.next_multiple_of(self.chunk));
        let length = |feed: &super::Feed<R::Layout>| {
            feed.input.length().filter(|_| self.reader.walk(feed, feed.start).is_none())
        };
        let cuts = |index| {
            let feed = self.feed(index)?;
            let all = (size..length(&feed).unwrap_or(0).saturating_sub(1)).step_by(size as usize);
            Ok(all.filter(|&cut| cut > feed.start).collect())
        };
        match &cursor.open {
            Some((feed, Some(_))) if length(feed).is_none() => Ok(None),
            open => Portion::all(&self.inputs, (cursor.index, open.as_ref().and_then(|(_, cut)| *cut)), size, cuts),
        }
    }

    fn confine(&self, portion: &Portion) -> Result<Option<u64>> {
        let (index, feed) = (portion.inputs.start, self.feed(portion.inputs.start)?);
        let guess = |cut| self.reader.guess_start(&feed, cut, cut + self.chunk).unwrap_or(cut + 1);
        let start = portion.after.map(|cut| portion.start.unwrap_or_else(|| guess(cut)));
        *self.confirmed.lock() = Confirmed { index, offset: start.unwrap_or(0), ..Confirmed::default() };
        *self.cursor.lock() = Cursor { index, open: Some((feed, portion.after)) };
        self.portion.get_or_init(|| (portion.clone(), Default::default()));
        Ok(start)
    }

    fn ending(&self) -> Ending {
        let Confirmed { offset, lines, taken, .. } = *self.confirmed.lock();
        let notes = self.portion.get().map(|(_, notes)| notes.lock().clone()).unwrap_or_default();
        Ending { offset, lines, taken, notes }
    }

    fn place_of(&self, portion: &Portion) -> (Option<u64>, u64) {
        let confirmed = self.confirmed.lock();
        portion.after.map_or((None, 0), |_| (Some(confirmed.offset), confirmed.lines))
    }

    fn pass(&self, portion: &Portion, Ending { offset, lines, taken, notes }: Ending) -> Result<()> {
        notes.iter().try_for_each(|notes| self.reader.confirm(serde_json::from_str(notes).map_err(Error::refused)?))?;
        let (index, lines) = (portion.inputs.end - 1, lines + self.place_of(portion).1);
        *self.cursor.lock() = match portion.until {
            Some(cut) => Cursor { index, open: Some((self.feed(index)?, Some(cut))) },
            None => Cursor { index: index + 1, open: None },
        };
        *self.confirmed.lock() = Confirmed { index, offset, lines, taken };
        Ok(())
    }
}
