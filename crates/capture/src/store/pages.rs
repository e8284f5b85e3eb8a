//! Memory and PTX, as pages that are named for their contents and so are stored once.
//!
//! Up to a page of bytes is stored as it is. Anything longer is cut into pages, and the list of
//! their digests is stored in the same way.

use std::path::{Path, PathBuf};
use std::{fmt, io};

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_128;

use super::{BadCapture, PAGES, files};

pub(crate) const PAGE_BYTES: u64 = 64 << 10;

const DIGEST_BYTES: usize = 16;

/// The name of some bytes, whose length is known from elsewhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Digest(u128);

impl Digest {
    pub(crate) fn of_page(page: &[u8]) -> Digest {
        Digest(XxHash3_128::oneshot(page))
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{:032x}", self.0)
    }
}

impl From<Digest> for String {
    fn from(digest: Digest) -> String {
        digest.to_string()
    }
}

impl TryFrom<String> for Digest {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Digest, Self::Error> {
        u128::from_str_radix(&text, 16).map(Digest).map_err(|_| "a digest is not hexadecimal")
    }
}

/// One piece of something stored.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Page {
    pub digest: Digest,
    pub bytes: u64,
}

/// The offset and the length of each page of so many bytes. No bytes are one empty page.
fn cut(bytes: u64) -> impl Iterator<Item = (u64, u64)> {
    (0..bytes.max(1)).step_by(PAGE_BYTES as usize).map(move |at| (at, PAGE_BYTES.min(bytes - at)))
}

/// The pages of one capture.
pub struct Pages {
    folder: PathBuf,
    /// Those that this process has written or verified.
    known: FxHashSet<Page>,
}

impl Pages {
    pub(super) fn of(root: &Path) -> Pages {
        Pages { folder: root.join(PAGES), known: FxHashSet::default() }
    }

    /// Stores `bytes` bytes, which `read` gives a page at a time, by their offset.
    pub fn put_with(
        &mut self,
        bytes: u64,
        read: &mut dyn FnMut(u64, &mut [u8]),
    ) -> io::Result<Digest> {
        let (mut buffer, mut digests) = (vec![0; PAGE_BYTES.min(bytes) as usize], Vec::new());
        for (offset, bytes) in cut(bytes) {
            let contents = &mut buffer[..bytes as usize];
            read(offset, contents);
            let page = Page { digest: Digest::of_page(contents), bytes };
            if !self.known.contains(&page) {
                files::write_compressed(&self.path(page), contents)?;
                self.known.insert(page);
            }
            digests.push(page.digest);
        }
        match digests[..] {
            [only] => Ok(only),
            _ => self.put(&digests.iter().flat_map(|it| it.0.to_be_bytes()).collect::<Vec<_>>()),
        }
    }

    /// Stores some bytes.
    pub fn put(&mut self, bytes: &[u8]) -> io::Result<Digest> {
        self.put_with(bytes.len() as u64, &mut |offset, page| {
            page.copy_from_slice(&bytes[offset as usize..][..page.len()]);
        })
    }

    /// What was stored as `digest`.
    pub fn get(&self, digest: Digest, bytes: u64) -> Result<Vec<u8>, BadCapture> {
        let mut whole = Vec::new();
        for page in self.list(digest, bytes)? {
            whole.extend(self.read(page)?);
        }
        Ok(whole)
    }

    /// Its pages, in order.
    pub(crate) fn list(&self, digest: Digest, bytes: u64) -> Result<Vec<Page>, BadCapture> {
        if bytes <= PAGE_BYTES {
            return Ok(vec![Page { digest, bytes }]);
        }
        let list = self.get(digest, bytes.div_ceil(PAGE_BYTES) * DIGEST_BYTES as u64)?;
        let digests = list.as_chunks().0.iter().map(|&it| Digest(u128::from_be_bytes(it)));
        Ok(digests.zip(cut(bytes)).map(|(digest, (_, bytes))| Page { digest, bytes }).collect())
    }

    pub(crate) fn read(&self, page: Page) -> Result<Vec<u8>, BadCapture> {
        let path = self.path(page);
        let contents = files::read_compressed(&path, PAGE_BYTES)?;
        if contents.len() as u64 != page.bytes || Digest::of_page(&contents) != page.digest {
            return Err(BadCapture::damaged(&path, "it does not hold what its name says"));
        }
        Ok(contents)
    }

    /// Reads each of its pages that has not been read before.
    pub(super) fn verify(&mut self, digest: Digest, bytes: u64) -> Result<(), BadCapture> {
        let whole = Page { digest, bytes };
        if self.known.contains(&whole) {
            return Ok(());
        }
        for page in self.list(digest, bytes)? {
            if !self.known.contains(&page) {
                self.read(page)?;
                self.known.insert(page);
            }
        }
        self.known.insert(whole);
        Ok(())
    }

    fn path(&self, page: Page) -> PathBuf {
        self.folder.join(page.digest.to_string())
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn empty() -> (tempfile::TempDir, Pages) {
        let root = tempfile::tempdir().unwrap();
        let pages = Pages::of(root.path());
        fs::create_dir(&pages.folder).unwrap();
        (root, pages)
    }

    #[test]
    fn a_digest_is_what_xxhsum_prints() {
        assert_eq!(Digest::of_page(b"").to_string(), "99aa06d3014798d86001c324468d497f");
    }

    #[test]
    fn what_was_put_comes_back_at_any_length() {
        let (_root, mut pages) = empty();
        for length in [1, PAGE_BYTES, PAGE_BYTES + 1, 3 * PAGE_BYTES] {
            let bytes: Vec<u8> = (0..length).map(|at| (at % 251) as u8).collect();
            let digest = pages.put(&bytes).unwrap();
            assert_eq!(pages.get(digest, length).unwrap(), bytes);
            assert!(pages.get(digest, length + 1).is_err());
        }
    }

    #[test]
    fn a_small_change_to_a_large_buffer_adds_a_page_and_a_list() {
        let (_root, mut pages) = empty();
        let mut bytes = vec![0; 100 * PAGE_BYTES as usize];
        let mut count_after = |bytes: &[u8]| {
            pages.put(bytes).unwrap();
            pages.folder.read_dir().unwrap().count()
        };
        assert_eq!(count_after(&bytes), 2);
        bytes[1_000_000] = 1;
        assert_eq!(count_after(&bytes), 4);
    }
}
