//! The boundary of every export: errors and panics become a status and a thread-local message.

use std::cell::{Cell, RefCell};
use std::ffi::{CString, c_char};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use super::status::{BATCHLA_SUCCESS, batchla_status, status_of};
use crate::error::{Error, Result};

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
    static SILENT: Cell<bool> = const { Cell::new(false) };
}

pub fn guard(body: impl FnOnce() -> Result<()>) -> batchla_status {
    install_panic_hook();
    let was_silent = SILENT.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(body));
    SILENT.set(was_silent);
    let error = match outcome {
        Ok(Ok(())) => return BATCHLA_SUCCESS,
        Ok(Err(error)) => error,
        Err(payload) => {
            let text = payload.downcast_ref::<String>().map(String::as_str);
            Error::Internal(text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("a panic").to_owned())
        }
    };
    let message = CString::new(error.to_string().replace('\0', " ")).unwrap_or_default();
    // The message is dropped only when the thread is already tearing its storage down.
    let _ = LAST_ERROR.try_with(|last| last.replace(message));
    status_of(&error)
}

pub fn last_error() -> *const c_char {
    LAST_ERROR.try_with(|last| last.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

/// For the library's own workers, whose panics resurface inside a guard.
pub fn silence_panics_on_this_thread() {
    SILENT.set(true);
}

/// The default hook prints. A Rust host shares the hook with us, so its own panics pass through.
fn install_panic_hook() {
    static INSTALLED: Once = Once::new();
    if INSTALLED.is_completed() || std::thread::panicking() {
        return;
    }
    INSTALLED.call_once(|| {
        let previous = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !SILENT.get() {
                previous(info);
            }
        }));
    });
}

#[cfg(test)]
mod tests {
    use std::ffi::CStr;

    use super::*;
    use crate::capi::BATCHLA_INTERNAL_ERROR;

    #[test]
    fn a_panic_becomes_a_status_and_keeps_its_message() {
        assert_eq!(guard(|| panic!("lost {} rows", 3)), BATCHLA_INTERNAL_ERROR);
        // SAFETY: the pointer is valid until this thread's next failed call.
        let message = unsafe { CStr::from_ptr(last_error()) };
        assert!(message.to_string_lossy().ends_with("lost 3 rows"));
    }
}
