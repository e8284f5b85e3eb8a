//! Embeds a dependency's shared library in a program, since `cargo install` installs only programs.
//!
//! Cargo's own way to do this, artifact dependencies, is unstable, and running Cargo again from a
//! build script would compile Cranelift twice. But Cargo tells the compiler where each
//! dependency's `rlib` is, and a `cdylib` of the same crate is written beside it.

use std::env;
use std::path::PathBuf;

use proc_macro::{Literal, TokenStream};

/// The bytes of the shared library of a dependency that has `crate-type = ["cdylib", "rlib"]`.
///
/// Use it in a binary crate, because only those wait for their dependencies to be linked. Under
/// `cargo check`, where nothing is linked, it gives no bytes.
#[proc_macro]
pub fn cdylib_of(dependency: TokenStream) -> TokenStream {
    let prefix = format!("{dependency}=");
    let arguments = || env::args_os().filter_map(|argument| argument.into_string().ok());
    let is_linking = arguments().any(|flag| flag.starts_with("--emit=") && flag.contains("link"));
    let rlib = arguments().find_map(|argument| argument.strip_prefix(&prefix).map(PathBuf::from));

    let code = match rlib {
        _ if !is_linking => "&[]".to_owned(),
        Some(rlib) => {
            let path = Literal::string(&rlib.with_extension("so").to_string_lossy());
            format!("include_bytes!({path})")
        }
        None => format!(r#"compile_error!("{dependency} is not a dependency with an rlib")"#),
    };
    code.parse().expect("each form above is an expression")
}
