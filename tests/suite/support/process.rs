//! Running the examples, and tests that need a process of their own.

use std::env;
use std::process::{Command, Stdio};
use std::sync::Mutex;

use super::FAULTING;

/// A finished process.
#[derive(Debug)]
pub struct Ran {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    #[track_caller]
    pub fn exited(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\nstdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that a child's body ran to its end, and that the process then exited with `code`.
    #[track_caller]
    pub fn finished_with(self, code: i32) -> Self {
        let ran = self.exited(code);
        assert!(ran.stdout.contains(DONE), "the child did not finish its test:\n{}\n{}", ran.stdout, ran.stderr);
        ran
    }
}

pub fn run(command: &mut Command) -> Ran {
    let output = command.stdin(Stdio::null()).output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Ran { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
}

/// A command for a built example. `cargo test` builds them, unless it is given `--test`.
pub fn example(name: &str) -> Command {
    let path = env::current_exe().unwrap().parent().unwrap().with_file_name("examples").join(name);
    assert!(path.is_file(), "{} is missing: run `cargo build --examples` first", path.display());
    Command::new(path)
}

const DONE: &str = "the child reached its end";

/// Ends the body of [`in_child`] through `process::exit`.
pub fn exit_from_child() -> ! {
    println!("{DONE}");
    std::process::exit(0)
}

/// Runs `body` in a new process that has these variables, and asserts that it ran to its end and exited with 0. Returns
/// that process in the parent, and `None` in a child. A test can call this several times with different variables.
#[track_caller]
pub fn in_child(variables: &[(&str, &str)], body: impl FnOnce()) -> Option<Ran> {
    Some(spawn_child(variables, body)?.finished_with(0))
}

/// [`in_child`] for a process that may end in any way.
pub fn spawn_child(variables: &[(&str, &str)], body: impl FnOnce()) -> Option<Ran> {
    const CASE: &str = "CUDA_SAFE_TEST_CASE";
    let case = format!("{variables:?}");
    if let Ok(chosen) = env::var(CASE) {
        if chosen == case {
            body();
            println!("{DONE}");
        }
        return None;
    }
    let test = std::thread::current().name().expect("a test's own thread").to_owned();
    let mut child = Command::new(env::current_exe().unwrap());
    child.args([&test, "--exact", "--include-ignored", "--nocapture"]).env(CASE, &case).envs(variables.iter().copied());
    // NVIDIA's driver can lose a fault when two processes have one at once, and the wait for it then never ends.
    static FAULTS: Mutex<()> = Mutex::new(());
    let _turn = (variables.contains(&FAULTING) && !cuda_safe::SIMULATED).then(|| FAULTS.lock());
    Some(run(&mut child))
}
