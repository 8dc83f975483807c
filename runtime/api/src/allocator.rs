//! Stands in front of the program's allocator, to learn where blocks begin and end, and to take back
//! managed ones.
//!
//! These run for every allocation of every library, so for ordinary memory they take no lock,
//! allocate nothing and use no thread-local storage.
//! They are never inlined: this library's own calls of `malloc` must reach
//! the allocator that the program uses, which need not be this one.

use crate::or_fail;
use berth_abi::PIN_BYTES;
use berth_memory::extents::heap;
use berth_memory::reach::blocks;
use berth_memory::{interest, managed, pinning};
use berth_sys::address::{HostAddress, HostRange};
use berth_sys::os::{self, HUGE_PAGE};
use std::ffi::{CStr, c_int, c_void};
use std::mem::{offset_of, transmute};
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

type Pointer = *mut c_void;

/// Defines a function that calls the definition of `$name` that comes after this library's.
macro_rules! next_definitions {
    ($($name:ident($($parameter:ident: $type:ty),*) -> $result:ty;)*) => {
        /// Each starts as a function that looks them all up, so a later call is one jump.
        struct Allocator { $($name: AtomicPtr<()>),* }

        static NEXT: Allocator = Allocator { $($name: AtomicPtr::new({
            unsafe extern "C" fn first($($parameter: $type),*) -> $result {
                look_up_all();
                // SAFETY: the caller's own call.
                unsafe { NEXT.$name($($parameter),*) }
            }
            first as *mut ()
        })),* };

        /// All are found at the process's first allocation, because `dlsym` frees the message of an
        /// earlier failure. From glibc 2.34 on it allocates nothing when it succeeds.
        fn look_up_all() {
            $(let name = CStr::from_bytes_with_nul(concat!(stringify!($name), "\0").as_bytes());
            NEXT.$name.store(next(name.unwrap_or_default()), Relaxed);)*
        }

        impl Allocator { $(
            unsafe fn $name(&self, $($parameter: $type),*) -> $result {
                type Function = unsafe extern "C" fn($($type),*) -> $result;
                // SAFETY: the function has this type, and the caller meets its conditions.
                unsafe { transmute::<*mut (), Function>(self.$name.load(Relaxed))($($parameter),*) }
            }
        )* }
    };
}

next_definitions! {
    malloc(bytes: usize) -> Pointer;
    calloc(count: usize, bytes: usize) -> Pointer;
    aligned_alloc(alignment: usize, bytes: usize) -> Pointer;
    memalign(alignment: usize, bytes: usize) -> Pointer;
    valloc(bytes: usize) -> Pointer;
    posix_memalign(result: *mut Pointer, alignment: usize, bytes: usize) -> c_int;
    realloc(memory: Pointer, bytes: usize) -> Pointer;
    free(memory: Pointer) -> ();
    malloc_usable_size(memory: Pointer) -> usize;
}

fn next<Function>(name: &CStr) -> Function {
    // SAFETY: the C library defines each function, with the type that its caller gives it.
    unsafe { std::mem::transmute_copy(&os::next_definition(name)) }
}

/// Defines a function of the C library whose body also gets the address that it will return to, in the
/// register after its own arguments.
macro_rules! with_caller {
    (fn $name:ident($($parameter:ident: $type:ty),*; $caller:ident in $register:literal) -> $result:ty $body:block) => {
        #[unsafe(no_mangle)]
        #[unsafe(naked)]
        unsafe extern "C" fn $name($($parameter: $type),*) -> $result {
            unsafe extern "C" fn called($($parameter: $type,)* $caller: HostAddress) -> $result $body
            std::arch::naked_asm!(concat!("mov ", $register, ", [rsp]"), "jmp {}", sym called)
        }
    };
}

pub(crate) use with_caller;

/// The block `is_new` unless it holds an earlier one's values.
fn noted(memory: Pointer, bytes: usize, is_new: bool, caller: HostAddress) -> Pointer {
    let block = HostRange { start: HostAddress(memory as usize), bytes };
    blocks::add(block.start, is_new);
    pinning::allocated(block);
    if bytes >= 2 * HUGE_PAGE && crate::pins::wants_huge_pages() {
        os::use_huge_pages(block);
    }
    if heap::is_programs(caller) {
        heap::add(block);
        // A lifted loop in any file may come to use it, and huge pages are only had before the first touch.
        if bytes >= 2 * HUGE_PAGE {
            pinning::expect(block.start);
        }
    }
    memory
}

