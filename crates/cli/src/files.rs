//! Where a subcommand's result goes.

use std::io::{self, BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result, bail};
use warplift_output::write_whole;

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
    if let Ok(target) = path.canonicalize()
        && inputs.iter().any(|input| input.as_ref().canonicalize().is_ok_and(|it| it == target))
    {
        bail!("cannot write {}: it is an input", path.display());
    }
    write_whole(path, write).with_context(|| format!("cannot write {}", path.display()))
}
