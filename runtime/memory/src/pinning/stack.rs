//! Pins on local arrays.
//!
//! The compiler ends them at returns, exceptions and the ends of scopes. What `pthread_exit` skips ends with
//! the thread. A program that may call `longjmp` gets none.

use berth_sys::address::{HostAddress, HostRange};
use berth_sys::{foreign, os};
use std::cell::RefCell;

struct Arrays {
    stack: Option<HostRange>,
    pinnable: Vec<HostRange>,
}

thread_local! {
    static ARRAYS: RefCell<Option<Arrays>> = const { RefCell::new(None) };
}

pub fn add(array: HostRange) {
    if foreign::abilities().jumps {
        return;
    }
    end_where(|other| other.overlaps(array));
    _ = ARRAYS.try_with(|arrays| {
        let mut arrays = arrays.borrow_mut();
        let arrays = arrays
            .get_or_insert_with(|| Arrays { stack: os::thread_stack(), pinnable: Vec::new() });
        // The stack of a fibre can be freed with its frames still on it.
        if arrays.stack.is_some_and(|stack| stack.contains(array)) {
            super::add_expected(array);
            arrays.pinnable.push(array);
        }
    });
}

pub fn end_below(boundary: HostAddress) {
    end_where(|array| array.start < boundary);
}

pub fn end_where(is_ended: impl Fn(HostRange) -> bool) {
    _ = ARRAYS.try_with(|arrays| {
        for arrays in arrays.borrow_mut().iter_mut() {
            arrays
                .pinnable
                .extract_if(.., |array| is_ended(*array))
                .for_each(|array| super::forget(array.start));
        }
    });
}

impl Drop for Arrays {
    fn drop(&mut self) {
        self.pinnable.iter().for_each(|array| super::forget(array.start));
    }
}
