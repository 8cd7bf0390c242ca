//! Saves a result without risking the last one.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Path, PathBuf};
use std::process;

/// A file for a report, a trace or a picture. What is there already is replaced only by a whole new file.
///
/// Make one before long work, so that a bad path fails at once. Nothing changes on disk until [`write`](Self::write).
/// Symbolic links are followed and permissions are kept. A device or a pipe, such as `/dev/stdout`, is written directly.
///
/// ```no_run
/// use cuda_safe::profile::Profiler;
/// use cuda_safe::report::OutputFile;
///
/// let (output, profiler) = (OutputFile::new("trace.json")?, Profiler::start()?);
/// // The work goes here.
/// let profile = profiler.finish()?;
/// output.write(|file| profile.write_trace(file))?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct OutputFile(Target);

#[derive(Debug)]
enum Target {
    Regular { path: PathBuf, permissions: Option<Permissions> },
    Special(File),
}

impl OutputFile {
    /// Checks that the file and its folder can be written. It fails if they cannot, or if the path names a folder.
    pub fn new(path: impl AsRef<Path>) -> io::Result<Self> {
        let mut path = path::absolute(path)?;
        let permissions = match File::options().write(true).open(&path) {
            Ok(file) if !file.metadata()?.is_file() => return Ok(Self(Target::Special(file))),
            Ok(file) => Some(file.metadata()?.permissions()),
            Err(error) if error.kind() == ErrorKind::NotFound && !path.as_os_str().as_bytes().ends_with(b"/") => None,
            Err(error) => return Err(error),
        };
        // Links that go in a circle have failed above. The last may name a file that does not exist yet.
        while let Ok(linked) = fs::read_link(&path) {
            path = path.with_file_name(linked);
        }
        drop(Draft::beside(&path)?);
        Ok(Self(Target::Regular { path, permissions }))
    }

    /// Has `contents` write a temporary file in the same folder, which then takes the file's name. If that fails or is
    /// interrupted, the old file stays.
    pub fn write(self, contents: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
        let (path, permissions) = match self.0 {
            Target::Regular { path, permissions } => (path, permissions),
            Target::Special(mut file) => return contents(&mut file),
        };
        let mut draft = Draft::beside(&path)?;
        if let Some(permissions) = permissions {
            // Some filesystems have no permissions to set.
            let _ = draft.file.set_permissions(permissions);
        }
        contents(&mut draft.file)?;
        // A network filesystem reports a full disk only now.
        draft.file.sync_all()?;
        fs::rename(&draft.path, path)?;
        draft.is_kept = true;
        Ok(())
    }
}

/// A temporary file, which is removed when dropped unless it has been kept.
struct Draft {
    path: PathBuf,
    file: File,
    is_kept: bool,
}

impl Draft {
    fn beside(target: &Path) -> io::Result<Self> {
        // Another thread, or a process with the same id on another node, may have a draft in this folder.
        let mut number = 0u64;
        loop {
            let path = target.with_file_name(format!(".cuda-safe-{}-{number}.tmp", process::id()));
            match File::create_new(&path) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => number += 1,
                created => return created.map(|file| Self { path, file, is_kept: false }),
            }
        }
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if !self.is_kept {
            let _ = fs::remove_file(&self.path);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    #[test]
    fn a_failed_write_leaves_the_old_file_and_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a result");
        fs::write(&path, "old").unwrap();
        let outcome =
            OutputFile::new(&path).unwrap().write(|file| file.write_all(b"ne").and(Err(io::Error::other(""))));
        assert!(outcome.is_err());
        assert_eq!(fs::read(&path).unwrap(), b"old");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }

    #[test]
    fn links_and_permissions_survive() {
        let folder = tempfile::tempdir().unwrap();
        let [link, real] = ["link", "real"].map(|name| folder.path().join(name));
        symlink("real", &link).unwrap();
        OutputFile::new(&link).unwrap().write(|file| file.write_all(b"first")).unwrap();
        fs::set_permissions(&real, Permissions::from_mode(0o640)).unwrap();
        OutputFile::new(&link).unwrap().write(|file| file.write_all(b"new")).unwrap();
        assert!(link.is_symlink());
        assert_eq!(fs::read(&real).unwrap(), b"new");
        assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o640);
    }

    #[test]
    fn a_path_that_cannot_be_a_file_is_refused_at_once() {
        let folder = tempfile::tempdir().unwrap();
        symlink("circle", folder.path().join("circle")).unwrap();
        for name in [".", "new/", "missing/file", "missing/..", "circle"] {
            assert!(OutputFile::new(folder.path().join(name)).is_err(), "{name}");
        }
    }
}
