//! Whole crates outside the checkout, built by Cargo as a user would. These take minutes, so they run on request:
//!
//! ```text
//! cargo test -p cuda-bridge-tests --test crates -- --ignored
//! ```
//!
//! They use both backends, so they need a toolkit, and libclang for the feature `bindgen`. They need no GPU.

mod changes;
#[path = "../common/mod.rs"]
mod common;
mod shapes;
mod toolkits;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, MutexGuard};

use common::{fails, passes, says};

/// A crate that `cargo xtask new` wrote, with spaces in its path.
struct Project {
    root: PathBuf,
    target: PathBuf,
    scratch: tempfile::TempDir,
    /// Held while `target` is the shared folder, since some tests watch what gets rebuilt in it.
    _turn: Option<MutexGuard<'static, ()>>,
}

fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap()
}

impl Project {
    /// Builds in a target folder that the tests and `.ci/jobs/60-packaging` share, so dependencies compile once.
    fn new(name: &str) -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        let _turn = Some(TURN.lock().unwrap_or_else(|poisoned| poisoned.into_inner()));
        Self { _turn, ..Self::with_target(name, "outside crates") }
    }

    /// Builds in a target folder of its own, and so alongside the other tests.
    fn with_target(name: &str, target: &str) -> Self {
        let scratch = tempfile::Builder::new().prefix("a project ").tempdir().unwrap();
        let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join(target);
        Self { root: new_crate(&scratch.path().join(name)), target, scratch, _turn: None }
    }

    fn write(&self, name: &str, text: &str) {
        common::write(&self.root.join(name), text);
    }

    fn edit(&self, name: &str, from: &str, to: &str) {
        let text = fs::read_to_string(self.root.join(name)).unwrap();
        assert!(text.contains(from), "{name} has no {from:?}");
        self.write(name, &text.replace(from, to));
    }

    fn cargo(&self, backend: &str, arguments: &str) -> Command {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["--config", "profile.dev.debug=false", "--config", "profile.dev.package.cuda-sim.opt-level=0"]);
        cargo.args(arguments.split(' ')).current_dir(&self.root).env("CARGO_TARGET_DIR", &self.target);
        cargo.envs([("CUDA_SAFE_BACKEND", backend), ("CARGO_TERM_COLOR", "never"), ("CUDAARCHS", "sm_80")]);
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
