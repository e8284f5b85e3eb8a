//! Files that appear whole or not at all, and that are read without trust.

use std::fs::{File, FileType, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use lz4_flex::frame::{BlockSize, FrameDecoder, FrameEncoder, FrameInfo};

use super::BadCapture;

/// Writes beside `path`, and renames. Unlike `write_whole`, it follows no link out of the capture, and
/// does not sync each of thousands of pages: a checksum does for a power cut what that would.
pub(super) fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut draft = tempfile::Builder::new()
        .prefix(".partial-")
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(path.parent().unwrap_or(path))?;
    draft.as_file_mut().write_all(bytes)?;
    draft.persist(path).map(drop).map_err(|failure| failure.error)
}

pub(super) fn write_compressed(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let info = FrameInfo::new().block_size(BlockSize::Max64KB).content_checksum(true);
    let mut encoder = FrameEncoder::with_frame_info(info, Vec::new());
    encoder.write_all(bytes)?;
    write(path, &encoder.finish()?)
}

/// Fails unless `path` itself is of the kind wanted. A link could lead out of the capture.
fn check_kind(path: &Path, is_wanted: fn(&FileType) -> bool, what: &str) -> Result<(), BadCapture> {
    let refuse = |reason: &str| Err(BadCapture::at(path, reason));
    match path.symlink_metadata().map(|about| about.file_type()) {
        Ok(kind) if is_wanted(&kind) => Ok(()),
        Ok(kind) if kind.is_symlink() => refuse("it is a link, and a capture may have none"),
        Ok(_) => refuse(&format!("it is not a {what}")),
        Err(error) if error.kind() == io::ErrorKind::NotFound => refuse("it is missing"),
        Err(error) => refuse(&error.to_string()),
    }
}

pub(super) fn check_is_folder(path: &Path) -> Result<(), BadCapture> {
    check_kind(path, FileType::is_dir, "folder")
}

pub(super) fn read(path: &Path, most_bytes: u64) -> Result<Vec<u8>, BadCapture> {
    check_kind(path, FileType::is_file, "plain file")?;
    let bytes = File::open(path).and_then(|file| read_up_to(file, most_bytes));
    bytes.map_err(|error| BadCapture::at(path, error))
}

pub(super) fn read_compressed(path: &Path, most_bytes: u64) -> Result<Vec<u8>, BadCapture> {
    // What does not compress grows a little.
    let packed = read(path, 2 * most_bytes + 4096)?;
    // The decoder would take the end of its input for the end of the frame, and skip the checksum.
    let mut input = packed.chain(io::repeat(0xff));
    let bytes = read_up_to(FrameDecoder::new(&mut input), most_bytes);
    match (bytes, input.into_inner()) {
        (Ok(bytes), ([], _)) => Ok(bytes),
        (Ok(_), _) => Err(BadCapture::damaged(path, "something follows its end")),
        (Err(error), _) => Err(BadCapture::damaged(path, error)),
    }
}

fn read_up_to(input: impl Read, most_bytes: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if input.take(most_bytes + 1).read_to_end(&mut bytes)? as u64 > most_bytes {
        return Err(io::Error::other(format!("it holds more than {most_bytes} bytes")));
    }
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn any_cut_or_flipped_bit_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let (path, text) = (folder.path().join("file"), b"abcdefgh".repeat(40));
        write_compressed(&path, &text).unwrap();
        assert_eq!(read_compressed(&path, 320).unwrap(), text);
        assert!(read_compressed(&path, 319).is_err());

        let whole = fs::read(&path).unwrap();
        let is_refused = |bytes: &[u8]| {
            fs::write(&path, bytes).unwrap();
            // Some bits of a frame change nothing that it holds.
            read_compressed(&path, 1000)
                .map_or(true, |read| read == text && bytes.len() == whole.len())
        };
        assert!((0..whole.len()).all(|length| is_refused(&whole[..length])));
        assert!(is_refused(&[&whole[..], b"x"].concat()));
        for bit in 0..whole.len() * 8 {
            let mut flipped = whole.clone();
            flipped[bit / 8] ^= 1 << (bit % 8);
            assert!(is_refused(&flipped), "bit {bit}");
        }
    }
}
