//! Puts `libstagelog.so` inside the `stagelog` command, since `cargo install` installs no library.
//!
//! The library is an ordinary dependency of the command, so cargo builds it once, with the
//! command's own profile, target and flags, from a checkout, a git URL or a registry alike. Stable
//! cargo tells nobody but the compiler where it put it, and a macro runs inside the compiler.

use std::path::Path;

use proc_macro::{Literal, TokenStream};

/// The bytes of the library. There are none in `cargo check`, or for a target that has no library.
#[proc_macro]
pub fn library(_: TokenStream) -> TokenStream {
    let beside_rlib = |argument: std::ffi::OsString| {
        let rlib = argument.to_str()?.strip_prefix("stagelog_preload=")?.strip_suffix(".rlib")?;
        Some(format!("{rlib}.so")).filter(|library| Path::new(library).exists())
    };
    let code = match std::env::args_os().find_map(beside_rlib) {
        Some(library) => format!("include_bytes!({})", Literal::string(&library)),
        None => "&[]".into(),
    };
    code.parse().expect("both are expressions")
}
