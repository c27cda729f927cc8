//! How the shared library is linked.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libbatchla.so.{}", env!("CARGO_PKG_VERSION_MAJOR"));
    // Its worker threads outlive every handle, so `dlclose` must not take their code away.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
}