/// Defines an allocation function that returns `$bytes` of new memory. Its assembly leaves their count in `rax`,
/// and for a small block that nothing watches it only jumps on.
macro_rules! allocating {
    ($($name:ident($($parameter:ident),*; $register:literal) => $bytes:expr, $count:literal;)*) => {$(
        #[unsafe(no_mangle)]
        #[unsafe(naked)]
        unsafe extern "C" fn $name($($parameter: usize),*) -> Pointer {
            extern "C" fn watched($($parameter: usize,)* caller: HostAddress) -> Pointer {
                // SAFETY: it takes no pointer.
                noted(unsafe { NEXT.$name($($parameter),*) }, $bytes, true, caller)
            }
            std::arch::naked_asm!(
                $count,
                "or rax, [rip + {interest}]",
                "cmp rax, {large}",
                "jae 2f",
                "jmp [rip + {next} + {offset}]",
                concat!("2: mov ", $register, ", [rsp]"),
                "jmp {watched}",
                interest = sym interest::ALL,
                large = const PIN_BYTES,
                next = sym NEXT,
                offset = const offset_of!(Allocator, $name),
                watched = sym watched,
            )
        }
    )*};
}

allocating! {
    malloc(bytes; "rsi") => bytes, "mov rax, rdi";
    calloc(count, bytes; "rdx") => count.wrapping_mul(bytes), "mov rax, rdi; imul rax, rsi";
    aligned_alloc(alignment, bytes; "rdx") => bytes, "mov rax, rsi";
    memalign(alignment, bytes; "rdx") => bytes, "mov rax, rsi";
    valloc(bytes; "rsi") => bytes, "mov rax, rdi";
}

with_caller! {
    fn posix_memalign(result: *mut Pointer, alignment: usize, bytes: usize; caller in "rcx") -> c_int {
        // SAFETY: the program made this very call, which sets `result` when it succeeds.
        unsafe {
            let status = NEXT.posix_memalign(result, alignment, bytes);
            if status == 0 {
                noted(*result, bytes, true, caller);
            }
            status
        }
    }
}

with_caller! {
    fn realloc(memory: Pointer, bytes: usize; caller in "rdx") -> Pointer {
        if let Some(start) = as_managed(memory) {
            return crate::managed::reallocate(start, bytes).as_ptr();
        }
        let start = HostAddress(memory as usize);
        if pinning::is_pinned_block(start) {
            // SAFETY: the program made this very call.
            return unsafe { move_pinned(memory, bytes, caller) };
        }
        pinning::forget(start);
        heap::remove(start);
        blocks::remove(start);
        // SAFETY: the program made this very call.
        let moved = unsafe { NEXT.realloc(memory, bytes) };
        if moved.is_null() && bytes > 0 {
            blocks::add(start, false);
        }
        noted(moved, bytes, false, caller)
    }
}

/// `realloc` of a block whose pages must stay where they are until its pin has ended.
unsafe fn move_pinned(memory: Pointer, bytes: usize, caller: HostAddress) -> Pointer {
    // SAFETY: the block is live, and is freed only as `realloc` would free it.
    unsafe {
        let new = if bytes == 0 { std::ptr::null_mut() } else { NEXT.malloc(bytes) };
        if !new.is_null() {
            memory.copy_to_nonoverlapping(new, bytes.min(NEXT.malloc_usable_size(memory)));
        }
        if !new.is_null() || bytes == 0 {
            free_watched(memory);
        }
        noted(new, bytes, false, caller)
    }
}

/// It only jumps on, unless small blocks are watched or a large one may start there.
#[unsafe(no_mangle)]
#[unsafe(naked)]
unsafe extern "C" fn free(memory: Pointer) {
    std::arch::naked_asm!(
        "imul eax, edi, {factor}",
        "shr eax, {shift}",
        "lea rcx, [rip + {taken}]",
        "movzx eax, byte ptr [rcx + rax]",
        "or rax, [rip + {interest}]",
        "jnz {watched}",
        "jmp [rip + {next} + {offset}]",
        factor = const pinning::HASH_FACTOR as i32,
        shift = const u32::BITS - pinning::BUCKET_BITS,
        taken = sym pinning::TAKEN,
        interest = sym interest::ALL,
        watched = sym free_watched,
        next = sym NEXT,
        offset = const offset_of!(Allocator, free),
    )
}

#[inline(never)]
unsafe extern "C" fn free_watched(memory: Pointer) {
    if let Some(start) = as_managed(memory) {
        return or_fail(|| managed::free(start));
    }
    heap::remove(HostAddress(memory as usize));
    blocks::remove(HostAddress(memory as usize));
    // SAFETY: the program made this very call.
    pinning::free(HostAddress(memory as usize), |start| unsafe { NEXT.free(start.as_ptr()) });
}

#[unsafe(no_mangle)]
#[inline(never)]
unsafe extern "C" fn malloc_usable_size(memory: Pointer) -> usize {
    match as_managed(memory) {
        Some(start) => or_fail(|| managed::block(start)).bytes,
        // SAFETY: the program made this very call.
        None => unsafe { NEXT.malloc_usable_size(memory) },
    }
}

fn as_managed(memory: Pointer) -> Option<HostAddress> {
    Some(HostAddress(memory as usize)).filter(|&start| managed::owns(start))
}
