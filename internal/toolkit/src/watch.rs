//! Makes Cargo run a build script again when its search would find something else, and not otherwise.

use std::path::{Path, PathBuf};
use std::{fs, io};

use filetime::FileTime;

use crate::{Search, Toolkit};

impl Search {
    /// Prints Cargo's `rerun-if` lines for all that this search depended on. `scratch` is a folder to keep links in.
    pub fn watch(&self, found: Option<&Toolkit>, scratch: &Path) {
        self.read.iter().for_each(|name| println!("cargo::rerun-if-env-changed={name}"));
        let mut paths = self.examined.clone();
        paths.extend(found.into_iter().flat_map(|toolkit| self.parts_of(toolkit)));
        // Without links, a toolkit that appears in a usual place is noticed only after `cargo clean`.
        if !self.absent.is_empty() && link_to_absent(&self.absent, scratch).is_ok() {
            paths.push(scratch.to_owned());
        }
        paths
            .iter()
            .filter(|path| path.exists())
            .for_each(|path| println!("cargo::rerun-if-changed={}", path.display()));
    }

    /// The paths by which Cargo can notice an upgrade of `toolkit`. Its new files may have old dates, so these are the
    /// versioned libraries, which vanish, and links like `/usr/local/cuda`, which are made anew. Cargo reads a link's own
    /// date only while it scans a folder, so a linked nvcc's folder is watched too.
    fn parts_of(&self, toolkit: &Toolkit) -> Vec<PathBuf> {
        let libraries = fs::read_dir(&toolkit.lib).into_iter().flatten().flatten();
        let runtimes = libraries.filter(|entry| entry.file_name().to_string_lossy().contains("cudart"));
        let mut parts: Vec<_> = runtimes.map(|entry| entry.path()).collect();
        parts.push(toolkit.include.join("cuda_runtime_api.h"));
        let Some(nvcc) = self.examined.last() else { return parts };
        parts.extend(nvcc.parent().filter(|_| nvcc.is_symlink()).map(Path::to_owned));
        let mut root = nvcc.ancestors().nth(2).map(Path::to_owned);
        while let Some(link) = root.filter(|root| root.is_symlink() && !parts.contains(root)) {
            root = fs::read_link(&link).ok().map(|target| link.with_file_name(target));
            parts.push(link);
        }
        parts
    }
}

/// Fills `folder` so that Cargo, which watches it, notices when one of the `absent` files appears.
///
/// Watching a missing file itself would rerun the script every time. But in a watched folder Cargo skips a dangling link,
/// and reads the link's date once its target exists. So each file gets a link that is dated in the future.
fn link_to_absent(absent: &[PathBuf], folder: &Path) -> io::Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder)?;
    }
    fs::create_dir_all(folder)?;
    let soon = FileTime::from_unix_time(FileTime::now().unix_seconds() + 60, 0);
    for (index, path) in absent.iter().filter(|path| !path.exists()).enumerate() {
        let link = folder.join(index.to_string());
        std::os::unix::fs::symlink(path, &link)?;
        filetime::set_symlink_file_times(&link, soon, soon)?;
    }
    filetime::set_file_mtime(folder, FileTime::from_unix_time(1, 0))
}
