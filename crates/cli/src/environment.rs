//! The variables that put a program on warplift.

use std::env;
use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::shim::Shim;
use crate::{clients, toolkit};

/// A name and its new value.
pub type Variable = (&'static str, OsString);

/// What to change in the present environment. Applying it twice changes nothing more.
pub fn variables() -> Result<Vec<Variable>> {
    let shim = Shim::unpack()?;

    // The user's entries stay in front: a sanitizer's runtime insists on being first.
    let preloaded = list("LD_PRELOAD", b": ").into_iter().filter(|path| !Shim::is_library(path));
    let preload = env::join_paths(preloaded.chain(shim.libraries()))?;

    // For programs that look for the file `libcuda.so`, which no preloaded name satisfies.
    let searched = list("LD_LIBRARY_PATH", b":").into_iter().filter(|path| path != shim.folder());
    let search = env::join_paths([shim.folder().to_owned()].into_iter().chain(searched))?;

    let mut variables = vec![("LD_PRELOAD", preload), ("LD_LIBRARY_PATH", search)];
    variables.extend(clients::variables(&shim)?);
    variables.push(("ASAN_OPTIONS", sanitizer_options()));
    let path = search_path();
    if path != list("PATH", b":") {
        let joined = env::join_paths(path).context("cannot put the toolkit's folder on PATH")?;
        variables.push(("PATH", joined));
    }
    Ok(variables)
}

/// The folders on a run's `PATH`, which has our nvcc if it has no other.
pub fn search_path() -> Vec<PathBuf> {
    let mut path = list("PATH", b":");
    if !path.is_empty() && !path.iter().any(|folder| folder.join("nvcc").is_file()) {
        path.extend(toolkit::installed_bin());
    }
    path
}

/// The shim tells AddressSanitizer the same, but is not asked if the program has defaults of its own.
fn sanitizer_options() -> OsString {
    const ANY_ORDER: &str = "verify_asan_link_order=0";
    let given = env::var_os("ASAN_OPTIONS").unwrap_or_default();
    if given.as_bytes().starts_with(ANY_ORDER.as_bytes()) {
        return given;
    }
    [ANY_ORDER.into(), given].join(OsStr::new(":"))
}

/// `warplift env`: prints the variables for a POSIX shell to evaluate.
pub fn print() -> Result<()> {
    let mut out = io::stdout().lock();
    for (name, value) in variables()? {
        let value = shlex::bytes::try_quote(value.as_bytes())?;
        out.write_all(&[b"export ", name.as_bytes(), b"=", &value, b"\n"].concat())?;
    }
    Ok(())
}

/// The entries of a list variable. Empty ones are kept, since they mean the working directory.
pub fn list(name: &str, separators: &[u8]) -> Vec<PathBuf> {
    let Some(value) = env::var_os(name).filter(|value| !value.is_empty()) else {
        return Vec::new();
    };
    let entries = value.as_bytes().split(|byte| separators.contains(byte));
    entries.map(|entry| Path::new(OsStr::from_bytes(entry)).to_owned()).collect()
}
