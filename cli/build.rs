//! Passes on where the library's header and Fortran module are.

fn main() {
    let include = std::env::var("DEP_STAGELOG_INCLUDE").expect("stagelog-preload says where");
    println!("cargo::rustc-env=STAGELOG_INCLUDE={include}");
    println!("cargo::rerun-if-changed=build.rs");
}
