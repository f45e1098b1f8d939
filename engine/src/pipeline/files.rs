//! Reads the small files that settings name, and tells later whether any of them has changed.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

const MAX_BYTES: usize = 1 << 20;

/// What each file held when it was read, or `None` if it could not be.
///
/// Contents are compared, not times, so a mount that is swapped by a symlink counts like an edit.
#[derive(Clone, Default)]
pub struct Files(BTreeMap<PathBuf, Option<Vec<u8>>>);

impl Files {
    /// Reads a file of at most 1 MiB.
    pub fn read(&mut self, path: impl AsRef<Path>) -> io::Result<Vec<u8>> {
        let read = read(path.as_ref());
        self.0.insert(path.as_ref().into(), read.as_ref().ok().cloned());
        read
    }

    /// Reads a file that holds one value, without the line break that editors and `echo` add.
    pub fn read_line(&mut self, path: impl AsRef<Path>) -> io::Result<String> {
        Ok(encoding_rs::UTF_8.decode(&self.read(path)?).0.trim_end_matches(['\r', '\n']).into())
    }

    /// Whether none was read.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether reading them again would give something else.
    pub fn have_changed(&self) -> bool {
        self.0.iter().any(|(path, held)| read(path).ok() != *held)
    }
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > MAX_BYTES { Err(io::Error::other("it is larger than 1 MiB")) } else { Ok(bytes) }
}
