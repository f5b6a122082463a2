//! The C library's converters between IBM's code pages and UTF-8.
//!
//! A descriptor belongs to the thread that opened it. Each call starts and ends in the initial
//! shift state. The plain twin is [`super::single`], whose tables are made from this.

#![allow(unsafe_code)]

use std::cell::RefCell;
use std::ffi::CString;
use std::ptr::null_mut;

pub struct Iconv(libc::iconv_t);

thread_local! {
    static OPEN: RefCell<Vec<((u16, bool), Iconv)>> = const { RefCell::new(Vec::new()) };
}

impl Iconv {
    /// Calls `work` with a converter that decodes or encodes a page, if the system has one.
    pub fn with<R>(number: u16, decodes: bool, work: impl FnOnce(&Self) -> Option<R>) -> Option<R> {
        OPEN.with_borrow_mut(|open| {
            if open.iter().all(|(known, _)| *known != (number, decodes)) {
                let name = CString::new(format!("IBM{number:03}")).ok()?;
                let (to, from) = if decodes { (c"UTF-8", name.as_c_str()) } else { (name.as_c_str(), c"UTF-8") };
                // SAFETY: both names end in NUL and outlive the call.
                let descriptor = unsafe { libc::iconv_open(to.as_ptr(), from.as_ptr()) };
                open.push(((number, decodes), (descriptor as isize != -1).then(|| Self(descriptor))?));
            }
            work(&open.iter().find(|(known, _)| *known == (number, decodes))?.1)
        })
    }

    /// The converted bytes, if each character is valid and has a counterpart.
    pub fn convert(&self, bytes: &[u8]) -> Option<Vec<u8>> {
        // One byte gives at most three, and the last shift takes one more.
        let mut out = vec![0u8; 4 * bytes.len() + 8];
        let (mut from, mut left) = (bytes.as_ptr().cast_mut().cast::<libc::c_char>(), bytes.len());
        let (mut to, mut room) = (out.as_mut_ptr().cast::<libc::c_char>(), out.len());
        // SAFETY: the descriptor is open, each pointer has the bytes that its count states, and the
        // input is only read. A null input writes the last shift and resets the state.
        let (inexact, ended) = unsafe {
            let inexact = libc::iconv(self.0, &mut from, &mut left, &mut to, &mut room);
            (inexact, libc::iconv(self.0, null_mut(), null_mut(), &mut to, &mut room))
        };
        out.truncate(out.len() - room);
        (inexact == 0 && ended == 0).then_some(out)
    }
}

impl Drop for Iconv {
    fn drop(&mut self) {
        // SAFETY: the descriptor is open, and is not used again.
        unsafe { libc::iconv_close(self.0) };
    }
}
