//! Finds the program that a command names, before anything is written for its sake.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::environment;

/// Where `execvp` looks if there is no `PATH`.
const DEFAULT_PATH: [&str; 2] = ["/bin", "/usr/bin"];

/// The file that a run would start, or the error that starting it would give.
pub fn find(name: &OsStr) -> io::Result<PathBuf> {
    let folders = match environment::search_path() {
        _ if !is_bare(name) => vec![PathBuf::new()],
        path if path.is_empty() => DEFAULT_PATH.map(PathBuf::from).into(),
        path => path,
    };
    let mut error = libc::ENOENT;
    for path in folders.iter().map(|folder| folder.join(name)) {
        match path.metadata() {
            Ok(file) if file.is_file() && file.permissions().mode() & 0o111 != 0 => {
                return Ok(path);
            }
            Ok(_) => error = libc::EACCES,
            Err(_) => {}
        }
    }
    Err(io::Error::from_raw_os_error(error))
}

/// Words the `error` of finding or starting a program.
pub fn explain(name: &OsStr, error: &io::Error) -> String {
    let reason = match error.kind() {
        io::ErrorKind::NotFound if find(name).is_ok() => "its interpreter is missing".to_owned(),
        io::ErrorKind::NotFound if Path::new(name).exists() => {
            format!("it is not on PATH; did you mean ./{}?", name.display())
        }
        io::ErrorKind::NotFound if name == "nvcc" => {
            "no such program; `warplift toolkit install` fetches it".to_owned()
        }
        io::ErrorKind::NotFound => "no such program".to_owned(),
        _ => error.to_string(),
    };
    format!("cannot run {}: {reason}", name.display())
}

fn is_bare(name: &OsStr) -> bool {
    !name.as_bytes().contains(&b'/')
}
