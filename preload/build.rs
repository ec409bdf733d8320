//! Names the shared library, and says where its header is.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::metadata=include={}/include", env!("CARGO_MANIFEST_DIR"));
    if env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux") {
        // With one name, a program that links the library shares the preloaded copy. The command
        // names its unpacked copy by the build id. Exit and signal handlers outlive `dlclose`.
        for option in ["-soname,libstagelog.so", "--build-id=sha1", "-z,nodelete"] {
            println!("cargo::rustc-link-arg-cdylib=-Wl,{option}");
        }
    }
}
