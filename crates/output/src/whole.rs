//! A file that gets its name only once all of it is on the disk.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{self, Path};

/// Replaces the file at `path` with what `write` writes. After an error, or if the process is
/// killed, the name still has what it had. A pipe or a device is written to directly.
pub fn write_whole(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    if is_stream(path) {
        return fill(&File::options().append(true).open(path)?, write);
    }
    let earlier = fs::metadata(path).ok();
    // A link stays a link.
    let path = if earlier.is_some() { path.canonicalize()? } else { path::absolute(path)? };
    let permissions = earlier.map_or(Permissions::from_mode(0o666), |it| it.permissions());
    let mut draft = tempfile::Builder::new();
    draft.prefix(".warplift-").suffix(".partial").permissions(permissions);
    let draft = draft.tempfile_in(path.parent().unwrap_or(&path))?;
    fill(draft.as_file(), write)?;
    draft.as_file().sync_all()?;
    draft.persist(path)?;
    Ok(())
}

/// Whether `path` is not ours to replace: a pipe, a device, or a file that a shell has opened for us.
pub fn is_stream(path: &Path) -> bool {
    let descriptors = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"];
    descriptors.iter().any(|it| path.starts_with(it))
        || fs::metadata(path).is_ok_and(|it| !it.is_file())
}

/// Whether both exist, and are names of one file or folder.
pub fn is_same_file(one: &Path, other: &Path) -> bool {
    let [one, other] = [one, other].map(|it| fs::metadata(it).map(|it| (it.dev(), it.ino())).ok());
    one.is_some() && one == other
}

fn fill(file: &File, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut out = BufWriter::new(file);
    write(&mut out)?;
    out.flush()
}

#[cfg(test)]
mod tests {
    use std::io::Read;
    use std::os::fd::AsRawFd;
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_failure_leaves_the_earlier_file_and_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("table.csv");
        fs::write(&path, "earlier").unwrap();
        let outcome = write_whole(&path, |out| {
            out.write_all(&[b'x'; 100_000])?;
            assert_eq!(fs::read_to_string(&path)?, "earlier");
            Err(io::ErrorKind::StorageFull.into())
        });
        assert_eq!(outcome.unwrap_err().kind(), io::ErrorKind::StorageFull);
        assert_eq!(fs::read_to_string(&path).unwrap(), "earlier");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }

    #[test]
    fn a_link_is_written_through() {
        let folder = tempfile::tempdir().unwrap();
        let [link, target] = ["link", "target"].map(|name| folder.path().join(name));
        fs::write(&target, "earlier").unwrap();
        symlink(&target, &link).unwrap();
        write_whole(&link, |out| out.write_all(b"later")).unwrap();
        assert!(link.is_symlink());
        assert_eq!(fs::read_to_string(target).unwrap(), "later");
    }

    #[test]
    fn a_pipe_is_written_to_and_its_errors_are_passed_on() {
        let (mut reader, writer) = io::pipe().unwrap();
        let path = format!("/proc/self/fd/{}", writer.as_raw_fd());
        write_whole(Path::new(&path), |out| out.write_all(b"x")).unwrap();
        assert_eq!(reader.read(&mut [0; 2]).unwrap(), 1);
        let outcome = write_whole(Path::new(&path), |out| {
            drop(reader);
            out.write_all(b"x")
        });
        assert_eq!(outcome.unwrap_err().kind(), io::ErrorKind::BrokenPipe);
    }
}
