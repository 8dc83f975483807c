fn main() {
    // Its threads and hooks outlive a `dlclose` of the library that brought it in.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
}
