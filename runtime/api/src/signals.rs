//! Stands in front of the C library, to learn when a signal's handler changes.

use berth_sys::os::Next;
use berth_sys::{checked, signals};

/// Defines functions that take at most three words. A handler may call them, so they take no lock.
macro_rules! hooks {
    ($($name:ident = $symbol:literal),*) => {
        #[allow(non_upper_case_globals)]
        mod next {
            $(pub static $name: super::Next = super::Next::new($symbol);)*
        }

        pub(crate) fn look_up_all() {
            $(next::$name.address();)*
        }

        $(#[unsafe(no_mangle)]
        extern "C" fn $name(a: usize, b: usize, c: usize) -> usize {
            // SAFETY: it takes at most three words.
            let next = unsafe { next::$name.get::<extern "C" fn(usize, usize, usize) -> usize>() };
            // A handler may call foreign code at any time, where no search can run.
            if b > libc::SIG_IGN {
                checked::stop_watching();
            }
            let result = next(a, b, c);
            // With no new action, `sigaction` only asks.
            if b != 0 || $symbol != c"sigaction" {
                signals::note_change();
            }
            result
        })*
    };
}

hooks!(
    sigaction = c"sigaction",
    signal = c"signal",
    __sysv_signal = c"__sysv_signal",
    sysv_signal = c"sysv_signal",
    bsd_signal = c"bsd_signal",
    sigset = c"sigset"
);
