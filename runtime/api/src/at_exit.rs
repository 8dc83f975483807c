//! Stands in front of the C library, so that [`exit_order`] can hold back the CUDA driver's exit handlers.

use berth_backend::exit_order;

/// The address of an exported function is that of the process's first definition, so `register` is apart.
#[unsafe(no_mangle)]
#[unsafe(naked)]
unsafe extern "C" fn __cxa_atexit() {
    std::arch::naked_asm!("jmp {}", sym exit_order::register)
}
