//! Runs CUDA C++ programs through the `cuda-sim` and `cuda-sim-nvcc` commands.
//!
//! The tests of the PTX front end need a toolkit, so they run only with `--ignored`.

/// Makes two tests of each function, one for each front end.
macro_rules! through_both {
    ($($test:ident),* $(,)?) => {
        mod source {
            $(#[test] fn $test() { super::$test($crate::Engine::Source) })*
        }
        mod ptx {
            $(#[test] #[ignore = "needs a CUDA toolkit"] fn $test() { super::$test($crate::Engine::Ptx) })*
        }
    };
}

mod checking;
mod command;
mod conformance;
mod environment;
mod instructions;
mod nvcc;
mod undefined;

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;

/// A finished program.
#[derive(Debug, PartialEq)]
struct Run {
    status: i32,
    /// Its stdout and its stderr, without the notice that it is simulated.
    output: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Engine {
    Source,
    Ptx,
}

/// A program, in this folder's parent, with none of the caller's settings but the toolkit.
fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests"));
    let is_setting = |name: &str| name.starts_with("CUDA_") && !["CUDA_HOME", "CUDA_PATH", "CUDA_ROOT"].contains(&name);
    for (name, _) in std::env::vars_os().filter(|(name, _)| is_setting(&name.to_string_lossy())) {
        command.env_remove(name);
    }
    command.env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"));
    command
}

fn cuda_sim(engine: Engine) -> Command {
    let mut command = command(env!("CARGO_BIN_EXE_cuda-sim"));
    command.env("CUDA_SIM_ENGINE", if engine == Engine::Ptx { "ptx" } else { "source" });
    command
}

const NVCC: &str = env!("CARGO_BIN_EXE_cuda-sim-nvcc");

/// Runs a step of a build.
fn succeeds(command: &mut Command) {
    let Run { status, output } = run(command);
    assert_eq!(status, 0, "{command:?}: {output}");
}

fn fails_with(run: &Run, status: i32, words: &[&str]) {
    assert!(run.status == status && words.iter().all(|word| run.output.contains(word)), "{}", run.output);
}

fn run(command: &mut Command) -> Run {
    let output = command.output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    let lines = text.split_inclusive('\n').filter(|line| !line.starts_with("cuda-sim: running on a CPU simulator"));
    Run { status: output.status.code().unwrap_or(-1), output: lines.collect() }
}

/// Runs cases of a program that includes `cases.h`.
fn run_cases(engine: Engine, program: &str, cases: &[impl AsRef<str>]) -> Vec<Run> {
    let libraries = ["-lcublas", "-lcufft"].into_iter().filter(|_| program.ends_with("libraries.cu"));
    let all = run(cuda_sim(engine).args(libraries).args([program, "--"]).args(cases.iter().map(AsRef::as_ref)));
    assert_eq!(all.status, 0, "{}", all.output);
    let mut rest = all.output.as_str();
    let next = |_| {
        let (output, after) = rest.split_once("<exit ").unwrap();
        let (status, after) = after.split_once(">\n").unwrap();
        rest = after;
        Run { status: status.parse().unwrap(), output: output.into() }
    };
    cases.iter().map(next).collect()
}
