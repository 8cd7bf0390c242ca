//! Compiled modules on disk, in a folder that only this user can enter.
//!
//! An entry is a line with a checksum of the rest, a line of JSON with its whole key, and then the code. Whatever cannot be
//! read, trusted or written is simply compiled again.

use std::fs::{self, DirBuilder, File, Metadata, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{cmp, env};

use crate::base::{OutputFile, os};

/// Past this many bytes, the entries that were used longest ago go.
const LIMIT: u64 = 256 << 20;

pub(super) struct Compiled {
    pub(super) image: Vec<u8>,
    /// The symbol of each kernel, and then of each variable.
    pub(super) symbols: Vec<String>,
    /// Each kernel's table of sites, if the image is PTX that the guard has rewritten.
    pub(super) sites: Option<Vec<String>>,
    pub(super) log: String,
}

pub(super) struct Entry {
    key: String,
    folder: PathBuf,
    path: PathBuf,
}

impl Entry {
    /// `None` if the cache is off, or has no private folder.
    pub(super) fn new(key: String) -> Option<Self> {
        let named = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let standard =
            || Some(named("XDG_CACHE_HOME").or_else(|| Some(named("HOME")?.join(".cache")))?.join("cuda-safe"));
        let base = named("CUDA_SAFE_CACHE").or_else(standard).filter(|base| base != Path::new("off"))?;
        let folder = base.join(format!("modules-{}", os::user_id()));
        DirBuilder::new().recursive(true).mode(0o700).create(&folder).ok()?;
        let path = folder.join(checksum(key.as_bytes()));
        is_private(&fs::symlink_metadata(&folder).ok()?).then_some(Self { key, folder, path })
    }

    pub(super) fn read(&self) -> Option<Compiled> {
        let (mut file, mut bytes) = (File::open(&self.path).ok()?, Vec::new());
        // Another user may have swapped the folder since it was checked.
        file.metadata().ok().filter(is_private)?;
        file.read_to_end(&mut bytes).ok()?;
        let (sum, rest) = first_line(&bytes)?;
        let (head, image) = first_line(rest).filter(|_| sum == checksum(rest).as_bytes())?;
        let (key, symbols, sites, log): (String, _, _, _) = serde_json::from_slice(head).ok()?;
        let _ = file.set_modified(SystemTime::now());
        (key == self.key).then(|| Compiled { image: image.to_vec(), symbols, sites, log })
    }

    pub(super) fn write(&self, Compiled { image, symbols, sites, log }: &Compiled) {
        let rest = [format!("{}\n", serde_json::json!([self.key, symbols, sites, log])).as_bytes(), image].concat();
        let contents = |file: &mut File| {
            file.set_permissions(Permissions::from_mode(0o600))?;
            writeln!(file, "{}", checksum(&rest)).and_then(|()| file.write_all(&rest))
        };
        let _ = OutputFile::new(&self.path).and_then(|output| output.write(contents));
        let _ = trim(&self.folder, LIMIT);
    }
}

fn is_private(file: &Metadata) -> bool {
    file.uid() == os::user_id() && file.mode() & 0o077 == 0
}

fn checksum(bytes: &[u8]) -> String {
    format!("{:016x}", cuda_bridge::digest(bytes))
}

fn first_line(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    bytes.iter().position(|&byte| byte == b'\n').map(|end| (&bytes[..end], &bytes[end + 1..]))
}

fn trim(folder: &Path, limit: u64) -> io::Result<()> {
    let mut files: Vec<_> =
        fs::read_dir(folder)?.flatten().filter_map(|file| Some((file.metadata().ok()?, file))).collect();
    files.sort_by_key(|(file, _)| cmp::Reverse(file.modified().ok()));
    let mut total = 0;
    for (metadata, file) in files {
        total += metadata.len();
        if total > limit {
            let _ = fs::remove_file(file.path());
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn the_entries_used_longest_ago_go_first() {
        let folder = tempfile::tempdir().unwrap();
        for (name, age) in [("b", 20), ("a", 10), ("c", 30)] {
            let file = File::create(folder.path().join(name)).unwrap();
            file.set_len(100).and_then(|()| file.set_modified(SystemTime::now() - Duration::from_secs(age))).unwrap();
        }
        trim(folder.path(), 250).unwrap();
        assert_eq!(["a", "b", "c"].map(|name| folder.path().join(name).exists()), [true, true, false]);
    }
}
