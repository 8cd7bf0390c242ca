//! A temporary folder.

use std::fs::{self, DirBuilder};
use std::hash::{BuildHasher, RandomState};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

/// A private folder, removed on drop.
pub struct Scratch(pub PathBuf);

impl Scratch {
    /// # Errors
    /// If the temporary folder cannot be written.
    pub fn new() -> Result<Self, String> {
        let parent = std::env::temp_dir();
        let folder = parent.join(format!("cuda-sim-{:016x}", RandomState::new().hash_one(std::process::id())));
        let made = DirBuilder::new().mode(0o700).create(&folder);
        made.map_err(|cause| format!("cannot make a folder in {} (set TMPDIR): {cause}", parent.display()))?;
        Ok(Self(folder))
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}
