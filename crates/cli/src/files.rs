//! Where a subcommand's result goes.

use std::io::{self, BufWriter, Write};
use std::path::{self, Path};

use anyhow::{Context, Result, ensure};
use warplift_output::{is_same_file, write_whole};

/// Writes to `output`, which must not be one of the `inputs`, or else to stdout.
pub fn write_result(
    output: Option<&Path>,
    inputs: &[impl AsRef<Path>],
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<()> {
    let Some(path) = output else {
        let mut out = BufWriter::new(io::stdout().lock());
        return Ok(write(&mut out).and_then(|()| out.flush())?);
    };
    check_output(path, inputs)?;
    write_whole(path, write).with_context(|| format!("cannot write {}", path.display()))
}

/// Refuses what [`write_result`] is sure to, for a command that has long work to do first.
pub fn check_output(path: &Path, inputs: &[impl AsRef<Path>]) -> Result<()> {
    let name = path.display();
    let is_input = inputs.iter().any(|input| is_same_file(input.as_ref(), path));
    ensure!(!is_input, "cannot write {name}: it is an input");
    let has_folder = path::absolute(path)?.parent().is_some_and(Path::is_dir);
    ensure!(has_folder && !path.is_dir(), "cannot write {name}: it is not a file in a folder");
    Ok(())
}
