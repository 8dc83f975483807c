//! What checked host code calls while work is pending. Each check takes the `file:line` that it is for.
//!
//! These sit between any two statements of the program, so they keep `errno`.

mod control;
mod foreign;
mod fortran;
mod memory;
mod messages;
mod streams;

pub(crate) use control::{call, release};

use crate::or_fail;
use anyhow::{Result, ensure};
use berth_abi::Touch;
use berth_abi::checks::{Check, NOTE_SECTION};
use berth_core::coherence::{self, Cause};
use berth_sys::address::{HostAddress, HostRange};
use berth_sys::checked::{self, current, filter};
use berth_sys::nesting::is_in_runtime;
use berth_sys::os;
use std::cell::Cell;
use std::ffi::{CStr, c_char};

/// A thread tells the budget of its checks after so many.
const BATCH: usize = 256;

thread_local! {
    static UNCOUNTED: Cell<usize> = const { Cell::new(0) };
}

/// A C string of the host pass's.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Line(*const c_char);

impl Line {
    pub(crate) const fn of(text: &'static CStr) -> Line {
        Line(text.as_ptr())
    }

    /// Does nothing in code that the runtime or the driver runs, which may be what the runtime waits for.
    #[inline(never)]
    fn run(self, check: impl FnOnce(Cause) -> Result<()>) {
        // SAFETY: the line is a constant C string.
        let cause = Cause::Line(unsafe { CStr::from_ptr(self.0) });
        let check = || if control::is_helper_thread() { Ok(()) } else { check(cause) };
        if !is_in_runtime() {
            os::keeping_errno(|| or_fail(check));
        }
    }

    fn touch(self, ranges: &[HostRange], touch: Touch) {
        let may_be_pending = |&range: &HostRange| {
            !(touch == Touch::Read && current::holds(range)) && filter::may_overlap(range)
        };
        match ranges.iter().any(may_be_pending) {
            true => self.run(|cause| coherence::touch(ranges, touch, cause)),
            false => self.count(),
        }
    }

    /// For a check that had nothing to do.
    #[inline(always)]
    fn count(self) {
        let count = UNCOUNTED.get() + 1;
        UNCOUNTED.set(count % BATCH);
        if count == BATCH {
            self.count_batch();
        }
    }

    #[cold]
    #[inline(never)]
    fn count_batch(self) {
        self.run(|cause| coherence::count_checks(BATCH, cause));
    }
}

pub(crate) extern "C" fn flush(line: Line) {
    line.run(coherence::flush);
}

extern "C" fn wait(line: Line) {
    line.run(|_| coherence::wait());
}

extern "C" fn join(line: Line) {
    line.run(|_| {
        coherence::join_tasks();
        Ok(())
    });
}

/// For a debugger, and for a program that reads its data in ways that it hides from the compiler.
#[unsafe(no_mangle)]
extern "C" fn berth_settle() {
    flush(Line::of(c"berth_settle"));
}

/// The constructor of each object with constructs calls this.
#[unsafe(no_mangle)]
extern "C" fn __berth_register_checks(word: HostAddress) {
    or_fail(|| {
        ensure!(
            coherence::note_checked_file(word),
            "a file was linked without its section {NOTE_SECTION}; keep that section, or compile with --berth-disable=keep"
        );
        Ok(())
    })
}

/// Defines the table. Each entry keeps the registers that `preserve_most` asks for, and hands on the six
/// words that some have on the stack.
macro_rules! table {
    ($($check:ident => $function:path,)*) => {
        static TABLE: [unsafe extern "C" fn(); [$(Check::$check),*].len()] = [$({
            #[unsafe(naked)]
            unsafe extern "C" fn entry() {
                std::arch::naked_asm!(
                    ".cfi_startproc",
                    "push rbp",
                    ".cfi_def_cfa_offset 16; .cfi_offset rbp, -16",
                    "mov rbp, rsp",
                    ".cfi_def_cfa_register rbp",
                    "push rax; push rcx; push rdx; push rsi; push rdi; push r8; push r9; push r10",
                    ".if {}",
                    "push [rbp + 56]; push [rbp + 48]",
"push [rbp + 40]; push [rbp + 32]; push [rbp + 24]; push [rbp + 16]",
                    ".endif",
                    "call {}",
                    "lea rsp, [rbp - 64]",
                    "pop r10; pop r9; pop r8; pop rdi; pop rsi; pop rdx; pop rcx; pop rax; pop rbp",
                    ".cfi_def_cfa rsp, 8",
                    "ret",
                    ".cfi_endproc",
                    const matches!(Check::$check, Check::Strided | Check::Library | Check::Expose) as u8,
                    sym $function,
                )
            }
            entry
        }),*];

        const _: () = {
            let mut index = 0;
            $(assert!(Check::$check as usize == index); index += 1;)*
            assert!(index == Check::Described as usize + 1);
        };
    };
}

table! {
    Access => memory::access,
    Strided => memory::strided,
    String => memory::string,
    Block => memory::block,
    Stack => memory::stack,
    Call => control::call_at,
    Library => control::library,
    Return => control::return_to,
    Release => control::release,
    Flush => flush,
    Wait => wait,
    Join => join,
    Provider => control::provider,
    New => memory::new,
    File => streams::file,
    Stdout => streams::standard_output,
    Ostream => streams::ostream,
    Facet => streams::facet,
    Message => messages::message,
    Operation => messages::operation,
    Requests => messages::requests,
    Posted => messages::__berth_posted,
    Completed => messages::completed,
    Expose => foreign::expose,
    Exposed => foreign::exposed,
    Described => fortran::described,
}

pub(crate) fn start() {
    checked::set_table(HostAddress(TABLE.as_ptr() as usize));
    control::flush_before_throws();
}
