//! Input order for a target whose writers share one outlet.

use longshore_core::{Place, Result};
use parking_lot::{Condvar, Mutex};

/// The number of the batch whose turn it is.
#[derive(Default)]
pub(crate) struct Turns(Mutex<u64>, Condvar);

impl Turns {
    /// Does a batch's work after that of all earlier ones. After a failure no batch has a turn.
    pub fn take(&self, place: &Place, work: impl FnOnce() -> Result<()>) -> Result<()> {
        let mut turn = self.0.lock();
        self.1.wait_while(&mut turn, |turn| *turn < place.sequence);
        let outcome = if *turn == place.sequence { work() } else { Ok(()) };
        *turn = if outcome.is_ok() { turn.saturating_add(1) } else { u64::MAX };
        self.1.notify_all();
        outcome
    }
}
