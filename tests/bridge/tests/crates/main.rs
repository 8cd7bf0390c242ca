//! Whole crates outside the checkout, built by Cargo as a user would. These take minutes, so they run on request:
//!
//! ```text
//! cargo test -p cuda-bridge-tests --test crates -- --ignored
//! ```
//!
//! They use both backends, so they need a toolkit, and libclang for the feature `bindgen`. They need no GPU.

mod changes;
mod shapes;
mod toolkits;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, MutexGuard};

/// A crate that `cargo xtask new` wrote, with spaces in its path. Its dependencies are built once for all tests.
struct Project {
    root: PathBuf,
    scratch: tempfile::TempDir,
    /// Tests share a `target` folder, and some watch what gets rebuilt in it.
    _turn: MutexGuard<'static, ()>,
}

fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap()
}

impl Project {
    fn new(name: &str) -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        let _turn = TURN.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        let scratch = tempfile::Builder::new().prefix("a project ").tempdir().unwrap();
        Self { root: new_crate(&scratch.path().join(name)), scratch, _turn }
    }

    fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.root.join(name).parent().unwrap()).unwrap();
        fs::write(self.root.join(name), text).unwrap();
    }

    fn edit(&self, name: &str, from: &str, to: &str) {
        let text = fs::read_to_string(self.root.join(name)).unwrap();
        assert!(text.contains(from), "{name} has no {from:?}");
        self.write(name, &text.replace(from, to));
    }

    fn cargo(&self, backend: &str, arguments: &str) -> Command {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(arguments.split(' ')).current_dir(&self.root).env("CUDA_SAFE_BACKEND", backend);
        cargo.env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("a target"));
        cargo.envs([
            ("CARGO_PROFILE_DEV_DEBUG", "line-tables-only"),
            ("CARGO_TERM_COLOR", "never"),
            ("CUDAARCHS", "sm_80"),
        ]);
        // Only the feature `bindgen` may need it.
        cargo.env("LIBCLANG_PATH", "/no/libclang").env_remove("CUDA_SIM_CHECK");
        cargo
    }
}

fn new_crate(folder: &Path) -> PathBuf {
    passes(Command::new(env!("CARGO")).args(["xtask", "new"]).arg(folder).current_dir(checkout()));
    // The checkout's own versions, where it has recorded them, keep the tests from changing with the registry.
    let _ = fs::copy(checkout().join("Cargo.lock"), folder.join("Cargo.lock"));
    folder.to_owned()
}

#[track_caller]
fn outcome(command: &mut Command, success: bool) -> String {
    let output = command.output().unwrap();
    let printed = [output.stderr, output.stdout].map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).concat();
    assert_eq!(output.status.success(), success, "{command:?}\n{printed}");
    printed
}

#[track_caller]
fn passes(command: &mut Command) -> String {
    outcome(command, true)
}

#[track_caller]
fn says(printed: String, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(printed.contains(part), "no {part:?} in:\n{printed}"));
}
