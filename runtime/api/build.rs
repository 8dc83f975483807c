fn main() {
    // Its threads and hooks outlive a `dlclose` of the library that brought it in.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    // Without this function, Rust's threads start without the loader's lock, which a library's
    // constructor may hold while it waits for them.
    println!("cargo::rustc-cdylib-link-arg=-Wl,--wrap=__cxa_thread_atexit_impl");
}
